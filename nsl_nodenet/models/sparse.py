"""Sparse-by-dense products on TensorFlow's CSR kernels, several times as fast as those of `tf.sparse`."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.tf_import import keras, tf


def to_tensor(matrix: Any) -> Any:
    """A SciPy matrix as a tf.SparseTensor in row order; an array as a dense tensor."""
    if not sparse.issparse(matrix):
        return tf.convert_to_tensor(np.asarray(matrix, np.float32))
    matrix = sparse.csr_array(matrix)
    indices = np.empty((matrix.nnz, 2), np.int64)
    indices[:, 0] = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    indices[:, 1] = matrix.indices
    return tf.SparseTensor(indices, matrix.data.astype(np.float32, copy=False), matrix.shape)


class SparseOperator:
    """A constant tf.SparseTensor in row order, converted once and applied with `@`."""

    def __init__(self, matrix: tf.SparseTensor) -> None:
        # A GPU leaves the product of a matrix without entries unwritten, so such a matrix gets one zero.
        padding = [[0, 1 - tf.minimum(tf.size(matrix.values), 1)]]
        self._csr = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=tf.reshape(tf.pad(matrix.indices, [*padding, [0, 0]]), [-1, 2]),  # keeps the width known
            values=tf.pad(matrix.values, padding),
            dense_shape=matrix.dense_shape,
        )

    @cached_property
    def _transposed(self) -> tf.Tensor:
        # With `transpose_a` the product adds its threads' sums in no fixed order, so fits would not repeat.
        return tf.raw_ops.SparseMatrixTranspose(input=self._csr, type=tf.float32)

    def __matmul__(self, dense: tf.Tensor) -> tf.Tensor:
        # TensorFlow's own gradient also builds the sparse side's, which is slow to trace and unused.
        @tf.custom_gradient
        def product(right: tf.Tensor) -> Any:
            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                return tf.raw_ops.SparseMatrixMatMul(a=self._transposed, b=upstream)

            return tf.raw_ops.SparseMatrixMatMul(a=self._csr, b=right), gradient

        return product(tf.convert_to_tensor(dense))


class SparseDense(keras.layers.Dense):
    """A linear Dense layer that also takes a tf.SparseTensor, of at least one row.

    Attributes:
        by_rows: Whether sparse input reads only its own features' rows of the kernel. The gradient then
            holds only those rows, which is what a large vocabulary needs.
    """

    by_rows = False

    def __init__(self, input_width: int, units: int, seed: int) -> None:
        # NumPy draws the Glorot weights in a fraction of the time of TensorFlow's eager ops.
        limit = np.sqrt(6 / (input_width + units))
        kernel = np.random.default_rng(seed).uniform(-limit, limit, (input_width, units)).astype(np.float32)
        super().__init__(units, kernel_initializer="zeros")
        self.build((None, input_width))
        self.kernel.assign(kernel)

    def project(self, inputs: Any) -> tf.Tensor:
        """The product with the kernel, before the bias."""
        if not isinstance(inputs, tf.SparseTensor):
            return tf.matmul(inputs, self.kernel.value)
        if not self.by_rows:
            return SparseOperator(inputs) @ self.kernel.value
        rows, columns = tf.unstack(inputs.indices, num=2, axis=1)
        # Feature 0 is always among those used, so that the product has a row to read.
        # Counting is quicker than `tf.unique`, and keeps the kernel's rows in order.
        named, none = tf.pad(columns, [[0, 1]]), tf.zeros([0], tf.int64)
        is_used = tf.raw_ops.DenseBincount(
            input=named, size=np.int64(self.kernel.shape[0]), weights=none, binary_output=True
        )
        used = tf.raw_ops.Squeeze(input=tf.raw_ops.Where(condition=is_used), axis=[1])
        positions = tf.raw_ops.GatherV2(params=tf.cumsum(is_used, exclusive=True), indices=columns, axis=0)
        shape = tf.stack([inputs.dense_shape[0], tf.size(used, tf.int64)])
        narrow = tf.SparseTensor(tf.stack([rows, positions], axis=1), inputs.values, shape)
        return SparseOperator(narrow) @ tf.gather(self.kernel.value, used)

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        return tf.raw_ops.BiasAdd(value=self.project(inputs), bias=self.bias.value)
