"""Small models with random weights, or weights set by hand. Only `saved` needs TensorFlow."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from nsl_nodenet import storage
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Kind, Labels, Schema, edgeless, matrix_column
from nsl_nodenet.serving.folder import write_model
from nsl_nodenet.serving.link_network import LinkNetwork
from nsl_nodenet.serving.links import LinkTable
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network

CLASSES = ("=risky", "007", "théorie")
ROWS = 40


@dataclass
class Example:
    graph: Graph
    model: Model


def _example(columns, **changes):
    ids = np.array([f"n{row}" for row in range(ROWS)], object)
    labels = Labels.from_codes(np.arange(ROWS) % 3, CLASSES)
    graph = edgeless(ids, tuple(columns), labels, id_column="id", label_column="topic")
    encoder, _ = Encoder.fit_transform(columns, "tfidf")
    rng, sizes = np.random.default_rng(0), (encoder.width, 16, 8, len(CLASSES))
    layers = [
        (np.float32(rng.normal(0, 0.4, sizes[at : at + 2])), np.float32(rng.normal(0, 0.3, sizes[at + 1])))
        for at in range(3)
    ]
    card = {"accuracy": {"in_graph": 0.5, "new": None}, "data": {"nodes": ROWS}}
    model = Model(graph.schema, encoder, Network(layers), CLASSES, False, 1.5, card=card)
    return Example(graph, replace(model, **changes))


def _link_table(ids, outside_ids, multi=False):
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(np.ones(len(CLASSES)), (len(ids) + len(outside_ids), 1))
    shapes = {"mix": (2, 3), "own": (), "trust": (4, 5), "offsets": (4, 3), "pairs": (6, 3)}
    weights = {name: np.asarray(rng.uniform(0, 0.5, shape), np.float32) for name, shape in shapes.items()}
    return LinkTable.of(ids, outside_ids, rows, LinkNetwork(weights, multi))


@pytest.fixture(scope="session")
def matrix():
    """A bag of words with an empty row."""
    counts = np.random.default_rng(0).poisson(0.1, (ROWS, 60))
    counts[5] = 0
    return _example([matrix_column(counts)])


@pytest.fixture(scope="session")
def multi(matrix):
    return _example(matrix.graph.columns, multi=True)


@pytest.fixture(scope="session")
def table():
    """Every kind of column, under names that TensorFlow refuses. The frozen models were fitted to it."""
    rng = np.random.default_rng(0)

    def strings(name, kind, choices, count=1):
        cells = [" ".join(rng.choice(choices, count)) for _ in range(ROWS)]
        return Column(name, kind, np.array(cells, object))

    columns = [
        strings("Title Text", Kind.TEXT, ["Graphs", "neural,", "図書館", "naïve", "query", "of"], 4),
        strings("class", Kind.CATEGORY, ["journal", "talk", ""]),
        strings("日付", Kind.DATE, ["2024-01-31", "1999-12-01T09:30:00", ""]),
        strings("Tags", Kind.TOKENS, ["c++", "ml", "db"], 2),
        Column("naïve", Kind.NUMBER, rng.choice([1, 20, 3e6, np.nan], ROWS).astype(np.float32)),
        Column("open", Kind.BOOLEAN, rng.choice([0, 1], ROWS).astype(np.float32)),
        matrix_column(rng.normal(size=(ROWS, 4)), "vector"),
    ]
    return _example(columns, links=_link_table(["n1", "n2", "W42", "<b>n3</b>"], ["10.5555/Out"]))


@pytest.fixture(scope="session")
def make_example():
    return _example


@pytest.fixture(scope="session")
def make_links():
    return _link_table


@pytest.fixture(scope="session")
def voting():
    """Each of three words adds 4 to one class's logit, which starts at -1."""
    column = Column("Title", Kind.TEXT, np.array(["algebra", "brush", "cell"], object))
    encoder, _ = Encoder.fit_transform([column], "tfidf")
    layers = [(np.eye(3), np.zeros(3)), (4 * np.eye(3), np.full(3, -1))]
    network = Network([(np.float32(kernel), np.float32(bias)) for kernel, bias in layers])
    return Model(Schema((column.spec,), "key", "topic"), encoder, network, ("-1", "=art", "biología"), False)


@pytest.fixture(scope="session")
def store():
    """Publishes the next version of a model with all that `load` reads, but without the SavedModel."""
    return lambda model, base: storage.publish(base, lambda folder: write_model(model, folder, {}))


@pytest.fixture(scope="session")
def saved(table, tmp_path_factory):
    """The version folder of a whole export of `table`."""
    from nsl_nodenet.export.version_folder import export

    return export(table.model, tmp_path_factory.mktemp("table"), {"report.html": b"<h1>Report</h1>"})
