"""A batch of feature rows, dense or sparse behind one interface.

`ops` is NumPy here and its like for tensors in an export, so arithmetic written against these classes is
defined once for both layouts and both back ends. Joining rows into a matrix is for NumPy only.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse


@dataclass
class DenseRows:
    """`values` is float32 [rows, width]."""

    values: Any
    ops: Any = np

    def with_values(self, values: Any) -> Self:
        return replace(self, values=values)

    def of_column(self, vector: Any) -> Any:
        """For each value, its column's element of `vector`."""
        return vector

    def row_sums(self, values: Any) -> Any:
        return self.ops.sum(values, axis=1)

    def of_row(self, vector: Any) -> Any:
        """For each value, its row's element of `vector`."""
        return self.ops.reshape(vector, [-1, 1])

    def matrix(self) -> np.ndarray:
        return self.values

    def times(self, kernel: np.ndarray) -> np.ndarray:
        return self.values @ kernel


@dataclass
class SparseRows:
    """The filled cells of a [count, width] matrix, in any order."""

    rows: Any
    columns: Any
    values: Any
    count: Any
    width: Any
    ops: Any = np

    def with_values(self, values: Any) -> Self:
        return replace(self, values=values)

    def of_column(self, vector: Any) -> Any:
        return self.ops.take(vector, self.columns)

    def row_sums(self, values: Any) -> Any:
        return self.ops.asarray(self.ops.bincount(self.rows, values, self.count), np.float32)

    def of_row(self, vector: Any) -> Any:
        return self.ops.take(vector, self.rows)

    def matrix(self) -> sparse.csr_array:
        places = (self.rows.astype(np.int32, copy=False), self.columns.astype(np.int32, copy=False))
        return sparse.coo_array((self.values, places), shape=(self.count, self.width)).tocsr()

    def times(self, kernel: np.ndarray) -> np.ndarray:
        if self.count == 1:  # a server's usual request, which SciPy takes longer to check than to multiply
            return self.values[None] @ kernel.take(self.columns, axis=0)
        return self.matrix() @ kernel


Rows = DenseRows | SparseRows


@dataclass
class WordRows:
    """`words @ parts + pairs`, kept apart so that the work on a word is done once however often it occurs.

    Attributes:
        words: [rows, distinct words]
        parts: [distinct words, width]: a word's own feature, and those of its character n-grams.
        pairs: [rows, width]
    """

    spellings: list[str]
    words: SparseRows
    parts: SparseRows
    pairs: SparseRows

    def matrix(self) -> sparse.csr_array:
        matrix = self.words.matrix() @ self.parts.matrix() + self.pairs.matrix()
        matrix.sort_indices()
        return matrix

    def times(self, kernel: np.ndarray) -> np.ndarray:
        words, parts = self.words, self.parts
        if words.count == 1:  # its cells are then all the words, in order
            spread = parts.values * words.values[parts.rows]
            return spread[None] @ kernel.take(parts.columns, axis=0) + self.pairs.times(kernel)
        product = words.times(parts.times(kernel))
        if len(self.pairs.values):
            product += self.pairs.times(kernel)
        return product


def rows_of(matrix: Any, as_sparse: bool) -> Rows:
    if not as_sparse:
        return DenseRows(np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float32))
    cells = sparse.coo_array(matrix, dtype=np.float32)
    return SparseRows(cells.row, cells.col, cells.data, *cells.shape)


def side_by_side(matrices: Sequence[Any], as_sparse: bool) -> Any:
    """Joins matrices of the same rows into one, from left to right."""
    if not as_sparse:
        return np.hstack([each.toarray() if sparse.issparse(each) else each for each in matrices])
    joined = sparse.hstack(list(map(sparse.csr_array, matrices)), format="csr")
    joined.eliminate_zeros()
    return joined
