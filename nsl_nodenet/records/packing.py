"""Packing a graph into train, validation and test records: what each holds, and what it must not."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Role, Split, SplitOptions, make_split
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import engines, layout
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Feature, serialize
from nsl_nodenet.records.join import Join, Neighbors, choose_in_parallel, write_shards
from nsl_nodenet.records.manifest import EXTRAS, MANIFEST, OWN_FILE, Manifest, has_manifest, write_extras
from nsl_nodenet.records.options import DEFAULT_MAX_NEIGHBORS, check_options
from nsl_nodenet.records.tfrecord import shard_name

SHARD_BYTES = 64 << 20  # a streamed shard is shuffled in memory
_NAME_BYTES = 30  # about what a feature's name and framing add to its values
_LINK_BYTES = 7


def pack(
    graph: Graph,
    split: Split | SplitOptions | storage.Location | None = None,
    out: storage.Location | None = None,
    *,
    max_neighbors: int | None = DEFAULT_MAX_NEIGHBORS,
    engine: str = "local",
    compress: bool = False,
    seed: int = 0,
    beam_options: Sequence[str] = (),
    **shares: Any,
) -> Manifest:
    """Writes NSL-format shards and a manifest to the folder `out`, replacing an earlier pack there.

        pack(read_graph("cora"), "packed")
        pack(read_graph("cora"), out="packed", split="nsl", validation_size=0)

    Args:
        split: A split, or a method's name as `train` takes it. Alone, the second argument is `out`.
        max_neighbors: How many neighbours' features each training record copies; None for all.
            Every edge is stored whatever this is.
        engine: "local", "nsl" or "beam". All write the same records.
        compress: Whether to gzip the shards.
        seed: Fixes the split, the order of the training records, and the choice among equally heavy edges.
        beam_options: Pipeline options, such as "--runner=DataflowRunner".
        shares: `test_size`, `validation_size` and `labelled`, beside a method's name.
    """
    if out is None and isinstance(split, str | os.PathLike):
        split, out = None, split
    if out is None or not isinstance(graph, Graph):
        raise InputError('pack takes a graph and a folder, as in pack(read_graph("papers.csv"), "packed").')
    folder = os.fspath(out)
    check_options(max_neighbors, engine, beam_options)
    check_destination(folder)
    if not graph.node_count:
        raise InputError(f"{graph.name} has no nodes, so there is nothing to pack.")
    if not isinstance(split, Split | SplitOptions):
        split = SplitOptions(None if split is None else str(split), seed=seed, **shares)
    elif shares:
        raise InputError(f"{option(min(shares))} cannot change a split that is given. Leave it out.")
    records = _GraphRecords(graph, split if isinstance(split, Split) else make_split(graph, split))

    names: list[str] = []
    with storage.staged(folder, names, OWN_FILE, folder) as staging:
        joins = {
            "train": records.training(max_neighbors, seed),
            "validation": records.held_out(Role.VALIDATION),
            "test": records.held_out(Role.TEST, Role.NEW),
        }
        counts, suffix = {}, ".tfr.gz" if compress else ".tfr"
        for group, join in joins.items():
            runs = arrays.runs_of(join.sizes, SHARD_BYTES) if len(join.sizes) else []
            shards = {shard_name(group, place, len(runs)) + suffix: run for place, run in enumerate(runs)}
            paths = {storage.join(staging, name): run for name, run in shards.items()}
            if engine != "local" and group == "train" and paths:
                engines.write_join(join, paths, compress, engine, beam_options)
            else:
                write_shards(join.records, join.sizes, paths, compress)
            counts[group] = {name: run.stop - run.start for name, run in shards.items()}
            names += shards
        manifest = Manifest(
            name=graph.name,
            schema=graph.schema,
            features=records.features,
            feature_bytes=records.feature_bytes,
            classes=list(graph.labels.classes),
            multi_label=graph.labels.multi,
            directed=graph.directed,
            edge_counts=graph.edge_counts,
            max_neighbors=max_neighbors,
            split_method=records.split.method,
            role_counts=records.split.counts,
            shards=counts,
            time_column=graph.time_column,
            notes=list(graph.notes),
            extras_checksum=write_extras(graph, staging),
        )
        manifest.write(staging)
        names += [MANIFEST] if manifest.extras_checksum is None else [EXTRAS, MANIFEST]
    return manifest


def check_destination(folder: str, *sources: Any) -> None:
    """Refuses a place that is not new, empty or an earlier pack, and a pack that the sources read."""
    if not folder:
        raise InputError(f"{option('out')} is empty. Give the folder to pack into.")
    with storage.writing(folder):
        if storage.exists(folder) and not storage.files(folder).isdir(folder):
            raise InputError(f"Cannot pack into {folder}: it is a file. Give a folder.")
        names = storage.list_names(folder)
    others = [name for name in names if not name.startswith(".")]
    if others and not has_manifest(folder):
        raise InputError(
            f"Cannot pack into {folder}: it holds {others[0]} and is not an earlier pack. "
            "Give a new or empty folder."
        )
    for name in filter(OWN_FILE.fullmatch, names):
        storage.check_not_an_input(storage.join(folder, name), *sources)


class _GraphRecords:
    """The train, validation and test records of one graph and split."""

    def __init__(self, graph: Graph, split: Split) -> None:
        self.graph, self.split = graph, split
        self.features = layout.feature_names(graph.columns)
        self._visible = split.roles != Role.NEW
        self._degrees = np.diff(graph.adjacency.indptr).astype(np.int64)
        crossing = np.repeat(self._visible, self._degrees) & ~self._visible[graph.adjacency.indices]
        # A row for each new node, of the visible nodes that link to it.
        self._links_to_new = _kept(graph.adjacency, crossing).T.tocsr()
        values = sum(map(layout.column_bytes, graph.columns), np.zeros(graph.node_count, np.int64))
        self.feature_bytes = int(values.sum())
        self._node_bytes = values + _NAME_BYTES * (2 + len(graph.columns))

    def training(self, max_neighbors: int | None, seed: int) -> Join:
        """Every node but the new ones, shuffled, labelled only if it trains."""
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(self._visible))
        degrees = (self._degrees - np.bincount(self._links_to_new.indices, minlength=len(self._degrees)))[
            rows
        ]

        def choose(run: slice) -> Neighbors:
            links = self._visible_links(rows[run])
            every = Neighbors(links.indptr, links.indices, links.data)
            # Lots decide ties, or an unweighted graph would always favour the same nodes.
            lots = np.random.default_rng([seed, run.start]).random(links.nnz)
            chosen = every.strongest(lots, max_neighbors)
            return chosen.strongest(chosen.targets, None)  # an order that every engine can reproduce

        neighbors = choose_in_parallel(degrees, choose)

        def seeds(run: slice) -> Bytes:
            packed = neighbors[run]
            features = self._own_features(rows[run], self.split.roles[rows[run]] == Role.TRAIN)
            features |= layout.encode_sparse(self._visible_links(rows[run]), layout.LINKS)
            return serialize(features | {layout.PACKED_ROWS: Feature.of(packed.targets, packed.counts)})

        sizes = self._node_bytes[rows] + _LINK_BYTES * degrees + neighbors.total(self._node_bytes)
        return Join(seeds, self._copies, neighbors, sizes)

    def held_out(self, *roles: Role) -> Join:
        """These nodes with their labels and no neighbours. New nodes bring the edges that training lacks."""
        rows = self.split.rows(*roles)

        def seeds(run: slice) -> Bytes:
            features = self._own_features(rows[run], np.ones(len(rows[run]), bool))
            is_new = ~self._visible[rows[run]]
            if is_new.any():
                links = self.graph.adjacency[rows[run]]
                links = _kept(links, np.repeat(is_new, np.diff(links.indptr)))
                features |= layout.encode_sparse(links, layout.LINKS)
                features |= layout.encode_sparse(self._links_to_new[rows[run]], layout.BACKLINKS)
            return serialize(features)

        nobody = Neighbors(np.zeros(len(rows) + 1, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return Join(seeds, self._copies, nobody, self._node_bytes[rows] + _LINK_BYTES * self._degrees[rows])

    def _shared_features(self, rows: np.ndarray) -> dict[str, Feature]:
        features = {layout.ID: Feature.of(arrays.from_list(self.graph.ids[rows]))}
        for column, names in zip(self.graph.columns, self.features, strict=True):
            features |= layout.encode_column(column.take(rows), names)
        return features

    def _copies(self, rows: np.ndarray) -> Bytes:
        return serialize(self._shared_features(rows))

    def _own_features(self, rows: np.ndarray, labelled: np.ndarray) -> dict[str, Feature]:
        membership = self.graph.labels.membership[rows]
        shown = _kept(membership, np.repeat(labelled, np.diff(membership.indptr)))
        return self._shared_features(rows) | {
            layout.LABEL: Feature.of(shown.indices, np.diff(shown.indptr)),
            layout.ROW: Feature.of(rows),
            layout.ROLE: Feature.of(self.split.roles[rows]),
        }

    def _visible_links(self, rows: np.ndarray) -> sparse.csr_array:
        links = self.graph.adjacency[rows]
        return _kept(links, self._visible[links.indices])


def _kept(matrix: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    """The matrix with only the stored cells that the mask keeps."""
    positions = np.flatnonzero(kept)
    parts = (matrix.data[positions], matrix.indices[positions], np.searchsorted(positions, matrix.indptr))
    return sparse.csr_array(parts, shape=matrix.shape)
