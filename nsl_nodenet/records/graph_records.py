"""What each record of a packed graph holds, and above all what it must not."""

from functools import cached_property

import numpy as np
from scipy import sparse

from nsl_nodenet.graph import Graph, Role, Split
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import layout
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Feature, serialize
from nsl_nodenet.records.local_engine import Join
from nsl_nodenet.records.neighbors import Neighbors, choose_in_parallel

_NAME_BYTES = 30  # about what a feature's name and framing add to its values
_LINK_BYTES = 7


class GraphRecords:
    """The train, validation and test records of one graph and split."""

    def __init__(self, graph: Graph, split: Split) -> None:
        self.graph, self.split = graph, split
        self.features = layout.feature_names(graph.columns)
        self._visible = split.roles != Role.NEW
        self._degrees = np.diff(graph.adjacency.indptr).astype(np.int64)
        values = sum(map(layout.column_bytes, graph.columns), np.zeros(graph.node_count, np.int64))
        self.feature_bytes = int(values.sum())
        self._node_bytes = values + _NAME_BYTES * (2 + len(graph.columns))

    def training(self, max_neighbors: int | None, seed: int) -> Join:
        """Every node but the new ones, shuffled, labelled only if it trains."""
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(self._visible))

        def choose(run: slice) -> Neighbors:
            links = self._visible_links(rows[run])
            every = Neighbors(links.indptr, links.indices, links.data)
            # Lots decide ties, or an unweighted graph would always favour the same nodes.
            lots = np.random.default_rng([seed, run.start]).random(links.nnz)
            chosen = every.strongest(lots, max_neighbors)
            return chosen.strongest(chosen.targets, None)  # an order that every engine can reproduce

        neighbors = choose_in_parallel(self._visible_degrees[rows], choose)

        def seeds(run: slice) -> Bytes:
            packed = neighbors[run]
            features = self._own_features(rows[run], self.split.roles[rows[run]] == Role.TRAIN)
            features |= layout.encode_sparse(self._visible_links(rows[run]), layout.LINKS)
            return serialize(features | {layout.PACKED_ROWS: Feature.of(packed.targets, packed.counts)})

        sizes = self._node_bytes[rows] + _LINK_BYTES * self._visible_degrees[rows]
        return Join(seeds, self._copies, neighbors, sizes + neighbors.total(self._node_bytes))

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

    @cached_property
    def _links_to_new(self) -> sparse.csr_array:
        """A row for each new node, of the visible nodes that link to it."""
        adjacency = self.graph.adjacency
        crossing = np.repeat(self._visible, self._degrees) & ~self._visible[adjacency.indices]
        return _kept(adjacency, crossing).T.tocsr()

    @cached_property
    def _visible_degrees(self) -> np.ndarray:
        return self._degrees - np.bincount(self._links_to_new.indices, minlength=len(self._degrees))


def _kept(matrix: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    """The matrix with only the stored cells that the mask keeps."""
    positions = np.flatnonzero(kept)
    parts = (matrix.data[positions], matrix.indices[positions], np.searchsorted(positions, matrix.indptr))
    return sparse.csr_array(parts, shape=matrix.shape)
