"""Adam on TensorFlow's fused kernel. Keras's unfused one takes longer to trace than small graphs to fit."""

from collections.abc import Sequence
from typing import Any

from nsl_nodenet.tf_import import tf

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8


class Adam:
    """Adam with an L2 penalty on kernels. Make it in the strategy's scope; apply it in each replica."""

    def __init__(self, variables: Sequence[Any]) -> None:
        self._variables = variables
        self.slots = [tf.Variable(tf.zeros(each.shape), trainable=False) for each in 2 * list(variables)]

    def apply(
        self, gradients: Sequence[tf.Tensor], step: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor
    ) -> None:
        """Applies gradients that are already summed over replicas. `step` counts from 1."""
        constants = {"beta1": BETA_1, "beta2": BETA_2, "epsilon": EPSILON}
        shared = {name: tf.constant(value) for name, value in constants.items()}
        shared |= {"beta1_power": shared["beta1"] ** step, "beta2_power": shared["beta2"] ** step, "lr": rate}
        means, squares = self.slots[: len(gradients)], self.slots[len(gradients) :]
        for variable, gradient, mean, square in zip(self._variables, gradients, means, squares, strict=True):
            if len(variable.shape) > 1:
                gradient += decay * variable
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=mean.handle, v=square.handle, grad=gradient, **shared
            )
