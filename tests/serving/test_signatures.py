import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsl_nodenet.errors import InputError
from nsl_nodenet.export.version_folder import export
from nsl_nodenet.features.rows import SparseRows
from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.models.mlp import Network
from nsl_nodenet.serving.inputs import name_inputs
from nsl_nodenet.tf_import import keras, tf

# Before adding an op, check that the oldest supported TensorFlow has a CPU kernel for it.
STANDARD_OPS = set(Path(__file__).with_name("standard_ops.txt").read_text().split())


def signatures(exported):
    return exported.model._saved.signatures


def call(exported, signature, **arrays):
    outputs = signatures(exported)[signature](**{name: tf.constant(a) for name, a in arrays.items()})
    return {name: tensor.numpy() for name, tensor in outputs.items()}


def meta_graph(exported):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (graph,) = SavedModel.FromString(Path(exported.path, "saved_model.pb").read_bytes()).meta_graphs
    return graph


def test_every_signature_matches_the_keras_network(exported, requests, assert_outputs):
    assert set(signatures(exported)) == set(requests)
    for signature, (inputs, expected) in requests.items():
        assert_outputs(call(exported, signature, **inputs), expected)
        for rows in (slice(5, 6), slice(0)):
            found = call(exported, signature, **{name: values[rows] for name, values in inputs.items()})
            assert_outputs(found, {name: values[rows] for name, values in expected.items()})


def test_signatures_are_dense_batch_first_and_of_standard_ops(exported):
    graph = meta_graph(exported)
    assert list(graph.meta_info_def.tags) == ["serve"]
    assert graph.signature_def["classify"].method_name == "tensorflow/serving/classify"
    for name in signatures(exported):
        definition = graph.signature_def[name]
        for tensor in [*definition.inputs.values(), *definition.outputs.values()]:
            assert tensor.WhichOneof("encoding") == "name" and tensor.tensor_shape.dim[0].size == -1
    nodes = [*graph.graph_def.node, *(n for f in graph.graph_def.library.function for n in f.node_def)]
    assert {node.op for node in nodes} - STANDARD_OPS == set()


def test_awkward_column_names_are_mapped_and_listed_in_the_card(table):
    mapping = {entry["column"]: entry["name"] for entry in table.model.card["inputs"]}
    assert mapping == {
        "Title Text": "Title_Text",
        "class": "class_",
        "日付": "column_3",
        "Tags": "Tags",
        "naïve": "naive",
        "open": "open",
        "vector": "vector",
    }
    assert set(meta_graph(table).signature_def["serving_default"].inputs) == set(mapping.values())


@given(st.lists(st.sampled_from(["a", "A", "a b", "a_b", "a_ids", "a_2", "self"]) | st.text(), unique=True))
def test_input_names_are_distinct_identifiers(columns):
    inputs = name_inputs([ColumnSpec(name, Kind.MATRIX) for name in columns], [True] * len(columns))
    names = [name for entry in inputs for name in (entry.name, entry.ids, entry.values)]
    assert len({name.lower() for name in names}) == len(names)
    assert all(name.isidentifier() and name.isascii() for name in names)


def sparse_call(exported, ids, values):
    return call(exported, "sparse", features_ids=np.int32(ids), features_values=np.float32(values))


def test_sparse_entries_may_come_in_any_order_with_padding_anywhere(matrix):
    tidy = sparse_call(matrix, [[0, 7, 30]], [[1, 2, 1]])
    untidy = sparse_call(matrix, [[0, 30, -1, 0, 7]], [[0, 1, 0, 1, 2]])
    np.testing.assert_allclose(untidy["probabilities"], tidy["probabilities"], atol=1e-6)


@pytest.mark.parametrize("word", [-1, 60])
def test_a_word_id_out_of_range_fails_the_request(matrix, word):
    with pytest.raises(tf.errors.InvalidArgumentError):
        sparse_call(matrix, [[word], [3]], [[1], [1]])
    rows, columns, count = (tf.constant(part, tf.int64) for part in ([0], [word], 1))
    unscaled = SparseRows(rows, columns, tf.ones(1), count, 60)
    with pytest.raises(tf.errors.InvalidArgumentError):
        unscaled.times(tf.ones((60, 2)))


def test_the_sample_request_gets_the_sample_response(exported):
    def read(name):
        return json.loads(Path(exported.path, name).read_text(), parse_constant=pytest.fail)

    (expected,) = read("sample_response.json")["predictions"]
    for file in Path(exported.path).glob("sample_request*.json"):
        request = read(file.name)
        function = signatures(exported)[request.get("signature_name", "serving_default")]
        specs, (instance,) = function.structured_input_signature[1], request["instances"]
        assert instance.keys() == specs.keys()
        outputs = function(
            **{name: tf.constant([instance[name]], spec.dtype) for name, spec in specs.items()}
        )
        assert outputs["label"].numpy()[0].decode() == expected["label"]
        np.testing.assert_allclose(outputs["probabilities"][0], expected["probabilities"], atol=1e-6)


def test_a_multi_label_model_names_each_class_that_is_likelier_than_not(multi):
    outputs = call(multi, "serving_default", features=multi.graph.columns[0].values.toarray())
    logits = multi.classifier.network(multi.classifier.encoder.transform(multi.graph.columns).toarray())
    np.testing.assert_allclose(outputs["probabilities"], tf.sigmoid(logits / 1.5), atol=1e-5)
    names = [name.encode() for name in multi.model.classes]
    assert outputs["labels"].tolist() == np.where(logits > 0, names, b"").tolist()


class OwnNetwork(Network):
    activation = staticmethod(tf.tanh)

    def __init__(self, width):
        super().__init__()
        self.hidden, self.top = keras.layers.Dense(5), keras.layers.Dense(3)
        self.dropout = keras.layers.Dropout(0.5)
        self(np.zeros((1, width), np.float32))

    def latent_and_logits(self, features, training=False):
        if isinstance(features, tf.SparseTensor):
            features = tf.sparse.to_dense(features)
        latent = self.activation(self.hidden(features))
        return latent, self.top(self.dropout(latent, training=training))


def test_a_users_own_network_is_exported_as_it_is(matrix, make_export, tmp_path):
    own = make_export(matrix.graph, tmp_path, network=OwnNetwork)
    logits = own.classifier.network(own.classifier.encoder.transform(own.graph.columns).toarray())
    np.testing.assert_allclose(own.model.predict_proba(own.graph), tf.nn.softmax(logits / 1.5), atol=1e-5)
    assert own.model.embed(own.graph).shape == (40, 5)
    assert len(own.model.explain(own.graph).explanation[0]) > 0
    with pytest.raises(InputError, match="custom Keras network"):
        own.model.restore()


def test_a_network_that_calls_python_is_refused(matrix, make_classifier, tmp_path):
    class CallsPython(OwnNetwork):
        activation = staticmethod(
            lambda x: tf.ensure_shape(tf.numpy_function(np.tanh, [x], x.dtype), x.shape)
        )

    with pytest.raises(InputError, match="TF Serving cannot run"):
        export(make_classifier(matrix.graph, network=CallsPython), tmp_path, matrix.graph.columns)
    assert list(tmp_path.iterdir()) == []
