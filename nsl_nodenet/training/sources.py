"""Where a fit's nodes come from: a Graph in memory, or packed records that stay on disk."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Role, Schema
from nsl_nodenet.graph.columns import stack_columns
from nsl_nodenet.records.manifest import Manifest
from nsl_nodenet.records.stream import PackedGraph

# Nodes per forward pass when predicting, which bounds the memory of hidden layers.
CHUNK = 32_768
_ENCODER_SAMPLE = 100_000
# Of the records' own features. Their neighbours' copies, and the blocks read ahead, come on top.
BLOCK_BYTES = 2**22
# Dropout and products on a CSR matrix stay the cheaper ones up to about this share of filled cells.
_SPARSE_TRAINING_DENSITY = 0.4
# A container's limit, under versions 2 and 1 of Linux's control groups.
LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


class Seeds(NamedTuple):
    """The seeds of one mini-batch, and the nodes whose features are at hand to be their neighbours.

    Attributes:
        at_hand: The node of each row of `features`, seeds first; None if `features` holds every node.
    """

    rows: np.ndarray
    at_hand: np.ndarray | None
    features: Any


@dataclass(frozen=True, eq=False)
class Sampler:
    """How one replica draws the seeds of its mini-batches.

    Attributes:
        chances: [nodes], from 0 to 1: each node's chance of being a seed in a pass.
        size: Seeds per batch.
        part, parts: Which share of each pass is this replica's.
        neighbors: Whether the seeds' neighbours will be wanted.
    """

    chances: np.ndarray
    size: int
    seed: int
    part: int = 0
    parts: int = 1
    neighbors: bool = True

    @cached_property
    def _candidates(self) -> np.ndarray:
        return np.flatnonzero(self.chances)

    def seeds(self, epoch: int) -> np.ndarray:
        """Those of one pass, over all replicas, in a random order."""
        rng = np.random.default_rng([self.seed, epoch])
        order = rng.permutation(self._candidates)
        return order[rng.random(len(order)) < self.chances[order]]


class Features:
    """The encoded features of a source's nodes, by row number.

    Attributes:
        sample: Those of some nodes that training may see, for statistics.
    """

    def __init__(self, encoder: Encoder, matrix: Any, sample: Any) -> None:
        self.encoder, self._matrix, self.sample = encoder, matrix, sample

    def take(self, rows: np.ndarray) -> Any:
        return self._matrix[rows]

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        """Each of those nodes once, in any order, as (rows, features)."""
        for start in range(0, len(rows), CHUNK):
            yield rows[start : start + CHUNK], self._matrix[rows[start : start + CHUNK]]

    def passes(self, sampler: Sampler) -> Iterator[Seeds]:
        """Endless shuffled passes over the nodes."""
        for epoch in count():
            order = sampler.seeds(epoch)
            share = order[sampler.part % len(order) :: sampler.parts]
            for rows in np.array_split(share, max(1, round(len(share) / sampler.size))):
                yield Seeds(rows, None, self._matrix)


class NodeSource:
    """The raw documents of a fit.

    Attributes:
        graph: Ids, labels and edges. If the source `streams`, it has no columns.
    """

    streams = False
    graph: Graph
    schema: Schema

    def sample(self, rows: np.ndarray, size: int) -> tuple[Column, ...]:
        """The columns of up to `size` of the nodes that training may see, which are `rows`."""
        raise NotImplementedError

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[Column, ...]]]:
        """Each of those nodes once, in any order, as (rows, columns)."""
        raise NotImplementedError

    def fitting_sample(self, rows: np.ndarray) -> tuple[Column, ...]:
        """The columns that vocabularies and scalings are fitted on."""
        return self.sample(rows, len(rows))

    def encoded(self, encoder: Encoder, sample: tuple[Column, ...]) -> Features:
        raise NotImplementedError


class InMemory(NodeSource):
    def __init__(self, graph: Graph) -> None:
        self.graph, self.schema = graph, graph.schema

    def sample(self, rows: np.ndarray, size: int) -> tuple[Column, ...]:
        if size >= len(rows) == self.graph.node_count:
            return self.graph.columns
        return tuple(column.take(rows[:: -(-len(rows) // size)]) for column in self.graph.columns)

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[Column, ...]]]:
        for start in range(0, len(rows), CHUNK):
            chunk = rows[start : start + CHUNK]
            yield chunk, tuple(column.take(chunk) for column in self.graph.columns)

    def encoded(self, encoder: Encoder, sample: tuple[Column, ...]) -> Features:
        matrix = encoder.transform(self.graph.columns)
        if not sparse.issparse(matrix) and np.count_nonzero(matrix) < _SPARSE_TRAINING_DENSITY * matrix.size:
            matrix = sparse.csr_array(matrix)
        return Features(encoder, matrix, encoder.transform(sample))


class Packed(NodeSource):
    """Packed records, read again for every pass."""

    streams = True

    def __init__(self, packed: PackedGraph) -> None:
        self.packed, self.graph, self.schema = packed, packed.structure, packed.schema
        # Records to read at a time: fewer if they are wide, as those that need streaming often are.
        fitting = BLOCK_BYTES * packed.manifest.node_count / max(packed.feature_bytes, 1)
        self.block_size = min(CHUNK, math.ceil(fitting))

    def sample(self, rows: np.ndarray, size: int) -> tuple[Column, ...]:
        return self.packed.sample(size)

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[Column, ...]]]:
        assert self.graph.roles is not None
        is_test = np.isin(self.graph.roles[rows], (Role.TEST, Role.NEW))
        for files, only in (("train", rows[~is_test]), ("test", rows[is_test])):
            if len(only):
                for block in self.packed.blocks(self.block_size, files=files, only=only, neighbors=False):
                    yield block.rows, block.columns

    def fitting_sample(self, rows: np.ndarray) -> tuple[Column, ...]:
        return self.sample(rows, min(_ENCODER_SAMPLE, 128 * self.block_size))

    def encoded(self, encoder: Encoder, sample: tuple[Column, ...]) -> Features:
        return _StreamedFeatures(encoder, self, encoder.transform(sample))


class _StreamedFeatures(Features):
    """Encoded as they are read. A seed's neighbours are those packed with it."""

    def __init__(self, encoder: Encoder, source: Packed, sample: Any) -> None:
        self.encoder, self._source, self.sample = encoder, source, sample

    def take(self, rows: np.ndarray) -> Any:
        found, columns = zip(*self._source.chunks(rows), strict=True)
        have = np.concatenate(found)
        order = np.argsort(have)
        return self.encoder.transform(stack_columns(columns))[order[np.searchsorted(have[order], rows)]]

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        return ((chunk, self.encoder.transform(columns)) for chunk, columns in self._source.chunks(rows))

    def passes(self, sampler: Sampler) -> Iterator[Seeds]:
        packed, part, parts = self._source.packed, sampler.part, sampler.parts
        # Even blocks, since the few seeds of a short last one would weigh as much as a whole batch.
        share = math.ceil(sum(packed.manifest.shards["train"].values()) / parts)
        # With few seeds among many records, a smaller batch is better than a long read for each step.
        largest = max(2 * sampler.size, min(CHUNK, 8 * self._source.block_size))
        batch_count = round(sampler.chances.sum() / parts / sampler.size)
        size = math.ceil(share / max(batch_count, math.ceil(share / largest)))
        for epoch in count():
            only, seed, idle = sampler.seeds(epoch), sampler.seed + epoch, True
            for block in packed.blocks(
                size, only=only, neighbors=sampler.neighbors, seed=seed, part=part, parts=parts
            ):
                idle = False
                yield Seeds(block.rows[: block.seed_count], block.rows, self.encoder.transform(block.columns))
            if idle:
                part, parts = 0, 1  # this worker's shards hold no seed, so it reads them all


def fits_in_memory(manifest: Manifest) -> bool:
    """Beside TensorFlow, a fit holds up to four copies of the features and ten floats per node and class."""
    limits = [psutil.virtual_memory().total]
    for path in LIMIT_FILES:
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(path.read_text()))
    needed = 10**9 + 4 * manifest.feature_bytes + 40 * manifest.node_count * len(manifest.classes)
    return bool(needed < 0.9 * min(limits))
