"""A user's own Keras model: what it takes, where its latent layer is, and how our loop trains it."""

from collections.abc import Mapping
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.mlp import Network, sole_column
from nsl_nodenet.tf_import import keras, tf

OUTPUT_LAYERS = ("output", "logits")


def input_names(model: keras.Model) -> list[str]:
    """Those of a functional or built Sequential model; another kind has none."""
    inputs = getattr(model, "inputs", None) or []
    named = getattr(model, "input", None) if inputs else None
    return list(named) if isinstance(named, Mapping) else [each.name for each in inputs]


def model_input(model: keras.Model, features: Any) -> Any:
    """A dict of columns as the model takes it: by name or, if it has one input of another name, bare."""
    if not isinstance(features, Mapping):
        return features
    names = input_names(model)
    if names and features.keys() >= set(names):
        chosen = [features[name] for name in names]
        if isinstance(getattr(model, "input", None), Mapping):
            return dict(zip(names, chosen, strict=True))
        return chosen if len(chosen) > 1 else chosen[0]
    if len(names) > 1:
        raise InputError(
            f"The model's inputs are called {', '.join(names)}, and the batch has {', '.join(features)}. "
            "Name each keras.Input after its column."
        )
    return sole_column(features) if names or isinstance(model, keras.Sequential | Network) else features


def with_latent(model: keras.Model, layer: str = "latent") -> keras.Model:
    """The same weights, giving [a layer's output, the model's]. "latent" is the input of the last layer."""
    if not input_names(model):
        raise InputError(
            f"layer={layer!r} needs a Sequential or functional model. A subclassed one has only its output."
        )
    layers = {each.name: each for each in model.layers}
    if layer not in (*layers, "latent"):
        raise InputError(
            f"The model has no layer {layer!r}. Choose from latent, output, {', '.join(layers)}."
        )
    latent = layers[layer].output if layer in layers else model.layers[-1].input
    if isinstance(model, keras.Sequential):
        return keras.Model(model.inputs[0], [latent, model.outputs[0]])
    return keras.Model(model.input, [latent, model.output])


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
            self.inner = with_latent(copy)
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

    def __reduce__(self) -> tuple[Any, ...]:
        model = keras.Model(self.inner.input, self.inner.outputs[1])
        return type(self), (model, self.input_width, model.output_shape[1])

    def latent_and_logits(self, features: Any, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        if isinstance(features, tf.SparseTensor):
            features = tf.sparse.to_dense(features, validate_indices=False)
        latent, logits = self.inner(tf.ensure_shape(features, [None, self.input_width]), training=training)
        return latent, logits
