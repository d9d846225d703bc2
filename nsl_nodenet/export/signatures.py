"""The SavedModel's signatures. All are dense, named and batch-first, as REST rows and batching need."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.export.features import TensorEncoder
from nsl_nodenet.export.links import TensorLinks
from nsl_nodenet.export.tensors import Store
from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.inputs import TensorSpec, model_inputs, signature_inputs
from nsl_nodenet.serving.keras_network import KerasNetwork
from nsl_nodenet.serving.model import Model
from nsl_nodenet.tf_import import tf

Tensors = dict[str, Any]
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


class Signatures:
    """What each signature computes. A row that cannot be read gets an empty label, and zeros for numbers."""

    def __init__(self, model: Model) -> None:
        self._model, self._store = model, Store()
        self._own_network = model.network.module if isinstance(model.network, KerasNetwork) else None
        # The large arrays go first: they are then aligned in the file, and `load` maps them from there.
        self._layers = [list(map(self._store.array, layer)) for layer in model.network.layers]
        self._links = TensorLinks(model.links, self._store) if model.links else None
        self._encoder = TensorEncoder(model.encoder, self._store)
        self._columns = model_inputs(model)
        # AutoGraph takes longer than all the rest, and only a user's own network can need it.
        self._function = tf.function(autograph=self._own_network is not None)
        self._forward = self._function(self._run)  # traced once for all the signatures that share its inputs

    def save(self, folder: Path) -> None:
        module = tf.Module()
        module.arrays, module.tables = self._store.variables, self._store.tables
        if (network := self._own_network) is not None:  # explanations need its gradient
            module.weights = [variable.value for variable in network.variables]
            module.logits = self._function(lambda rows: network.latent_and_logits(rows, training=False)[1])
            module.logits.get_concrete_function(tf.TensorSpec([None, self._model.encoder.width], tf.float32))

        computes = {layout.EMBED: self._embed, layout.EMBED_SPARSE: self._embed, layout.LINKED: self._linked}
        signatures = {
            name: self._trace(computes.get(name, self._predict), specs)
            for name, specs in signature_inputs(self._model).items()
        }
        signatures[layout.CLASSIFY] = self._trace(self._classify, {"inputs": TensorSpec(object, (None,))})
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(folder), signatures, options)
        _prepare_for_server(folder)

    def _trace(self, compute: Callable[[Tensors], Tensors], specs: Mapping[str, TensorSpec]) -> Any:
        tensors = {
            name: tf.TensorSpec(shape, tf.as_dtype(dtype), name) for name, (dtype, shape) in specs.items()
        }
        return tf.function(lambda **given: compute(given), autograph=False).get_concrete_function(**tensors)

    def _predict(self, tensors: Tensors) -> Tensors:
        _, logits, checks = self._forward(self._raws(tensors))
        return self._answer(logits, checks, self._model.decisions.cutoffs_for("new"))

    def _linked(self, tensors: Tensors) -> Tensors:
        assert self._links is not None
        _, content, checks = self._forward(self._raws(tensors))
        logits, is_linked, sound = self._links(tensors[layout.LINKS_INPUT], content)
        cutoffs = map(self._model.decisions.cutoffs_for, ("new_linked", "new"))
        return self._answer(logits, [*checks, sound], tf.where(is_linked, *cutoffs))

    def _embed(self, tensors: Tensors) -> Tensors:
        latent, _, checks = self._forward(self._raws(tensors))
        return {"embedding": _blanked(latent, checks)}

    def _classify(self, tensors: Tensors) -> Tensors:
        features = {each.name: _example_feature(each.spec) for each in self._columns}
        scores = self._predict(tf.io.parse_example(tensors["inputs"], features))["probabilities"]
        return {"classes": tf.broadcast_to(self._model.classes, tf.shape(scores)), "scores": scores}

    def _answer(self, logits: tf.Tensor, checks: Sequence[tf.Tensor], cutoffs: Any) -> Tensors:
        classes = tf.constant(self._model.classes)
        if self._model.multi:
            probabilities = _blanked(tf.sigmoid(logits), checks)
            return {"labels": tf.where(probabilities >= cutoffs, classes, ""), "probabilities": probabilities}
        probabilities = tf.nn.softmax(logits)
        label = tf.gather(classes, tf.argmax(probabilities, axis=1))
        return {"label": _blanked(label, checks, ""), "probabilities": _blanked(probabilities, checks)}

    def _raws(self, tensors: Tensors) -> list[Any]:
        return [each.sent_in(tensors) for each in self._columns]

    def _run(self, raws: Sequence[Any]) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """The latent layer, the logits over the temperature, and the checks that a sound row passes."""
        blocks, checks = self._encoder(raws)
        if self._own_network is not None:
            latent, logits = self._own_network.latent_and_logits(self._encoder.dense(blocks), training=False)
        else:
            (kernel, bias), *later = self._layers
            latent = logits = tf.nn.bias_add(self._encoder.times(blocks, kernel), bias)
            for kernel, bias in later:
                latent = tf.nn.relu(logits)
                logits = tf.nn.bias_add(tf.matmul(latent, kernel), bias)
        return latent, logits / float(self._model.temperature), checks


def _blanked(values: tf.Tensor, checks: Sequence[tf.Tensor], blank: Any = 0.0) -> tf.Tensor:
    """`values`, with `blank` in the rows that fail a check."""
    if not checks:
        return values
    sound = reduce(operator.and_, checks)
    return tf.where(sound if values.shape.rank == 1 else tf.expand_dims(sound, 1), values, blank)


def _example_feature(spec: ColumnSpec) -> tf.io.FixedLenFeature:
    """A feature that an Example leaves out is an empty cell, but a matrix is required."""
    if spec.kind is Kind.MATRIX:
        return tf.io.FixedLenFeature([spec.width], tf.float32)
    if spec.kind.holds_strings:
        return tf.io.FixedLenFeature([], tf.string, "")
    return tf.io.FixedLenFeature([], tf.float32, math.nan)


def _prepare_for_server(folder: Path) -> None:
    """Gives Classify its method name, which TensorFlow 2 cannot set, and refuses what no server can run."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel.FromString((folder / layout.GRAPH_FILE).read_bytes())
    (graph,) = saved.meta_graphs
    for function in graph.graph_def.library.function:
        needs_xla = "_XlaMustCompile" in function.attr and function.attr["_XlaMustCompile"].b
        if needs_xla or any(node.op in _PYTHON_OPS for node in function.node_def):
            raise InputError(
                "The network uses tf.py_function, tf.numpy_function or jit_compile=True, which "
                "TF Serving cannot run. Build it from ordinary Keras layers and TensorFlow ops."
            )
    graph.signature_def[layout.CLASSIFY].method_name = tf.saved_model.CLASSIFY_METHOD_NAME
    (folder / layout.GRAPH_FILE).write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # optional, and it describes the file as it was
