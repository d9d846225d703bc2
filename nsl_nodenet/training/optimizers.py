"""Optimisers on TensorFlow's fused kernels, which are quicker per step than Keras's.

Make one in the strategy's scope, and apply it in each replica to gradients that are already summed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.tf_import import tf

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8
# A row's first step, as a multiple of Adam's learning rate, for features of unit length.
_ROW_RATE = 700.0
# A row whose squared gradients sum to less than this moves by plain descent, so a rare term stays small.
_DAMPING = 5e-5


class Adam:
    """Adam with an L2 penalty on kernels."""

    def __init__(self, variables: Sequence[Any]) -> None:
        self._variables = variables
        self.slots = [tf.Variable(tf.zeros(each.shape), trainable=False) for each in 2 * list(variables)]

    def apply(self, gradients: Sequence[Any], step: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor) -> None:
        """`step` counts from 1."""
        constants = {"beta1": BETA_1, "beta2": BETA_2, "epsilon": EPSILON}
        shared = {name: tf.constant(value) for name, value in constants.items()}
        shared |= {"beta1_power": shared["beta1"] ** step, "beta2_power": shared["beta2"] ** step, "lr": rate}
        means, squares = self.slots[: len(gradients)], self.slots[len(gradients) : 2 * len(gradients)]
        for variable, gradient, mean, square in zip(self._variables, gradients, means, squares, strict=True):
            gradient = tf.convert_to_tensor(gradient)
            if len(variable.shape) > 1:
                gradient += decay * variable
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=mean.handle, v=square.handle, grad=gradient, **shared
            )


class RowAdagrad(Adam):
    """Adagrad, with one rate per feature, on the first kernel; Adam on the other variables.

    A step touches only the rows of the features in its batch, so its cost does not grow with the vocabulary.
    It moves as if the features were centred, without making them dense: their shared mean would
    otherwise dominate every gradient.

    Args:
        variables: The first kernel and its bias come first.
        sample: Some nodes' features.
    """

    def __init__(self, variables: Sequence[Any], sample: Any) -> None:
        self._kernel, self._bias = variables[:2]
        super().__init__(variables[1:])
        self.slots.append(tf.Variable(tf.zeros([self._kernel.shape[0], 1]), trainable=False))
        means, self._length = centre_and_length(sample)
        self._means = tf.constant(means[:, None])

    def apply(self, gradients: Sequence[Any], step: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor) -> None:
        gradient, squares = gradients[0], self.slots[-1]
        if isinstance(gradient, tf.IndexedSlices):
            rows, values = gradient.indices, gradient.values
        else:
            rows, values = tf.range(self._kernel.shape[0]), gradient
        means = tf.raw_ops.GatherV2(params=self._means, indices=rows, axis=0)
        weights = _rows_of(self._kernel, rows)
        values += decay * weights - tf.matmul(means, gradients[1][None])
        sums = _rows_of(squares, rows) + tf.reduce_sum(tf.square(values), axis=1, keepdims=True)
        moves = values * (
            tf.math.rsqrt(sums + _DAMPING * self._length**2) * (rate * _ROW_RATE / self._length)
        )
        tf.raw_ops.ResourceScatterUpdate(resource=squares.handle, indices=rows, updates=sums)
        # This copies whole rows, which is several times as fast as a scatter that subtracts.
        tf.raw_ops.ResourceScatterUpdate(resource=self._kernel.handle, indices=rows, updates=weights - moves)
        shift = tf.matmul(means, moves, transpose_a=True)[0]
        tf.raw_ops.AssignAddVariableOp(resource=self._bias.handle, value=shift)
        super().apply(gradients[1:], step, rate, decay)


def centre_and_length(sample: Any) -> tuple[np.ndarray, float]:
    """The mean of these rows, and their typical distance from it."""
    sample = sample.astype(float)
    means = np.asarray(sample.mean(axis=0))
    squares = np.square(sample.data if sparse.issparse(sample) else sample).sum() / sample.shape[0]
    return means.astype(np.float32), float(np.sqrt(max(squares - means @ means, 0))) or 1.0


def _rows_of(variable: Any, rows: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ResourceGather(resource=variable.handle, indices=rows, dtype=tf.float32)
