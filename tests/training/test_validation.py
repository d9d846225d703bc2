"""The temperature, the blend and paired comparisons."""

import numpy as np
import pytest

from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.validation import Validation, cross_entropy


def calibrated(multi, count=4000):
    """Logits, and labels that were drawn from them."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (count, 3)).astype(np.float32)
    chances = to_probabilities(logits.astype(float), multi)
    truth = rng.random(logits.shape) < chances if multi else rng.multinomial(1, chances)
    return logits, Validation(np.arange(count), truth.astype(np.float32), multi)


@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("factor", [0.4, 1, 3])
def test_the_temperature_undoes_a_wrong_confidence(factor, multi):
    logits, labels = calibrated(multi)
    assert labels.temperature(factor * logits) == pytest.approx(factor, rel=0.12)
    assert labels.calibrated_loss(factor * logits) == pytest.approx(labels.calibrated_loss(logits), rel=0.01)


def test_a_few_right_answers_do_not_make_the_model_certain():
    truth = np.eye(3, dtype=np.float32)
    labels = Validation(np.arange(3), truth, multi=False)
    assert labels.temperature(truth) < 0.5 < labels.cautious_temperature(truth) < 1


@pytest.mark.parametrize("multi", [False, True])
def test_the_blend_follows_the_teacher_that_knows(multi):
    logits, labels = calibrated(multi)
    noise = np.random.default_rng(1).normal(0, 2, logits.shape)
    misleading = -np.roll(logits, 1, axis=1) if multi else np.roll(logits, 1, axis=1)
    blend = labels.blend([noise, logits, misleading], [1 / 3] * 3)
    assert blend == pytest.approx([0, 1, 0], abs=0.12) and blend.min() >= 0


def test_without_validation_nodes_the_blend_is_the_usual_one():
    logits, labels = calibrated(multi=False, count=0)
    assert labels.blend([logits, logits], [0.5, 0.5]) == pytest.approx([0.5, 0.5])
    assert labels.cautious_temperature(logits) == 1


def test_only_a_clear_gain_is_better():
    logits, labels = calibrated(multi=False, count=400)
    noise = np.random.default_rng(1).normal(0, 1, logits.shape).astype(np.float32)
    assert labels.is_better(logits, logits + 2 * noise, 3)
    assert not labels.is_better(logits + 2 * noise, logits, 0)
    assert not labels.is_better(logits, logits + 0.02 * noise, 3)


@pytest.mark.parametrize(
    ("multi", "loss", "slopes"), [(False, 4, [0.25, -0.25]), (True, 8 / 3, [0.5, -0.25])]
)
def test_cross_entropy_by_hand(multi, loss, slopes):
    found = cross_entropy(np.log([[1.0, 3.0]]), np.array([[0.0, 1.0]]), multi)
    assert found[0] == pytest.approx(np.log(loss if multi else loss / 3))
    np.testing.assert_allclose(found[1], [slopes], atol=1e-6)
