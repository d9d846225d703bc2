"""Reading a folder that `pack` wrote, and noticing a shard that is missing, cut or corrupt."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy import sparse

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, EdgeCounts, Graph, Labels, References, edgeless
from nsl_nodenet.progress import log, progress_bar
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import layout
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Examples, ListType
from nsl_nodenet.records.manifest import FILE_GROUPS, read_extras, read_manifest
from nsl_nodenet.records.parallel import ordered_map
from nsl_nodenet.records.tfrecord import read_batches
from nsl_nodenet.records.wire import blame

# Past this, a folder's documents come in the order of its records rather than that of its source.
_LARGEST_REORDERED_BYTES = 2 << 30

Result = TypeVar("Result")


@dataclass(frozen=True)
class Nodes:
    """A batch of records, decoded. The sparse arrays have a row for each record."""

    rows: np.ndarray
    roles: np.ndarray
    ids: np.ndarray
    membership: sparse.csr_array
    links: sparse.csr_array
    backlinks: sparse.csr_array
    columns: tuple[Column, ...]


class PackedFolder:
    """A manifest and its shards."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self.counts = {name: n for group in FILE_GROUPS for name, n in self.manifest.shards[group].items()}

    def batches(self, shard: str) -> Iterator[Bytes]:
        path, found = storage.join(self.path, shard), 0
        for batch in read_batches(path):
            found += len(batch)
            yield batch
        if found != self.counts[shard]:
            raise InputError(
                f"{path} holds {found:,} records where the manifest counts {self.counts[shard]:,}. "
                "Copy it again, or pack again."
            )

    def decode(self, shards: Sequence[str], work: Callable[[Examples], Result]) -> Iterator[Result]:
        """The results of `work` on each batch of these shards, in order."""
        with storage.reading(self.path):
            missing = sorted(set(shards) - set(storage.list_names(self.path)))
        if missing:
            raise InputError(
                f"{storage.join(self.path, missing[0])} is missing. Copy it again, or pack again."
            )

        def parse(item: tuple[str, Bytes]) -> Result:
            with blame(storage.join(self.path, item[0])):
                return work(Examples.parse(item[1]))

        return ordered_map(parse, ((shard, batch) for shard in shards for batch in self.batches(shard)))

    def rows(self, records: Examples) -> np.ndarray:
        layout.decode_indices(records, layout.ROW, self.manifest.node_count)
        return layout.decode_fixed(records, layout.ROW, ListType.INT64).values

    def columns(self, records: Examples) -> tuple[Column, ...]:
        stored = zip(self.manifest.schema.columns, self.manifest.features, strict=True)
        return tuple(layout.decode_column(records, spec, names) for spec, names in stored)

    def nodes(self, records: Examples, with_columns: bool = True) -> Nodes:
        node_count, class_count = self.manifest.node_count, len(self.manifest.classes)
        labels = layout.decode_indices(records, layout.LABEL, class_count)
        parts = (np.ones(len(labels.values), bool), labels.values, arrays.offsets_of(labels.counts))
        return Nodes(
            rows=self.rows(records),
            roles=layout.decode_fixed(records, layout.ROLE, ListType.INT64).values.astype(np.int8),
            ids=layout.decode_fixed(records, layout.ID, ListType.BYTES).strings(),
            membership=sparse.csr_array(parts, shape=(records.count, class_count)),
            links=layout.decode_sparse(records, layout.LINKS, node_count),
            backlinks=layout.decode_sparse(records, layout.BACKLINKS, node_count),
            columns=self.columns(records) if with_columns else (),
        )

    def graph(self, shards: Sequence[str] | None = None, *, with_columns: bool = True) -> Graph:
        """The nodes of these shards, or of all, in the order of the source, with the edges among them."""
        chosen = list(self.counts if shards is None else shards)
        gathered = _Gathered(self.manifest.node_count)
        with progress_bar("Reading", sum(map(self.counts.__getitem__, chosen)), " records") as bar:
            for nodes in self.decode(chosen, lambda records: self.nodes(records, with_columns)):
                gathered.add(nodes)
                bar.update(len(nodes.rows))
        present = np.flatnonzero(gathered.roles >= 0)
        if len(chosen) == len(self.counts) and len(present) < self.manifest.node_count:
            raise InputError(f"The shards in {self.path} do not belong together. Pack again.")

        graph = replace(
            self._documents(gathered.ids, gathered.columns(), gathered.stack("membership")),
            adjacency=gathered.stack("links") + gathered.stack("backlinks").T.tocsr(),
            edge_counts=self.manifest.edge_counts,
            **read_extras(self.manifest, self.path),
        )
        return self._with_split(graph, gathered.roles, chosen).take(present)

    def documents(self, shards: Sequence[str], with_links: bool) -> Iterator[Graph]:
        """The nodes of these shards, each once, without edges but with their links as references."""
        if len(shards) == len(self.counts) and self.manifest.feature_bytes <= _LARGEST_REORDERED_BYTES:
            graph = self.graph()
            no_edges = sparse.csr_array(graph.adjacency.shape, dtype=np.float32)
            links = _links(graph) if with_links else None
            yield replace(
                graph, adjacency=no_edges, edge_counts=EdgeCounts(), citations=None, references=links
            )
            return
        if with_links and not set(self.counts) <= set(storage.list_names(self.path)):
            log.warning(f"Some shards are not in {self.path}, so the documents come without their links.")
            with_links = False
        links = link_ids = None
        if with_links:
            structure = self.graph(with_columns=False)
            links, link_ids = _links(structure), structure.link_ids
        seen = np.zeros(self.manifest.node_count, bool)
        # Held-out shards go first, as it is there that their nodes have labels.
        for nodes in self.decode(sorted(shards, key=self.manifest.shards["train"].__contains__), self.nodes):
            unseen = np.flatnonzero(~seen[nodes.rows])
            seen[nodes.rows] = True
            if len(unseen):
                documents = replace(
                    self._documents(nodes.ids, nodes.columns, nodes.membership),
                    references=None if links is None else links.take(nodes.rows),
                    link_ids=None if link_ids is None else link_ids[nodes.rows],
                )
                yield self._with_split(documents, nodes.roles, shards).take(unseen)

    def _with_split(self, graph: Graph, roles: np.ndarray, shards: Sequence[str]) -> Graph:
        if len(shards) < len(self.counts):
            return graph  # part of a pack brings no split
        return replace(graph, roles=roles, roles_are_default=True, roles_method=self.manifest.split_method)

    def _documents(self, ids: np.ndarray, columns: tuple[Column, ...], membership: sparse.csr_array) -> Graph:
        """These nodes without edges, described as the manifest describes them."""
        manifest, schema = self.manifest, self.manifest.schema
        return edgeless(
            ids,
            columns,
            Labels(
                tuple(manifest.classes),
                membership,
                manifest.multi_label,
                schema.label_type,
                schema.label_separator,
            ),
            directed=manifest.directed,
            name=manifest.name,
            id_column=schema.id_column,
            label_column=schema.label_column,
            link_columns=schema.links,
            time_column=manifest.time_column,
            notes=tuple(manifest.notes),
        )


