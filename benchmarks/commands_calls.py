"""Times each Python call on one input, and prints JSON. `benchmarks.commands` runs it in a fresh process."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nsl_nodenet import NodeNet, load, read_graph
from nsl_nodenet.graph import Graph
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.card import open_model
from nsl_nodenet.serving.inputs import feed
from nsl_nodenet.tf_import import tf

BATCH = 1024


def time_calls(nodes: str, edges: str | None = None) -> dict[str, tuple[float, float]]:
    """For each call, its seconds and the GB by which it raised the resident memory at its peak."""
    costs = {}

    def timed(name: str, call: Callable[..., Any], *arguments: Any) -> Any:
        Path("/proc/self/clear_refs").write_text("5")  # Linux starts the peak afresh
        before, began = _peak_gb(), time.perf_counter()
        result = call(*arguments)
        costs[name] = time.perf_counter() - began, _peak_gb() - before
        return result

    graph = timed("`read_graph`", read_graph, nodes, edges)
    model = timed("`fit`", NodeNet().fit, graph)
    for name in ("predict", "predict_proba", "embed", "explain", "evaluate"):
        timed(f"`{name}`", getattr(model, name), graph)
    timed("`report`", model.report)
    with tempfile.TemporaryDirectory() as folder:
        version = timed("`export`, with its report", model.export, folder)
        timed("`load`", load, version)
        timed("the SavedModel's signature", _requests(version, graph))
    return costs


def _requests(version: str, graph: Graph) -> Callable[[], object]:
    """A function that sends every node to the export, in batches that are ready made."""
    inputs, signatures = open_model(version).inputs, tf.saved_model.load(version).signatures
    signature = signatures.get(layout.SPARSE, signatures[layout.DEFAULT])
    batches = [
        feed(inputs, [column.take(slice(start, start + BATCH)) for column in graph.columns], compact=True)
        for start in range(0, graph.node_count, BATCH)
    ]
    return lambda: [signature(**tf.nest.map_structure(tf.constant, batch)) for batch in batches]


def _peak_gb() -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e9


if __name__ == "__main__":
    print(json.dumps(time_calls(*sys.argv[1:])))
