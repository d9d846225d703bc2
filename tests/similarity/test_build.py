"""build-graph on users' tables, and its output as the edges of `train`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.readers import read_graph
from nsl_nodenet.similarity.build import build_graph

ABSTRACTS = [
    "neural networks learn deep layers of weights by gradient descent",
    "relational databases answer queries with indexes and joins on tables",
    "gradient descent trains the weights of deep neural networks quickly",
    "indexes make joins and queries on relational tables fast",
]


def linked(graph):
    return {
        (graph.ids[a], graph.ids[b]) for a, b in zip(*sparse.triu(graph.adjacency).nonzero(), strict=True)
    }


def vectors(count, width=8):
    return np.random.default_rng(0).normal(size=(count, width)).astype(np.float32)


def test_a_matrix_is_compared_as_it_is_with_gaps_as_zeros():
    graph = build_graph(np.array([[1, np.nan], [4, 3], [0, 2], [-1, 0]]), threshold=-1, label=[0, 1, 0, 1])
    expected = [[0, 0.8, 0, 0], [0.8, 0, 0.6, 0], [0, 0.6, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(graph.adjacency.toarray(), expected, atol=1e-6)
    assert graph.labels.codes.tolist() == [0, 1, 0, 1]


def test_tfidf_makes_a_rare_word_count_for_more():
    words = np.array([[1, 1, 1, 0], [1, 1, 0, 0], [0, 0, 1, 0], *[[1, 1, 0, 1]] * 30])
    plain, weighted = (build_graph(words, scaling=name).adjacency for name in ("none", "tfidf"))
    assert plain[0, 1] > plain[0, 2]
    assert weighted[0, 1] < weighted[0, 2]


def test_texts_are_linked_by_their_words_alone():
    table = pd.DataFrame({"id": list("abcd"), "abstract": ABSTRACTS, "year": [1990, 1990, 2020, 2020]})
    assert linked(build_graph(table)) == {("a", "c"), ("b", "d")}
    assert linked(build_graph(table, columns="year")) == {("a", "b"), ("c", "d")}
    with pytest.raises(InputError, match=r"no feature 'title'\. It has: 'abstract', 'year'"):
        build_graph(table, columns=["title"])


def test_a_word_matches_across_text_columns():
    table = pd.DataFrame({"title": [ABSTRACTS[0], ""], "abstract": ["", ABSTRACTS[2]]})
    assert linked(build_graph(table, types={"title": "text", "abstract": "text"})) == {("0", "1")}


@pytest.mark.parametrize(("width", "classes"), [(4, ["x", "y", "z"]), (4, [0, 1, 2]), (120, [0, 1, 2])])
def test_an_unnamed_class_never_shapes_the_edges(width, classes):
    features = pd.DataFrame(vectors(60, width)).add_prefix("f")
    table = features.assign(verdict=classes * 20)
    with pytest.raises(InputError, match="class may be among 'verdict'"):
        build_graph(table)
    assert linked(build_graph(table, label="verdict")) == linked(build_graph(features))


@pytest.mark.parametrize("suffix", [".tsv", ".tsv.gz", ".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "NA", "1e3", "1" * 22, "naïve 語"],
        ['"quoted"', "a b", 'say "hi"', '"open', "a,b;c", "it's"],
        ["=1+1", "@bob", "-x", "+1", "#1", "x"],
    ],
)
def test_train_reads_the_edges_back(tmp_path, suffix, ids):
    nodes, out = tmp_path / "nodes.parquet", tmp_path / f"edges{suffix}"
    pd.DataFrame({"id": ids, "embedding": list(np.abs(vectors(len(ids))))}).to_parquet(nodes)
    assert main(["build-graph", str(nodes), "--out", str(out), "-k", "3"]) == 0
    read, built = read_graph(nodes, out), build_graph(nodes, neighbors=3)
    assert read.ids.tolist() == ids
    np.testing.assert_allclose(read.adjacency.toarray(), built.adjacency.toarray(), atol=1e-6)
    if suffix == ".csv":
        assert '"=' not in out.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--out edges.tsv"),
        (["edges.tsv"], "--out edges.tsv"),
        (["--out", "nodes.tsv"], "would be lost"),
        (["--out", "edges.xlsx"], "Cannot tell a format"),
        (["--out", "edges.tsv", "--scaling", "idf"], "Unknown scaling"),
        (["--out", "edges.tsv"], "no features to compare"),
    ],
)
def test_mistakes_get_a_message_and_no_file(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nodes.tsv").write_text("id\tlabel\na\tx\nb\ty\nc\tx\nd\ty\n")
    assert main(["build-graph", "nodes.tsv", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["nodes.tsv"]


@pytest.mark.parametrize("name", ["edges.tsv", "edges.parquet"])
def test_a_threshold_that_nothing_reaches_is_reported(tmp_path, capsys, name):
    np.save(tmp_path / "in.npy", vectors(5))
    assert (
        main(["build-graph", str(tmp_path / "in.npy"), "--out", str(tmp_path / name), "--threshold=1"]) == 0
    )
    assert "No two documents" in capsys.readouterr().err


def test_a_file_in_the_source_folder_is_not_replaced(tmp_path, capsys):
    np.save(tmp_path / "in.npy", vectors(5))
    (tmp_path / "a.csv").write_text("id,x\na,1\nb,2\n")
    assert main(["build-graph", str(tmp_path), "--out", str(tmp_path / "a.csv")]) == 2
    assert "would be lost" in capsys.readouterr().err and (tmp_path / "a.csv").read_text().startswith("id,x")


def test_similar_papers_mostly_share_a_class(public_data):
    graph = build_graph(public_data / "citeseer-text" / "papers.csv", neighbors=5)
    sources, targets = graph.adjacency.nonzero()
    assert (graph.labels.codes[sources] == graph.labels.codes[targets]).mean() > 0.6
