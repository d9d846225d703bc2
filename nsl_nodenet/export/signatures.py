"""The SavedModel's signatures. All are dense, named and batch-first, as REST rows and batching need."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.rows import DenseRows, SparseRows
from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.serving.classifier import Classifier
from nsl_nodenet.serving.inputs import Input, name_inputs
from nsl_nodenet.serving.layout import CLASSIFY, DEFAULT, EMBED, EMBED_SPARSE, GRAPH_FILE, SPARSE
from nsl_nodenet.tf_import import tf

Tensors = dict[str, Any]
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


class Signatures:
    """What each signature computes, as functions of named tensors that also run eagerly."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        specs = classifier.schema.columns
        self.inputs = name_inputs(
            specs,
            [
                transform.is_sparse and transform.spec.kind is Kind.MATRIX
                for transform in classifier.encoder.transforms
            ],
        )
        self._columns = list(zip(self.inputs, specs, strict=True))

    def predict(self, tensors: Tensors) -> Tensors:
        probabilities = self._forward(tensors)[1]
        classes = tf.constant(self._classifier.classes)
        if self._classifier.multi:
            return {"labels": tf.where(probabilities >= 0.5, classes, ""), "probabilities": probabilities}
        return {"label": tf.gather(classes, tf.argmax(probabilities, axis=1)), "probabilities": probabilities}

    def embed(self, tensors: Tensors) -> Tensors:
        return {"embedding": self._forward(tensors)[0]}

    def classify(self, tensors: Tensors) -> Tensors:
        features = {names.name: _example_feature(spec) for names, spec in self._columns}
        scores = self._forward(tf.io.parse_example(tensors["inputs"], features))[1]
        return {"classes": tf.broadcast_to(self._classifier.classes, tf.shape(scores)), "scores": scores}

    def save(self, folder: Path) -> None:
        forward, encoder = self._classifier.forward, self._classifier.encoder
        module = tf.Module()
        module.tables, module.weights, module.layers = encoder.tables, forward.variables, forward.layers
        # AutoGraph takes longer than all the rest, and only a user's own network can need it.
        function = tf.function(autograph=not forward.layers)
        module.logits = function(lambda features: forward.logits(features))
        module.logits.get_concrete_function(tf.TensorSpec([None, encoder.width], tf.float32))

        def trace(compute: Callable[[Tensors], Tensors], specs: Sequence[Any]) -> Any:
            traced = function(lambda **tensors: compute(tensors))
            return traced.get_concrete_function(**{spec.name: spec for spec in specs})

        dense = [_dense_spec(names, spec) for names, spec in self._columns]
        signatures = {
            DEFAULT: trace(self.predict, dense),
            EMBED: trace(self.embed, dense),
            CLASSIFY: trace(self.classify, [tf.TensorSpec([None], tf.string, "inputs")]),
        }
        if any(names.ids for names in self.inputs):
            compact = [part for names, spec in self._columns for part in _compact_specs(names, spec)]
            signatures |= {SPARSE: trace(self.predict, compact), EMBED_SPARSE: trace(self.embed, compact)}
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(folder), signatures, options)
        _prepare_for_server(folder)

    def _forward(self, tensors: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        raws: list[Any] = []
        for names, spec in self._columns:
            if names.ids and names.values and names.ids in tensors:
                raws.append(_unpad(tensors[names.ids], tensors[names.values], spec.width))
            else:
                raws.append(
                    DenseRows(tensors[names.name]) if spec.kind is Kind.MATRIX else tensors[names.name]
                )
        return self._classifier.forward(raws)


def _unpad(ids: tf.Tensor, values: tf.Tensor, width: int) -> SparseRows:
    """A value of 0 is padding, whatever its id. An id out of range fails in the product."""
    places = tf.where(values)
    rows = tf.gather(places, 0, axis=1)
    columns = tf.cast(tf.gather_nd(ids, places), tf.int64)
    return SparseRows(rows, columns, tf.gather_nd(values, places), tf.shape(values, tf.int64)[0], width)


def _dense_spec(names: Input, spec: ColumnSpec) -> tf.TensorSpec:
    shape = [None, spec.width] if spec.kind is Kind.MATRIX else [None]
    return tf.TensorSpec(shape, tf.string if spec.kind.holds_strings else tf.float32, names.name)


def _compact_specs(names: Input, spec: ColumnSpec) -> list[tf.TensorSpec]:
    if not names.ids:
        return [_dense_spec(names, spec)]
    return [
        tf.TensorSpec([None, None], tf.int32, names.ids),
        tf.TensorSpec([None, None], tf.float32, names.values),
    ]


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

    saved = SavedModel.FromString((folder / GRAPH_FILE).read_bytes())
    (graph,) = saved.meta_graphs
    for function in graph.graph_def.library.function:
        needs_xla = "_XlaMustCompile" in function.attr and function.attr["_XlaMustCompile"].b
        if needs_xla or any(node.op in _PYTHON_OPS for node in function.node_def):
            raise InputError(
                "The network uses tf.py_function, tf.numpy_function or jit_compile=True, which "
                "TF Serving cannot run. Build it from ordinary Keras layers and TensorFlow ops."
            )
    graph.signature_def[CLASSIFY].method_name = tf.saved_model.CLASSIFY_METHOD_NAME
    (folder / GRAPH_FILE).write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # optional, and it describes the file as it was
