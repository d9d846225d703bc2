"""What streaming costs in accuracy: `python -m benchmarks.batching [SOURCE ...]`.

For each seed the source is packed once, and both ways train on that folder, so on the same split.
By default the sources are PubMed and Amazon Photo, from the folder that NSL_NODENET_DATA names.
"""

import argparse
import logging
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import WORK, hardware, print_table
from nsl_nodenet.api.nodenet import NodeNet
from nsl_nodenet.graph import Graph, SplitOptions, make_split
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_graph
from nsl_nodenet.records.packing import pack

WAYS = ("In memory", "`--stream`")
SITUATIONS = ("in_graph", "new_linked", "new")


def accuracies(graph: Graph, seed: int) -> list[list[float]]:
    """In percent: [ways, situations]."""
    with tempfile.TemporaryDirectory(dir=WORK) as packed:
        pack(graph, make_split(graph, SplitOptions(seed=seed)), packed, seed=seed)
        fits = (NodeNet(seed=seed).fit(packed, stream=stream) for stream in (False, True))
        return [[100 * fit.card_["accuracy"][nodes] for nodes in SITUATIONS] for fit in fits]


def _cell(values: np.ndarray, full: np.ndarray) -> str:
    """The mean over seeds, and the paired difference from the fit in memory with its standard error."""
    changes = values - full
    error = f" ± {changes.std(ddof=1) / np.sqrt(len(changes)):.2f}" if len(changes) > 1 else ""
    return f"{values.mean():.2f} ({changes.mean():+.2f}{error})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--seeds", type=int, default=5, metavar="N")
    args = parser.parse_args()
    if not args.sources and "NSL_NODENET_DATA" not in os.environ:
        parser.error("set NSL_NODENET_DATA to a folder that holds npz/amazon_photo.npz, or name sources")
    sources = args.sources or ["pubmed", Path(os.environ["NSL_NODENET_DATA"], "npz", "amazon_photo.npz")]
    log.setLevel(logging.WARNING)
    WORK.mkdir(exist_ok=True)
    print(f"{hardware()}; {args.seeds} seeds", end="\n\n")
    for graph in map(read_graph, sources):
        seeds = [accuracies(graph, seed) for seed in range(args.seeds)]
        full, *others = np.transpose(seeds, (1, 2, 0))
        cells = [[f"{values.mean():.2f}" for values in full], *(map(_cell, way, full) for way in others)]
        rows = [[name, *row] for name, row in zip(WAYS, cells, strict=True)]
        print_table([graph.name, "In-graph", "New, with links", "New"], rows)


if __name__ == "__main__":
    main()
