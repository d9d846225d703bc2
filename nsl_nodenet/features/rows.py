"""A batch of feature rows as tensors, dense or sparse behind one interface.

A transform written against this interface is defined once for both layouts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from nsl_nodenet.tf_import import tf


@dataclass(frozen=True)
class DenseRows:
    """`values` is float32 [rows, width]."""

    values: tf.Tensor

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def with_values(self, values: tf.Tensor) -> Self:
        return replace(self, values=values)

    def of_column(self, vector: Any) -> tf.Tensor:
        """For each value, its column's element of `vector`."""
        return vector

    def row_total(self, values: tf.Tensor) -> tf.Tensor:
        """For each value, the sum of `values` over its row."""
        return tf.reduce_sum(values, axis=1, keepdims=True)

    def times(self, kernel: Any) -> tf.Tensor:
        return tf.matmul(self.values, kernel)

    def to_dense(self) -> "DenseRows":
        return self

    def to_sparse(self) -> "SparseRows":
        cells = tf.where(self.values)
        rows, columns = tf.unstack(cells, axis=1)
        count = tf.shape(self.values, tf.int64)[0]
        return SparseRows(rows, columns, tf.gather_nd(self.values, cells), count, self.width)

    def to_matrix(self) -> np.ndarray:
        return np.asarray(self.values)


@dataclass(frozen=True)
class SparseRows:
    """The filled cells of a [count, width] matrix, each once, in ascending order of `rows` (int64)."""

    rows: tf.Tensor
    columns: tf.Tensor
    values: tf.Tensor
    count: tf.Tensor
    width: int

    @classmethod
    def summing(
        cls, rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, *, count: tf.Tensor, width: int
    ) -> Self:
        """From entries that may name a cell several times."""
        cells, cell_of_entry = tf.unique(rows * width + columns)
        totals = tf.math.unsorted_segment_sum(values, cell_of_entry, tf.size(cells))
        return cls(cells // width, cells % width, totals, count, width)

    def with_values(self, values: tf.Tensor) -> Self:
        return replace(self, values=values)

    def of_column(self, vector: Any) -> tf.Tensor:
        return tf.gather(vector, self.columns)

    def row_total(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.math.segment_sum(values, self.rows), self.rows)

    def times(self, kernel: Any) -> tf.Tensor:
        # The CSR product uses every core; tf.sparse.sparse_dense_matmul uses one. It gets a spare row
        # because a matrix of no rows makes it divide by zero, which would kill a server.
        cells = replace(self, count=self.count + 1).to_tensor()
        matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=cells.indices, values=cells.values, dense_shape=cells.dense_shape
        )
        product = tf.raw_ops.SparseMatrixMatMul(a=matrix, b=kernel)
        product.set_shape([None, kernel.shape[1]])
        return product[:-1]

    def to_tensor(self) -> tf.SparseTensor:
        cells = tf.stack([self.rows, self.columns], axis=1)
        return tf.SparseTensor(cells, self.values, tf.stack([self.count, self.width]))

    def to_dense(self) -> DenseRows:
        dense = tf.sparse.to_dense(self.to_tensor(), validate_indices=False)
        return DenseRows(tf.ensure_shape(dense, [None, self.width]))

    def to_sparse(self) -> "SparseRows":
        return self

    def to_matrix(self) -> sparse.csr_array:
        count = int(self.count)
        starts = np.searchsorted(self.rows, np.arange(count + 1)).astype(np.int32)
        parts = (self.values.numpy(), self.columns.numpy().astype(np.int32), starts)
        matrix = sparse.csr_array(parts, shape=(count, self.width))
        matrix.sort_indices()
        matrix.eliminate_zeros()
        return matrix


Rows = DenseRows | SparseRows


def rows_of(matrix: np.ndarray | sparse.csr_array) -> Rows:
    if not sparse.issparse(matrix):
        return DenseRows(tf.constant(matrix, tf.float32))
    cells = sparse.coo_array(matrix)
    rows, columns, count = (
        tf.constant(np.asarray(part, np.int64)) for part in (cells.row, cells.col, cells.shape[0])
    )
    return SparseRows(rows, columns, tf.constant(cells.data, tf.float32), count, cells.shape[1])


def side_by_side(blocks: Sequence[Rows], as_sparse: bool) -> Rows:
    """Joins blocks of the same rows into one, from left to right."""
    if len(blocks) == 1:
        return blocks[0].to_sparse() if as_sparse else blocks[0].to_dense()
    if not as_sparse:
        return DenseRows(tf.concat([block.to_dense().values for block in blocks], axis=1))
    parts = [block.to_sparse() for block in blocks]
    joined = tf.sparse.concat(1, [part.to_tensor() for part in parts])
    rows, columns = tf.unstack(joined.indices, axis=1)
    return SparseRows(rows, columns, joined.values, parts[0].count, sum(part.width for part in parts))
