"""Graphs from arrays: a feature matrix, label codes, and edges as row numbers."""

from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, edgeless, matrix_column, with_edges
from nsl_nodenet.readers.limits import MAX_MATRIX_WIDTH, MAX_NODES, check_limit
from nsl_nodenet.readers.tables.labels import array_labels


def row_ids(count: int) -> np.ndarray:
    return np.fromiter(map(str, range(count)), object, count)


def checked_csr(data: Any, indices: Any, indptr: Any, shape: Any) -> sparse.csr_array:
    """A matrix from a file's parts. SciPy would otherwise follow a bad index out of its arrays."""
    matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def as_array(tensor: Any) -> np.ndarray:
    """PyTorch's tensors may be on a GPU, or be tracked for gradients."""
    return np.asarray(tensor.detach().cpu() if hasattr(tensor, "detach") else tensor)


def as_matrix(source: Any) -> Any:
    """The source as a NumPy or SciPy array if it is one, or rows of numbers; else None."""
    if sparse.issparse(source):
        return source
    if isinstance(source, np.ndarray) or hasattr(type(source), "numpy"):  # a tensor, and not a column's name
        return as_array(source)
    if isinstance(source, list | tuple) and source and isinstance(source[0], list | tuple | np.ndarray):
        try:
            return np.array(source, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError("The rows of a matrix must be numbers, and all of one length.") from error
    return None


def matrix_graph(features: Any, labels: Any, name: str) -> Graph:
    if features.ndim != 2 or features.dtype.kind not in "biuf" or not all(features.shape):
        raise InputError(
            f"{name}: the features are {features.dtype} of shape {features.shape}. "
            "Give numbers, with one row per node."
        )
    count, width = features.shape
    check_limit(name, count, MAX_NODES, "rows")
    check_limit(name, width, MAX_MATRIX_WIDTH, "features")
    with np.errstate(over="ignore"):
        column = matrix_column(features)
    if np.isinf(column.values.data if sparse.issparse(column.values) else column.values).any():
        cells = sparse.coo_array(column.values)
        first = np.isinf(cells.data).argmax()
        raise InputError(
            f"{name}: feature {cells.col[first]} of node {cells.row[first]} (counting from 0) is infinite "
            "or beyond 3e38. Replace it with a finite number, or with NaN for unknown."
        )
    known = None if labels is None else array_labels(labels, count, name)
    return edgeless(row_ids(count), (column,), known, name=name)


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
