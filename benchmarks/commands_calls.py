"""Times each Python call on one input, and prints JSON. `benchmarks.commands` runs it in a fresh process."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

import nsl_nodenet.training.fitting  # noqa: F401 (so that no call pays for importing TensorFlow)
from benchmarks import commands_peer as peer
from nsl_nodenet import NodeNet, diagnose, load, read_graph


def time_calls(folder: Path) -> dict[str, float]:
    """Seconds by call. It leaves the peer's pipeline in the folder, for the commands' peers."""
    seconds = {}

    def timed(name: str, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        began = time.perf_counter()
        result = call(*arguments, **keywords)
        seconds[name] = time.perf_counter() - began
        return result

    new, links = pd.read_csv(folder / "new.csv"), pd.read_csv(folder / "new_edges.csv", dtype=str)
    graph = timed("read_graph", read_graph, folder / "nodes.csv", folder / "edges.csv", label="label")
    timed("diagnose", diagnose, graph)
    model = timed("fit", NodeNet().fit, graph)
    for name in ("predict", "predict_proba", "embed", "explain", "evaluate"):
        timed(name, getattr(model, name), new, edges=links)
    timed("report", model.report)
    timed("load", load, timed("export", model.export, folder / "exported"))

    nodes, _ = timed("peer read", peer.read, folder)
    pipeline = timed("peer fit", peer.fit, nodes)
    timed("peer predict", lambda: pipeline.predict_proba(peer.content(new)))
    joblib.dump(pipeline, folder / "pipeline.joblib")
    timed("peer load", peer.start, folder)
    return seconds


if __name__ == "__main__":
    print(json.dumps(time_calls(Path(sys.argv[1]))))
