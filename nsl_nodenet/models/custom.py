"""A user's own Keras model as the network."""

from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.mlp import Network
from nsl_nodenet.tf_import import keras, tf


class CustomNetwork(Network):
    """Trains a copy of a Sequential or functional model, starting from its weights if it has any.

    It takes dense features and returns logits. The input of its last layer is the latent layer.
    """

    def __init__(self, model: keras.Model, input_width: int, class_count: int) -> None:
        super().__init__()
        needs = f"base_model must map {input_width:,} features to {class_count:,} logits"
        advice = "Pass a function of (input_width, class_count) that builds it."
        try:
            copy = keras.models.clone_model(model)
            copy(keras.Input((input_width,)))
            if model.built:
                copy.set_weights(model.get_weights())
            self.inner = keras.Model(copy.inputs[0], [copy.layers[-1].input, copy.outputs[0]])
        except (ValueError, AttributeError, TypeError) as error:
            raise InputError(f"{needs}, as a Sequential or functional Keras model. {advice}") from error
        latent, logits = self.inner.outputs
        if logits.shape[1:] != (class_count,) or len(latent.shape) != 2:
            raise InputError(f"{needs}, but its output has shape {logits.shape}. {advice}")
        last = copy.layers[-1]
        squashing = (keras.activations.softmax, keras.activations.sigmoid)
        if isinstance(last, keras.layers.Softmax) or getattr(last, "activation", None) in squashing:
            raise InputError(f"{needs}, not probabilities. Remove the last layer's activation.")
        self.input_width = input_width
        self.built = True

    def latent_and_logits(self, features: Any, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        if isinstance(features, tf.SparseTensor):
            features = tf.sparse.to_dense(features, validate_indices=False)
        latent, logits = self.inner(tf.ensure_shape(features, [None, self.input_width]), training=training)
        return latent, logits
