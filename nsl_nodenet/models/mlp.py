"""The network that is exported: Dense, batch normalisation, ReLU and dropout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nsl_nodenet.tf_import import keras, tf


class Network(keras.Model):
    """A Keras model from one node's encoded features to its logits, with its latent layer exposed."""

    def latent_and_logits(self, features: Any, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """For features [nodes, width], dense or sparse: latent [nodes, units], logits [nodes, classes]."""
        raise NotImplementedError

    def folded_layers(self) -> list[tuple[np.ndarray, np.ndarray]] | None:
        """Inference as (kernel, bias) pairs with ReLU between them, or None for another shape of network.

        The latent layer is the input of the last pair.
        """
        return None

    def call(self, features: Any, training: bool = False) -> tf.Tensor:
        return self.latent_and_logits(features, training)[1]


class MLP(Network):
    """Hidden layers of Dense, batch normalisation, ReLU and dropout, then a Dense layer of logits."""

    def __init__(
        self,
        input_width: int,
        class_count: int,
        hidden: Sequence[int] = (128,),
        *,
        batch_norm: bool = True,
        dropout: float = 0.5,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        widths = [input_width, *hidden, class_count]
        self.dense = []
        for depth, width in enumerate(widths[1:]):
            layer = keras.layers.Dense(
                width, kernel_initializer=keras.initializers.GlorotUniform(seed + depth)
            )
            layer.build((None, widths[depth]))
            self.dense.append(layer)
        self.norms = [keras.layers.BatchNormalization(momentum=0.9) for _ in hidden] if batch_norm else []
        for norm, width in zip(self.norms, hidden, strict=False):
            norm.build((None, width))
        self.built = True

    def latent_and_logits(self, features: Any, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        latent = features
        for depth, dense in enumerate(self.dense[:-1]):
            latent = dense(latent)
            if self.norms:
                latent = self.norms[depth](latent, training=training)
            latent = tf.nn.relu(latent)
        return latent, self.dense[-1](latent)

    def folded_layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        layers = [(dense.kernel.numpy(), dense.bias.numpy()) for dense in self.dense]
        for depth, norm in enumerate(self.norms):
            kernel, bias = layers[depth]
            scale = norm.gamma.numpy() / np.sqrt(norm.moving_variance.numpy() + norm.epsilon)
            layers[depth] = (kernel * scale, (bias - norm.moving_mean.numpy()) * scale + norm.beta.numpy())
        return layers
