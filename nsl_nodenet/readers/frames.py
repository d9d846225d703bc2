"""Tables that are already in memory: DataFrames, Arrow tables, lists of dicts and dicts of lists."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Schema
from nsl_nodenet.readers.limits import MAX_COLUMNS
from nsl_nodenet.readers.tables.cells import Cells, cells_of, plain_cells, spelled
from nsl_nodenet.readers.tables.names import edge_list_names, name_key
from nsl_nodenet.readers.tables.nested import record_columns
from nsl_nodenet.readers.tables.table import Table, column_names

_EDGES = "the edges"


def is_from(source: Any, package: str) -> bool:
    """Tells a DataFrame or a NetworkX graph without importing either library."""
    return any(base.__module__.partition(".")[0] == package for base in type(source).__mro__)


def one_row(source: Any, schema: Schema) -> Any:
    """A row of a DataFrame as a list of one dict. Any other source, such as a column, stays as it is."""
    if hasattr(source, "_asdict"):
        row = source._asdict()
        return [{"index" if key == "Index" else key: value for key, value in row.items()}]
    if not is_from(source, "pandas") or source.ndim != 1:
        return source
    names = {name_key(name) for spec in schema.columns for name in (spec.name, *spec.parts[:1])}
    # A column of texts may be indexed by words, one of which happens to be its own name.
    is_column = (
        len(source) > MAX_COLUMNS or name_key(str(source.name)) in names or source.index.dtype.kind != "O"
    )
    if is_column or names.isdisjoint(name_key(str(key)) for key in source.index):
        return source
    row = source.astype(object).where(source.notna(), None).to_dict()
    return [row if source.name is None else {"__index_level_0__": source.name} | row]


def memory_table(source: Any, name: str) -> Table:
    """Rows are numbered from 0, as Python counts them."""
    if is_from(source, "pandas"):
        return _frame_table(source.to_frame() if source.ndim == 1 else source, name)
    if hasattr(source, "__arrow_c_stream__"):
        return Table.from_arrow(pa.table(source), name, 0)
    if isinstance(source, Mapping):
        if not all(isinstance(values, list | tuple) or np.ndim(values) for values in source.values()):
            return Table.from_records([dict(source)], name, 0)
        columns = {str(key): cells_of(list(values)) for key, values in source.items()}
        if len(set(map(len, columns.values()))) > 1:
            sizes = ", ".join(f"{key!r} has {len(cells):,}" for key, cells in columns.items())
            raise InputError(
                f"The columns of {name} differ in length: {sizes}. Give one value per row in each."
            )
        return Table.of(columns, name, 0)
    if isinstance(source, list | tuple) and all(isinstance(row, dict) for row in source):
        return Table.from_records(source, name, 0)
    raise InputError(
        f"Cannot read a {type(source).__name__} as {name}. Give a path, a DataFrame, a list of dicts, "
        "a NumPy or SciPy matrix, or a NetworkX graph."
    )


def memory_edge_table(edges: Any, is_node: Callable[[str], bool] = bool) -> Table:
    """Also takes pairs of ids, with or without a weight, and a dict of each node's neighbours."""
    if isinstance(edges, Mapping) and _holds_neighbours(edges, is_node):
        return neighbour_table([[node, *others] for node, others in edges.items()], _EDGES)
    if isinstance(edges, np.ndarray) and edges.ndim == 2:
        if edges.shape == (2, 3) and edges.dtype.kind in "iuf" and not (edges[:, 2] % 1).any():
            raise InputError(
                "A 2 × 3 array may be three edges, or two edges with weights. "
                "Give a list of (source, target) or (source, target, weight)."
            )
        columns = edges if len(edges) == 2 and edges.shape[1] > 3 else edges.T
        return _edge_list(columns, {len(columns)})
    if isinstance(edges, Iterator | set) or is_from(edges, "networkx"):
        edges = list(edges)
    if isinstance(edges, list | tuple) and all(isinstance(row, list | tuple | np.ndarray) for row in edges):
        return _edge_list(zip_longest(*edges), set(map(len, edges)))
    if is_from(edges, "pandas") and edges.ndim == 2 and list(edges.columns) in ([0, 1], [0, 1, 2]):
        edges = edges.set_axis(edge_list_names(3)[: edges.shape[1]], axis=1)
    return memory_table(edges, _EDGES)


def _edge_list(columns: Iterable[Any], widths: set[int]) -> Table:
    if not widths <= {2, 3}:
        raise InputError("Each edge must be (source, target) or (source, target, weight).")
    return Table.of(dict(zip(edge_list_names(3), map(cells_of, columns), strict=False)), _EDGES, 0)


def _holds_neighbours(edges: Mapping[Any, Any], is_node: Callable[[str], bool]) -> bool:
    """A dict of columns holds lists too, but its keys are no nodes."""
    keys = list(islice(edges, 4))
    return 2 * sum(is_node(spelled(key)) for key in keys) >= max(len(keys), 1) and all(
        hasattr(others, "__len__") and not isinstance(others, str) for others in edges.values()
    )


def neighbour_table(rows: list[list[Any]], name: str) -> Table:
    """The edges of rows that are a node and then its neighbours."""
    sources = [row[0] for row in rows for _ in range(len(row) - 1)]
    targets = [node for row in rows for node in row[1:]]
    return Table.of({"source": cells_of(sources), "target": cells_of(targets)}, name)


def _frame_table(frame: Any, name: str) -> Table:
    names = column_names(list(map(str, frame.columns)), name)
    columns: dict[str, Cells] = {}
    for key, (_, series) in zip(names, frame.items(), strict=True):
        if series.dtype == object and any(map(_holds_records, series.dropna().iloc[:100])):
            columns |= record_columns([{key: value} for value in series.to_numpy(na_value=None)], name)
        else:
            columns[key] = _series_cells(series)
    index = frame.index
    if any(index.names) or not np.array_equal(index, np.arange(len(index))):
        for level, label in enumerate(index.names):
            key = f"__index_level_{level}__" if label is None else str(label)
            columns = {key: _series_cells(index.get_level_values(level).to_series())} | columns
    return Table.of(columns, name, 0)


def _holds_records(value: Any) -> bool:
    first = value[0] if isinstance(value, list | np.ndarray) and len(value) else value
    return isinstance(first, dict)


def _series_cells(series: Any) -> Cells:
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    values_type = series.cat.categories.dtype if hasattr(series, "cat") else series.dtype
    if series.dtype == object or values_type.name.startswith(("period", "interval")):
        return cells_of(series.astype(object).to_numpy(na_value=None))
    return plain_cells(cells_of(series.astype(np.float32) if series.dtype == np.float16 else series))
