"""Reading records that have no manifest."""

import struct
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import ColumnSpec, Kind, Role, Schema
from nsl_nodenet.readers import read_documents, read_graph
from nsl_nodenet.records import byte_arrays
from nsl_nodenet.records.example_packing import pack_nbrs
from nsl_nodenet.records.reading import is_records
from nsl_nodenet.records.tfrecord import frame

WORDS = np.eye(6, 12, dtype=int)
EDGES = {(0, 1): 1.0, (0, 4): 0.5, (2, 3): 1.0, (3, 5): 2.0}


@pytest.fixture
def cora_like(tmp_path, write_examples):
    """What NSL's Cora example writes: nodes 0 to 3 train, and 4 and 5, copied with their labels, test."""
    from nsl_nodenet import nsl

    nodes = [{"id": [f"p{n}"], "words": WORDS[n].tolist(), "label": [n % 3]} for n in range(6)]
    folder = tmp_path / "cora"
    folder.mkdir()
    write_examples(tmp_path / "train", nodes[:4])
    write_examples(folder / "test_examples.tfr", nodes[4:])
    (folder / "graph.tsv").write_text("".join(f"p{s}\tp{t}\t{w}\n" for (s, t), w in EDGES.items()))
    paths = (
        tmp_path / "train",
        folder / "test_examples.tfr",
        folder / "graph.tsv",
        folder / "train_merged_examples.tfr",
    )
    nsl.tools.pack_nbrs(*map(str, paths), True)
    return folder


def edges(graph):
    return {pair: weight for pair, weight in graph.adjacency.todok().items() if pair[0] < pair[1]}


@pytest.mark.parametrize("with_ids", [True, False])
def test_the_output_of_the_cora_example(with_ids, cora_like, parse, write_examples):
    for path in () if with_ids else cora_like.glob("*.tfr"):
        write_examples(path, [{k: v for k, v in row.items() if not k.endswith("id")} for row in parse(path)])
    assert is_records(cora_like)
    graph = read_graph(cora_like)
    assert graph.ids.tolist() == [f"{'p' * with_ids}{n}" for n in range(6)]
    assert [column.name for column in graph.columns] == ["features"]
    np.testing.assert_array_equal(graph.columns[0].values.toarray(), WORDS)
    assert edges(graph) == EDGES
    assert graph.labels.codes.tolist() == [0, 1, 2, 0, 1, 2]
    assert graph.roles_are_default and graph.roles.tolist() == [Role.TRAIN] * 4 + [Role.TEST] * 2
    assert [
        role for chunk in read_documents(cora_like, graph.schema, labels=True) for role in chunk.roles
    ] == graph.roles.tolist()


def test_the_label_of_a_neighbour_is_never_read(cora_like):
    graph = read_graph(cora_like / "train_merged_examples.tfr")
    assert graph.ids.tolist() == [f"p{n}" for n in range(6)]
    assert graph.labels.codes.tolist() == [0, 1, 2, 0, -1, -1]
    assert graph.roles is None and edges(graph) == EDGES


def test_shards_of_our_four_path_form(cora_like, tmp_path):
    inputs = (tmp_path / "train", cora_like / "test_examples.tfr", cora_like / "graph.tsv")
    pack_nbrs(*inputs, tmp_path / "out" / "merged", shards=2, compress=True)
    assert is_records(tmp_path / "out")
    graph = read_graph(tmp_path / "out", directed=True)
    assert dict(graph.adjacency.todok().items()) == EDGES


def test_a_tutorial_file_is_read_without_tensorflow(public_data):
    script = (
        "import sys; from nsl_nodenet import read_graph; g = read_graph(sys.argv[1]); "
        "print(g.columns[0].values.shape, len(g.labels.classes), 'tensorflow' in sys.modules)"
    )
    command = [sys.executable, "-c", script, public_data / "exports" / "test_examples.tfr"]
    assert subprocess.check_output(command, text=True) == "(553, 1433) 7 False\n"


