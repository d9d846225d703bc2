"""The one record that every reader returns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.graph.arrow import from_strings
from nsl_nodenet.graph.columns import Column, LinkColumns, Schema
from nsl_nodenet.graph.edges import EdgeCounts, build_adjacency, citation_matrix
from nsl_nodenet.graph.labels import Labels
from nsl_nodenet.graph.references import References


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Documents, their labels and the links between them.

    Attributes:
        ids: object [nodes] of str, spelled as in the source.
        columns: The raw attributes that become features.
        adjacency: float32 csr_array [nodes, nodes] of positive weights, a row per source node,
            without self-loops. Symmetric unless `directed`.
        citations: bool csr_array [nodes, nodes]: the edges in the direction given, even if `adjacency`
            mirrors them. None if the source has no direction.
        references: Links to and from ids that are no node.
        link_ids: object [nodes] of str: what references call each node, if that is not its id (a DOI).
        roles: int8 [nodes] of `Role`, if the source comes with a split.
        roles_are_default: Whether `roles` applies unasked, as that of packed records or a user's
            column does. Otherwise it is a published split, used by `--split public`.
        roles_method: How default `roles` were dealt, if known; "public" keeps that protocol's rules.
            "time" means that the user chose the column of `times` to split by.
        times: float64 [nodes]: when each was published, in years (2010.5), or else the plain numbers of a
            split column; NaN is unknown. They come from `time_column`.
        link_columns: Where the source held its links, so that new documents' are found there too.
        label_advice: If the reader chose no label column, how to name one.
        edge_advice: If some edges name no node, what their ids and the nodes' look like.
        notes: What the reader chose or left out, as sentences for the user.
    """

    ids: np.ndarray
    columns: tuple[Column, ...]
    labels: Labels
    adjacency: sparse.csr_array
    directed: bool = False
    edge_counts: EdgeCounts = field(default_factory=EdgeCounts)
    citations: sparse.csr_array | None = None
    references: References | None = None
    link_ids: np.ndarray | None = None
    roles: np.ndarray | None = None
    roles_are_default: bool = False
    roles_method: str = "given"
    times: np.ndarray | None = None
    time_column: str | None = None
    name: str = "graph"
    id_column: str | None = None
    label_column: str | None = None
    link_columns: LinkColumns = LinkColumns()  # noqa: RUF009 (it is immutable)
    label_advice: str = ""
    edge_advice: str = ""
    notes: tuple[str, ...] = ()

    @property
    def node_count(self) -> int:
        return len(self.ids)

    @property
    def edge_count(self) -> int:
        return int(self.adjacency.nnz) // (1 if self.directed else 2)

    @property
    def schema(self) -> Schema:
        return Schema(
            tuple(column.spec for column in self.columns),
            self.id_column,
            self.label_column,
            self.link_columns,
            self.labels.value_type,
            self.labels.separator,
        )

    def take(self, rows: np.ndarray) -> "Graph":
        """The nodes at these row numbers, with the edges among them."""
        if len(rows) == self.node_count and np.array_equal(rows, np.arange(len(rows))):
            return self
        return replace(
            self,
            ids=self.ids[rows],
            columns=tuple(column.take(rows) for column in self.columns),
            labels=self.labels.take(rows),
            adjacency=self.adjacency[rows][:, rows],
            citations=None if self.citations is None else self.citations[rows][:, rows],
            references=None if self.references is None else self.references.take(rows),
            link_ids=None if self.link_ids is None else self.link_ids[rows],
            roles=None if self.roles is None else self.roles[rows],
            times=None if self.times is None else self.times[rows],
        )

    def links(self) -> References:
        """Each node's links to other nodes and to outside ids, as a document to classify brings them."""
        cites = self.adjacency.astype(bool) if self.citations is None else self.citations
        ids = from_strings(self.ids if self.link_ids is None else self.link_ids)
        if (outside := self.references) is None:
            return References(ids, cites, cites.T.tocsr())
        return References(
            pa.concat_arrays([ids, outside.ids.cast(ids.type)]),
            sparse.hstack([cites, outside.cites], format="csr"),
            sparse.hstack([cites.T.tocsr(), outside.cited_by], format="csr"),
        )

    def _repr_html_(self) -> str:
        from nsl_nodenet.graph.diagnostics import diagnose  # it imports this module

        return diagnose(self)._repr_html_()

    def __repr__(self) -> str:
        return (
            f"{self.name}: {self.node_count:,} nodes ({self.labels.known.sum():,} labelled, "
            f"{len(self.labels.classes):,} classes), {self.edge_count:,} "
            f"{'directed' if self.directed else 'undirected'} edges"
        )


def edgeless(
    ids: np.ndarray, columns: tuple[Column, ...], labels: Labels | None = None, **fields: Any
) -> Graph:
    """Documents without links, and by default without labels."""
    empty = sparse.csr_array((len(ids), len(ids)), dtype=np.float32)
    return Graph(ids, columns, labels or Labels.unknown(len(ids)), empty, **fields)


def with_edges(graph: Graph, sources: Any, targets: Any, weights: Any, directed: bool) -> Graph:
    """The graph with these edges, given as row numbers, in place of its own."""
    adjacency, counts = build_adjacency(graph.node_count, sources, targets, weights, directed=directed)
    citations = citation_matrix(graph.node_count, sources, targets, weights)
    return replace(
        graph,
        adjacency=adjacency,
        citations=citations,
        references=None,
        edge_counts=counts,
        directed=directed,
    )
