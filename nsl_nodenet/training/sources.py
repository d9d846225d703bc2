"""The raw documents of a fit: a Graph in memory, or packed records that stay on disk."""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Schema
from nsl_nodenet.records.layout import stack_columns
from nsl_nodenet.records.stream import PackedGraph
from nsl_nodenet.training.nodes import CHUNK, Draw, Nodes, NodesInMemory, Pool

_ENCODER_SAMPLE = 100_000
# Of the records' own features. Their neighbours' copies, and the blocks read ahead, come on top.
_BLOCK_BYTES = 2**22
# Dropout and products on a CSR matrix stay the cheaper ones up to about this share of filled cells.
_SPARSE_TRAINING_DENSITY = 0.4


def _block_size(packed: PackedGraph) -> int:
    """The records to read at a time: fewer if they are wide, as those that need streaming often are."""
    return min(CHUNK, math.ceil(_BLOCK_BYTES * packed.manifest.node_count / max(packed.feature_bytes, 1)))


class InMemory:
    """A graph in memory.

    Attributes:
        graph: Ids, labels and edges. Its columns may be absent.
    """

    streams = False

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @property
    def schema(self) -> Schema:
        return self.graph.schema

    def sample(self, visible: np.ndarray, size: int) -> tuple[Column, ...]:
        """The columns of up to `size` of the nodes that training may see."""
        return tuple(column.take(visible[:: -(-len(visible) // size)]) for column in self.graph.columns)

    def encode(self, visible: np.ndarray, how: str | Encoder) -> tuple[Encoder, Nodes]:
        """The `visible` nodes under a fitted encoder, or under a new one with that scaling."""
        everyone = len(visible) == self.graph.node_count
        columns = tuple(column if everyone else column.take(visible) for column in self.graph.columns)
        encoder, matrix = (
            Encoder.fit_transform(columns, how) if isinstance(how, str) else (how, how.transform(columns))
        )
        if not sparse.issparse(matrix) and np.count_nonzero(matrix) < _SPARSE_TRAINING_DENSITY * matrix.size:
            matrix = sparse.csr_array(matrix)
        return encoder, NodesInMemory(matrix)

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[Column, ...]]]:
        """These nodes, in chunks of (rows, columns)."""
        for start in range(0, len(rows), CHUNK):
            chunk = rows[start : start + CHUNK]
            yield chunk, tuple(column.take(chunk) for column in self.graph.columns)


class Packed(InMemory):
    """Packed records, read again for every pass. Their stored split decides which nodes are visible."""

    streams = True

    def __init__(self, packed: PackedGraph) -> None:
        super().__init__(packed.structure)
        self._packed = packed

    @property
    def schema(self) -> Schema:
        return self._packed.schema

    def sample(self, visible: np.ndarray, size: int) -> tuple[Column, ...]:
        return self._packed.sample(size)

    def encode(self, visible: np.ndarray, how: str | Encoder) -> tuple[Encoder, Nodes]:
        size = min(_ENCODER_SAMPLE, 128 * _block_size(self._packed))
        encoder = Encoder.fit_transform(self.sample(visible, size), how)[0] if isinstance(how, str) else how
        return encoder, StreamedNodes(self._packed, encoder, visible)

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[Column, ...]]]:
        is_test = np.isin(self.graph.roles[rows], (3, 4))
        for files, only in (("train", rows[~is_test]), ("test", rows[is_test])):
            if len(only):
                size = _block_size(self._packed)
                for block in self._packed.blocks(size, files=files, only=only, neighbors=False):
                    yield block.rows, block.columns


NodeSource = InMemory


class StreamedNodes:
    """`Nodes` over the training shards. A seed's neighbours are those packed with it."""

    def __init__(self, packed: PackedGraph, encoder: Encoder, visible: np.ndarray) -> None:
        self._packed, self._encoder, self._visible = packed, encoder, visible
        self.count, self.width = len(visible), encoder.width

    def take(self, rows: np.ndarray) -> Any:
        wanted = self._visible[rows]
        blocks = list(self._packed.blocks(_block_size(self._packed), only=wanted, neighbors=False))
        features = self._encoder.transform(stack_columns([block.columns for block in blocks]))
        have = np.concatenate([block.rows for block in blocks])
        order = np.argsort(have)
        return features[order[np.searchsorted(have[order], wanted)]]

    def chunks(self) -> Iterator[tuple[np.ndarray, Any]]:
        for block in self._packed.blocks(_block_size(self._packed), neighbors=False):
            yield np.searchsorted(self._visible, block.rows), self._encoder.transform(block.columns)

    def pools(self, draw: Draw) -> Iterator[Pool]:
        # Even blocks, since the few seeds of a short last one would weigh as much as a whole batch.
        share = math.ceil(self.count / draw.parts)
        # With few seeds among many records, a smaller batch is better than a long read for each step.
        largest = max(2 * draw.size, min(CHUNK, 8 * _block_size(self._packed)))
        batch_count = round(share * draw.chances.mean() / draw.size)
        block_size = math.ceil(share / max(batch_count, math.ceil(share / largest)))
        part, parts = draw.part, draw.parts
        for epoch in count():
            wanted, idle = self._visible[draw.seeds(epoch)], True
            for block in self._packed.blocks(
                block_size,
                only=wanted,
                neighbors=draw.neighbors,
                seed=draw.seed + epoch,
                part=part,
                parts=parts,
            ):
                rows, idle = np.searchsorted(self._visible, block.rows), False
                yield Pool(rows[: block.seed_count], rows, self._encoder.transform(block.columns))
            if idle:
                part, parts = 0, 1  # this worker's shards hold no seed, so it reads them all
