"""The default engine: builds records a few megabytes at a time on every core, and writes them in order."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import progress_bar
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Examples
from nsl_nodenet.records.neighbors import Neighbors, merge
from nsl_nodenet.records.parallel import ordered_map, pieces
from nsl_nodenet.records.tfrecord import BATCH_BYTES, LARGEST_RECORD, frame, write_file


@dataclass(frozen=True)
class Join:
    """Seeds and their chosen neighbours, whose features are fetched only when they are written.

    Attributes:
        seeds: Gives the serialized examples of a run of seeds.
        copies: Gives those of the nodes that `neighbors` names.
        sizes: About how many bytes each seed's packed record takes.
    """

    seeds: Callable[[slice], Bytes]
    copies: Callable[[np.ndarray], Bytes]
    neighbors: Neighbors
    sizes: np.ndarray

    def __post_init__(self) -> None:
        if self.sizes.max(initial=0) > LARGEST_RECORD:
            raise InputError(
                f"A node with {self.neighbors.counts[self.sizes.argmax()]:,} neighbours would need a record "
                "of over 2 GB, which TensorFlow cannot read. Give a lower --max_nbrs."
            )

    def records(self, run: slice) -> Bytes:
        chosen = self.neighbors[run]
        copies = Examples.parse(self.copies(chosen.targets))
        return merge(self.seeds(run), copies, chosen.counts, chosen.weights)


def write_shards(
    build: Callable[[slice], Bytes], sizes: np.ndarray, shards: Mapping[str, slice], compress: bool = False
) -> None:
    """Writes to each path in `shards` the records that `build` makes for its run."""
    plan = {path: pieces(sizes[run], BATCH_BYTES, run.start) for path, run in shards.items()}
    every_run = (run for runs in plan.values() for run in runs)
    blocks = ordered_map(lambda run: (run, frame(build(run), compress)), every_run)

    with closing(blocks), progress_bar("Packing", len(sizes), " records") as bar:

        def next_blocks(count: int) -> Iterator[Any]:
            for run, block in islice(blocks, count):
                yield block
                bar.update(run.stop - run.start)

        for path, runs in plan.items():
            write_file(path, next_blocks(len(runs)))
