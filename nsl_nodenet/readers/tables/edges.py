"""An edge table: which columns are its ends and weights, and joining it to the nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, with_edges
from nsl_nodenet.graph.diagnostics import UNKNOWN_IDS_NOTE
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import Cells, as_strings, sample
from nsl_nodenet.readers.tables.ids import is_index_name, rows_of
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
        return float((rows_of(ends, ids) >= 0).mean()) if len(ends) else 0.0


def read_edge_rows(tables: Sequence[Table], options: ReadOptions, possible_ids: Cells) -> EdgeRows:
    """The edges of all these tables, each of which may name its columns in its own way."""
    sources, targets, weights, notes = [], [], [], []
    for table in tables:
        source, target = _ends(table, options, possible_ids)
        weight = _weight_column(table, options, (source, target))
        sources.append(table.columns[source])
        targets.append(table.columns[target])
        weights.append(
            np.ones(len(table), np.float32) if weight is None else _weights(table, weight, options)
        )
        weighted = f"weighted by {weight!r}" if weight else "unweighted"
        if weight is None and len(table.columns) > 2 and options.edge_weight is None:
            weighted += " (--edge-weight COL gives weights)"
        notes += [*table.notes, f"Edges go from {source!r} to {target!r}, {weighted}."]
    return EdgeRows(joined(sources), joined(targets), np.concatenate(weights), tuple(dict.fromkeys(notes)))


def _ends(table: Table, options: ReadOptions, possible_ids: Cells) -> tuple[str, str]:
    given = [
        None if name is None else table.require(name, flag)
        for name, flag in ((options.edge_source, "edge_source"), (options.edge_target, "edge_target"))
    ]
    found: Sequence[str] | None = edge_ends(list(table.columns))
    if not found and not all(given):
        found = [
            name
            for name in table.columns
            if not is_index_name(name) and name not in table.named(_WEIGHT_KEYS)
        ]
        if len(found) > 2:
            found = [name for name in found[:50] if _names_nodes(table.columns[name], possible_ids)]
    free = [name for name in found or () if name not in given]
    if len(free) != given.count(None) and not all(given):
        raise InputError(
            f"{table.name}: cannot tell which of {listed(table.columns)} are an edge's two ends. "
            "Name them with --edge-source COL and --edge-target COL."
        )
    return given[0] or free[0], given[1] or free[-1]


def _names_nodes(cells: Cells, ids: Cells) -> bool:
    examples = sample(cells, 100)
    return len(examples) > 0 and bool((rows_of(examples, ids) >= 0).mean() > 0.5)


def _weight_column(table: Table, options: ReadOptions, ends: tuple[str, str]) -> str | None:
    if options.edge_weight is not None:
        return None if options.edge_weight == "none" else table.require(options.edge_weight, "edge_weight")
    return next((name for name in table.named(_WEIGHT_KEYS) if name not in ends), None)


def _weights(table: Table, name: str, options: ReadOptions) -> np.ndarray:
    """An empty cell is 1, as in NSL."""
    weights = read_numbers(table, name, options, ", or give --edge-weight none")
    if len(bad := np.flatnonzero(weights < 0)):
        problem = f"the weight {weights[bad[0]]:g} is negative. Remove the row, or give --edge-weight none."
        raise table.error(bad[0], name, problem)
    return np.where(np.isnan(weights), 1, weights).astype(np.float32)


def link(graph: Graph, ids: Cells, edges: EdgeRows, directed: bool) -> Graph:
    """The graph, whose ids are `ids`, with these edges in place of its own."""
    ends = joined([edges.sources, edges.targets])
    rows = rows_of(ends, ids)
    sources, targets = np.split(rows, 2)
    notes = graph.notes + edges.notes
    if (rows < 0).any():
        unknown = dict.fromkeys(as_strings(ends.filter(pa.array(rows < 0)).slice(0, 100)).to_pylist())
        origin = f" in column {graph.id_column!r}" if graph.id_column else ""
        share = np.mean((sources < 0) | (targets < 0))
        notes += (
            f"{UNKNOWN_IDS_NOTE} {f'{share:.0%}' if share >= 0.01 else 'under 1%'} of the edge rows, such as "
            f"{listed(list(unknown)[:3])}; the nodes' ids{origin} look like {listed(graph.ids[:3])}.",
        )
    return replace(with_edges(graph, sources, targets, edges.weights, directed), notes=notes)
