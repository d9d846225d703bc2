import json

import numpy as np
import pytest
from sklearn import metrics

from nsl_nodenet.metrics import Scores, paired_difference, score, unpaired_difference


def test_two_classes_by_hand():
    positive = np.array([0.05, 0.05, 0.65, 0.85, 0.35])
    truth = np.eye(2, dtype=bool)[[0, 0, 0, 1, 1]]
    scores = score(np.stack([1 - positive, positive], axis=1), truth, ("no", "yes"), multi=False)
    assert (scores.count, scores.accuracy, scores.micro_f1) == pytest.approx((5, 0.6, 0.6))
    assert scores.interval == pytest.approx((0.2307, 0.8824), abs=1e-4)
    assert scores.balanced_accuracy == scores.macro_f1 == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert scores.roc_auc == pytest.approx(5 / 6)
    # Two right at 0.95, one right at 0.85, two wrong at 0.65.
    assert scores.calibration_error == pytest.approx((2 * 0.05 + 0.15 + 2 * 0.65) / 5)
    assert str(scores).startswith("60.0% (95% interval 23.1% to 88.2%, 5 nodes)")
    assert scores.class_table().splitlines()[2].split() == ["yes", "0.500", "0.500", "0.500", "2"]


def test_a_class_that_is_neither_present_nor_predicted_does_not_lower_the_means():
    scores = score(np.eye(3)[[0, 1]], np.eye(3, dtype=bool)[[0, 1]], ("a", "b", "c"), multi=False)
    assert (scores.macro_f1, scores.balanced_accuracy, scores.calibration_error) == (1, 1, 0)


def test_several_labels_by_hand():
    probabilities = np.array([[0.95, 0.95, 0.05], [0.95, 0.05, 0.05]])
    scores = score(probabilities, np.array([[1, 1, 0], [1, 0, 1]], bool), ("a", "b", "c"), multi=True)
    assert (scores.accuracy, scores.micro_f1, scores.macro_f1) == pytest.approx((1 / 2, 6 / 7, 2 / 3))
    assert scores.calibration_error == pytest.approx(0.95 - 5 / 6)


def test_one_node_gives_strict_json():
    scores = score(np.array([[0.2, 0.8]], np.float32), np.array([[True, False]]), ("a", "b"), multi=False)
    stored = json.loads(json.dumps(scores.to_json(), allow_nan=False))
    assert (stored["accuracy"], stored["roc_auc"]) == (0, None)


def test_a_class_name_stays_text_in_a_notebook():
    html = score(np.eye(2), np.eye(2, dtype=bool), ("<b>", "c"), multi=False)._repr_html_()
    assert "100.0%" in html and "&lt;b&gt;" in html and "<b>" not in html


def test_a_rare_class_is_scored_as_scikit_learn_does_ties_included():
    rng = np.random.default_rng(0)
    rare = rng.random(500) < 0.1
    probability = (0.3 * rare + 0.7 * rng.random(500)).round(1)
    scores = score(np.c_[probability, 1 - probability], np.c_[rare, ~rare], ("fraud", "fine"), multi=False)
    assert scores.roc_auc == pytest.approx(metrics.roc_auc_score(rare, probability))
    assert scores.average_precision == pytest.approx(metrics.average_precision_score(rare, probability))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(rare, probability >= 0.5, average="macro"))
    assert scores.majority == (~rare).mean() and not scores.beats_majority
    assert "largest class" in str(scores) and "average precision" in str(scores)
    assert Scores.from_json(json.loads(json.dumps(scores.to_json()))) == scores


def test_several_labels_lead_with_f1_and_are_scored_as_decided():
    truth = np.array([[1, 1, 0], [1, 0, 0], [1, 1, 0], [0, 0, 1]] * 25, bool)
    scores = score(truth * 0.3, truth, ("a", "b", "c"), multi=True, decided=truth)
    assert str(scores).startswith("micro-F1 1.000") and scores.beats_majority
    assert scores.majority == pytest.approx(2 * 125 / (200 + 150))  # always a and b


def test_a_paired_difference_by_hand():
    truth = np.eye(2, dtype=bool)[np.zeros(100, int)]
    ours, theirs = truth.copy(), truth.copy()
    ours[:40], theirs[:50] = ~truth[:40], ~truth[:50]
    difference = paired_difference(ours, theirs, truth, multi=False)
    reach = 1.96 * np.sqrt(10 * 0.9**2 + 90 * 0.1**2 + 2) / 100
    assert (difference.low, difference.high) == pytest.approx((0.1 - reach, 0.1 + reach), abs=1e-4)
    assert difference.verdict == "better" and paired_difference(theirs, ours, truth, False).verdict == "worse"
    apart = unpaired_difference(*(score(each * 1.0, truth, ("a", "b"), False) for each in (ours, theirs)))
    assert (apart.mean, apart.verdict) == (pytest.approx(0.1), "no clear difference")


def test_a_few_documents_give_a_wide_interval():
    truth = np.eye(3, dtype=bool)
    assert paired_difference(np.roll(truth, 1, axis=1), truth, truth, multi=False).high > -0.2


def test_a_class_name_cannot_steer_the_terminal():
    truth = np.eye(2, dtype=bool)
    table = score(truth.astype(float), truth, ("two\nlines", "\x1b[2J"), False).class_table()
    assert [line.split()[0] for line in table.split("\n")] == ["class", r"two\nlines", r"\x1b[2J"]
