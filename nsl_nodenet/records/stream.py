"""A packed folder as a source of training blocks, for features that do not fit in memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Graph
from nsl_nodenet.graph.columns import stack_columns
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import layout
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Examples
from nsl_nodenet.records.folder import PackedFolder
from nsl_nodenet.records.join import packed_copies
from nsl_nodenet.records.wire import blame


@dataclass(frozen=True, eq=False)
class Block:
    """Some nodes with their features.

    Attributes:
        rows: Row numbers in `PackedGraph.structure`, each once: the `seed_count` records' own nodes,
            then their packed neighbours.
    """

    rows: np.ndarray
    seed_count: int
    columns: tuple[Column, ...]


class PackedGraph:
    """Keeps ids, labels, roles and edges in memory, and leaves the features on disk.

    Opening one reads only the manifest.
    """

    def __init__(self, folder: storage.Location) -> None:
        self._folder = PackedFolder(os.fspath(folder))
        self.manifest = self._folder.manifest
        self.schema, self.feature_bytes = self.manifest.schema, self.manifest.feature_bytes
        self._shard_rows: dict[str, np.ndarray] = {}

    @cached_property
    def structure(self) -> Graph:
        """The graph without its columns. The first use reads and verifies every shard."""
        return self._folder.graph(with_columns=False)

    def sample(self, count: int) -> tuple[Column, ...]:
        """The columns of up to `count` nodes that training may see. Packing has shuffled them already."""
        batches = self._records("train", range(count))
        return stack_columns([self._block(batch, neighbors=False).columns for batch in batches])

    def blocks(
        self,
        size: int,
        *,
        files: str = "train",
        only: np.ndarray | None = None,
        neighbors: bool = True,
        seed: int | None = None,
        part: int = 0,
        parts: int = 1,
    ) -> Iterator[Block]:
        """One pass over the "train", "validation" or "test" records, `size` at a time but for the last block.

        Args:
            only: Rows of `structure`. Other records are passed over undecoded, and blocks left empty too.
            neighbors: Whether to add the packed neighbours, which only training records have.
            seed: Shuffles the shards, and the records within each.
            part, parts: Which worker's share to read. Shares differ by at most one record, and
                together hold each record once, whatever seed each worker gives.
        """
        total = sum(self.manifest.shards[files].values())
        if 0 < total < parts:
            raise InputError(f"{total} {files} records cannot be shared by {parts} workers. Use fewer.")
        share = range(total * part // parts, total * (part + 1) // parts)
        wanted = None if only is None else np.bincount(only, minlength=self.manifest.node_count) > 0
        batches = (batch.drop_null() for batch in _rebatch(self._records(files, share, seed, wanted), size))
        return arrays.ordered_map(lambda batch: self._block(batch, neighbors), filter(len, batches))

    def _records(
        self, files: str, share: range, seed: int | None = None, wanted: np.ndarray | None = None
    ) -> Iterator[Bytes]:
        """A shard at a time. A record that is not wanted keeps its place, as a null."""
        counts = self.manifest.shards[files]
        firsts = arrays.offsets_of(np.array(list(counts.values()), np.int64))[:-1].tolist()
        shards = [
            (storage.join(self._folder.path, name), first)
            for name, first in zip(counts, firsts, strict=True)
            if first < share.stop and share.start < first + counts[name]
        ]
        rng = np.random.default_rng(seed)
        if seed is not None:
            shards = [shards[place] for place in rng.permutation(len(shards))]
        for path, first in shards:
            records = arrays.concatenate(list(self._folder.batches(path)))
            own = slice(max(share.start - first, 0), share.stop - first)
            if seed is None and wanted is None:
                yield records[own]  # a slice copies nothing
                continue
            places = np.arange(len(records))[own]
            if seed is not None:
                places = rng.permutation(places)
            unwanted = None if wanted is None else ~wanted[self._rows_in(path, records)[places]]
            yield records.take(pa.array(places, mask=unwanted))

    def _rows_in(self, shard: str, records: Bytes) -> np.ndarray:
        """Remembered, because finding a record's row takes parsing all of it."""
        if shard not in self._shard_rows:
            with blame(shard):
                self._shard_rows[shard] = self._folder.rows(Examples.parse(records))
        return self._shard_rows[shard]

    def _block(self, batch: Bytes, neighbors: bool) -> Block:
        with blame(self._folder.path):
            records = Examples.parse(batch)
            rows, columns = self._folder.rows(records), self._folder.columns(records)
            if not neighbors:
                return Block(rows, len(rows), columns)
            packed = layout.decode_indices(records, layout.PACKED_ROWS, self.manifest.node_count).values
            every = np.concatenate([rows, packed])
            firsts = np.sort(np.unique(every, return_index=True)[1])
            copies = packed_copies(records)[0].take(firsts[len(rows) :] - len(rows))
            return Block(every[firsts], len(rows), stack_columns([columns, self._folder.columns(copies)]))


def _rebatch(batches: Iterator[Bytes], size: int) -> Iterator[Bytes]:
    held: list[Bytes] = []
    room = size
    for batch in batches:
        while len(batch) >= room:
            yield arrays.concatenate([*held, batch[:room]]) if held else batch[:room]
            batch, held, room = batch[room:], [], size
        if len(batch):
            held.append(batch)
            room -= len(batch)
    if held:
        yield arrays.concatenate(held)
