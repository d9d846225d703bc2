import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet.graph import Column, Graph, Kind, Labels, SplitOptions, build_adjacency, make_split
from nsl_nodenet.records.packing import pack


def _objects(values):
    return np.array(list(values), object)


def _make_graph(node_count=60, *, directed=False, multi=False, weighted=True, seed=0):
    """A graph with a column of every kind, empty cells, and some unlabelled nodes."""
    rng = np.random.default_rng(seed)
    words = sparse.csr_array(
        (rng.random((node_count, 300)) < 0.01) * rng.random((node_count, 300)), dtype="f4"
    )
    dense = rng.normal(size=(node_count, 3)).astype(np.float32)
    dense[0, 1] = np.nan
    columns = (
        Column("words", Kind.MATRIX, words),
        Column("vector", Kind.MATRIX, dense, ("x", "y", "z")),
        Column("year", Kind.NUMBER, dense[:, 1] * 100),
        Column("open", Kind.BOOLEAN, rng.choice([0, 1, np.nan], node_count).astype(np.float32)),
        Column("title", Kind.TEXT, _objects("naïve 图\t\n" * (row % 30) for row in range(node_count))),
        Column("venue", Kind.CATEGORY, _objects(["", "a", "b"][row % 3] for row in range(node_count))),
        Column("day", Kind.DATE, _objects(f"2024-01-{row % 28 + 1:02d}" for row in range(node_count))),
        Column("tags", Kind.TOKENS, _objects(" ".join("xyz"[: row % 4]) for row in range(node_count))),
    )
    if multi:
        labels = Labels.from_sets([[name for name in "abc" if rng.random() < 0.5] for _ in range(node_count)])
    else:
        labels = Labels.from_codes(rng.integers(-1, 3, node_count), ("c", "a", "b"))
    sources, targets = rng.integers(0, node_count, (2, 4 * node_count))
    weights = rng.integers(1, 4, len(sources)) / 4 if weighted else None
    adjacency, counts = build_adjacency(node_count, sources, targets, weights, directed=directed)
    ids = _objects(f"é{row}" for row in rng.permutation(node_count))
    return Graph(ids, columns, labels, adjacency, directed, counts, id_column="key", label_column="topic")


@pytest.fixture(scope="session")
def make_graph():
    return _make_graph


@pytest.fixture
def graph():
    return _make_graph()


@pytest.fixture
def split(graph):
    return make_split(graph, SplitOptions(test_size=0.3))


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("nsl_nodenet.records.packing.SHARD_BYTES", 30_000)
    monkeypatch.setattr("nsl_nodenet.records.join.BATCH_BYTES", 12_000)
    monkeypatch.setattr("nsl_nodenet.records.tfrecord.BATCH_BYTES", 9_000)


@pytest.fixture
def packed(graph, split, tmp_path, small_shards):
    pack(graph, split, tmp_path / "packed", max_neighbors=3)
    return tmp_path / "packed"


@pytest.fixture(scope="session")
def assert_same_columns():
    def check(found, expected):
        assert [column.spec for column in found] == [column.spec for column in expected]
        for ours, theirs in zip(found, expected, strict=True):
            assert type(ours.values) is type(theirs.values)
            assert ours.values.dtype == theirs.values.dtype
            if sparse.issparse(ours.values):
                np.testing.assert_array_equal(ours.values.toarray(), theirs.values.toarray())
            else:
                np.testing.assert_array_equal(ours.values, theirs.values)

    return check


@pytest.fixture(scope="session")
def tf():
    from nsl_nodenet.tf_import import tf

    return tf


@pytest.fixture(scope="session")
def parse(tf):
    """Reads files with TensorFlow's reader and protobuf's parser, into a dict of lists for each record."""

    def values(feature):
        kind = feature.WhichOneof("kind")
        return (
            [value if value == value else "NaN" for value in getattr(feature, kind).value] if kind else None
        )

    def read(*paths, compression=""):
        records = tf.data.TFRecordDataset(list(map(str, paths)), compression).as_numpy_iterator()
        examples = map(tf.train.Example.FromString, records)
        return [{name: values(value) for name, value in one.features.feature.items()} for one in examples]

    return read


@pytest.fixture(scope="session")
def write_examples(tf):
    """Writes dicts of lists with TensorFlow's writer."""

    def write(path, rows, compression=""):
        with tf.io.TFRecordWriter(str(path), compression) as writer:
            for row in rows:
                example = tf.train.Example()
                for name, values in row.items():
                    feature = example.features.feature[name]
                    for value in values:
                        value = value.encode() if isinstance(value, str) else value
                        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(value)]
                        getattr(feature, kind).value.append(value)
                writer.write(example.SerializeToString())
        return path

    return write
