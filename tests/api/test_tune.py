from itertools import count
from types import SimpleNamespace

import pytest

from nsl_nodenet import NodeNet


@pytest.fixture(autouse=True)
def ticking_clock(monkeypatch):
    """Each look at the clock takes a second, so the number of trials does not depend on the machine."""
    monkeypatch.setattr("nsl_nodenet.training.fitting.time", SimpleNamespace(monotonic=count().__next__))


def test_tuning_improves_on_a_poor_start_and_keeps_what_was_given(graph):
    settings = {"recipe": "mlp", "steps": 5, "hidden": 9, "refit": False}
    plain, tuned = (NodeNet(tune=seconds, **settings).fit(graph) for seconds in (0, 8))
    losses = [model.history_.query("term == 'validation'")["loss"].min() for model in (plain, tuned)]
    assert losses[1] < losses[0] and tuned.card_["settings"]["trials"] == 4
    assert tuned.embed(graph).shape[1] == 9 and not any(tuned.card_["settings"]["alpha"])


def test_the_default_recipe_trains_its_teachers_only_once(graph):
    model = NodeNet(tune=4, steps=16).fit(graph)
    tuned, plain = (each.history_["number"].nunique() for each in (model, NodeNet(steps=16).fit(graph)))
    assert model.card_["settings"]["trials"] == 2 and tuned <= plain
