"""Reading a folder that `pack` wrote, and noticing a shard that is missing, cut or corrupt."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, EdgeCounts, Graph, Labels, References, edgeless
from nsl_nodenet.progress import log, progress_bar
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import layout
from nsl_nodenet.records.byte_arrays import Bytes, Result
from nsl_nodenet.records.examples import Examples, ListType
from nsl_nodenet.records.manifest import FILE_GROUPS, read_extras, read_manifest
from nsl_nodenet.records.tfrecord import map_batches, read_batches

# Past this, a folder's documents come in the order of its records rather than that of its source.
_LARGEST_REORDERED_BYTES = 2 << 30

# Decoded records: an array with a row per record, by the name of a feature or the position of a column.
Nodes: TypeAlias = dict[str | int, Any]


class PackedFolder:
    """A manifest and its shards."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self.counts = {name: n for group in FILE_GROUPS for name, n in self.manifest.shards[group].items()}

    def batches(self, path: str) -> Iterator[Bytes]:
        """Those of one shard, which must hold as many records as the manifest says."""
        found, expected = 0, self.counts[storage.name_of(path)]
        for batch in read_batches(path):
            found += len(batch)
            yield batch
        if found != expected:
            raise InputError(
                f"{path} holds {found:,} records where the manifest counts {expected:,}. "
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
        paths = [storage.join(self.path, shard) for shard in shards]
        return (result for _, result in map_batches(lambda b: work(Examples.parse(b)), paths, self.batches))

    def rows(self, records: Examples) -> np.ndarray:
        layout.decode_indices(records, layout.ROW, self.manifest.node_count)
        return layout.decode_fixed(records, layout.ROW, ListType.INT64).values

    def columns(self, records: Examples) -> tuple[Column, ...]:
        stored = zip(self.manifest.schema.columns, self.manifest.features, strict=True)
        return tuple(layout.decode_column(records, spec, names) for spec, names in stored)

    def graph(self, shards: Sequence[str] | None = None, *, with_columns: bool = True) -> Graph:
        """The nodes of these shards, or of all, in the order of the source, with the edges among them."""
        chosen = list(self.counts if shards is None else shards)
        batches = self.decode(chosen, lambda records: self._nodes(records, with_columns))
        nodes, present = _in_source_order(
            batches, self.manifest.node_count, sum(self.counts[name] for name in chosen)
        )
        if len(chosen) == len(self.counts) and len(present) < self.manifest.node_count:
            raise InputError(f"The shards in {self.path} do not belong together. Pack again.")
        graph = replace(
            self._edgeless(nodes, chosen),
            adjacency=nodes["links"] + nodes["backlinks"].T.tocsr(),
            edge_counts=self.manifest.edge_counts,
            **read_extras(self.manifest, self.path),
        )
        return graph.take(present)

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
        links = link_ids = None
        if with_links and set(self.counts) <= set(storage.list_names(self.path)):
            structure = self.graph(with_columns=False)
            links, link_ids = _links(structure), structure.link_ids
        elif with_links:
            log.warning(f"Some shards are not in {self.path}, so the documents come without their links.")
        seen = np.zeros(self.manifest.node_count, bool)
        # Held-out shards go first, as it is there that their nodes have labels.
        for nodes in self.decode(sorted(shards, key=self.manifest.shards["train"].__contains__), self._nodes):
            rows = nodes["rows"]
            unseen = np.flatnonzero(~seen[rows])
            seen[rows] = True
            if len(unseen):
                yield replace(
                    self._edgeless(nodes, shards),
                    references=None if links is None else links.take(rows),
                    link_ids=None if link_ids is None else link_ids[rows],
                ).take(unseen)

    def _nodes(self, records: Examples, with_columns: bool = True) -> Nodes:
        node_count, class_count = self.manifest.node_count, len(self.manifest.classes)
        labels = layout.decode_indices(records, layout.LABEL, class_count)
        parts = (np.ones(len(labels.values), bool), labels.values, arrays.offsets_of(labels.counts))
        return {
            "rows": self.rows(records),
            "roles": layout.decode_fixed(records, layout.ROLE, ListType.INT64).values.astype(np.int8),
            "ids": layout.decode_fixed(records, layout.ID, ListType.BYTES).strings(),
            "labels": sparse.csr_array(parts, shape=(records.count, class_count)),
            "links": layout.decode_sparse(records, layout.LINKS, node_count),
            "backlinks": layout.decode_sparse(records, layout.BACKLINKS, node_count),
            **{
                place: each.values for place, each in enumerate(self.columns(records) if with_columns else ())
            },
        }

    def _edgeless(self, nodes: Nodes, shards: Sequence[str]) -> Graph:
        """These nodes as the manifest describes them. Part of a pack brings no split."""
        manifest, schema = self.manifest, self.manifest.schema
        classes, multi = tuple(manifest.classes), manifest.multi_label
        graph = edgeless(
            nodes["ids"],
            tuple(spec.column(nodes[place]) for place, spec in enumerate(schema.columns) if place in nodes),
            Labels(classes, nodes["labels"], multi, schema.label_type, schema.label_separator),
            directed=manifest.directed,
            name=manifest.name,
            id_column=schema.id_column,
            label_column=schema.label_column,
            link_columns=schema.links,
            time_column=manifest.time_column,
            notes=tuple(manifest.notes),
        )
        if len(shards) < len(self.counts):
            return graph
        return replace(
            graph, roles=nodes["roles"], roles_are_default=True, roles_method=manifest.split_method
        )


def _links(graph: Graph) -> References | None:
    """Bare row numbers would be taken for the ids of whichever graph a model was trained on."""
    return graph.links() if graph.references or (graph.id_column and graph.edge_count) else None


def _in_source_order(batches: Iterator[Nodes], node_count: int, total: int) -> tuple[Nodes, np.ndarray]:
    """A row for each node of the source, and which rows the `total` records of the batches fill."""
    whole: Nodes = {}
    sparse_parts, row_lists = defaultdict(list), []
    with progress_bar("Reading", total, " records") as bar:
        for nodes in batches:
            row_lists.append(rows := nodes.pop("rows"))
            for key, values in nodes.items():
                if sparse.issparse(values):
                    sparse_parts[key].append(values)
                    continue
                if key not in whole:  # filled in place, so that features are not held twice
                    whole[key] = np.zeros((node_count, *values.shape[1:]), values.dtype)
                whole[key][rows] = values
            bar.update(len(rows))
    rows = np.concatenate(row_lists)
    for key, parts in sparse_parts.items():
        blank = sparse.csr_array((1, parts[0].shape[1]), dtype=parts[0].dtype)
        stacked = sparse.vstack([*parts, blank], format="csr")
        parts.clear()
        # A held-out node has two records: one with its edges and one with its label.
        filled = np.flatnonzero(np.diff(stacked.indptr))
        source = np.full(node_count, len(rows), np.int32)
        source[rows[filled]] = filled
        whole[key] = stacked[source]
    return whole, np.flatnonzero(np.bincount(rows))
