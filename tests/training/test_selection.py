"""The teachers' hints, their blend and the temperature."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet.graph import build_adjacency
from nsl_nodenet.training.hints import label_hints, opinion_hints
from nsl_nodenet.training.selection import Judge, to_probabilities


def test_label_hints_on_a_path_by_hand():
    path = sparse.csr_array(np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32))
    hints = label_hints(path, np.array([[1, 0], [0, 0], [0, 1]], np.float32))
    np.testing.assert_allclose(hints, [[0, 0, 0, 0.5], [0.5, 0.5, 0, 0], [0, 0, 0.5, 0]], atol=1e-6)


def test_opinion_hints_on_a_path_by_hand():
    path = sparse.csr_array(np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32))
    hints = opinion_hints(path, np.array([[1, 0], [0.2, 0.8], [0, 1]], np.float32), usual_degree=1)
    expected = [[0.2, 0.8, 0, 0.5, 0], [0.5, 0.5, 0, 0, np.log(1.5) / 2], [0.2, 0.8, 0.5, 0, 0]]
    np.testing.assert_allclose(hints, expected, atol=1e-6)


@given(seed=st.integers(0, 999), rows=st.integers(0, 40), directed=st.booleans())
def test_a_nodes_own_label_never_reaches_its_hint(seed, rows, directed):
    rng = np.random.default_rng(seed)
    adjacency, _ = build_adjacency(8, *rng.integers(0, 8, (2, rows)), rng.random(rows), directed=directed)
    # Each node is a class of its own, so its column shows where its label went.
    labels = np.eye(8, dtype=np.float32)
    hints = np.hstack([label_hints(adjacency, labels), opinion_hints(adjacency, labels, 1)[:, :-1]])
    for hop in np.hsplit(hints, 4):
        np.testing.assert_allclose(hop.diagonal(), 0, atol=1e-6)


def calibrated(multi, count=4000):
    """Logits, and a judge whose labels were drawn from them."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (count, 3)).astype(np.float32)
    chances = to_probabilities(logits.astype(float), multi)
    truth = rng.random(logits.shape) < chances if multi else rng.multinomial(1, chances)
    return logits, Judge(np.arange(count), truth.astype(np.float32), multi)


@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("factor", [0.4, 1, 3])
def test_the_temperature_undoes_a_wrong_confidence(factor, multi):
    logits, judge = calibrated(multi)
    assert judge.temperature(factor * logits) == pytest.approx(factor, rel=0.12)
    assert judge.calibrated_loss(factor * logits) == pytest.approx(judge.calibrated_loss(logits), rel=0.01)


def test_a_few_right_answers_do_not_make_the_model_certain():
    truth = np.eye(3, dtype=np.float32)
    judge = Judge(np.arange(3), truth, multi=False)
    assert judge.temperature(truth) < 0.5 < judge.cautious_temperature(truth) < 1


@pytest.mark.parametrize("multi", [False, True])
def test_the_blend_follows_the_teacher_that_knows(multi):
    logits, judge = calibrated(multi)
    noise = np.random.default_rng(1).normal(0, 2, logits.shape)
    misleading = -np.roll(logits, 1, axis=1) if multi else np.roll(logits, 1, axis=1)
    blend = judge.blend([noise, logits, misleading])
    assert blend == pytest.approx([0, 1, 0], abs=0.12) and blend.min() >= 0


def test_without_validation_nodes_the_blend_is_even():
    logits, judge = calibrated(multi=False, count=0)
    assert judge.blend([logits, logits]) == pytest.approx([0.5, 0.5])
    assert judge.cautious_temperature(logits) == 1
