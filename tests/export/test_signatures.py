import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nsl_nodenet.errors import InputError
from nsl_nodenet.export.features import TensorEncoder
from nsl_nodenet.export.tensors import Store
from nsl_nodenet.features.transform import EMPTY_NUMBER
from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.models.mlp import Network
from nsl_nodenet.serving.inputs import name_inputs
from nsl_nodenet.serving.keras_network import KerasNetwork
from nsl_nodenet.serving.loading import load
from nsl_nodenet.tf_import import keras, tf

# Before adding an op, check that the oldest supported TensorFlow has a CPU kernel for it.
STANDARD_OPS = set(Path(__file__).with_name("standard_ops.txt").read_text().split())


def meta_graph(exported):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (graph,) = SavedModel.FromString(Path(exported.path, "saved_model.pb").read_bytes()).meta_graphs
    return graph


def nodes(exported):
    graph = meta_graph(exported).graph_def
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def ask(exported, signature="serving_default", **changes):
    """The answer for the first rows, with some inputs replaced."""
    count = len(next(iter(changes.values())))
    inputs = {name: values[:count] for name, values in exported.requests[signature][0].items()}
    return exported.call(signature, **inputs | changes)


def test_every_signature_matches_the_model(exported, requests, assert_outputs):
    assert set(exported.saved.signatures) == set(requests)
    for signature, (inputs, expected) in requests.items():
        assert_outputs(exported.call(signature, **inputs), expected)
        for rows in (slice(5, 6), slice(0)):
            found = exported.call(signature, **{name: values[rows] for name, values in inputs.items()})
            assert_outputs(found, {name: values[rows] for name, values in expected.items()})


def test_signatures_are_dense_batch_first_and_of_standard_ops(exported):
    graph = meta_graph(exported)
    assert list(graph.meta_info_def.tags) == ["serve"]
    assert graph.signature_def["classify"].method_name == "tensorflow/serving/classify"
    for name in exported.saved.signatures:
        definition = graph.signature_def[name]
        for tensor in [*definition.inputs.values(), *definition.outputs.values()]:
            assert tensor.WhichOneof("encoding") == "name" and tensor.tensor_shape.dim[0].size == -1
    assert not " ".join({node.op for node in nodes(exported)} - STANDARD_OPS)


def test_vocabularies_and_ids_are_not_copied_into_the_graph(table):
    graph = Path(table.path, "saved_model.pb").read_bytes()
    assert b"confidential" not in graph and b"W42" not in graph


def test_awkward_column_names_are_mapped_and_listed_in_the_card(table):
    mapping = {entry["column"]: entry["name"] for entry in load(table.path).card["inputs"]}
    unchanged = {name: name for name in ("abstract", "Tags", "open", "vector")}
    assert mapping == unchanged | {
        "Title Text": "Title_Text",
        "class": "class_",
        "日付": "column_4",
        "naïve": "naive",
    }
    assert set(meta_graph(table).signature_def["serving_default"].inputs) == set(mapping.values())


@given(st.lists(st.sampled_from(["a", "A", "a b", "a_b", "a_ids", "a_2", "self"]) | st.text(), unique=True))
def test_input_names_are_distinct_identifiers(columns):
    inputs = name_inputs([ColumnSpec(name, Kind.MATRIX) for name in columns], [True] * len(columns))
    names = [name for entry in inputs for name in (entry.name, *entry.compact)]
    assert len({name.lower() for name in names}) == len(names)
    assert all(name.isidentifier() and name.isascii() for name in names)


def sparse_call(exported, ids, values):
    return exported.call("sparse", features_ids=np.int32(ids), features_values=np.float32(values))


def test_sparse_entries_may_come_in_any_order_with_padding_anywhere(matrix):
    tidy = sparse_call(matrix, [[0, 7, 30]], [[1, 2, 1]])
    untidy = sparse_call(matrix, [[0, 30, -1, 0, 7]], [[0, 1, 0, 1, 2]])
    np.testing.assert_allclose(untidy["probabilities"], tidy["probabilities"], atol=1e-6)


