"""Reading documents for a trained model: in chunks, with the types it was trained on and their links."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Labels, References, Schema, edgeless
from nsl_nodenet.graph.arrow import from_strings
from nsl_nodenet.progress import log
from nsl_nodenet.readers.files import may_be_path, names_files
from nsl_nodenet.readers.frames import is_from, one_row
from nsl_nodenet.readers.options import ReadOptions, refuse_unused
from nsl_nodenet.readers.sources import Source, held_edges, open_source
from nsl_nodenet.readers.table_files import held_part, no_rows
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import Cells, as_objects, chunked, spelled
from nsl_nodenet.readers.tables.conform import conform, schema_columns, schema_labels
from nsl_nodenet.readers.tables.edges import read_edges
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.ids import comparable, document_id_column, id_strings, is_index_name
from nsl_nodenet.readers.tables.joins import same_layout
from nsl_nodenet.readers.tables.labels import array_labels
from nsl_nodenet.readers.tables.links import document_references, link_names, merged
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
    if edges is not None and options.links is False:
        raise InputError(f"Give {option('edges')} or {option('links', False)}, not both.")
    given = None
    if labels and (values := options.label_values) is not None:
        given = array_labels(values, values.shape[0] if sparse.issparse(values) else len(values), "label")
    told = set()
    with open_source(_with_texts_named(one_row(source, schema), schema), edges, options) as opened:
        reader = _Reader(opened, schema, options, classes if labels and given is None else None)
        for chunk in reader.chunks():
            if given is not None and reader.done <= len(given.known):
                chunk = replace(chunk, labels=given.take(slice(reader.done - chunk.node_count, reader.done)))
            for note in chunk.notes:
                if note not in told:
                    told.add(note)
                    log.info(note)
            yield chunk
    if given is not None and (count := len(given.known)) != reader.done:
        raise InputError(f"There are {count:,} labels for {reader.done:,} documents. Give one for each.")


def _with_texts_named(source: Any, schema: Schema) -> Any:
    """Bare texts as a table of the model's one column. Any other source, such as paths, stays as it is."""
    takes_text = len(schema.columns) == 1 and schema.columns[0].kind.holds_strings
    if is_from(source, "pandas") or isinstance(source, np.ndarray):
        return {schema.columns[0].name: source} if takes_text and source.ndim == 1 else source
    if not isinstance(source, list | tuple) or not all(isinstance(one, str | float | None) for one in source):
        return source
    texts = [one for one in source if isinstance(one, str)]  # None and NaN are empty texts
    if takes_text:
        return (
            source if all(map(names_files, texts)) else {schema.columns[0].name: list(map(spelled, source))}
        )
    if (text := next((one for one in texts if not may_be_path(one)), None)) is not None:
        raise InputError(
            f"There is no file {listed([text])}, and the model takes the columns "
            f"{listed(spec.name for spec in schema.columns)}, not plain texts. "
            "Give a table, a dict of these columns, or the path of a file."
        )
    return source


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
        self._edges: References | None = None
        self._edge_rows: dict[str, int] = {}
        self.done = 0

    def chunks(self) -> Iterator[Graph]:
        opened = self._opened
        read = opened.documents or self._slices
        for part in self._tables() if opened.nodes else read(self._schema):
            chunk = self._from_table(part) if isinstance(part, Table) else self._from_graph(part)
            if self._options.links is False:
                chunk = replace(chunk, references=None)
            # Row numbers are not the ids that a source's own edges gave to the training documents.
            elif opened.edges_given or (opened.edges and chunk.id_column):
                chunk = replace(chunk, references=self._edge_references(chunk))
            self.done += chunk.node_count
            yield replace(chunk, notes=(*self._notes, *chunk.notes))
        if not self.done:
            raise no_rows(opened.nodes[0].name if opened.nodes else opened.name)

    def _tables(self) -> Iterator[Table]:
        parts = self._opened.nodes
        specs = self._schema.columns
        names = [name for spec in specs for name in spec.parts or [spec.name]]
        clues = HeaderClues(
            [name for spec in specs for name in spec.parts[:10] or [spec.name]], every_row=True
        )
        if len(parts) > 1:
            firsts = [table for part in parts if (table := next(part.chunks(clues), None)) is not None]
            omits_keys = all(part.omits_keys for part in parts)
            if not all(same_layout(firsts[0], table, omits_keys) for table in firsts):
                # A second file of labels or features has to be joined, which takes all the rows.
                parts = [held_part(self._opened.node_table(self._options, clues), parts[0].file)]
        for part in parts:
            for table in part.chunks(clues):
                yield _completed(expanded(table, clues.names), names, part.omits_keys)

    def _from_table(self, table: Table) -> Graph:
        opened, schema, options = self._opened, self._schema, self._options
        id_column = document_id_column(table, options.id, schema.id_column)
        split_column = split_column_of(table, options)
        label = table.find(options.label_column or schema.label_column or "label")
        taken = {id_column, label, split_column, *filter(is_index_name, table.columns)}
        columns = schema_columns(table, schema, options, taken, self._notes)
        extras: dict[str, Any] = {}
        if self._classes is not None:
            extras["labels"] = schema_labels(table, schema, options, self._classes)
            extras |= read_split(table, split_column, options)[0] if split_column else {}
        ids = as_objects(id_strings(table, id_column, self.done + schema.links.first_row))
        if options.links is not False and (not opened.edges_given or isinstance(options.links, str)):
            extras["references"] = found = document_references(table, schema, options.links)
            is_file = any(part.file for part in opened.nodes)
            if found is None and schema.links.cites and is_file and not self.done and not opened.edges:
                self._notes.append(f"There is no column {schema.links.cites!r}, so no references are used.")
        link_ids = link_names(table, schema.links, ids, id_column)
        return edgeless(
            ids, columns, link_ids=link_ids, name=table.name, id_column=id_column, notes=table.notes, **extras
        )

    def _from_graph(self, graph: Graph) -> Graph:
        refuse_unused(self._options, graph, self._opened.used, edges=self._opened.edges_given)
        labels = Labels.unknown(graph.node_count) if self._classes is None else graph.labels
        return replace(conform(graph, self._schema), labels=labels)

    def _slices(self, _: Schema) -> Iterator[Graph]:
        """The chunks of a source that can only be read whole."""
        assert self._opened.graph is not None
        graph = self._opened.graph()
        has_links = graph.references is not None or (graph.id_column is not None and graph.edge_count)
        links = graph.links() if has_links else None
        for start in range(0, graph.node_count, CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)  # unlike `Graph.take`, a slice copies nothing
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
        """The chunk's links in the edge tables, and in its own column if the user has named that too."""
        names = [chunked(from_strings(ids)) for ids in (chunk.ids, chunk.link_ids) if ids is not None]
        if self._edges is None:
            self._edges = self._read_edges(chunk, joined(names))
            # Arrow would index all these ids again for each chunk.
            keys = comparable(chunked(self._edges.ids)).to_pylist()
            self._edge_rows = {key: row for row, key in enumerate(keys)}
        rows = ([self._edge_rows.get(key, -1) for key in comparable(ids).to_pylist()] for ids in names)
        found = [self._edges.take(np.array(some, int)) for some in rows]
        # Without ids, an edge's target is a training document's row, and not one of these.
        if not chunk.id_column and chunk.ids[0] == str(self.done + self._schema.links.first_row):
            found = [replace(one, cited_by=sparse.csr_array(one.cites.shape, dtype=bool)) for one in found]
        if chunk.references is not None and isinstance(self._options.links, str):
            found.append(chunk.references)
        return merged(found)

    def _read_edges(self, first: Graph, ids: Cells) -> References:
        pairs = self._opened.edge_array
        if sparse.issparse(pairs):
            if first.id_column and pairs.shape != (first.node_count,) * 2:
                raise InputError(f"{first.name} has ids, which a matrix cannot name. Give pairs of ids.")
            pairs = np.column_stack(pairs.nonzero())
            pairs = first.ids[pairs] if first.id_column else pairs + self._schema.links.first_row
        # The first edge may join documents of a later chunk, or of the training data.
        edges = read_edges(
            self._opened.edges if pairs is None else held_edges(pairs), ids, self._options, partial=True
        )
        self._notes += edges.notes
        return edges.by_id()


def _completed(table: Table, names: list[str], omits_keys: bool) -> Table:
    """The table with an empty column for each of these that its format would omit if it were empty."""
    missing = [name for name in names if table.find(name) is None]
    if not missing:
        return table
    # A nested field is left out wherever its parent is empty.
    parents, is_export = {name.partition(".")[0] for name in table.columns}, fields.is_export(table.columns)
    empty = [name for name in missing if "." in name and (is_export or name.partition(".")[0] in parents)]
    # A table that lacks most of the model's columns is likelier to be the wrong file.
    too_many = len(names) if fields.is_literature(table.columns) else len(names) / 2
    if not table.columns or (omits_keys and len(missing) < too_many):
        if absent := [name for name in missing if name not in empty]:
            table = replace(
                table, notes=(*table.notes, f"Rows without {listed(absent)} count as empty there.")
            )
        empty = missing
    return replace(table, columns=table.columns | dict.fromkeys(empty, table.empty_column()))
