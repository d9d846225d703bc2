"""Reading documents for a trained model: in chunks, with the types it was trained on and their links."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Labels, References, Schema, edgeless
from nsl_nodenet.graph.arrow import from_numbers, from_strings
from nsl_nodenet.graph.edges import pair_matrix
from nsl_nodenet.progress import log
from nsl_nodenet.readers.files import names_files
from nsl_nodenet.readers.frames import is_from, one_row
from nsl_nodenet.readers.graphs import read_nodes
from nsl_nodenet.readers.options import ReadOptions, refuse_unused
from nsl_nodenet.readers.sources import Source, open_source
from nsl_nodenet.readers.table_files import held_part, no_rows
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import Cells, as_objects, as_strings, encoded
from nsl_nodenet.readers.tables.conform import conform, schema_columns, schema_labels
from nsl_nodenet.readers.tables.edges import read_edges
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.ids import (
    id_candidates,
    id_strings,
    is_index_name,
    record_id_columns,
    rows_of,
)
from nsl_nodenet.readers.tables.joins import same_layout
from nsl_nodenet.readers.tables.labels import array_labels
from nsl_nodenet.readers.tables.links import Lists, document_lists, link_names, run_together
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.nested import expanded
from nsl_nodenet.readers.tables.split_column import read_split, split_column_of
from nsl_nodenet.readers.tables.table import CHUNK_ROWS, Table, joined


def read_documents(
    source: Any,
    schema: Schema,
    *,
    edges: Any = None,
    labels: bool = False,
    label: Any = None,
    classes: Sequence[str] = (),
    **settings: Any,
) -> Iterator[Graph]:
    """Yields edgeless chunks in row order, with the schema's columns. Each note is logged once.

    A chunk's `references` hold all its documents' links, or are None if they come with none.

    Args:
        source, edges: As for `read_graph`. A model with one column of text also takes a list of strings.
        labels: Whether to read labels. A chunk's `Labels.classes` holds only the names it met.
        label: Another column than the schema's, or one label per document.
        classes: The model's, which settle how a label is split and spelled.
        settings: `id`, `links`, `split_column`, and the fields of `ReadOptions` about how a file was saved.
    """
    options = ReadOptions(label=label, **settings)
    if unused := options.given("types", "ignore"):
        raise InputError(f"{option(unused[0])} is for training; a model fixes its own columns. Leave it out.")
    values = options.label_values if labels else None
    given = None if values is None else array_labels(values, _length(values), "label")
    source = one_row(source, schema)
    if _is_texts(source, schema):
        source = {schema.columns[0].name: source}
    done, told = 0, set()
    with open_source(source, edges, options) as opened:
        reader = _Reader(opened, schema, options, classes if labels and given is None else None)
        for chunk in reader.chunks():
            done += chunk.node_count
            if given is not None and done <= len(given.known):
                chunk = replace(chunk, labels=given.take(slice(done - chunk.node_count, done)))
            for note in chunk.notes:
                if note not in told:
                    told.add(note)
                    log.info(note)
            yield chunk
    if given is not None and done != len(given.known):
        raise InputError(f"There are {len(given.known):,} labels for {done:,} documents. Give one for each.")


def _length(values: Any) -> int:
    return int(values.shape[0]) if sparse.issparse(values) else len(values)


def _is_texts(source: Any, schema: Schema) -> bool:
    """Raises InputError for texts if the model needs more than a text."""
    takes_text = len(schema.columns) == 1 and schema.columns[0].kind.holds_strings
    if is_from(source, "pandas") or isinstance(source, np.ndarray):
        return takes_text and bool(source.ndim == 1)
    if not isinstance(source, list | tuple) or not all(isinstance(text, str) for text in source):
        return False
    if not takes_text and any(
        re.fullmatch(r"[^/\\*]* \w+\W?", one) and not names_files(one) for one in source
    ):
        raise InputError(
            f"The model takes the columns {listed(spec.name for spec in schema.columns)}, not plain texts. "
            "Give a table, a dict of these columns, or the path of a file."
        )
    return takes_text and not all(map(names_files, source))


class _Reader:
    """Reads one source's chunks in turn. `classes` is None if labels are not wanted."""

    def __init__(
        self, opened: Source, schema: Schema, options: ReadOptions, classes: Sequence[str] | None
    ) -> None:
        self._opened = opened
        self._schema = schema
        self._options = options
        self._classes = classes
        self._notes = list(opened.notes)
        self._done = 0
        self._edges: tuple[np.ndarray, Any] | None = None

    def chunks(self) -> Iterator[Graph]:
        opened, options = self._opened, self._options
        if opened.edges_given and options.links is False:
            raise InputError(f"Give {option('edges')} or {option('links', False)}, not both.")
        for chunk in map(self._from_table, self._tables()) if opened.nodes else self._from_graphs():
            # Row numbers are not the ids that a source's own edges gave to the training documents.
            if opened.edges_given or (opened.edges and chunk.id_column and options.links is not False):
                chunk = replace(chunk, references=self._edge_references(chunk))
            self._done += chunk.node_count
            yield replace(chunk, notes=(*self._notes, *chunk.notes))
        if not self._done:
            raise no_rows(opened.nodes[0].name if opened.nodes else opened.name)

    def _tables(self) -> Iterator[Table]:
        parts = self._opened.nodes
        names = [name for spec in self._schema.columns for name in spec.parts[:10] or [spec.name]]
        clues = HeaderClues(names, every_row=True)
        if len(parts) > 1:
            firsts = [table for part in parts if (table := next(part.chunks(clues), None)) is not None]
            omits_keys = all(part.omits_keys for part in parts)
            if not all(same_layout(firsts[0], table, omits_keys) for table in firsts):
                # A second file of labels or features has to be joined, which takes all the rows.
                whole = read_nodes(self._opened, self._options, clues)
                parts = [replace(held_part(whole), file=parts[0].file)]
        for part in parts:
            for table in part.chunks(clues):
                yield self._completed(expanded(table, names), part.omits_keys)

    def _completed(self, table: Table, omits_keys: bool) -> Table:
        """A nested field is left out wherever its parent is empty, and some formats omit any empty value."""
        names = [name for spec in self._schema.columns for name in spec.parts or [spec.name]]
        missing = [name for name in names if table.find(name) is None]
        if not missing:
            return table
        parents = {name.partition(".")[0] for name in table.columns}
        nested = [name for name in missing if "." in name]
        is_full = fields.is_export(table.columns)
        empty = [name for name in nested if is_full or name.partition(".")[0] in parents]
        is_export = omits_keys and fields.is_literature(table.columns) and len(missing) < len(names)
        if not table.columns or is_export or (omits_keys and 2 * len(missing) < len(names)):
            if absent := [name for name in missing if name not in empty]:
                table = replace(
                    table, notes=(*table.notes, f"Rows without {listed(absent)} count as empty there.")
                )
            empty = missing
        return replace(table, columns=table.columns | dict.fromkeys(empty, table.empty_column()))

    def _from_table(self, table: Table) -> Graph:
        schema, options = self._schema, self._options
        if options.id is not None:
            id_column = id_candidates(table, options.id, for_edges=False)[0]
        else:
            usual = [*record_id_columns(table), *filter(is_index_name, table.columns)]
            id_column = (schema.id_column and table.find(schema.id_column)) or next(iter(usual), None)
        split_column = split_column_of(table, options)
        label = table.find(options.label_column or schema.label_column or "label")
        taken = {id_column, label, split_column, *filter(is_index_name, table.columns)}
        columns = schema_columns(table, schema, options, taken, self._notes)
        extras: dict[str, Any] = {}
        if self._classes is not None:
            extras["labels"] = schema_labels(table, schema, options, self._classes)
            extras |= read_split(table, split_column, options)[0] if split_column else {}
        ids = as_objects(id_strings(table, id_column, self._done + schema.links.first_row))
        if options.links is not False and (not self._opened.edges_given or isinstance(options.links, str)):
            lists = document_lists(table, schema, options.links)
            is_file = any(part.file for part in self._opened.nodes)
            if lists is not None:
                extras["references"] = _references(len(table), *lists)
            elif schema.links.cites and is_file and not self._done and not self._opened.edges:
                self._notes.append(f"There is no column {schema.links.cites!r}, so no references are used.")
        link_ids = link_names(table, schema.links, ids, id_column)
        return edgeless(
            ids, columns, link_ids=link_ids, name=table.name, id_column=id_column, notes=table.notes, **extras
        )

    def _from_graphs(self) -> Iterator[Graph]:
        opened, options = self._opened, self._options
        for graph in opened.documents(self._schema) if opened.documents else self._slices():
            if isinstance(graph, Table):
                yield self._from_table(graph)
                continue
            refuse_unused(options.without(opened.used), graph, edges=opened.edges_given)
            yield replace(
                conform(graph, self._schema),
                labels=Labels.unknown(graph.node_count) if self._classes is None else graph.labels,
                references=None if options.links is False else graph.references,
            )

    def _slices(self) -> Iterator[Graph]:
        assert self._opened.graph is not None
        graph = self._opened.graph()
        named = graph.id_column is not None or graph.references is not None
        links = graph.links() if named and (graph.edge_count or graph.references) else None
        for start in range(0, graph.node_count, CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            yield edgeless(
                graph.ids[rows],
                tuple(column.take(rows) for column in graph.columns),
                graph.labels.take(rows),
                references=links and links.take(rows),
                link_ids=None if graph.link_ids is None else graph.link_ids[rows],
                roles=None if graph.roles is None else graph.roles[rows],
                roles_are_default=graph.roles_are_default,
                name=graph.name,
                id_column=graph.id_column,
                label_column=graph.label_column,
            )

    def _edge_references(self, chunk: Graph) -> References:
        """The chunk's links in the edge tables, beside those that its own column lists."""
        names = [
            pa.chunked_array([from_strings(ids)]) for ids in (chunk.ids, chunk.link_ids) if ids is not None
        ]
        if self._edges is None:
            self._edges = self._read_edges(chunk, joined(names))
        (sources, targets), distinct = self._edges
        ends = pa.chunked_array([distinct])
        shape = (chunk.node_count, len(distinct))
        cites = cited_by = sparse.csr_array(shape, dtype=bool)
        for ids in names:
            codes, own = encoded(ids)  # several rows may have one id
            rows = rows_of(ends, pa.chunked_array([own]))
            cites = cites + pair_matrix(rows[sources], targets, (len(own), len(distinct)))[codes]
            # Without ids, an edge's target is a training document's row, and not one of these.
            if chunk.id_column or chunk.ids[0] != str(self._done + self._schema.links.first_row):
                cited_by = cited_by + pair_matrix(rows[targets], sources, (len(own), len(distinct)))[codes]
        # Each chunk keeps only the ids that it uses.
        used = np.unique(np.concatenate([cites.indices, cited_by.indices]))
        found = References(distinct.take(from_numbers(used)), cites[:, used], cited_by[:, used])
        if chunk.references is None or not isinstance(self._options.links, str):
            return found
        both = [
            (_as_lists(one.cites, one.ids), _as_lists(one.cited_by, one.ids))
            for one in (found, chunk.references)
        ]
        return _references(chunk.node_count, *map(run_together, zip(*both, strict=True)))

    def _read_edges(self, first: Graph, ids: Cells) -> tuple[np.ndarray, Any]:
        """The two ends of each edge, as positions among the distinct ids, and those."""
        opened = self._opened
        if (pairs := opened.edge_array) is not None:
            if sparse.issparse(pairs):
                shape, pairs = pairs.shape, np.column_stack(pairs.nonzero())
                if first.id_column and shape != (first.node_count,) * 2:
                    raise InputError(f"{first.name} has ids, which a matrix cannot name. Give pairs of ids.")
                pairs = first.ids[pairs] if first.id_column else pairs + self._schema.links.first_row
            opened = opened.with_pairs(pairs)
        # The first edge may join documents of a later chunk, or of the training data.
        edges = read_edges(opened.edge_tables, ids, self._options, partial=True) if opened.edges else None
        if edges is None:
            return np.zeros((2, 0), np.int32), from_strings([])
        self._notes += edges.notes
        codes, distinct = encoded(as_strings(joined([edges.sources, edges.targets])))
        return codes.reshape(2, -1)[:, edges.weights > 0], distinct


def _as_lists(matrix: sparse.csr_array, ids: Any) -> Lists:
    rows, columns = matrix.nonzero()
    return Lists(rows, pa.chunked_array([ids.take(from_numbers(columns))]))


def _references(count: int, cites: Lists, cited_by: Lists) -> References:
    codes, ids = encoded(joined([cites.ids, cited_by.ids]))
    shape = (count, len(ids))
    return References(
        ids,
        pair_matrix(cites.rows, codes[: len(cites.rows)], shape),
        pair_matrix(cited_by.rows, codes[len(cites.rows) :], shape),
    )