def _links(graph: Graph) -> References | None:
    """Bare row numbers would be taken for the ids of whichever graph a model was trained on."""
    return graph.links() if graph.references or (graph.id_column and graph.edge_count) else None


class _Gathered:
    """Puts batches back into the order of the source. A held-out node comes twice, once with its label."""

    def __init__(self, node_count: int) -> None:
        self.ids = np.full(node_count, "", object)
        self.roles = np.full(node_count, -1, np.int8)
        self._rows: list[np.ndarray] = []
        self._sparse: dict[str | int, list[sparse.csr_array]] = defaultdict(list)
        self._dense: dict[int, np.ndarray] = {}
        self._like: tuple[Column, ...] = ()

    def add(self, nodes: Nodes) -> None:
        self.ids[nodes.rows], self.roles[nodes.rows] = nodes.ids, nodes.roles
        self._rows.append(nodes.rows)
        self._like = nodes.columns
        for name in ("membership", "links", "backlinks"):
            self._sparse[name].append(getattr(nodes, name))
        for place, column in enumerate(nodes.columns):
            if sparse.issparse(column.values):
                self._sparse[place].append(column.values)
                continue
            if place not in self._dense:
                self._dense[place] = np.zeros((len(self.ids), *column.values.shape[1:]), column.values.dtype)
            self._dense[place][nodes.rows] = column.values

    def stack(self, key: str | int) -> sparse.csr_array:
        """A row for each node, from whichever of its records has one that is not empty."""
        parts = self._sparse.pop(key)
        blank = sparse.csr_array((1, parts[0].shape[1]), dtype=parts[0].dtype)
        stacked = sparse.vstack([*parts, blank], format="csr")
        parts.clear()
        filled = np.flatnonzero(np.diff(stacked.indptr))
        source = np.full(len(self.ids), stacked.shape[0] - 1, np.int32)
        source[np.concatenate(self._rows)[filled]] = filled
        return stacked[source]

    def columns(self) -> tuple[Column, ...]:
        return tuple(
            replace(like, values=self._dense[place] if place in self._dense else self.stack(place))
            for place, like in enumerate(self._like)
        )
