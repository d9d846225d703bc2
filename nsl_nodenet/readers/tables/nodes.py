"""A node table and its edge tables, as a Graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Labels, edgeless
from nsl_nodenet.readers.limits import MAX_NODES, check_limit
from nsl_nodenet.readers.matrices import array_labels
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import Cells, as_objects
from nsl_nodenet.readers.tables.edges import EdgeRows, link, read_edge_rows
from nsl_nodenet.readers.tables.features import feature_columns, ignored_columns
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.ids import check_ids, id_candidates, id_strings
from nsl_nodenet.readers.tables.labels import choose_label, read_labels
from nsl_nodenet.readers.tables.names import edge_ends
from nsl_nodenet.readers.tables.split_column import read_split, usual_split_column
from nsl_nodenet.readers.tables.table import Table, joined

# Edge tables are opened after the nodes, whose ids tell a header from a first edge.
EdgeTables = Callable[[HeaderClues], Sequence[Table]]


def read_edges(open_tables: EdgeTables, possible_ids: Cells, options: ReadOptions) -> EdgeRows | None:
    names = tuple(filter(None, (options.edge_source, options.edge_target)))
    tables = open_tables(HeaderClues(names, lambda cell: pc.index(possible_ids, cell).as_py() >= 0))
    return read_edge_rows(tables, options, possible_ids) if tables else None


def table_graph(table: Table, edge_tables: EdgeTables | None, options: ReadOptions, name: str) -> Graph:
    check_limit(table.name, len(table), MAX_NODES, "rows")
    names = id_candidates(table, options.id, for_edges=edge_tables is not None)
    candidates = {column: id_strings(table, column) for column in (names if edge_tables else names[:1])}
    try:
        edges = edge_tables and read_edges(edge_tables, joined(list(candidates.values())), options)
    except InputError as error:
        if len(table.columns) > 3 or not edge_ends(list(table.columns)):
            raise
        advice = f"{table.name} looks like edges. If the files are swapped, give the nodes first."
        raise InputError(f"{error} {advice}") from error
    id_column = _best_match(candidates, edges)
    ids = candidates[id_column]
    objects = as_objects(ids)
    notes = [*table.notes]
    if id_column is not None:
        check_ids(table, id_column, ids, objects)
    if options.id is None:
        origin = "row numbers, from 0" if id_column is None else f"in column {id_column!r}"
        notes.append(f"Ids are {origin} (--id chooses another column).")

    split_column = table.require(options.split_column, "split_column") if options.split_column else None
    split_column = split_column or usual_split_column(table)
    label_columns = _label_columns(table, options, [id_column, split_column], notes)
    labels = Labels.unknown(len(table))
    if options.label_values is not None:
        labels = array_labels(options.label_values, len(table), "label")
    elif label_columns:
        labels, label_notes = read_labels(table, label_columns, options)
        notes += label_notes
    split: dict[str, Any] = {}
    if split_column is not None and split_column not in label_columns:
        split, note = read_split(table, split_column, options)
        notes.append(note)

    typed = set(map(table.find, options.types))
    taken = {*label_columns, *({id_column, split_column} - typed)}
    columns, feature_notes = feature_columns(table, taken, labels, options)
    graph = edgeless(
        objects,
        columns,
        labels,
        name=name,
        id_column=id_column,
        label_column=",".join(label_columns) or None,
        notes=(*notes, *feature_notes),
        **split,
    )
    if edges is None:
        return graph
    graph = link(graph, ids, edges, options.directed)
    if id_column is None and graph.edge_counts.unknown:
        _check_no_row_was_skipped(table)
    return graph


def _check_no_row_was_skipped(table: Table) -> None:
    """If the edges count a blank row as a node, every later edge would join the wrong nodes."""
    if len(gaps := np.flatnonzero(np.diff(table.numbers) > 1)):
        raise InputError(
            f"{table.place(gaps[0])} is followed by a row without data, and the edges name rows beyond the "
            "last node, so they may count it as one. Add an id column, or fill in or remove that row."
        )


def _best_match(candidates: dict[str | None, Cells], edges: EdgeRows | None) -> str | None:
    """The likeliest id column, unless the edges clearly refer to another."""
    if edges is None or len(candidates) == 1:
        return next(iter(candidates))
    shares = {name: edges.share_naming(ids) for name, ids in candidates.items()}
    best = max(shares.values())
    # Edges that count from 1 nearly match row numbers too, so those must match best to be chosen.
    return next(
        name
        for name, share in shares.items()
        if best < 0.5 or share >= (best if name is None else 0.9 * best)
    )


def _label_columns(
    table: Table, options: ReadOptions, taken: list[str | None], notes: list[str]
) -> list[str]:
    if options.label_values is not None or (options.label == "none" and not table.find("none")):
        return []
    if options.label is not None:
        columns = table.require_all(options.label, "label")
        if options.split_column and taken[1] in columns:
            raise InputError(
                f"--label and --split-column both name {taken[1]!r}. Give two different columns."
            )
        return columns
    column, note = choose_label(table, [*taken, *ignored_columns(table, options)])
    notes.append(note)
    return [column] if column else []
