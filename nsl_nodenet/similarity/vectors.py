"""Rows as directions: unit length, their products, and the best of them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.similarity.blocks import BLOCK_CELLS

# NSL's floor under a row's length.
MIN_LENGTH = 1e-6


class Nearest(NamedTuple):
    """Each query's best rows in no order, both [queries, count]. An empty place scores below -1."""

    scores: np.ndarray
    rows: np.ndarray


def join(blocks: list[Nearest]) -> Nearest:
    return Nearest(*map(np.concatenate, zip(*blocks, strict=True)))


def row_products(left: Any, right: Any, dtype: type = np.float64) -> np.ndarray:
    """The dot product of each row with the same row of the other matrix."""
    if sparse.issparse(left):
        return left.astype(dtype, copy=False).multiply(right.astype(dtype, copy=False)).sum(axis=1)
    return np.einsum("ij,ij->i", left, right, dtype=dtype)


def paired_products(
    matrix: Any, sources: np.ndarray, targets: np.ndarray, dtype: type = np.float64
) -> np.ndarray:
    """The dot products of the rows `sources` with the rows `targets`, pair by pair."""
    row_size = matrix.size // max(matrix.shape[0], 1) + 1
    step = max(1, BLOCK_CELLS // 32 // row_size)  # small enough to stay in the processor's cache
    products: np.ndarray = np.empty(len(sources), dtype)
    for start in range(0, len(sources), step):
        part = slice(start, start + step)
        products[part] = row_products(matrix[sources[part]], matrix[targets[part]], dtype)
    return products


def lengths(matrix: Any) -> np.ndarray:
    return np.maximum(np.sqrt(row_products(matrix, matrix)), MIN_LENGTH)


def unit_rows(matrix: Any) -> Any:
    """A float32 copy, dense or csr_array as given, with rows of length 1. Rows of zeros stay zero."""
    scales = (1 / lengths(matrix)).astype(np.float32)
    if sparse.issparse(matrix):
        return sparse.csr_array(sparse.diags_array(scales) @ matrix, dtype=np.float32).sorted_indices()
    return np.multiply(matrix, scales[:, None], dtype=np.float32, order="C")


def all_products(queries: Any, known: Any) -> np.ndarray:
    """Dense [queries, known]. Most pairs of texts share some word, so a sparse result would be slower."""
    if sparse.issparse(queries):
        queries = queries.toarray(order="F")
    return (known @ queries.T).T if sparse.issparse(known) else queries @ known.T


def queries_per_block(known: Any) -> int:
    """How many queries to give `all_products` at once. It is slow with very few."""
    return int(np.clip(BLOCK_CELLS // max(*known.shape, 1), 32, 256))


def best_columns(scores: np.ndarray, count: int) -> Nearest:
    """The `count` highest scores of each row, with their column numbers."""
    columns = np.argpartition(scores, -count, axis=1)[:, -count:]
    return Nearest(np.take_along_axis(scores, columns, axis=1), columns.astype(np.int32))