def test_the_sparse_product_has_an_entry_even_for_a_batch_without_words(matrix, monkeypatch):
    sizes, convert = [], tf.raw_ops.SparseTensorToCSRSparseMatrix

    def counting(**parts):
        sizes.append(len(parts["values"]))
        return convert(**parts)

    monkeypatch.setattr(tf.raw_ops, "SparseTensorToCSRSparseMatrix", counting)
    encoder = TensorEncoder(matrix.model.encoder, Store())
    product = encoder.times(encoder([tf.zeros((2, 60))])[0], tf.ones((60, 3)))
    assert sizes == [1] and product.numpy().tolist() == [[0, 0, 0]] * 2


def assert_only_the_first_row_is_blank(found, second):
    assert found["label"][0] == b"" and not found["probabilities"][0].any()
    assert found["label"][1] == second["label"][-1]
    np.testing.assert_allclose(found["probabilities"][1], second["probabilities"][-1], atol=1e-6)


@pytest.mark.parametrize("word", [-1, 60])
def test_a_word_id_out_of_range_blanks_only_its_row(matrix, word):
    found = sparse_call(matrix, [[word], [3]], [[1], [1]])
    assert_only_the_first_row_is_blank(found, sparse_call(matrix, [[3]], [[1]]))


@pytest.mark.parametrize(
    ("name", "bad", "good"),
    [("column_4", bad, "2020-01-01") for bad in ("02/06/2020", "2023-02-29", "2020-01-01 09:30 EST", b"\xff")]
    + [(name, b"caf\xe9 \xed\xa0\x80", "n1") for name in ("abstract", "class_", "Tags", "links")],
)
def test_a_cell_that_cannot_be_read_blanks_only_its_row(table, name, bad, good):
    found, clean = (ask(table, "linked", **{name: [first, good]}) for first in (bad, good))
    assert_only_the_first_row_is_blank(found, clean)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("Tags", ["Hullman, J.;Müller", " Hullman, J. ; Müller;", "['Hullman, J.', 'Müller']"]),
        ("Tags", ["Müller", json.dumps(["Müller"]), unicodedata.normalize("NFD", "Müller")]),
        ("class_", ["café talk", unicodedata.normalize("NFD", " café talk")]),
        ("column_4", ["2020-01-01T00:30", "2020-01-01T09:30:00+09:00", "2019-12-31 21:00:00.5-0330"]),
        ("naive", [np.nan, EMPTY_NUMBER]),
        ("vector", [[1.0, 2.0, 3.0, np.nan], [1.0, 2.0, 3.0, EMPTY_NUMBER]]),
    ],
)
def test_every_spelling_of_a_cell_gives_one_answer(table, name, spellings):
    first, *others = (ask(table, **{name: [cell]})["probabilities"] for cell in spellings)
    np.testing.assert_allclose(others, [first] * len(others), atol=1e-6)
    empty = np.nan_to_num(table.requests["embed"][0][name][:1]) * 0  # "" or zeros
    assert abs(first - ask(table, **{name: empty})["probabilities"]).max() > 1e-5


def test_without_a_known_link_the_answer_is_exactly_the_default_one(table):
    linked = ask(table, "linked", links=["", "unknown; other", " ;\n", "n1"])["probabilities"]
    plain = ask(table, open=table.requests["embed"][0]["open"][:4])["probabilities"]
    assert (linked == plain).all(axis=1).tolist() == [True, True, True, False]


IDS = ["n1", "n2", "N1", "https://openalex.org/W42", "W42", "doi:10.5555/OUT", "10.5555/out", "other", ""]
IDS += ["10.5555/OUT", "(10.5555/Out).", "pmid:n2", "'=n1"]
LISTS = st.builds(str.join, st.sampled_from([" ", "; ", ",", "|", "\n"]), st.lists(st.sampled_from(IDS)))


@example(["n1\tW42,other|n2;\r\nn1 ", "", "N1 -n2 n_3"])
@given(st.lists(LISTS | st.lists(st.sampled_from(IDS)).map(json.dumps) | st.text(), min_size=1, max_size=4))
def test_links_count_as_they_do_in_the_model(table, cells):
    columns = [column.take(slice(len(cells))) for column in table.columns]
    expected = table.model.probabilities(columns, table.model.links.cited_in(cells))
    np.testing.assert_allclose(ask(table, "linked", links=cells)["probabilities"], expected, atol=1e-5)


