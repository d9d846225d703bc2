import argparse
import json
from dataclasses import asdict

import numpy as np
import pytest

from nsl_nodenet.cli.settings_arguments import add_settings_arguments, given_settings
from nsl_nodenet.errors import InputError
from nsl_nodenet.features.scalings import SCALINGS
from nsl_nodenet.training.settings import CHOICES, Settings


def from_flags(flags):
    parser = argparse.ArgumentParser()
    add_settings_arguments(parser)
    return Settings(**given_settings(parser.parse_args(flags.split())))


def test_the_scalings_offered_are_those_that_exist():
    assert CHOICES["scaling"] == SCALINGS


def test_flags_and_keywords_mean_the_same():
    assert from_flags("") == Settings()
    assert from_flags("--recipe ngl --hidden 8 --alpha 0.5 --no-batch-norm --no-refit") == Settings(
        "ngl", hidden=(8,), alpha=(0.5, 0.5, 0.5), batch_norm=False, refit=False
    )


def test_the_recipes_are_those_of_the_papers_and_yield_to_a_given_zero():
    paper, ngl, mlp = (Settings(recipe).resolved() for recipe in ("paper", "ngl", "mlp"))
    assert paper.distance == "cosine" and paper.batch_norm and any(paper.alpha)
    assert ngl.distance in ("l1", "l2") and not ngl.batch_norm and not ngl.dropout
    assert not any(mlp.alpha)
    given = Settings("paper", alpha=0, dropout=0).resolved()
    assert (given.alpha, given.dropout) == ((0, 0, 0), 0)


def test_none_means_the_default():
    assert Settings(**dict.fromkeys(asdict(Settings()))) == Settings()


def test_numpy_values_can_be_stored_in_the_model_card():
    settings = Settings(hidden=np.array([8, 4]), alpha=[np.float32(2)], steps=np.int64(3))
    stored = json.loads(json.dumps(asdict(settings)))
    assert (stored["hidden"], stored["alpha"], stored["steps"]) == ([8, 4], [2, 2, 2], 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("recipe", "gcn"),
        ("hidden", ()),
        ("hidden", "128"),
        ("hidden", 10**9),
        ("alpha", (1, 2)),
        ("alpha", -1),
        ("dropout", 1),
        ("steps", 2.5),
        ("learning_rate", float("nan")),
        ("class_weight", {"a": 2}),
    ],
)
def test_a_bad_value_names_its_keyword(name, value):
    with pytest.raises(InputError, match=f"^{name} is .* Give "):
        Settings(**{name: value})
