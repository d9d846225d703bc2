"""`nsl-nodenet train` with a stopwatch on each phase, whose seconds it prints as JSON."""

import contextlib
import importlib
import io
import json
import sys
import time
from collections.abc import Callable
from typing import Any


def time_phases(arguments: list[str]) -> dict[str, float]:
    seconds: dict[str, float] = {}

    def timed(phase: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def timed_call(*positional: Any, **keywords: Any) -> Any:
            began = time.perf_counter()
            result = call(*positional, **keywords)
            seconds[phase] = seconds.get(phase, 0) + time.perf_counter() - began
            return result

        return timed_call

    cli, train, nodenet = (
        timed("imports", importlib.import_module)(f"nsl_nodenet.{name}")
        for name in ("cli.main", "cli.train", "api.nodenet")
    )
    for phase, owner, name in (
        ("reading", train, "read_source"),
        ("fit", nodenet.NodeNet, "fit"),
        ("report", nodenet, "report"),
        ("export", nodenet, "export"),
    ):
        setattr(owner, name, timed(phase, getattr(owner, name)))
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if status := cli.main(["train", *arguments, "--json"]):
            raise SystemExit(status)
    fit_seconds = json.loads(output.getvalue())["fit_seconds"]
    return seconds | {"fit": fit_seconds, "scoring": seconds["fit"] - fit_seconds}


if __name__ == "__main__":
    print(json.dumps(time_phases(sys.argv[1:])))
