"""The four-path form, against NSL's own packer."""

import gzip
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nsl_nodenet.cli.main import main
from nsl_nodenet.records.example_packing import pack_nbrs

IDS = ["a", "b", "B", "10", "9", "é", "图", "😀", "\uffff", 'a "b', " a", "NA"]
WEIGHTS = ["", "\t1", "\t1.0", "\t0.5", "\t0", "\t-2", "\t 3 ", "\t1e-3\textra", "\t0.50000000001", "\t1e60"]
FEATURES = st.dictionaries(
    st.sampled_from(["label", "x", "naïve", "", "n" * 120]),
    st.lists(st.integers(-(2**63), 2**63 - 1), max_size=20)
    | st.lists(st.floats(width=32, allow_nan=False), max_size=40)
    | st.lists(st.binary(max_size=150), max_size=3),
    max_size=3,
)
NODE = st.sampled_from(IDS)


@settings(max_examples=60)
@given(
    labeled=st.dictionaries(NODE, FEATURES, min_size=1),
    unlabeled=st.dictionaries(NODE, FEATURES),
    edges=st.lists(st.tuples(NODE, NODE, st.sampled_from(WEIGHTS)), max_size=60),
    undirected=st.booleans(),
    cap=st.none() | st.integers(0, 4),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_records_equal_those_of_nsl(
    labeled, unlabeled, edges, undirected, cap, newline, tmp_path_factory, parse, write_examples
):
    from nsl_nodenet import nsl

    folder = tmp_path_factory.mktemp("join")
    for name, nodes in (("labeled", labeled), ("unlabeled", unlabeled)):
        write_examples(folder / name, [{"key": [node], **features} for node, features in nodes.items()])
    (folder / "graph").write_bytes("".join(f"{s}\t{t}{w}{newline}" for s, t, w in edges).encode())
    inputs = [str(folder / name) for name in ("labeled", "unlabeled", "graph")]

    nsl.tools.pack_nbrs(*inputs, str(folder / "theirs"), undirected, cap, "key")
    pack_nbrs(*inputs, folder / "ours", undirected, cap, "key")
    assert parse(folder / "ours") == parse(folder / "theirs")


@pytest.fixture
def paths(tmp_path, write_examples):
    write_examples(
        tmp_path / "labeled", [{"id": [n], "x": [float(i)], "label": [i]} for i, n in enumerate("abc")]
    )
    write_examples(tmp_path / "unlabeled", [{"id": ["u"], "x": [9.0]}, {"id": ["a"], "x": [-1.0]}])
    (tmp_path / "graph").write_text("a\tb\t0.5\na\tu\t0.5\na\tghost\t2\nb\tc\nb\tc\t0.1\nc\tc\t3\n")
    return [str(tmp_path / name) for name in ("labeled", "unlabeled", "graph", "out")]


def neighbor_ids(records):
    return ["".join(r[f"NL_nbr_{i}_id"][0].decode() for i in range(r["NL_num_nbrs"][0])) for r in records]


def test_a_record_worked_out_by_hand(paths, parse, capsys):
    assert main(["pack", *paths]) == 0
    assert capsys.readouterr().out == paths[3] + "\n"
    assert parse(paths[3])[0] == {
        "id": [b"a"], "x": [0.0], "label": [0], "NL_num_nbrs": [2],
        "NL_nbr_0_id": [b"u"], "NL_nbr_0_x": [9.0], "NL_nbr_0_weight": [0.5],
        "NL_nbr_1_id": [b"b"], "NL_nbr_1_x": [1.0], "NL_nbr_1_weight": [0.5], "NL_nbr_1_label": [1],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--max_nbrs=1"], ["u", "c", "c"]),
        (["--add_undirected_edges"], ["ub", "ca", "cb"]),
        (["--add_undirected_edges=true", "--engine", "nsl"], ["ub", "ca", "cb"]),
        (["--add_undirected_edges=False"], ["ub", "c", "c"]),
        (["--noadd_undirected_edges"], ["ub", "c", "c"]),
    ],
)
def test_flags_are_spelled_as_in_nsl(flags, expected, paths, parse):
    assert main(["pack", *flags, *paths]) == 0
    assert neighbor_ids(parse(paths[3])) == expected


def test_the_module_runs_without_tensorflow_or_an_unlabeled_file(paths, parse):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "nsl_nodenet.pack_neighbors",
        paths[0],
        "",
        *paths[2:],
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "tensorflow" not in done.stderr
    assert neighbor_ids(parse(paths[3])) == ["b", "c", "c"]


