"""Dropout for dense and sparse tensors."""

from typing import Any

from nsl_nodenet.tf_import import keras, tf


class Dropout(keras.layers.Layer):
    """Dropped sparse entries are removed, so they cost nothing later.

    Keras's layer takes no sparse input.
    """

    def __init__(self, rate: float, seed: int) -> None:
        super().__init__()
        self.rate = rate
        self.state = self.add_weight((2,), "zeros", dtype="int64", trainable=False, name="state")
        self.state.assign([seed, 0])
        self.built = True

    def call(self, inputs: Any, training: bool = True) -> Any:
        if not (training and self.rate):
            return inputs
        is_sparse = isinstance(inputs, tf.SparseTensor)
        values = inputs.values if is_sparse else inputs
        seed = self.state.value.assign_add(tf.constant([0, 1], tf.int64))
        draws = tf.raw_ops.StatelessRandomUniform(shape=tf.raw_ops.Shape(input=values), seed=seed)
        keeps, gain = draws >= self.rate, 1 / (1 - self.rate)
        if not is_sparse:
            return values * (tf.cast(keeps, tf.float32) * gain)
        kept = tf.raw_ops.Squeeze(input=tf.raw_ops.Where(condition=keeps), axis=[1])
        indices, values = (
            tf.raw_ops.GatherV2(params=each, indices=kept, axis=0) for each in (inputs.indices, values)
        )
        return tf.SparseTensor(indices, values * gain, inputs.dense_shape)
