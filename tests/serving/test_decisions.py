import json
from dataclasses import asdict

import numpy as np
import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.metrics import score
from nsl_nodenet.serving.decisions import Decisions


def calibrated(count, seed, lowest=0.5):
    """Two classes, and right as often as it is confident."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(lowest, 1, count).astype("f4")
    right = rng.random(count) < confidence
    return np.c_[confidence, 1 - confidence], np.c_[right, ~right]


def tags(count, seed):
    rng = np.random.default_rng(seed)
    probabilities = 1 / (1 + np.exp(-rng.normal(np.linspace(-1, -7, 20), 1.8, (count, 20))))
    return probabilities.astype("f4"), rng.random(probabilities.shape) < probabilities


def test_fitted_cut_offs_beat_a_half_and_an_unseen_tag_gets_the_shared_one():
    probabilities, truth = tags(1500, 0)
    truth[:, -2:] = False
    decisions = Decisions.fit({"new": (probabilities, truth)}, multi=True)
    cutoffs = decisions.cutoffs_for("new_linked")
    assert cutoffs[-1] == cutoffs[-2] < 0.4 and len(set(cutoffs)) > 10
    probabilities, truth = tags(5000, 1)
    plain, fitted = (
        score(probabilities, truth, tuple("x" * 20), True, each.decide(probabilities, True))
        for each in (Decisions(), decisions)
    )
    assert fitted.micro_f1 > plain.micro_f1 + 0.03 and fitted.macro_f1 > plain.macro_f1 + 0.03


def test_test_labels_shape_the_table_but_no_cut_off():
    alone, pooled = (
        Decisions.fit({"new": tags(300, 0)}, True, more) for more in (None, {"new": tags(300, 1)})
    )
    assert alone.cutoffs == pooled.cutoffs and alone.tables != pooled.tables
    assert Decisions.from_json(json.loads(json.dumps(asdict(pooled), allow_nan=False))) == pooled


def test_a_threshold_replaces_cut_offs_and_refers_unsure_documents():
    probabilities, decisions = np.array([[0.6, 0.3, 0.1]]), Decisions({"new": [0.5, 0.4, 0.05]})
    chosen = [decisions.decide(probabilities, True, threshold=t)[0].tolist() for t in (None, 0.2, 0.7)]
    assert chosen == [[True, False, True], [True, True, False], [False] * 3]
    assert [decisions.decide(probabilities, False, threshold=t).sum() for t in (0.2, 0.7)] == [1, 0]


@pytest.mark.parametrize(("held_out", "of_best"), [(100, 0.6), (2000, 0.9)])
def test_the_precision_asked_for_is_delivered_on_average(held_out, of_best):
    probabilities, truth = calibrated(5000, 99)
    fits = (Decisions.fit({"new": calibrated(held_out, seed)}, False) for seed in range(30))
    decided = np.array([each.decide(probabilities, False, precision=0.9) for each in fits])
    assert (decided & truth).sum() / decided.sum() >= 0.89
    assert decided.sum() / (30 * 5000) > of_best * 0.4  # the most confident 40% have a precision of 90%


def test_each_situation_has_its_own_table_or_follows_that_of_new_documents():
    probabilities, truth = calibrated(2000, 0)
    flawless = probabilities, probabilities > 0.5
    decisions = Decisions.fit({"new": (probabilities, truth), "in_graph": flawless}, False)
    situations = np.array(["new", "in_graph", "new_linked"])
    decided = decisions.decide(np.array([[0.6, 0.4]] * 3), False, situations, precision=0.9)
    assert decided[:, 0].tolist() == [False, True, False]


def test_a_few_right_answers_do_not_prove_a_high_precision():
    sure = np.array([[0.99, 0.01]] * 40, "f4")
    decisions = Decisions.fit({"new": (sure, sure > 0.5)}, False)
    assert decisions.decide(sure, False, precision=0.9).any()
    assert not decisions.decide(sure, False, precision=0.99).any()
    (sentence,) = decisions.describe(0.99, ["new"])
    assert "99% precision is out of reach" in sentence and "96% at most" in sentence
    assert "Too few" in Decisions.fit({"new": (sure[:5], sure[:5] > 0.5)}, False).describe(0.5, ["new"])[0]


@pytest.mark.parametrize(("precision", "message"), [(95, "such as 0.95"), (0.9, "no record")])
def test_a_precision_that_cannot_be_asked_for_is_refused(precision, message):
    with pytest.raises(InputError, match=message):
        Decisions().check_precision(precision)


def test_a_model_that_is_shy_of_rare_tags_gets_lower_cut_offs_for_them():
    probabilities, truth = tags(3000, 0)
    shy = probabilities * np.geomspace(1, 0.05, 20).astype("f4")
    cutoffs = Decisions.fit({"new": (shy, truth)}, multi=True).cutoffs_for("new")
    assert cutoffs[-1] < cutoffs[0] / 5
