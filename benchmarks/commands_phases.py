"""`nsl-nodenet train` with a stopwatch on each phase, whose seconds it prints as JSON."""

import contextlib
import functools
import importlib
import io
import json
import sys
import time
from collections.abc import Callable
from typing import Any

# By module, the calls that make up each phase.
PHASES = {
    "api.nodenet": {"open_source": "reading", "Report.files": "report"},
    "training.fitting": {"train": "fit", "Trained.finished": "last pass"},
    "api.fitting": {
        "deal": "scoring",
        "predict_held_out": "scoring",
        "score_held_out": "scoring",
        "lineage.known_documents": "scoring",
        "fit_decisions": "decisions",
        "Usual.fit": "decisions",
    },
    "api.report.page": {"quick_baseline": "linear baseline"},
    "api.publishing": {"load": "decisions", "compare_versions": "decisions"},
    "export.version_folder": {"export": "export"},
}


def time_phases(arguments: list[str]) -> dict[str, float]:
    seconds: dict[str, float] = {}

    def timed(phase: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def timed_call(*positional: Any, **keywords: Any) -> Any:
            began = time.perf_counter()
            result = call(*positional, **keywords)
            seconds[phase] = seconds.get(phase, 0) + time.perf_counter() - began
            return result

        return timed_call

    modules = {
        name: timed("imports", importlib.import_module)(f"nsl_nodenet.{name}")
        for name in ["cli.main", *PHASES]
    }
    for module, phases in PHASES.items():
        for path, phase in phases.items():
            *outer, name = path.split(".")
            owner = functools.reduce(getattr, outer, modules[module])
            setattr(owner, name, timed(phase, getattr(owner, name)))
    with contextlib.redirect_stdout(io.StringIO()):
        if status := modules["cli.main"].main(["train", *arguments, "--json"]):
            raise SystemExit(status)
    return seconds | {"report": seconds["report"] - seconds.get("linear baseline", 0)}


if __name__ == "__main__":
    print(json.dumps(time_phases(sys.argv[1:])))
