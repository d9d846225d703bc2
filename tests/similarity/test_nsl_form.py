"""NSL's form of build-graph, with NSL as the oracle."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsl_nodenet.cli.main import main
from nsl_nodenet.nsl_import import nsl
from nsl_nodenet.tf_import import tf

IDS = st.text(st.sampled_from("07aB é語=\"',"), max_size=3)


def write(path, rows, id_name="id", embedding_name="embedding"):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, embedding in rows:
            example = tf.train.Example()
            example.features.feature["label"].int64_list.value.append(1)
            if name is not None:
                example.features.feature[id_name].bytes_list.value.append(name.encode())
            if embedding is not None:
                example.features.feature[embedding_name].float_list.value.extend(embedding)
            writer.write(example.SerializeToString())
    return str(path)


def lines(path):
    return sorted(path.read_text("utf-8").splitlines())


def assert_same_edges(ours, theirs):
    """With some versions of protobuf NSL works in float32, which can move the last decimal."""
    ours, theirs = ([line.rpartition("\t") for line in lines(path)] for path in (ours, theirs))
    assert [line[0] for line in ours] == [line[0] for line in theirs]
    assert [float(line[2]) for line in ours] == pytest.approx([float(line[2]) for line in theirs], abs=1.5e-6)


@given(
    st.lists(st.tuples(IDS, st.sampled_from([None, 0, 1e-8, 1, 1, 1, 1e6])), max_size=40),
    st.integers(1, 6),
    st.sampled_from([None, -0.5, 0.0, 0.3, 0.95]),
    st.integers(0, 99),
)
def test_same_edges_as_nsl(tmp_path_factory, rows, width, threshold, seed):
    """Covers repeated ids, records that lack an embedding, and vectors of zero or almost zero length."""
    folder, rng = tmp_path_factory.mktemp("nsl"), np.random.default_rng(seed)
    rows = [(name, None if size is None else size * rng.normal(size=width)) for name, size in rows]
    rows.append(("last", rng.normal(size=width)))
    files = [write(folder / f"part{part}", rows[part::2], "key", "vector") for part in range(2)]
    settings = {"id_feature_name": "key", "embedding_feature_name": "vector"}
    if threshold is not None:
        settings["similarity_threshold"] = threshold
    nsl.tools.build_graph(files, str(folder / "theirs"), **settings)
    flags = [f"--{name}={value}" for name, value in settings.items()]
    assert main(["build-graph", *files, str(folder / "ours"), *flags]) == 0
    assert_same_edges(folder / "ours", folder / "theirs")


def test_lsh_flags_are_accepted_and_lose_no_edge(tmp_path):
    rows = list(zip(map(str, range(300)), np.random.default_rng(0).normal(size=(300, 4)), strict=True))
    records = write(tmp_path / "in.tfr", rows)
    nsl.tools.build_graph([records], str(tmp_path / "theirs"))
    flags = ["--lsh_splits", "6", "--lsh_rounds", "1", "--random_seed", "3"]
    assert main(["build-graph", records, str(tmp_path / "ours"), *flags]) == 0
    assert_same_edges(tmp_path / "ours", tmp_path / "theirs")
    assert len(lines(tmp_path / "ours")) > 1000


def test_nsl_names_also_work_with_out(tmp_path):
    records = write(tmp_path / "in.tfr", [("a", [1, 0]), ("b", [4, 3]), ("c", [0, 1])], "key", "vector")
    flags = ["--id_feature_name=key", "--embedding_feature_name=vector", "--similarity_threshold=0.7"]
    assert main(["build-graph", records, "--out", str(tmp_path / "out.tsv"), *flags]) == 0
    assert lines(tmp_path / "out.tsv") == ["a\tb\t0.800000", "b\ta\t0.800000"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", [1, 2]), ("b", [1])], "1 numbers for the id 'b'"),
        ([("a", [1, 2]), ("b", [1, np.nan])], "NaN or infinity for the id 'b'"),
        ([("a", None), (None, [1])], "Features found: embedding, id, label"),
        ([("a\tb", [1]), ("c", [1])], "holds a tab"),
    ],
)
def test_bad_records_leave_the_earlier_output(tmp_path, capsys, rows, message):
    out = tmp_path / "out.tsv"
    out.write_text("earlier")
    assert main(["build-graph", write(tmp_path / "in.tfr", rows), str(out)]) == 2
    assert message in capsys.readouterr().err
    assert out.read_text() == "earlier"


@pytest.mark.parametrize(
    "flags",
    ["out.tsv --id=key", "out.tsv --scaling=tfidf", "--out=out.tsv --id_feature_name=id --ignore=embedding"],
)
def test_a_flag_that_nsls_form_cannot_use_is_refused(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["build-graph", write("in.tfr", [("a", [1.0]), ("b", [2.0])]), *flags.split()]) == 2
    assert flags.split()[-1].partition("=")[0] + " does not apply" in capsys.readouterr().err


def test_a_forgotten_output_does_not_overwrite_the_last_input(tmp_path, capsys):
    files = [write(tmp_path / name, [(name, [1.0])]) for name in "ab"]
    before = (tmp_path / "b").read_bytes()
    assert main(["build-graph", *files]) == 2
    assert "would be lost" in capsys.readouterr().err
    assert (tmp_path / "b").read_bytes() == before


def test_embeddings_need_no_tensorflow(tmp_path):
    write(tmp_path / "in.tfr", [("a", [1, 0]), ("b", [4, 3])])
    np.save(tmp_path / "in.npy", np.array([[1.0, 0], [4, 3]]))
    script = (
        "import sys; from nsl_nodenet.cli.main import main;"
        "assert main(['build-graph', 'in.tfr', 'a.tsv']) == 0;"
        "assert main(['build-graph', 'in.npy', '--out', 'b.csv']) == 0;"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
