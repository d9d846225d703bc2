"""Graphs from arrays: a feature matrix, label codes, and edges as row numbers."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Graph, Labels, Role, build_adjacency, edgeless, matrix_column
from nsl_nodenet.readers.limits import MAX_MATRIX_WIDTH, MAX_NODES, check_limit
from nsl_nodenet.readers.tables.cells import spelled


def row_ids(count: int, first: int = 0) -> np.ndarray:
    return np.fromiter(map(str, range(first, first + count)), object, count)


def checked_csr(data: Any, indices: Any, indptr: Any, shape: Any) -> sparse.csr_array:
    """A matrix from a file's parts. SciPy would otherwise follow a bad index out of its arrays."""
    matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def as_matrix(source: Any) -> Any:
    """The source as a NumPy or SciPy array if it is one, or rows of numbers; else None."""
    if sparse.issparse(source):
        return source
    if isinstance(source, np.ndarray) or hasattr(source, "numpy"):  # a tensor
        return np.asarray(source)
    if isinstance(source, list | tuple) and source and isinstance(source[0], list | tuple | np.ndarray):
        try:
            return np.array(source, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError("The rows of a matrix must be numbers, and all of one length.") from error
    return None


def feature_column(matrix: Any, where: str) -> Column:
    """The `features` column, once the matrix is known to be usable."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not all(matrix.shape):
        raise InputError(
            f"{where}: the features are {matrix.dtype} of shape {matrix.shape}. "
            "Give numbers, with one row per node."
        )
    check_limit(where, matrix.shape[0], MAX_NODES, "rows")
    check_limit(where, matrix.shape[1], MAX_MATRIX_WIDTH, "features")
    with np.errstate(over="ignore"):
        column = matrix_column(matrix)
    if np.isinf(column.values.data if sparse.issparse(column.values) else column.values).any():
        cells = sparse.coo_array(column.values)
        first = np.flatnonzero(np.isinf(cells.data))[0]
        raise InputError(
            f"{where}: feature {cells.col[first]} of node {cells.row[first]} (counting from 0) is infinite "
            "or beyond 3e38. Replace it with a finite number, or with NaN for unknown."
        )
    return column


def array_labels(values: Any, node_count: int, where: str) -> Labels:
    """Labels from one value per node (-1, NaN, None and "" are unlabelled), or from a 0/1 matrix."""
    names = getattr(values, "columns", None)
    if hasattr(values, "isna"):  # pandas has missing values of its own
        values = values.astype(object).to_numpy(na_value=None) if values.ndim == 1 else values.to_numpy()
    if not sparse.issparse(values) and np.iterable(values) and any(map(_is_label_set, islice(values, 1000))):
        values = np.fromiter(values, object)
    values = (
        values
        if sparse.issparse(values)
        else np.asarray(values, None if hasattr(values, "dtype") else object)
    )
    if values.ndim not in (1, 2) or values.shape[0] != node_count:
        raise InputError(
            f"{where}: the labels have shape {values.shape} for {node_count:,} nodes. "
            "Give one per node, with -1 for unlabelled."
        )
    if values.ndim == 2 and values.shape[1] > 1:
        values = np.array(values.tolist()) if values.dtype == object else values
        if values.dtype.kind not in "biuf" or not np.isin(sparse.csr_array(values).data, (0, 1)).all():
            raise InputError(f"{where}: a label matrix must hold 0 and 1, with one column per class.")
        membership = sparse.csr_array(values != 0)
        classes = tuple(map(str, range(values.shape[1]) if names is None else names))
        return Labels(classes, membership, bool(membership.sum(axis=1).max() > 1))
    items = values.ravel().tolist()
    if any(isinstance(item, list | tuple | set) for item in items):
        sets = (item if isinstance(item, list | tuple | set) else [item] for item in items)
        return Labels.from_sets([list(filter(None, map(_label_name, names))) for names in sets])
    return Labels.from_names(list(map(_label_name, items)))


def _is_label_set(value: Any) -> bool:
    """Whether it is a node's several labels, rather than its row of a 0/1 matrix."""
    return isinstance(value, set) or (
        isinstance(value, list | tuple) and (len(value) < 2 or not set(value) <= {0, 1})
    )


def _label_name(value: Any) -> str:
    return "" if isinstance(value, int | float | np.number) and value == -1 else spelled(value)


def matrix_graph(features: Any, labels: Any, name: str) -> Graph:
    column = feature_column(features, name)
    count = features.shape[0]
    known = None if labels is None else array_labels(labels, count, name)
    return edgeless(row_ids(count), (column,), known, name=name)


def with_edges(graph: Graph, sources: Any, targets: Any, weights: Any, directed: bool) -> Graph:
    """The graph with these edges, given as row numbers, in place of its own."""
    adjacency, counts = build_adjacency(graph.node_count, sources, targets, weights, directed=directed)
    return replace(graph, adjacency=adjacency, edge_counts=counts, directed=directed)


def with_array_edges(graph: Graph, edges: Any, directed: bool, where: str) -> Graph:
    """Edges as an adjacency matrix, or as row numbers shaped [edges, 2] or [2, edges]."""
    count = graph.node_count
    numeric = edges.ndim == 2 and edges.dtype.kind in "biuf"
    if numeric and edges.shape == (count, count) and (sparse.issparse(edges) or count > 2):
        cells = sparse.coo_array(edges)
        if len(bad := np.flatnonzero(~(np.isfinite(cells.data) & (cells.data >= 0)))):
            raise InputError(
                f"{where}: the edge from node {cells.row[bad[0]]} to {cells.col[bad[0]]} has weight "
                f"{cells.data[bad[0]]}. Weights must be finite and not negative."
            )
        return with_edges(graph, cells.row, cells.col, cells.data, directed)
    if not numeric or sparse.issparse(edges) or 2 not in edges.shape or (edges != np.round(edges)).any():
        raise InputError(
            f"{where}: the edges are {edges.dtype} of shape {edges.shape}. Give a {count:,} × {count:,} "
            "adjacency matrix, or pairs of row numbers."
        )
    pairs = edges.T if edges.shape[1] == 2 else edges
    sources, targets = np.where(pairs < count, pairs.astype(np.int64), -1)
    return with_edges(graph, sources, targets, None, directed)


def published_roles(node_count: int, train: Any, validation: Any, test: Any) -> np.ndarray:
    """Roles from three sets of row numbers or masks."""
    roles = np.full(node_count, Role.UNLABELLED, np.int8)
    roles[train], roles[validation], roles[test] = Role.TRAIN, Role.VALIDATION, Role.TEST
    return roles