def test_a_multi_label_model_uses_its_cut_offs_and_ids_may_hold_spaces(multi):
    features, names = multi.columns[0].values.toarray(), [name.encode() for name in multi.model.classes]
    links = ["Graph theory; Smith, J. 2001", "theory"] * 20
    plain, linked = (
        multi.call("serving_default", features=features),
        multi.call("linked", features=features, links=links),
    )
    np.testing.assert_allclose(plain["probabilities"], multi.model.probabilities(multi.columns), atol=1e-5)
    assert (
        plain["labels"].tolist() == np.where(plain["probabilities"] >= [0.3, 0.5, 0.6], names, b"").tolist()
    )
    references = multi.model.links.cited_in(links)
    assert multi.model.links.match(references).rows.tolist() == [0, 1] * 20
    expected = multi.model.probabilities(multi.columns, references)
    np.testing.assert_allclose(linked["probabilities"], expected, atol=1e-5)
    cutoffs = [[0.7, 0.2, 0.4], [0.3, 0.5, 0.6]] * 20
    assert linked["labels"].tolist() == np.where(expected >= cutoffs, names, b"").tolist()


def test_the_sample_request_gets_the_sample_response(exported):
    def read(name):
        return json.loads(Path(exported.path, name).read_text(), parse_constant=pytest.fail)

    (expected,) = read("sample_response.json")["predictions"]
    files = list(Path(exported.path).glob("sample_request*.json"))
    assert len(files) == 2
    for file in files:
        request = read(file.name)
        function = exported.saved.signatures[request.get("signature_name", "serving_default")]
        specs, (instance,) = function.structured_input_signature[1], request["instances"]
        assert instance.keys() == specs.keys()
        outputs = function(
            **{name: tf.constant([instance[name]], spec.dtype) for name, spec in specs.items()}
        )
        assert outputs["label"].numpy()[0].decode() == expected["label"]
        np.testing.assert_allclose(outputs["probabilities"][0], expected["probabilities"], atol=1e-6)


def test_the_samples_hold_nothing_of_the_data(table):
    files = [*Path(table.path).glob("sample_request*"), *Path(table.path).glob("*/*warmup*")]
    written = b"".join(file.read_bytes() for file in files)
    cells = {cell for column in table.columns if column.kind.holds_strings for cell in column.values if cell}
    assert len(files) == 3 and not [
        cell for cell in {*cells, "confidential", "W42"} if cell.encode() in written
    ]


class OwnNetwork(Network):
    activation = staticmethod(tf.tanh)

    def __init__(self, width):
        super().__init__()
        self.hidden, self.top = keras.layers.Dense(5), keras.layers.Dense(3)
        self.dropout = keras.layers.Dropout(0.5)
        self(np.zeros((1, width), np.float32))

    def latent_and_logits(self, features, training=False):
        latent = self.activation(self.hidden(features))
        return latent, self.top(self.dropout(latent, training=training))


def test_a_users_own_network_is_exported_as_it_is(matrix, make_export, tmp_path, assert_outputs):
    network = OwnNetwork(60)
    own = make_export(matrix.columns, tmp_path, network=KerasNetwork((), network))
    expected = tf.nn.softmax(network(own.model.encoder.transform(own.columns).toarray()) / 1.5)
    np.testing.assert_allclose(load(own.path).probabilities(own.columns), expected, atol=1e-5)
    for signature, (inputs, outputs) in own.requests.items():
        assert_outputs(own.call(signature, **inputs), outputs)


def test_a_network_that_calls_python_is_refused(matrix, make_export, tmp_path):
    class CallsPython(OwnNetwork):
        activation = staticmethod(
            lambda x: tf.ensure_shape(tf.numpy_function(np.tanh, [x], x.dtype), x.shape)
        )

    with pytest.raises(InputError, match="TF Serving cannot run"):
        make_export(matrix.columns, tmp_path, network=KerasNetwork((), CallsPython(60)))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("room", [1_000, 20_000], ids=["variables", "graph"])
def test_a_full_disk_gives_a_message_and_leaves_nothing(matrix, make_export, tmp_path, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write a model under .*too large"):
            make_export(matrix.columns, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []
