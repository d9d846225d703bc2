"""Small untrained models. Serving must agree with the network whatever its weights are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest
from nsl_nodenet.serving.classifier import Classifier

from nsl_nodenet.export.version_folder import export
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Kind, Labels, build_adjacency, matrix_column
from nsl_nodenet.models.mlp import MLP
from nsl_nodenet.serving.card import open_model
from nsl_nodenet.serving.inputs import feed
from nsl_nodenet.serving.loading import Model, load
from nsl_nodenet.tf_import import tf

CLASSES = ("=risky", "007", "théorie")


@dataclass
class Exported:
    graph: Graph
    classifier: Classifier
    path: str
    model: Model

    @cached_property
    def requests(self):
        """For every signature: its inputs for all rows, and the outputs that the Keras network implies."""
        return _requests(self)


def _graph(columns):
    count = columns[0].values.shape[0]
    ids = np.array([f"n{row}" for row in range(count)], object)
    adjacency, _ = build_adjacency(count, np.zeros(0, int), np.zeros(0, int))
    labels = Labels.from_codes(np.arange(count) % 3, CLASSES)
    return Graph(ids, tuple(columns), labels, adjacency, id_column="id", label_column="topic")


def _classifier(graph, multi=False, network=None):
    encoder, _ = Encoder.fit_transform(graph.columns, "tfidf")
    network = network(encoder.width) if network else MLP(encoder.width, len(CLASSES), (16, 8))
    rng = np.random.default_rng(0)
    for variable in network.weights:  # so that biases and batch statistics matter
        noise = rng.normal(0, 0.3, variable.shape)
        variable.assign(variable.numpy() + (abs(noise) if "variance" in variable.name else noise))
    card = {"accuracy": {"in_graph": 0.5, "new": None}, "settings": {"seed": 0}, "data": {"nodes": 40}}
    return Classifier(graph.schema, encoder, network, CLASSES, multi, 1.5, card)


def _export(graph, base, **options):
    classifier = _classifier(graph, **options)
    path = export(classifier, base, graph.columns, {"report.html": b"<h1>Report</h1>"})
    return Exported(graph, classifier, path, load(path))


@pytest.fixture(scope="session")
def make_export():
    return _export


@pytest.fixture(scope="session")
def make_classifier():
    return _classifier


@pytest.fixture(scope="session")
def matrix(tmp_path_factory):
    """A bag of words with an empty row."""
    counts = np.random.default_rng(0).poisson(0.1, (40, 60))
    counts[5] = 0
    return _export(_graph([matrix_column(counts)]), tmp_path_factory.mktemp("matrix"))


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Every kind of column, under names that TensorFlow refuses."""
    rng = np.random.default_rng(0)

    def strings(name, kind, choices, count=1):
        return Column(name, kind, np.array([" ".join(rng.choice(choices, count)) for _ in range(40)], object))

    columns = [
        strings("Title Text", Kind.TEXT, ["Graphs", "neural,", "図書館", "naïve", "query", "of"], 4),
        strings("class", Kind.CATEGORY, ["journal", "talk", ""]),
        strings("日付", Kind.DATE, ["2024-01-31", "1999-12-01T09:30:00", ""]),
        strings("Tags", Kind.TOKENS, ["c++", "ml", "db"], 2),
        Column("naïve", Kind.NUMBER, rng.choice([1, 20, 3e6, np.nan], 40).astype(np.float32)),
        Column("open", Kind.BOOLEAN, rng.choice([0, 1], 40).astype(np.float32)),
        matrix_column(rng.normal(size=(40, 4)), "vector"),
    ]
    return _export(_graph(columns), tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="session")
def multi(matrix, tmp_path_factory):
    return _export(matrix.graph, tmp_path_factory.mktemp("multi"), multi=True)


@pytest.fixture(params=["matrix", "table"])
def exported(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def requests(exported):
    return exported.requests


def _requests(exported):
    columns, classifier = exported.graph.columns, exported.classifier
    latent, logits = classifier.network.latent_and_logits(_dense(classifier.encoder.transform(columns)))
    probabilities = tf.nn.softmax(logits / 1.5).numpy()
    names = np.array([name.encode() for name in CLASSES], object)
    predicted = {"label": names[probabilities.argmax(axis=1)], "probabilities": probabilities}
    embedded = {"embedding": latent.numpy()}

    inputs = open_model(exported.path).inputs
    dense, compact = (feed(inputs, columns, compact=flag) for flag in (False, True))
    examples = [tf.train.Example() for _ in probabilities]
    for name, values in dense.items():
        for example, value in zip(examples, values, strict=True):
            if isinstance(value, str):
                example.features.feature[name].bytes_list.value.append(value.encode())
            elif not np.isnan(value).any():
                example.features.feature[name].float_list.value.extend(np.ravel(value).tolist())
    serialized = {"inputs": np.array([example.SerializeToString() for example in examples], object)}
    cases = {
        "serving_default": (dense, predicted),
        "embed": (dense, embedded),
        "classify": (serialized, {"classes": np.tile(names, (len(examples), 1)), "scores": probabilities}),
    }
    if "features_ids" in compact:
        cases |= {"sparse": (compact, predicted), "embed_sparse": (compact, embedded)}
    return cases


@pytest.fixture(scope="session")
def assert_outputs():
    def check(found, expected):
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            if values.dtype == object:
                assert np.asarray(found[name], object).tolist() == values.tolist()
            else:
                np.testing.assert_allclose(found[name], values, atol=2e-5)

    return check


def _dense(matrix):
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
