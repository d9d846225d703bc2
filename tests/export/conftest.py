"""Small models with random weights. An export must agree with its model whatever the weights are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pytest

from nsl_nodenet.export.version_folder import export
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Kind, Schema, matrix_column
from nsl_nodenet.serving.decisions import Decisions
from nsl_nodenet.serving.inputs import feed, model_inputs
from nsl_nodenet.serving.link_network import LinkNetwork
from nsl_nodenet.serving.links import LinkTable
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network
from nsl_nodenet.tf_import import tf

CLASSES = ("=risky", "007", "théorie")
ROWS = 40


@dataclass
class Exported:
    columns: list[Column]
    model: Model
    path: str

    @cached_property
    def saved(self):
        return tf.saved_model.load(self.path)

    def call(self, signature, **arrays):
        outputs = self.saved.signatures[signature](**{name: tf.constant(a) for name, a in arrays.items()})
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    def feed(self, columns, compact=False):
        return feed(model_inputs(self.model), self.model.encoder.inputs(columns), compact=compact)

    @cached_property
    def requests(self):
        """For every signature: its inputs for all rows, and the outputs that the model implies."""
        model, names = self.model, np.array([name.encode() for name in CLASSES], object)

        def answer(probabilities):
            return {"label": names[probabilities.argmax(axis=1)], "probabilities": probabilities}

        predicted = answer(model.probabilities(self.columns))
        embedded = {"embedding": model.embeddings(self.columns)}
        dense, compact = self.feed(self.columns), self.feed(self.columns, compact=True)
        examples = [tf.train.Example() for _ in range(ROWS)]
        for name, values in dense.items():
            for example, value in zip(examples, values, strict=True):
                if isinstance(value, str):
                    example.features.feature[name].bytes_list.value.append(value.encode())
                elif not np.isnan(value).any():
                    example.features.feature[name].float_list.value.extend(np.ravel(value).tolist())
        serialized = {"inputs": np.array([example.SerializeToString() for example in examples], object)}
        scores = {"classes": np.tile(names, (ROWS, 1)), "scores": predicted["probabilities"]}
        cases = {
            "serving_default": (dense, predicted),
            "embed": (dense, embedded),
            "classify": (serialized, scores),
        }
        if "features_ids" in compact:
            cases |= {"sparse": (compact, predicted), "embed_sparse": (compact, embedded)}
        if model.links:
            links = np.resize(np.array(["n1; n2; 10.5555/out", "", "n3 unknown"], object), ROWS)
            linked = answer(model.probabilities(self.columns, model.links.cited_in(links)))
            cases["linked"] = (dense | {"links": links}, linked)
        return cases


def _link_table(ids, multi=False):
    """The last of the ids is a work outside the training file."""
    rng = np.random.default_rng(0)
    tables, classes = 2, len(CLASSES)
    shapes = {"trust": (4, 1 + 4 * tables), "offsets": (4, classes), "pairs": (2 * classes, classes)}
    weights = {name: np.float32(rng.normal(0, 0.1, shape)) for name, shape in shapes.items()}
    weights |= {"mix": np.float32([[1, 1, 0], [0, 0, 1]]), "own": np.array(0.9, np.float32)}
    return LinkTable.of(
        ids[:-1], ids[-1:], rng.random((len(ids), tables, classes)), LinkNetwork(weights, multi)
    )


def _export(columns, base, text_model=None, **changes):
    encoder, _ = Encoder.fit_transform(columns, "tfidf", text_model)
    rng, sizes = np.random.default_rng(0), (encoder.width, 16, 8, len(CLASSES))
    layers = [
        (np.float32(rng.normal(0, 0.4, sizes[at : at + 2])), np.float32(rng.normal(0, 0.3, sizes[at + 1])))
        for at in range(3)
    ]
    schema = Schema(tuple(column.spec for column in columns), "id", "topic")
    model = replace(Model(schema, encoder, Network(layers), CLASSES, False, 1.5), **changes)
    return Exported(columns, model, export(model, base))


@pytest.fixture(scope="session")
def make_export():
    return _export


@pytest.fixture(scope="session")
def make_links():
    return _link_table


@pytest.fixture(scope="session")
def matrix(tmp_path_factory):
    """A bag of words with an empty row."""
    counts = np.random.default_rng(0).poisson(0.1, (ROWS, 60))
    counts[5] = 0
    return _export([matrix_column(counts)], tmp_path_factory.mktemp("matrix"))


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Every kind of column, under names that TensorFlow refuses, and links."""
    rng = np.random.default_rng(0)

    def strings(name, kind, choices, count=1, joiner=" "):
        cells = [joiner.join(rng.choice(choices, count)) for _ in range(ROWS)]
        return Column(name, kind, np.array(cells, object))

    words = ["Graphs", "graphical", "neural,", "図書館", "naïve", "query", "of", "🎉", "confidential"]
    columns = [
        strings("abstract", Kind.TEXT, words, 12),
        strings("Title Text", Kind.TEXT, words, 4),
        strings("class", Kind.CATEGORY, ["journal", "café talk", ""]),
        strings("日付", Kind.DATE, ["2023-05-17", "1999-12-01T09:30:00", ""]),
        replace(strings("Tags", Kind.TOKENS, ["c++", "Hullman, J.", "Müller"], 2, ";"), notation=";"),
        Column("naïve", Kind.NUMBER, rng.choice([7, 20, 3e6, np.nan], ROWS).astype(np.float32)),
        Column("open", Kind.BOOLEAN, rng.choice([0, 1], ROWS).astype(np.float32)),
        matrix_column(rng.normal(size=(ROWS, 4)), "vector"),
    ]
    links = _link_table(["n1", "n2", "n3", "W42", "10.5555/Out"])
    return _export(columns, tmp_path_factory.mktemp("table"), links=links)


@pytest.fixture(scope="session")
def multi(matrix, tmp_path_factory):
    decisions = Decisions({"new": [0.3, 0.5, 0.6], "new_linked": [0.7, 0.2, 0.4]})
    links = _link_table(["Graph theory", "Smith, J. 2001", "Graph"], multi=True)
    return _export(
        matrix.columns, tmp_path_factory.mktemp("multi"), multi=True, decisions=decisions, links=links
    )


@pytest.fixture(params=["matrix", "table"])
def exported(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def requests(exported):
    return exported.requests


@pytest.fixture(scope="session")
def assert_outputs():
    def check(found, expected):
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            if values.dtype == object:
                assert np.asarray(found[name], object).tolist() == values.tolist()
            else:
                np.testing.assert_allclose(found[name], values, atol=1e-5)

    return check
