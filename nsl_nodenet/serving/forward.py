"""The whole computation, from raw columns to probabilities. It runs eagerly, and is what gets exported."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.rows import DenseRows, Rows, side_by_side
from nsl_nodenet.tf_import import tf

if TYPE_CHECKING:  # explaining an export uses this module, and needs no Keras
    from nsl_nodenet.models.mlp import Network


class Forward:
    """Our MLP runs as plain products, with batch normalisation folded in; another network, as it is.

    Attributes:
        layers: The folded (kernel, bias) variables; empty for another network.
        variables: All that an export must track.
    """

    def __init__(self, encoder: Encoder, network: "Network", multi: bool, temperature: float) -> None:
        self._encoder, self._network, self._multi, self._temperature = encoder, network, multi, temperature
        self.layers = [
            [tf.Variable(np.asarray(weights, np.float32), trainable=False) for weights in layer]
            for layer in network.folded_layers() or []
        ]

    @property
    def variables(self) -> list[Any]:
        return tf.nest.flatten(self.layers) or [variable.value for variable in self._network.variables]

    def __call__(self, raws: Sequence[Any]) -> tuple[tf.Tensor, tf.Tensor]:
        """The embeddings and the probabilities."""
        latent, logits = self._latent_and_logits(self._encoder.blocks(raws))
        if self._temperature != 1:
            logits = logits / float(self._temperature)
        return latent, tf.sigmoid(logits) if self._multi else tf.nn.softmax(logits)

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """From dense encoded features, with a gradient, for explanations."""
        return self._latent_and_logits([DenseRows(features)], as_sparse=False)[1]

    def _latent_and_logits(self, blocks: list[Rows], as_sparse: bool = True) -> tuple[tf.Tensor, tf.Tensor]:
        if not self.layers:
            if as_sparse and self._encoder.is_sparse:
                features = side_by_side(blocks, as_sparse=True).to_sparse().to_tensor()
                ordered = tf.sparse.reorder(features)
                features = tf.SparseTensor(ordered.indices, ordered.values, features.dense_shape)
            else:
                features = side_by_side(blocks, as_sparse=False).values
            return self._network.latent_and_logits(features, training=False)

        (kernel, bias), *later = self.layers
        # Each block meets its own rows of the kernel, so sparse and dense blocks need no joining.
        kernels = tf.split(kernel, [block.width for block in blocks]) if len(blocks) > 1 else [kernel]
        products = [block.times(part) for block, part in zip(blocks, kernels, strict=True)]
        return through_layers(tf.nn.bias_add(sum(products[1:], products[0]), bias), later)


def through_layers(outputs: tf.Tensor, later: Sequence[Any]) -> tuple[tf.Tensor, tf.Tensor]:
    """The latent layer and the logits, from the first layer's outputs and the later (kernel, bias) pairs."""
    latent = outputs  # without a hidden layer, the logits are the only compact representation
    for kernel, bias in later:
        latent = tf.nn.relu(outputs)
        outputs = tf.nn.bias_add(tf.matmul(latent, kernel), bias)
    return latent, outputs
