"""Giving a graph its edges, from edge tables and from columns of references."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Labels, References, with_edges
from nsl_nodenet.graph.arrow import from_strings
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.table_files import TablePart
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_objects,
    as_strings,
    chunked,
    is_list,
    is_string,
    matches,
    sample,
    take,
)
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.ids import identifier_columns, is_index_name, match_ids, row_numbers, rows_of
from nsl_nodenet.readers.tables.links import column_lists, link_ids, list_form, merged, read_lists
from nsl_nodenet.readers.tables.names import edge_ends, listed
from nsl_nodenet.readers.tables.numbers import read_numbers
from nsl_nodenet.readers.tables.table import Table, joined

_WEIGHT_KEYS = "weight weights edgeweight w similarity strength"


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """Edges between ids."""

    sources: Cells
    targets: Cells
    weights: np.ndarray
    notes: tuple[str, ...]

    def share_naming(self, ids: Cells) -> float:
        """The share of a sample of the ends that are among these ids."""
        ends = joined([sample(self.sources), sample(self.targets)])
        return _share_naming(ends, ids)

    def by_id(self) -> References:
        """A row of links for each id that the edges name, and a last, empty one for any other (-1)."""
        codes, ids = match_ids(joined([self.sources, self.targets]), chunked(from_strings([])))
        sources, targets = codes.reshape(2, -1)[:, self.weights > 0]
        return References.of(len(ids) + 1, ids, (sources, targets), (targets, sources))


def _share_naming(ends: Cells, ids: Cells) -> float:
    return float((rows_of(ends, ids) >= 0).mean()) if len(ends) else 0.0


def read_edges(
    parts: Sequence[TablePart], ids: Cells, options: ReadOptions, *, partial: bool = False
) -> EdgeRows:
    """The edges of all the tables, each of which may name its columns in its own way.

    Args:
        ids: All that an end might name. They tell a header from a first edge.
        partial: Whether there are more nodes than those, so that any cell with a digit passes for one.
    """

    def is_node(cell: str) -> bool:
        wanted = chunked(from_strings([cell])).cast(ids.type)
        if not any(map(str.isdigit, cell)):  # only ids with digits have several spellings
            return bool(pc.any(pc.is_in(ids, wanted)).as_py())
        return partial or bool(rows_of(wanted, ids)[0] >= 0)

    clues = HeaderClues(tuple(filter(None, (options.edge_source, options.edge_target))), is_node)
    found = [_table_edges(table, ids, options) for part in parts if (table := part.read(clues)) is not None]
    if not found and parts and parts[0].file:
        raise InputError(f"{parts[0].name} has no edges. Add rows of source and target, or leave it out.")
    if not found:
        return EdgeRows(ids.slice(0, 0), ids.slice(0, 0), np.zeros(0, np.float32), ())
    return EdgeRows(
        joined([one.sources for one in found]),
        joined([one.targets for one in found]),
        np.concatenate([one.weights for one in found]),
        tuple(dict.fromkeys(note for one in found for note in one.notes)),
    )


def _table_edges(table: Table, ids: Cells, options: ReadOptions) -> EdgeRows:
    source, target = _ends(table, options, ids)
    weights, weighted = _weights(table, options, (source, target))
    sources, targets, weights = _one_per_row(table.columns[source], table.columns[target], weights, ids)
    targets, sources, weights = _one_per_row(targets, sources, weights, ids)
    note = f"Edges go from {source!r} to {target!r}, {weighted}."
    return EdgeRows(sources, targets, weights, (*table.notes, note))


def _one_per_row(
    other: Cells, end: Cells, weights: np.ndarray, ids: Cells
) -> tuple[Cells, Cells, np.ndarray]:
    """An edge for each item, if `end` holds lists of ids."""
    form = "ids"
    if not is_list(end.type):
        examples = sample(end) if is_string(end.type) else end.slice(0, 0)
        if not len(examples) or not matches(examples, r"\[.*\]|.*\S[\s,;|]+\S.*").any():
            return other, end, weights
        # OpenCitations lists all of one work's identifiers in a cell.
        form = "dois" if matches(examples, r"omid:.*").all() else list_form(ids)
        if (rows_of(read_lists(examples, form).ids, ids) >= 0).sum() <= (rows_of(examples, ids) >= 0).sum():
            return other, end, weights
    lists = read_lists(end, form)
    return take(other, lists.rows), lists.ids, weights[lists.rows]


def _ends(table: Table, options: ReadOptions, ids: Cells) -> tuple[str, str]:
    given = [
        None if name is None else table.require(name, keyword)
        for name, keyword in ((options.edge_source, "edge_source"), (options.edge_target, "edge_target"))
    ]
    found: Sequence[str] | None = edge_ends(list(table.columns))
    if not found and not all(given):
        weights = table.named(_WEIGHT_KEYS)
        found = [name for name in table.columns if not is_index_name(name) and name not in weights]
        if len(found) > 2:
            found = [
                name for name in found[:50] if _share_naming(sample(table.columns[name], 100), ids) > 0.5
            ]
    free = [name for name in found or () if name not in given]
    if len(free) != given.count(None) and not all(given):
        raise InputError(
            f"{table.name}: cannot tell which of {listed(table.columns)} are an edge's two ends. "
            f"Name them with {option('edge_source', 'COL')} and {option('edge_target', 'COL')}."
        )
    return given[0] or free[0], given[1] or free[-1]


def _weights(table: Table, options: ReadOptions, ends: tuple[str, str]) -> tuple[np.ndarray, str]:
    """The weights, and where they come from. An empty cell is 1, as in NSL."""
    if (given := options.edge_weight) is None:
        name = next((name for name in table.named(_WEIGHT_KEYS) if name not in ends), None)
    else:
        name = None if given == "none" else table.require(given, "edge_weight")
    if name is None:
        advice = f" ({option('edge_weight', 'COL')} gives weights)" * (len(table.columns) > 2 and not given)
        return np.ones(len(table), np.float32), f"unweighted{advice}"
    remedy = f", or give {option('edge_weight', 'none')}"
    weights = read_numbers(table, name, options, remedy)
    if len(bad := np.flatnonzero(weights < 0)):
        problem = f"the weight {weights[bad[0]]:g} is negative. Remove the row{remedy}."
        raise table.error(bad[0], name, problem)
    return np.where(np.isnan(weights), 1, weights).astype(np.float32), f"weighted by {name!r}"


def with_edge_rows(graph: Graph, ids: Cells, edges: EdgeRows, directed: bool) -> Graph:
    """The graph with these edges in place of its own. `ids` are what the edges call its nodes."""
    ends = joined([edges.sources, edges.targets])
    codes, outside = match_ids(ends, ids)
    notes = [*graph.notes, *edges.notes]
    if _are_row_numbers(graph, ids) and not (codes == 0).any() and (codes < len(ids)).any():
        from_one = row_numbers(len(ids), 1)
        shifted = match_ids(ends, from_one)
        if _count_from_one(graph.labels, codes, shifted[0]):
            ids, (codes, outside) = from_one, shifted
            columns = replace(graph.link_columns, first_row=1)
            graph = replace(graph, ids=as_objects(from_one), id_column=None, link_columns=columns)
            notes.append(
                "The edges count the rows from 1, so the ids do too. An id column would leave no doubt."
            )
        else:
            notes.append("No edge names row 0. If the edges count rows from 1, add an id column that does.")
    count = graph.node_count
    sources, targets = np.split(np.where(codes < count, codes, -1), 2)
    graph = with_edges(graph, sources, targets, edges.weights, directed)
    if len(outside):
        citing, cited = np.split(codes - count, 2)
        graph = replace(graph, references=References.of(count, outside, (sources, cited), (targets, citing)))
    advice = ""
    if unknown := graph.edge_counts.unknown:
        column = graph.link_columns.ids or graph.id_column
        origin = f" in column {column!r}" if column else ""
        share = f"{unknown / len(sources):.0%}" if 100 * unknown >= len(sources) else "under 1%"
        advice = (
            f"Ids that no node has are in {share} of the edge rows, "
            f"such as {listed(outside[:3].to_pylist() or [''])}; the nodes' ids{origin} look like "
            f"{listed(ids[:3].to_pylist())}."
        )
    return replace(graph, notes=(*notes, *filter(None, [advice])), edge_advice=advice)


def _are_row_numbers(graph: Graph, ids: Cells) -> bool:
    unnamed = graph.id_column is None or is_index_name(graph.id_column)
    return unnamed and (ids[0].as_py(), ids[-1].as_py()) == ("0", str(len(ids) - 1))


def _count_from_one(labels: Labels, from_zero: np.ndarray, from_one: np.ndarray) -> bool:
    """Shifted by a row, edges join classes by mere chance. If the labels cannot tell, the last row does."""
    gain = _class_pattern(labels, from_one) - _class_pattern(labels, from_zero)
    count = len(labels.known)
    return bool(gain > 0 if abs(gain) > 3 else from_one.max() == count - 1)


def _class_pattern(labels: Labels, codes: np.ndarray) -> float:
    """By how many standard errors the share of edges inside one class differs from chance."""
    classes = np.append(labels.codes, -1)[np.minimum(codes, len(labels.known))].reshape(2, -1)
    classes = classes[:, (classes >= 0).all(axis=0)]
    if not classes.size:
        return 0.0
    chance = float(((np.bincount(classes.ravel()) / classes.size) ** 2).sum())
    error = np.sqrt(max(chance * (1 - chance), 1e-9) / classes.shape[1])
    return float(abs((classes[0] == classes[1]).mean() - chance) / error)


def with_listed_edges(graph: Graph, table: Table, options: ReadOptions) -> Graph:
    """The graph with the edges and references that its `link_columns` list, beside any that it has."""
    columns, count = graph.link_columns, graph.node_count
    ids = link_ids(table, columns.ids, columns.form, columns.first_row)
    cites, cited_by = column_lists(table, columns)
    codes, outside = match_ids(joined([cites.ids, cited_by.ids]), ids)
    pa.default_memory_pool().release_unused()  # or NumPy could not use it
    cited, citing = np.split(codes, [len(cites.rows)])
    references = References.of(count, outside, (cites.rows, cited - count), (cited_by.rows, citing - count))
    pairs = []
    for sources, targets in (cites.rows, cited), (citing, cited_by.rows):
        inner = (sources < count) & (targets < count) & (sources != targets)
        pairs.append((sources[inner], targets[inner]))
    inside, beyond = sum(len(sources) for sources, _ in pairs), references.cites.nnz + references.cited_by.nnz
    if columns.form == "titles" and columns.cites:
        pairs += _pairs_by_doi(table, columns.cites)
    weights = np.ones(sum(len(sources) for sources, _ in pairs), np.float32)
    if graph.edge_count:
        given = (graph.adjacency if graph.citations is None else graph.adjacency * graph.citations).tocoo()
        pairs.append((given.row, given.col))
        weights = np.concatenate([weights, given.data])
    if graph.references is not None:
        references = merged([graph.references, references])
    sources, targets = map(np.concatenate, zip(*pairs, strict=True))
    graph = with_edges(graph, sources, targets, weights, options.directed)
    return replace(
        graph,
        references=references if len(references.ids) else None,
        edge_counts=replace(graph.edge_counts, outside=beyond),
        notes=(*graph.notes, _listed_note(graph, inside, beyond)),
    )


def _pairs_by_doi(table: Table, column: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Among references that mostly give titles, some give a DOI."""
    pairs = []
    for name in set(fields.named(table.columns, fields.DOI)) & set(identifier_columns(table)):
        lists = read_lists(table.columns[column], "dois")
        rows = rows_of(lists.ids, as_strings(table.columns[name]))
        pairs.append((lists.rows[rows >= 0], rows[rows >= 0]))
    return pairs


def _listed_note(graph: Graph, inside: int, outside: int) -> str:
    columns = graph.link_columns
    names = {columns.cites: "", columns.cited_by: " (reversed)"}
    where = " and ".join(f"{name!r}{way}" for name, way in names.items() if name)
    what = {"dois": "the DOIs in ", "titles": "the titles in "}.get(columns.form, "")
    ids = "row numbers" if columns.ids is None else repr(columns.ids)
    if not inside:
        return (
            f"Links are {what}{where}, but none of the {outside:,} matches {ids} of another row, so all "
            f"count as outside works. If they name rows by another column, give {option('id', 'COL')}."
        )
    beyond = f"; {outside:,} more name works outside the file, and are kept as evidence" * bool(outside)
    return f"Links are {what}{where}, matched to {ids}: {inside:,} join two rows{beyond}."