def test_kinds_are_inferred_from_the_features(tmp_path, write_examples):
    rows = [
        {
            "key": [7],
            "year": [-300],
            "title": ["a b c"],
            "venue": ["x"],
            "tags": ["p q", "r"],
            "ids": [5, 900],
        },
        {"key": [8], "title": ["d e"], "venue": ["y"], "tags": ["r"], "ids": [1], "image": [b"\xff\xd8"]},
    ]
    rows[0] |= {"vector": [0.5, 1.0], "padded": [700, 3, 0], "topic": ["db"]}
    rows[1] |= {"padded": [2, 0, 0]}
    graph = read_graph(write_examples(tmp_path / "x.tfr", rows), id="key", label="topic")
    assert (graph.ids.tolist(), graph.labels.classes, graph.labels.codes.tolist()) == (
        ["7", "8"],
        ("db",),
        [0, -1],
    )
    np.testing.assert_equal(
        {column.name: (column.kind, column.values.tolist()) for column in graph.columns},
        {
            "ids": (Kind.TOKENS, ["5;900", "1"]),
            "padded": (Kind.TOKENS, ["700;3;0", "2;0;0"]),
            "tags": (Kind.TOKENS, ["p q;r", "r"]),
            "title": (Kind.TEXT, ["a b c", "d e"]),
            "vector": (Kind.MATRIX, [[0.5, 1.0], [0, 0]]),
            "venue": (Kind.CATEGORY, ["x", "y"]),
            "year": (Kind.NUMBER, [-300, np.nan]),
        },
    )
    assert "'image'" in graph.notes[0]


@pytest.mark.parametrize(
    ("labels", "classes", "membership"),
    [
        ([[10], [-1], [2]], ("2", "10"), [[0, 1], [0, 0], [1, 0]]),
        ([[1.0], [0.0], []], ("0", "1"), [[0, 1], [1, 0], [0, 0]]),
        ([[0, 1], [1, 0], [0, 0]], ("0", "1"), [[0, 1], [1, 0], [0, 0]]),
        ([["a", "b"], ["b"], [""]], ("a", "b"), [[1, 1], [0, 1], [0, 0]]),
    ],
)
def test_ways_of_writing_labels(labels, classes, membership, tmp_path, write_examples):
    graph = read_graph(write_examples(tmp_path / "x.tfr", [{"x": [1.0], "label": label} for label in labels]))
    assert (graph.labels.classes, graph.labels.membership.toarray().tolist()) == (classes, membership)


def test_chunks_follow_the_file(tmp_path, write_examples, small_shards):
    path = write_examples(tmp_path / "x.tfr", [{"x": [n + 1.0] * 500} for n in range(30)])
    chunks = list(read_documents(path, read_graph(path).schema))
    assert len(chunks) > 3
    assert [name for chunk in chunks for name in chunk.ids] == [str(n) for n in range(30)]
    assert np.concatenate([chunk.columns[0].values[:, 0] for chunk in chunks]).tolist() == list(range(1, 31))


def test_a_lone_record_takes_the_kinds_that_the_model_expects(tmp_path, write_examples):
    path = write_examples(tmp_path / "x.tfr", [{"words": [4, 9]}])
    (chunk,) = read_documents(path, Schema((ColumnSpec("words", Kind.TOKENS),)))
    assert [(column.name, column.values.tolist()) for column in chunk.columns] == [("words", ["4 9"])]


def test_chunks_find_ids_and_labels_where_training_did(tmp_path, write_examples):
    rows = [{"doc": [f"d{n}"], "x": [n + 0.5], "topic": [f"t{n % 2}"], "label": [7]} for n in range(4)]
    path = write_examples(tmp_path / "x.tfr", rows)
    schema = read_graph(path, id="doc", label="topic").schema
    (chunk,) = read_documents(path, schema, labels=True)
    assert (chunk.ids.tolist(), chunk.labels.classes) == (["d0", "d1", "d2", "d3"], ("t0", "t1"))
    with pytest.raises(InputError, match="no column 'key'"):
        list(read_documents(path, schema, id="key"))


