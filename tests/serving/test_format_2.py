"""A frozen model of 150 made-up papers, with the file that it learnt. Never regenerate it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from nsl_nodenet import load

PAPER = {"title": "Feathers of the nebula", "tags": "survey;theory", "kind": "talk", "price": 7.0}
# None, two papers of the file, and a work outside it that its papers cite.
REFERENCES = ["", "https://doi.org/10.5555/p1; 10.5555/P4", "10.5555/OLD2; unknown"]
NEW_ANSWERS = [[0.56384, 0.16536, 0.2708], [0.21998, 0.64526, 0.13476], [0.3403, 0.10791, 0.55178]]
OWN_ANSWERS = [[0.99561, 0.00222, 0.0021], [6e-05, 0.99902, 0.00072], [0.00363, 0.0071, 0.98926]]


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    shutil.unpack_archive(Path(__file__).with_name("format_2.tar.xz"), folder, filter="data")
    return folder


def test_new_documents_get_the_answers_they_got_then(frozen):
    model = load(frozen)
    assert (model.card["format_version"], model.classes) == (2, ("birds", "rocks", "stars"))
    found = model.predict_proba([PAPER | {"references": cell} for cell in REFERENCES])
    np.testing.assert_allclose(found, NEW_ANSWERS, atol=2e-5)


def test_its_saved_model_gives_them_too(frozen):
    from nsl_nodenet.tf_import import tf

    saved = tf.saved_model.load(str(frozen / "1"))
    inputs = {name: tf.constant([value] * 3) for name, value in PAPER.items()}
    found = saved.signatures["linked"](**inputs, links=tf.constant(REFERENCES))["probabilities"]
    np.testing.assert_allclose(found, NEW_ANSWERS, atol=2e-5)


def test_it_still_knows_its_own_documents(frozen):
    model, papers = load(frozen), frozen / "papers.csv"
    np.testing.assert_allclose(model.predict_proba(papers)[[0, 136, 149]], OWN_ANSWERS, atol=2e-5)
    assert sum(label is not None for label in model.predict(papers, precision=0.9)) == 144
    scores = model.evaluate(papers)
    assert (scores.left_out, scores.from_training) == (135, True)
