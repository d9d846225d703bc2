"""The join: which neighbours a record gets, how NSL lays them out in it, and writing the result."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.progress import progress_bar
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Examples, Feature, entries_of, entry, named_entries
from nsl_nodenet.records.options import NEIGHBOR_PREFIX
from nsl_nodenet.records.tfrecord import BATCH_BYTES, frame, write_file
from nsl_nodenet.records.wire import field

NEIGHBOR_COUNT = "NL_num_nbrs"
WEIGHT = "weight"
_COPIED_NAME = re.compile(NEIGHBOR_PREFIX + "([0-9]{1,9})_(.*)", re.DOTALL)
EDGES_AT_ONCE = 1 << 16
_LARGEST_RECORD = 2**31 - 1  # the limit of Protocol Buffers


@dataclass(frozen=True)
class Neighbors:
    """A list of weighted targets for each of a run of seeds."""

    offsets: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __getitem__(self, seeds: slice) -> "Neighbors":
        offsets = self.offsets[seeds.start : seeds.stop + 1]
        edges = slice(offsets[0], offsets[-1])
        return Neighbors(offsets - offsets[0], self.targets[edges], self.weights[edges])

    def total(self, node_sizes: np.ndarray) -> np.ndarray:
        """The sum of `node_sizes` over each seed's targets."""
        return np.diff(arrays.offsets_of(node_sizes[self.targets])[self.offsets])

    def strongest(self, ties: np.ndarray, limit: int | None) -> "Neighbors":
        """NSL's choice: by weight, then by `ties`, both descending. A target counts once, at its heaviest."""
        owners = arrays.owners_of(self.counts)
        order = np.lexsort((-ties, -self.weights, owners))
        _, firsts = np.unique(owners << 32 | self.targets[order], return_index=True)
        order = order[np.sort(firsts)]
        counts = np.bincount(owners[order], minlength=len(self.counts))
        if limit is not None:
            limit = min(limit, len(order))
            order, counts = order[arrays.places_of(counts) < limit], np.minimum(counts, limit)
        return Neighbors(arrays.offsets_of(counts), self.targets[order], self.weights[order])


def choose_in_parallel(degrees: np.ndarray, choose: Callable[[slice], Neighbors]) -> Neighbors:
    """Calls `choose` on short runs of seeds, whose sorts fit in the processor's cache."""
    runs = arrays.ordered_map(choose, arrays.runs_of(degrees, EDGES_AT_ONCE))
    parts = zip(*((run.counts, run.targets, run.weights) for run in runs), strict=True)
    counts, targets, weights = map(np.concatenate, parts)
    return Neighbors(arrays.offsets_of(counts), targets, weights)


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
        if self.sizes.max(initial=0) > _LARGEST_RECORD:
            raise InputError(
                f"A node with {self.neighbors.counts[self.sizes.argmax()]:,} neighbours would need a record "
                f"of over 2 GB, which TensorFlow cannot read. Give a lower {option('max_neighbors')}."
            )

    def records(self, run: slice) -> Bytes:
        chosen = self.neighbors[run]
        copies = Examples.parse(self.copies(chosen.targets))
        return merge(self.seeds(run), copies, chosen.counts, chosen.weights)


def write_shards(
    build: Callable[[slice], Bytes], sizes: np.ndarray, shards: Mapping[str, slice], compress: bool = False
) -> None:
    """Writes to each path the records that `build` makes for its run, in pieces on every core."""
    plan = {path: arrays.runs_of(sizes[run], BATCH_BYTES, run.start) for path, run in shards.items()}
    every_run = (run for runs in plan.values() for run in runs)
    blocks = arrays.ordered_map(lambda run: (run, frame(build(run), compress)), every_run)

    with closing(blocks), progress_bar("Packing", len(sizes), " records") as bar:

        def next_blocks(count: int) -> Iterator[Any]:
            for run, block in islice(blocks, count):
                yield block
                bar.update(run.stop - run.start)

        for path, runs in plan.items():
            write_file(path, next_blocks(len(runs)))


def merge(seeds: Bytes, copies: Examples, counts: np.ndarray, weights: np.ndarray) -> Bytes:
    """NSL's packed records: each seed's features, then those of its next `counts` copies, prefixed."""
    prefixes = arrays.from_list([f"{NEIGHBOR_PREFIX}{slot}_" for slot in range(counts.max(initial=0))])
    prefixes = prefixes.take(arrays.places_of(counts))
    with np.errstate(over="ignore"):  # a weight past float32 becomes infinite, as it does in NSL
        weight_values = Feature.of(weights.astype(np.float32)).serialize()
    entries = [
        entries_of(seeds),
        named_entries(NEIGHBOR_COUNT, Feature.of(counts)),
        arrays.join_groups(arrays.join(entry([prefixes, WEIGHT.encode()], weight_values)), counts),
        arrays.join_groups(copies.entries(prefixes), counts),
    ]
    return arrays.join(field(1, entries))


def is_added_by_packing(name: str) -> bool:
    return name == NEIGHBOR_COUNT or bool(_COPIED_NAME.fullmatch(name))


def own_features(records: Examples) -> Examples:
    return records.rename([None if is_added_by_packing(name) else name for name in records.names])


def packed_copies(records: Examples) -> tuple[Examples, np.ndarray]:
    """Undoes `merge`: the neighbours in order, with `WEIGHT` among their features, and each one's record."""
    matches = [_COPIED_NAME.fullmatch(name) for name in records.names]
    slots = np.array([int(match[1]) if match else -1 for match in matches], np.int64)[records.codes]
    copied = slots >= 0
    keys, copy_of_entry = np.unique(records.owners[copied] << 32 | slots[copied], return_inverse=True)
    copies = records.rename([match[2] if match else None for match in matches])
    return copies.regroup(copy_of_entry, len(keys)), keys >> 32