@pytest.mark.parametrize("engine", ["local", "nsl"])
def test_globs_and_gzip_in_shards_and_gzip_out(engine, tmp_path, write_examples, parse, small_shards):
    nodes = [{"id": [str(n)], "x": [float(n)] * 300} for n in range(90)]
    write_examples(tmp_path / "all", nodes)
    write_examples(tmp_path / "in-0", nodes[:40], "GZIP")
    write_examples(tmp_path / "in-1", nodes[40:])
    lines = [f"{n}\t{n * step % 90}\n" for n in range(90) for step in (7, 11)]
    (tmp_path / "whole.tsv").write_text("".join(lines))
    (tmp_path / "edges-0").write_text("".join(lines[:99]) + "\n\n", encoding="utf-8-sig")
    (tmp_path / "edges-1.gz").write_bytes(gzip.compress("".join(lines[99:]).rstrip().encode()))
    pack_nbrs(tmp_path / "all", "", tmp_path / "whole.tsv", tmp_path / "plain")

    inputs = (tmp_path / "in-*", "", tmp_path / "edges-*", tmp_path / "out")
    pack_nbrs(*inputs, shards=5)
    written = pack_nbrs(*inputs, shards=2, compress=True, engine=engine)
    assert (
        written
        == sorted(map(str, tmp_path.glob("out*")))
        == [f"{tmp_path}/out-0000{n}-of-00002" for n in "01"]
    )
    assert parse(*written, compression="GZIP") == parse(tmp_path / "plain")
    assert gzip.decompress((tmp_path / "out-00000-of-00002").read_bytes())


def test_a_hub_with_100_000_edges(tmp_path, write_examples, parse):
    from nsl_nodenet.records import byte_arrays, examples, tfrecord

    ids = byte_arrays.from_list([str(n) for n in range(100_000)])
    (tmp_path / "leaves").write_bytes(tfrecord.frame(examples.serialize({"id": examples.Feature.of(ids)})))
    write_examples(tmp_path / "hub", [{"id": ["hub"]}])
    (tmp_path / "graph").write_text("".join(f"hub\t{n}\t{n}\n" for n in range(100_000)))
    pack_nbrs(*(tmp_path / name for name in ("hub", "leaves", "graph", "out")))
    (record,) = parse(tmp_path / "out")
    assert record["NL_num_nbrs"] == [100_000]
    assert (record["NL_nbr_0_id"], record["NL_nbr_99999_id"]) == ([b"99999"], [b"0"])


@pytest.mark.parametrize("batch_bytes", [12, 13, 100, 4000])
def test_records_longer_than_a_batch(batch_bytes, tmp_path, write_examples, parse, monkeypatch):
    nodes = [{"id": [str(size)], "x": [b"x" * size]} for size in (5000, 0, 1, 300, 20_000, 2)]
    (tmp_path / "graph").write_text("")
    monkeypatch.setattr("nsl_nodenet.records.tfrecord.BATCH_BYTES", batch_bytes)
    written = pack_nbrs(write_examples(tmp_path / "nodes", nodes), "", tmp_path / "graph", tmp_path / "out")
    assert [record["x"] for record in parse(*written)] == [node["x"] for node in nodes]


def test_gfile_paths(paths, tf, parse):
    remote = [f"ram://nsl-form/{number}" for number in range(4)]
    for local, there in zip(paths[:3], remote, strict=False):
        tf.io.gfile.copy(local, there, overwrite=True)
    pack_nbrs(*remote)
    pack_nbrs(*paths)
    tf.io.gfile.copy(remote[3], paths[3] + "-back")
    assert parse(paths[3] + "-back") == parse(paths[3])


@pytest.mark.parametrize("engine", ["local", "nsl"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": ["a"], "weight": [70.0]}], "called 'weight'"),
        ([{"id": ["a"]}, {"id": ["b"]}, {"id": ["b"]}], "'b' has more than one record"),
        ([{"id": ["a"], "NL_num_nbrs": [0]}], "packed already"),
        ([{"id": ["a"]}, {"name": ["b"]}], "--id_feature_name"),
        ([{"id": [1]}], "'id' must be a bytes_list"),
        ([], "holds no records"),
    ],
)
def test_examples_that_nsl_would_corrupt_are_refused(rows, message, engine, paths, write_examples, capsys):
    write_examples(paths[0], rows)
    assert main(["pack", *paths, "--engine", engine]) == 2
    error = capsys.readouterr().err
    assert message in error and paths[0] in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\n\na,c\n", "line 3: 'a,c' has no tab"),
        ("source\ttarget\tweight\n", "line 1: 'source\\ttarget\\tweight' has a weight that is not a number"),
        ("a\tb\t1\na\tc\tnan\n", "line 2"),
    ],
)
def test_a_bad_edge_is_located_and_the_earlier_output_kept(text, message, paths, tmp_path, capsys):
    (tmp_path / "graph").write_text(text)
    (tmp_path / "out").write_text("earlier")
    assert main(["pack", *paths]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "out").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["graph", "labeled", "out", "unlabeled"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("labeled unlabeled graph", "Give either"),
        ("labeled nothing graph out", "No file matches nothing"),
        ("graph unlabeled graph out", "graph is not a TFRecord file"),
        ("labeled unlabeled graph ./labeled", "would replace the input"),
        ("labeled unlabeled graph .", "it is a folder"),
        ("labeled unlabeled graph graph/out", "Cannot write graph/out"),
        ("labeled unlabeled graph out --max_nbrs=-1", "Give 0 or more"),
        ("labeled unlabeled graph out --shards 0", "--shards is 0"),
        ("labeled unlabeled graph out --test-size 0.5", "--test-size applies only"),
        ("labeled unlabeled graph out --beam-option runner=X", "without --engine beam"),
        ("demo --out packed --add_undirected_edges", "--add_undirected_edges applies only"),
    ],
)
def test_mistakes_in_the_command(arguments, message, paths, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["pack", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
