"""The network that is exported."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.noise import Dropout
from nsl_nodenet.models.sparse import SparseDense
from nsl_nodenet.records.options import NEIGHBOR_PREFIX
from nsl_nodenet.tf_import import keras, tf


def sole_column(features: Mapping[str, Any]) -> Any:
    """The one column of a batch from `dataset`, for a model that takes one tensor."""
    names = [name for name in features if not name.startswith(NEIGHBOR_PREFIX)]
    if len(names) != 1:
        raise InputError(
            f"The model takes one tensor, and the batch has the columns {', '.join(names)}. Choose one with "
            "dataset(..., columns=[NAME]), or build a model with a keras.Input named after each."
        )
    return features[names[0]]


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
        features = sole_column(features) if isinstance(features, Mapping) else features
        return self.latent_and_logits(features, training)[1]


@keras.saving.register_keras_serializable("nsl_nodenet")
class MLP(Network):
    """Hidden layers of Dense, batch normalisation, ReLU and dropout, then a Dense layer of logits.

    The latent layer is the last hidden one, before its dropout.
    """

    def __init__(
        self,
        input_width: int,
        class_count: int,
        hidden: Sequence[int] = (128,),
        *,
        batch_norm: bool = True,
        dropout: float = 0.5,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False  # XLA has no sparse products
        self._arguments = {
            "input_width": int(input_width),
            "class_count": int(class_count),
            "hidden": tuple(map(int, hidden)),
            "batch_norm": bool(batch_norm),
            "dropout": float(dropout),
            "seed": int(seed),
        }
        seeds = iter(np.random.default_rng(seed).integers(2**30, size=2 * len(hidden) + 1).tolist())
        widths = pairwise([input_width, *hidden, class_count])
        self.dense = [SparseDense(before, after, next(seeds)) for before, after in widths]
        self.dropouts = [Dropout(dropout, next(seeds)) for _ in hidden]
        # Runs are short, so the moving statistics must follow the weights closely.
        self.norms = [keras.layers.BatchNormalization(momentum=0.6) for _ in hidden] if batch_norm else []
        for norm, width in zip(self.norms, hidden, strict=False):
            norm.build((None, width))
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **self._arguments}

    def latent_and_logits(self, features: Any, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        latent = hidden = features
        for depth, dropout in enumerate(self.dropouts):
            hidden = self.dense[depth].call(hidden)
            if self.norms:
                hidden = self.norms[depth].call(hidden, training=training)
            latent = tf.nn.relu(hidden)
            hidden = dropout.call(latent, training=training)
        return latent, self.dense[-1].call(hidden)

    def folded_layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        layers = [(dense.kernel.numpy(), dense.bias.numpy()) for dense in self.dense]
        for depth, norm in enumerate(self.norms):
            kernel, bias = layers[depth]
            scale = norm.gamma.numpy() / np.sqrt(norm.moving_variance.numpy() + norm.epsilon)
            layers[depth] = (kernel * scale, (bias - norm.moving_mean.numpy()) * scale + norm.beta.numpy())
        return layers

    @classmethod
    def from_folded(cls, layers: list[tuple[np.ndarray, np.ndarray]], dropout: float, seed: int) -> "MLP":
        """The network that `folded_layers` describes, ready to train further."""
        *hidden, class_count = (len(bias) for _, bias in layers)
        network = cls(len(layers[0][0]), class_count, hidden, batch_norm=False, dropout=dropout, seed=seed)
        for dense, weights in zip(network.dense, layers, strict=True):
            dense.set_weights(list(weights))
        return network
