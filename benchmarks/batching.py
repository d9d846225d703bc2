"""What mini-batches and streaming cost in accuracy: `python -m benchmarks.batching [SOURCE ...]`.

For each seed the source is packed once, and all three ways train on that folder, so on the same split.
By default the sources are PubMed and Amazon Photo, from the folder that NSL_NODENET_DATA names.
"""

import argparse
import logging
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import WORK, hardware, print_table
from nsl_nodenet.api.nodenet import NodeNet
from nsl_nodenet.graph import Graph, SplitOptions, make_split
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_graph
from nsl_nodenet.records.packing import pack
from nsl_nodenet.training import budget

WAYS = ("Full graph", f"`--batch-size {budget.BATCH_SIZE}`", "`--stream`")


def accuracies(graph: Graph, recipe: str, seed: int) -> list[list[float]]:
    """In percent: [ways, (in-graph, new)]."""
    with tempfile.TemporaryDirectory(dir=WORK) as packed:
        pack(graph, make_split(graph, SplitOptions(seed=seed)), packed, seed=seed)
        # By default a graph of PubMed's size already trains in mini-batches.
        with patch.object(budget, "FULL_GRAPH_NODES_MLP", graph.node_count):
            full = NodeNet(recipe, seed=seed).fit(packed, stream=False)
        batched = NodeNet(recipe, seed=seed, batch_size=budget.BATCH_SIZE).fit(packed, stream=False)
        fits = full, batched, NodeNet(recipe, seed=seed).fit(packed, stream=True)
        return [[100 * fit.card_["accuracy"][nodes] for nodes in ("in_graph", "new")] for fit in fits]


def _cell(values: np.ndarray, full: np.ndarray) -> str:
    """The mean over seeds, and the paired difference from the full graph with its standard error."""
    changes = values - full
    error = f" ± {changes.std(ddof=1) / np.sqrt(len(changes)):.2f}" if len(changes) > 1 else ""
    return f"{values.mean():.2f} ({changes.mean():+.2f}{error})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--seeds", type=int, default=5, metavar="N")
    parser.add_argument("--recipe", default="auto")
    args = parser.parse_args()
    if not args.sources and "NSL_NODENET_DATA" not in os.environ:
        parser.error("set NSL_NODENET_DATA to a folder that holds npz/amazon_photo.npz, or name sources")
    sources = args.sources or ["pubmed", Path(os.environ["NSL_NODENET_DATA"], "npz", "amazon_photo.npz")]
    log.setLevel(logging.WARNING)
    WORK.mkdir(exist_ok=True)
    print(f"{hardware()}; recipe {args.recipe}, {args.seeds} seeds", end="\n\n")
    for graph in map(read_graph, sources):
        seeds = [accuracies(graph, args.recipe, seed) for seed in range(args.seeds)]
        full, *others = np.transpose(seeds, (1, 2, 0))
        cells = [[f"{values.mean():.2f}" for values in full], *(map(_cell, way, full) for way in others)]
        rows = [[name, *row] for name, row in zip(WAYS, cells, strict=True)]
        print_table([graph.name, "In-graph", "New"], rows)


if __name__ == "__main__":
    main()
