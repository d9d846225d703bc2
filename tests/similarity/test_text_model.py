"""With a sentence encoder that gives one vector to every word it does not know."""

import pandas as pd
import pytest

from nsl_nodenet import build_graph, read_graph, similar
from nsl_nodenet.cli.main import main
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network
from tests.export.test_text_model import folder as encoder_folder  # noqa: F401

PAPERS = pd.DataFrame({"id": list("abcd"), "title": ["oak", "elm", "graph", "model"]})
AS_TEXT = {"types": {"title": "text"}}


@pytest.fixture
def encoder(encoder_folder):  # noqa: F811
    return str(encoder_folder)


def test_texts_without_a_shared_word_are_linked_by_their_vectors(encoder, tmp_path):
    assert build_graph(PAPERS, **AS_TEXT).edge_count == 0
    weights = build_graph(PAPERS, text_model=encoder, **AS_TEXT).adjacency
    assert weights.argmax() == 1 and weights[0, 1] > 0.1
    PAPERS.to_csv(tmp_path / "papers.csv", index=False)
    flags = ["--type", "title=text", "--text-model", encoder, "--out", str(tmp_path / "out.tsv")]
    assert main(["build-graph", str(tmp_path / "papers.csv"), *flags]) == 0
    assert (tmp_path / "out.tsv").read_text().startswith(f"a\tb\t{weights[0, 1]:.6f}")


@pytest.mark.parametrize("in_model", [False, True])
def test_similar_uses_the_models_encoder_or_a_named_one(in_model, encoder):
    graph = read_graph(PAPERS, **AS_TEXT)
    fitted, matrix = Encoder.fit_transform(graph.columns, "tfidf", encoder if in_model else None)
    kernel = 0 * matrix[:2].toarray().T if fitted.is_sparse else 0 * matrix[:2].T
    model = Model(graph.schema, fitted, Network(((kernel, kernel[0]),)), ("x", "y"), False)
    found = similar(model, "birch", PAPERS, top_k=2, text_model=None if in_model else encoder)
    assert sorted(found["id"]) == ["a", "b"]