def test_a_copy_of_the_label_is_left_out(tmp_path, write_examples):
    rows = [{"x": [float(n)], "label": [n % 2], "label_name": [f"c{n % 2}"]} for n in range(20)]
    graph = read_graph(write_examples(tmp_path / "x.tfr", rows))
    assert [column.name for column in graph.columns] == ["x"]
    assert "'label_name'" in " ".join(graph.notes)


def test_reading_options_apply_as_to_a_table(tmp_path, write_examples):
    rows = [{"x": [n / 2], "zip": [n % 3], "other": [n * n / 2], "label": [n % 2]} for n in range(20)]
    graph = read_graph(write_examples(tmp_path / "x.tfr", rows), types={"zip": "category"}, ignore="other")
    assert [(column.name, column.kind) for column in graph.columns] == [("x", "number"), ("zip", "category")]


def test_unusual_but_legal_encodings(tmp_path, tf):
    def wrap(number, body):
        return bytes([number << 3 | 2, len(body)]) + body

    floats = wrap(2, b"\x0d" + struct.pack("<f", -1.5) + b"\x0d" + struct.pack("<f", 2.0))  # not packed
    value_before_name = wrap(1, wrap(2, floats) + wrap(1, b"x"))
    labels = [
        wrap(1, wrap(1, b"label") + wrap(2, wrap(3, b"\x08" + code))) for code in (b"\x01", b"\xac\x02")
    ]
    record = (
        wrap(1, value_before_name + labels[0]) + b"\x10\x05" + wrap(1, labels[1])
    )  # two merged, one unknown
    assert tf.train.Example.FromString(record).features.feature["label"].int64_list.value == [300]
    (tmp_path / "x.tfr").write_bytes(frame(byte_arrays.from_list([record])))
    graph = read_graph(tmp_path / "x.tfr")
    assert (graph.columns[0].values.tolist(), graph.labels.classes) == ([[-1.5, 2.0]], ("300",))


@given(position=st.integers(0, 69), byte=st.integers(0, 255))
def test_any_record_is_read_or_refused_with_a_message(position, byte, tmp_path_factory, tf):
    example = tf.train.Example()
    example.features.feature["x"].float_list.value.extend([1.0] * 5)
    example.features.feature["id"].bytes_list.value.append(b"node")
    example.features.feature["label"].int64_list.value.extend([3, 400, -1])
    record = bytearray(example.SerializeToString(deterministic=True))
    record[position] = byte
    path = tmp_path_factory.mktemp("fuzz") / "x.tfr"
    path.write_bytes(frame(byte_arrays.from_list([bytes(record)])))
    try:
        assert read_graph(path).node_count == 1
    except InputError as error:
        assert str(path) in str(error)


def test_mistakes_name_the_file(tmp_path, write_examples):
    write_examples(tmp_path / "a.tfr", [{"id": ["n"], "x": [1.0]}])
    write_examples(tmp_path / "b.tfr", [{"id": ["n"], "x": [2.0]}])
    with pytest.raises(InputError, match=r"'n' has .* in .*a\.tfr and .*b\.tfr"):
        read_graph(tmp_path)
    with pytest.raises(InputError, match=r"a\.tfr has no feature 'topic'"):
        read_graph(tmp_path / "a.tfr", label="topic")
    with pytest.raises(InputError, match=r"c\.tfr holds no records"):
        read_graph(write_examples(tmp_path / "c.tfr", []))


def test_other_files_are_not_records(tmp_path, write_examples):
    (tmp_path / "nodes.csv").write_text("id,label\n1,a\n")
    (tmp_path / "manifest.json").write_text("{}")
    write_examples(tmp_path / "embeddings", [{"x": [1.0]}])
    assert is_records(tmp_path / "embeddings")
    assert not any(is_records(tmp_path / name) for name in ("", "nodes.csv", "manifest.json", "absent"))
