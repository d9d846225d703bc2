"""All of predicting that needs TensorFlow: a user's own Keras network, and the weights of model format 1."""

import glob
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.inputs import Input, feed, filled, model_inputs
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network
from nsl_nodenet.tf_import import tf

_DENSE_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class KerasNetwork(Network):
    """A network without folded layers: `KerasNetwork((), module)`, for a `models.mlp.Network`."""

    module: Any

    def run(self, encoder: Encoder, columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
        runs = _runs(columns[0].values.shape[0], encoder.width)
        parts = [self._run(encoder, [column.take(rows) for column in columns]) for rows in runs]
        latent, logits = map(np.concatenate, zip(*parts, strict=True))
        return latent, logits

    def latent_and_logits(self, features: Any) -> tuple[np.ndarray, np.ndarray]:
        parts = [self.module.latent_and_logits(_tensor(features[rows])) for rows in _runs(*features.shape)]
        latent, logits = map(np.concatenate, zip(*parts, strict=True))
        return latent, logits

    def shares(self, values: sparse.csr_array, parts: Any, weights: np.ndarray) -> sparse.csr_array:
        found = []
        for rows in _runs(values.shape[0], max(parts.shape)):
            features = _tensor(values[rows] @ parts)
            with tf.GradientTape() as tape:
                tape.watch(features)
                total = tf.reduce_sum(self._logits(features) * weights[rows].astype(np.float32))
            found.append(values[rows].multiply(tape.gradient(total, features).numpy() @ parts.T))
        return sparse.vstack(found, format="csr")

    def _run(self, encoder: Encoder, columns: Sequence[Column]) -> tuple[Any, Any]:
        return self.latent_and_logits(encoder.transform(columns))

    def _logits(self, features: tf.Tensor) -> tf.Tensor:
        return self.module.latent_and_logits(features)[1]


@dataclass(frozen=True, eq=False)
class SavedNetwork(KerasNetwork):
    """The same network inside its SavedModel, which gives the latent layer only from raw inputs."""

    inputs: tuple[Input, ...]

    def _run(self, encoder: Encoder, columns: Sequence[Column]) -> tuple[Any, Any]:
        arrays = feed(self.inputs, encoder.inputs(columns))
        outputs = self.module.signatures[layout.EMBED](**tf.nest.map_structure(tf.constant, arrays))
        return outputs["embedding"], self._logits(_tensor(encoder.transform(columns)))

    def _logits(self, features: tf.Tensor) -> tf.Tensor:
        return self.module.logits(features)


def load_saved_model(folder: str) -> Any:
    try:
        if storage.is_remote(folder) or glob.escape(folder) == folder:
            return tf.saved_model.load(folder)
        # TensorFlow looks for the variables with a glob, which a folder such as "papers [2024]" defeats.
        with tempfile.TemporaryDirectory() as plain:
            return tf.saved_model.load(shutil.copytree(folder, f"{plain}/model"))
    except (tf.errors.OpError, OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"TensorFlow {tf.__version__} cannot load {folder}: {str(error).splitlines()[0]} "
            f"Install the version that {layout.CARD_FILE} names."
        ) from error


def network_in(saved: Any, inputs: tuple[Input, ...]) -> Network:
    layers = tuple((kernel.numpy(), bias.numpy()) for kernel, bias in getattr(saved, "layers", ()))
    return Network(layers) if layers else SavedNetwork((), saved, inputs)


def agrees_with(saved: Any, model: Model) -> bool:
    """Whether the SavedModel gives an empty document the model's classes and probabilities."""
    columns = list(map(filled, model.schema.columns))
    example = serialized_example(feed(model_inputs(model), columns))
    outputs = saved.signatures[layout.CLASSIFY](inputs=tf.constant([example]))
    classes = tuple(name.decode() for name in outputs["classes"].numpy()[0])
    return classes == model.classes and np.allclose(
        outputs["scores"], model.probabilities(columns), atol=1e-4
    )


def serialized_example(arrays: Mapping[str, np.ndarray]) -> bytes:
    """One row of inputs, as the Classify signature takes it."""
    example = tf.train.Example()
    for name, values in arrays.items():
        feature = example.features.feature[name]
        if values.dtype == object:
            feature.bytes_list.value.append(values[0].encode())
        else:
            feature.float_list.value.extend(values.ravel().tolist())
    return example.SerializeToString(deterministic=True)


def _runs(count: int, width: int) -> Iterator[slice]:
    """At least one run of rows, each small enough to be made dense."""
    step = max(1, _DENSE_CELLS // width)
    return (slice(start, start + step) for start in range(0, max(count, 1), step))


def _tensor(features: Any) -> tf.Tensor:
    return tf.constant(features.toarray() if sparse.issparse(features) else features, tf.float32)
