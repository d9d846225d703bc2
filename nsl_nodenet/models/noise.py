"""Dropping words from documents, which teaches a network about documents it has not seen."""

from typing import Any

from nsl_nodenet.tf_import import keras, tf


class FeatureDropout(keras.layers.Layer):
    """Dropout for dense or sparse features. Dropped sparse entries are removed, so they cost nothing."""

    def __init__(self, rate: float, seed: int) -> None:
        super().__init__()
        self.rate = rate
        self.seeds = keras.random.SeedGenerator(seed)
        self.built = True

    def call(self, features: Any) -> Any:
        if not self.rate:
            return features
        if not isinstance(features, tf.SparseTensor):
            return keras.random.dropout(features, self.rate, seed=self.seeds)
        draws = tf.random.stateless_uniform(tf.shape(features.values), self.seeds.next(), alg="philox")
        kept = tf.reshape(tf.where(draws >= self.rate), [-1])
        values = tf.gather(features.values, kept) / (1 - self.rate)
        return tf.SparseTensor(tf.gather(features.indices, kept), values, features.dense_shape)
