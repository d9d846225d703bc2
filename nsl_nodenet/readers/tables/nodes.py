"""A node table and its edge tables, as a Graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Labels, edgeless
from nsl_nodenet.graph.columns import LinkColumns
from nsl_nodenet.readers.limits import MAX_NODES, check_limit
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.table_files import TablePart
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import Cells, as_objects, is_list
from nsl_nodenet.readers.tables.edges import EdgeRows, read_edges, with_edge_rows, with_listed_edges
from nsl_nodenet.readers.tables.features import feature_columns, ignored_columns, label_siblings, not_content
from nsl_nodenet.readers.tables.ids import check_ids, id_candidates, id_strings, identifier_columns
from nsl_nodenet.readers.tables.labels import array_labels, choose_label, read_labels
from nsl_nodenet.readers.tables.links import find_links, link_names, list_form
from nsl_nodenet.readers.tables.names import edge_ends
from nsl_nodenet.readers.tables.split_column import publication_times, read_split, split_column_of
from nsl_nodenet.readers.tables.table import Table, joined


def table_graph(table: Table, edge_tables: Sequence[TablePart], options: ReadOptions, name: str) -> Graph:
    check_limit(table.name, len(table), MAX_NODES, "rows")
    id_column, ends_column, edges = _ids_and_edges(table, edge_tables, options)
    ids = id_strings(table, id_column)
    if id_column is not None:
        check_ids(table, id_column, ids)
    split_column = split_column_of(table, options)
    ignored = ignored_columns(table, options)
    label_columns, labelling = _labels(table, options, [id_column, split_column, *ignored])
    graph = edgeless(as_objects(ids), (), name=name, id_column=id_column, **labelling)
    if split_column is not None and split_column not in label_columns:
        split, note = read_split(table, split_column, options)
        graph = replace(graph, notes=(*graph.notes, note), **split)

    typed = set(map(table.find, options.types))
    columns, reasons = find_links(table, id_column, {id_column, *label_columns, *ignored, *typed}, options)
    if edges is None:
        graph = replace(graph, link_columns=columns)
        if columns.cites or columns.cited_by:
            graph = with_listed_edges(graph, table, options)
    else:
        graph = _with_edge_tables(graph, table, edges, ends_column, columns, options)
        if (target := table.find(options.edge_target or "")) and is_list(table.columns[target].type):
            reasons[target] = "links"
    graph = replace(graph, link_ids=link_names(table, graph.link_columns, graph.ids, id_column))

    # The references can be most of a file, so they are let go before its text is copied.
    kept = {name: cells for name, cells in table.columns.items() if name not in reasons or name in typed}
    table = replace(table, columns=dict.fromkeys(table.columns, table.empty_column()) | kept)
    pa.default_memory_pool().release_unused()
    for label in label_columns:
        reasons |= label_siblings(table, label)
    taken = {*label_columns, *({id_column, split_column} - typed)}
    features, feature_notes = feature_columns(table, taken, reasons, graph.labels, options)
    origin = "row numbers" if graph.id_column is None else f"in column {id_column!r}"
    origin += f", from {graph.link_columns.first_row}" * (graph.id_column is None)
    id_notes = [f"Ids are {origin} ({option('id', 'COL')} chooses another)."] * (options.id is None)
    return replace(
        graph,
        columns=features,
        notes=(*table.notes, *id_notes, *feature_notes, *graph.notes),
        **(publication_times(table, features) if graph.times is None else {}),
    )


def _ids_and_edges(
    table: Table, edge_tables: Sequence[TablePart], options: ReadOptions
) -> tuple[str | None, str | None, EdgeRows | None]:
    """The column of ids, the column that the edges refer to, and the edges."""
    names = id_candidates(table, options.id, for_edges=bool(edge_tables))
    if not edge_tables:
        return names[0], names[0], None
    candidates = {name: id_strings(table, name) for name in [*names, *identifier_columns(table)]}
    try:
        edges = read_edges(edge_tables, joined(list(candidates.values())), options)
    except InputError as error:
        if len(table.columns) > 3 or not edge_ends(list(table.columns)):
            raise
        advice = f"{table.name} looks like edges. If the files are swapped, give the nodes first."
        raise InputError(f"{error} {advice}") from error
    best = _best_match(candidates, edges)
    return best if best in names else names[0], best, edges


def _best_match(candidates: dict[str | None, Cells], edges: EdgeRows) -> str | None:
    """The likeliest id column, unless the edges clearly refer to another."""
    if len(candidates) == 1:
        return next(iter(candidates))
    shares = {name: edges.share_naming(ids) for name, ids in candidates.items()}
    best = max(shares.values())
    # Half of the ends may well be works outside the file. Edges that count from 1 nearly match row
    # numbers too, so those must match best to be chosen.
    return next(
        name
        for name, share in shares.items()
        if best < 0.4 or share >= (best if name is None else 0.9 * best)
    )


def _with_edge_tables(
    graph: Graph,
    table: Table,
    edges: EdgeRows,
    ends_column: str | None,
    found: LinkColumns,
    options: ReadOptions,
) -> Graph:
    """Edge tables replace a column of references, unless the user has named that too."""
    ids = id_strings(table, ends_column)
    # New documents may still bring such a column, if it calls them as the edges do.
    columns = found if found.ids == ends_column else LinkColumns(ids=ends_column, form=list_form(ids))
    graph = with_edge_rows(replace(graph, link_columns=columns), ids, edges, options.directed)
    # If the edges count a blank row as a node, every later edge would join the wrong nodes.
    gaps = np.flatnonzero(np.diff(table.numbers) > 1)
    if len(gaps) and graph.id_column is None and (graph.edge_counts.unknown or graph.link_columns.first_row):
        raise InputError(
            f"{table.place(gaps[0])} is followed by a row without data, and the edges name rows beyond the "
            "last node, so they may count it as one. Add an id column, or fill in or remove that row."
        )
    if isinstance(options.links, str):
        found = replace(found, first_row=graph.link_columns.first_row)
        return with_listed_edges(replace(graph, link_columns=found), table, options)
    if found.cites and found.cites != options.edge_target:
        note = f"The edge table replaces column {found.cites!r}; {option('links', found.cites)} uses both."
        return replace(graph, notes=(*graph.notes, note))
    return graph


def _labels(table: Table, options: ReadOptions, taken: list[str | None]) -> tuple[list[str], dict[str, Any]]:
    """The label columns, and the Graph fields that they set."""
    if options.label_values is not None:
        return [], {"labels": array_labels(options.label_values, len(table), "label")}
    if options.label == "none" and not table.find("none"):
        return [], {"labels": Labels.unknown(len(table))}
    notes = []
    if options.label is None:
        column, sentence = choose_label(table, taken, not_content(table))
        if column is None:
            return [], {"label_advice": sentence, "notes": (f"No label column was chosen. {sentence}",)}
        columns, notes = [column], [sentence]
    else:
        # An object, such as `venue`, stands for its name.
        names = fields.named(table.columns, fields.NAME_KEY)
        columns = [name for name in names if name.rpartition(".")[0] == options.label][:1]
        notes = [f"Labels are in column {name!r}." for name in columns]
        columns = columns or table.require_all(options.label, "label")
        if options.split_column and taken[1] in columns:
            raise InputError(
                f"{option('label')} and {option('split_column')} both name {taken[1]!r}. "
                "Give two different columns."
            )
    labels, label_notes = read_labels(table, columns, options)
    return columns, {"labels": labels, "label_column": ",".join(columns), "notes": (*notes, *label_notes)}
