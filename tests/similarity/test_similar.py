"""Suggested links. The model is untrained, as content and edges must carry these cases alone."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.export.version_folder import export
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.readers import read_graph
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network
from nsl_nodenet.serving.similar import similar
from nsl_nodenet.similarity.links import LinkScorer

PAPERS = pd.DataFrame(
    [
        ("007", "Deep neural networks", "layers of weights are trained by gradient descent", 1990),
        ("=db", "=Relational query plans", "indexes and joins make queries on tables fast", 2001),
        ("NA", "A chess program", "alpha beta search prunes the tree of moves", 1975),
        ("book", "The standard handbook", "everything that a student needs in one volume", 1968),
    ],
    columns=["id", "title", "abstract", "year"],
)


def untrained(graph):
    encoder, _ = Encoder.fit_transform(graph.columns, "tfidf")
    kernel = np.random.default_rng(0).normal(0, 0.1, (encoder.width, 2)).astype(np.float32)
    return Model(graph.schema, encoder, Network(((kernel, np.zeros(2, np.float32)),)), ("a", "b"), False)


@pytest.fixture(scope="module")
def model():
    return untrained(read_graph(PAPERS, types={"title": "text", "abstract": "text"}))


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("similar")
    export(model, folder / "model", {})
    PAPERS.to_csv(folder / "papers.csv", index=False)
    (folder / "links.csv").write_text("source,target\n=db,book\n")
    return folder


def test_among_equal_contents_the_model_decides():
    probabilities = np.array([[0.1, 0.9], [0.9, 0.1], [0.5, 0.5]])
    scorer = LinkScorer(np.ones((3, 2)), probabilities, sparse.csr_array((3, 3)))
    found = scorer.best(np.ones((2, 2)), np.eye(2), 3, np.array([-1, -1]))
    assert found.rows.tolist() == [1, 2, 0, 0, 2, 1]
    assert found.ranks.tolist() == [1, 2, 3] * 2
    assert found.scores.sum() == pytest.approx(2)


def test_plain_texts_find_their_papers(model):
    found = similar(model, ["neural gradient descent", "pruning a chess tree"], PAPERS, top_k=2)
    assert list(found.columns) == ["query", "rank", "id", "score", "cosine", "text"]
    best = found[found["rank"] == 1]
    assert best["query"].tolist() == ["neural gradient descent", "pruning a chess tree"]
    assert best["id"].tolist() == ["007", "NA"]
    assert best["text"].iloc[1].startswith("A chess program alpha beta")
    assert len(found) == 4


def test_edges_bring_up_what_similar_papers_link_to(model):
    for cited in ("book", "NA"):
        edges = pd.DataFrame({"source": [cited], "target": ["007"]})
        found = similar(model, "deep neural networks", PAPERS, edges=edges, top_k=2)
        assert found["id"].tolist() == ["007", cited]
        assert found["cosine"].iloc[1] == 0


def test_a_paper_is_not_suggested_to_itself_but_a_namesake_is(model):
    itself = similar(model, PAPERS.iloc[:1], PAPERS, top_k=99)
    assert sorted(itself["id"]) == ["=db", "NA", "book"]
    namesake = similar(model, PAPERS.iloc[:1].assign(title="Shallow networks"), PAPERS)
    assert namesake["id"].iloc[0] == "007"


def test_known_papers_are_read_with_the_models_types(model):
    odd = PAPERS.assign(year=2000, title=["Deep", "Query", "Chess", "Handbook"])
    assert similar(model, "chess", odd)["id"].iloc[0] == "NA"


def test_unknown_words_get_no_suggestions(model, capsys):
    assert similar(model, "zebra crossing", PAPERS).empty
    assert "No suggestions for 1 of the queries" in capsys.readouterr().err


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_matrices_in_several_blocks(layout):
    rng = np.random.default_rng(0)
    known = rng.normal(size=(600, 64)) if layout is np.asarray else rng.random((600, 300)) < 0.05
    model = untrained(read_graph(layout(known)))
    found = similar(model, layout(known[::-1]), layout(known), top_k=1)
    assert found["id"].tolist() == [str(row) for row in range(599, -1, -1)]
    with pytest.raises(InputError, match="no such file"):
        similar(model, "some words", layout(known))


def test_the_command_escapes_csv_and_agrees_with_python(model, folder, monkeypatch, capfd):
    monkeypatch.chdir(folder)
    text = "joins on relational tables " * 30
    assert main(["similar", "model", text, "--among", "papers.csv", "--edges", "links.csv", "-k", "2"]) == 0
    printed = pd.read_csv(io.StringIO(capfd.readouterr().out))
    assert printed["id"].tolist() == ["'=db", "book"]
    assert printed["text"][0].startswith("'=Relational")
    expected = similar(model, text, "papers.csv", edges="links.csv", top_k=2)
    np.testing.assert_allclose(printed["score"], expected["score"], rtol=1e-3)

    assert main(["similar", "model", "papers.csv", "--among", "papers.csv", "--out", "out.parquet"]) == 0
    assert pd.read_parquet("out.parquet")["query"].unique().tolist() == PAPERS["id"].tolist()


def test_it_runs_and_reports_mistakes_without_tensorflow(folder):
    script = """
import sys
from nsl_nodenet.cli.main import main
for flags in ("nwe.csv --among papers.csv", "chess --among links.csv", "chess --among papers.csv -k 0",
              "chess --among papers.csv --out papers.csv"):
    assert main(["similar", "model", *flags.split()]) == 2
assert main("similar model chess --among papers.csv".split()) == 0
assert main("build-graph papers.csv --out -".split()) == 0
assert not {"tensorflow", "faiss", "sklearn"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for message in ("nwe.csv: no such file", "lacks 'title'", "--top-k is 0", "would be lost"):
        assert message in done.stderr
