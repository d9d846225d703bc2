"""Reading documents for a trained model: in chunks, and with the types it was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Labels, Schema, edgeless
from nsl_nodenet.readers import networks
from nsl_nodenet.readers.files import as_paths, input_files, names_files
from nsl_nodenet.readers.frames import is_from, memory_table, one_row
from nsl_nodenet.readers.linqs import content_documents
from nsl_nodenet.readers.matrices import array_labels, as_matrix
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.sources import data_set_name, read_graph, whole_graph_files
from nsl_nodenet.readers.table_files import no_rows, sort_tables
from nsl_nodenet.readers.tables.cells import as_objects
from nsl_nodenet.readers.tables.conform import conform, schema_columns, schema_labels
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.ids import id_candidates, id_strings, is_index_name, usual_id_column
from nsl_nodenet.readers.tables.split_column import read_split, usual_split_column
from nsl_nodenet.readers.tables.table import CHUNK_ROWS, Table
from nsl_nodenet.records.reading import is_records, read_record_chunks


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
    """Yields edgeless chunks in row order, with the schema's columns.

    Args:
        source: As for `read_graph`. A model with one column of text also takes a list of strings.
        labels: Whether to read labels. A chunk's `Labels.classes` holds only the names it met.
        label: Another column than the schema's, or one label per document.
        classes: The model's, which settle how a label is split and spelled.
        settings: `id`, `split_column`, and the fields of `ReadOptions` about how a file was saved.
    """
    options = ReadOptions(label=label, **settings)
    values = options.label_values if labels else None
    given = None if values is None else array_labels(values, _length(values), "label")
    wanted = classes if labels and given is None else None
    notes: list[str] = []
    done = 0
    for raw in _raw_chunks(one_row(source, schema), schema, options):
        if isinstance(raw, Table):
            chunk = _from_table(raw, schema, options, wanted, done, notes)
        else:
            chunk = conform(raw, schema)
            chunk = replace(chunk, labels=Labels.unknown(chunk.node_count)) if wanted is None else chunk
        done += chunk.node_count
        if given is not None and done <= len(given.known):
            chunk = replace(chunk, labels=given.take(slice(done - chunk.node_count, done)))
        yield chunk
    if given is not None and done != len(given.known):
        raise InputError(f"There are {len(given.known):,} labels for {done:,} documents. Give one for each.")


def _from_table(
    table: Table,
    schema: Schema,
    options: ReadOptions,
    classes: Sequence[str] | None,
    first_row: int,
    notes: list[str],
) -> Graph:
    id_column = (schema.id_column and table.find(schema.id_column)) or usual_id_column(table)
    if options.id is not None:
        id_column = id_candidates(table, options.id, for_edges=False)[0]
    label = table.find(options.label_column or schema.label_column or "label")
    taken = {id_column, label, usual_split_column(table), *filter(is_index_name, table.columns)}
    columns = schema_columns(table, schema, options, taken, notes)
    labels = None
    split: dict[str, Any] = {}
    if classes is not None:
        labels = schema_labels(table, schema, options, classes)
        given = options.split_column
        if name := table.require(given, "split_column") if given else usual_split_column(table):
            split, _ = read_split(table, name, options)
    ids = as_objects(id_strings(table, id_column, first_row))
    return edgeless(
        ids, columns, labels, name=table.name, id_column=id_column, notes=(*table.notes, *notes), **split
    )


def _length(values: Any) -> int:
    return int(values.shape[0]) if sparse.issparse(values) else len(values)


def _raw_chunks(source: Any, schema: Schema, options: ReadOptions) -> Iterator[Table | Graph]:
    if _is_texts(source, schema):
        source = {schema.columns[0].name: source}
    if networks.is_network(source):
        yield networks.node_table(source, "the NetworkX graph")
    elif isinstance(source, Graph) or as_matrix(source) is not None:
        yield from _slices(read_graph(source))
    elif (paths := as_paths(source)) is None:
        table = memory_table(source, "the table")
        if not len(table):
            raise InputError("The table has no rows. Give at least one document.")
        yield from map(table.slice, range(0, len(table), CHUNK_ROWS))
    elif data_set_name(paths):
        yield from _slices(read_graph(source))
    elif is_records(paths[0]):
        yield from read_record_chunks(paths, id=options.id, label=options.label_column, expected=schema)
    else:
        yield from _file_chunks(paths, schema, options)


def _is_texts(source: Any, schema: Schema) -> bool:
    if len(schema.columns) != 1 or not schema.columns[0].kind.holds_strings:
        return False
    if is_from(source, "pandas") or isinstance(source, np.ndarray):
        return bool(source.ndim == 1)
    if not isinstance(source, list | tuple) or not all(isinstance(text, str) for text in source):
        return False
    return not all(map(names_files, source))


def _slices(graph: Graph) -> Iterator[Graph]:
    for start in range(0, graph.node_count, CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        columns = tuple(column.take(rows) for column in graph.columns)
        roles = None if graph.roles is None else graph.roles[rows]
        split = {"roles": roles, "roles_are_default": graph.roles_are_default}
        yield edgeless(graph.ids[rows], columns, graph.labels.take(rows), name=graph.name, **split)


def _file_chunks(paths: list[str], schema: Schema, options: ReadOptions) -> Iterator[Table | Graph]:
    with input_files(paths) as files:
        whole = whole_graph_files(files)
        if not whole:
            names = [name for spec in schema.columns for name in spec.parts[:10] or [spec.name]]
            empty = True
            for part in sort_tables(files, options)[0]:
                for table in part.chunks(options, HeaderClues(names, every_row=True)):
                    empty = False
                    yield table
            if empty:
                raise no_rows(files[0].name)
        elif whole[0].format == "graphml":
            yield networks.node_table(networks.read_graphml(whole[0]), whole[0].name)
        elif whole[0].format == "content":
            for file in whole:
                yield from content_documents(
                    file, options.encoding, sum(spec.width for spec in schema.columns)
                )
        else:
            yield from _slices(read_graph(paths))
