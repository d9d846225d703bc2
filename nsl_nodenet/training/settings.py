"""Everything a user can set about a fit. Python, the command line and the model card share it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

from nsl_nodenet.errors import InputError, option

RECIPES: dict[str, dict[str, Any]] = {
    "auto": {"batch_norm": False},
    "paper": {"alpha": (3.0, 3.0, 3.0), "scaling": "none"},
    "ngl": {
        "alpha": (0.1, 0.1, 0.1),
        "distance": "l2",
        "batch_norm": False,
        "dropout": 0.0,
        "scaling": "none",
    },
    "mlp": {"alpha": (0.0, 0.0, 0.0)},
}
_SHARED: dict[str, Any] = {"distance": "cosine", "batch_norm": True}

CHOICES: dict[str, tuple[str, ...]] = {
    "recipe": tuple(RECIPES),
    "distance": ("cosine", "l1", "l2"),
    "layer": ("latent", "logits"),
    "scaling": ("none", "tfidf", "modified-tfidf", "unit", "standard"),
    "class_weight": ("none", "balanced"),
}

# The settings that are tuples, and how often a lone value is repeated.
_REPEATS = {"hidden": 1, "alpha": 3}


def _plain(value: Any) -> Any:
    """NumPy's values as Python's, which the model card can store."""
    return value.tolist() if hasattr(value, "tolist") else value


def _whole(value: Any) -> bool:
    return hasattr(value, "__index__") and value >= 1


_RANGES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "hidden": (
        lambda v: 1 <= len(v) <= 16 and all(_whole(w) and w <= 16_384 for w in v),
        "1 to 16 widths, each from 1 to 16,384",
    ),
    "dropout": (lambda v: 0 <= v < 1, "a fraction from 0 to below 1"),
    "alpha": (lambda v: len(v) == 3 and all(0 <= a < math.inf for a in v), "one or three numbers, 0 or more"),
    "steps": (_whole, "a whole number, 1 or more"),
    "learning_rate": (lambda v: 0 < v < math.inf, "a number above 0"),
    "weight_decay": (lambda v: 0 <= v < math.inf, "a number, 0 or more"),
    "batch_size": (_whole, "a whole number, 1 or more"),
    "tune": (lambda v: 0 <= v < math.inf, "a number of seconds"),
}


@dataclass(frozen=True)
class Settings:
    """None leaves a setting to the recipe, which may choose it from the data. See docs/method.md.

    Attributes:
        hidden: The widths of the hidden layers.
        alpha: The graph term's strength on labelled–labelled, labelled–unlabelled and
            unlabelled–unlabelled edges, or one number for all three.
        layer: Where the graph term applies.
        batch_size: Trains everything on mini-batches of this many nodes.
        refit: Whether to train on briefly with the validation labels, once they have selected.
        tune: Seconds for a further search of settings.
        links: Whether the model holds a row per known id, so that it can use a new document's links.
        text_model: A sentence encoder, by name or folder, whose vectors join the features of text.
    """

    recipe: str = "auto"
    hidden: tuple[int, ...] | None = None
    dropout: float | None = None
    batch_norm: bool | None = None
    alpha: Any = None
    distance: str | None = None
    layer: str = "latent"
    scaling: str | None = None
    class_weight: str = "none"
    steps: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    refit: bool = True
    tune: float = 0.0
    links: bool = True
    text_model: str | None = None

    def __post_init__(self) -> None:
        for each in fields(self):
            value = _plain(getattr(self, each.name))
            if value is None:
                value = each.default
            else:
                if each.name in _REPEATS:
                    values = tuple(map(_plain, value)) if isinstance(value, list | tuple) else (value,)
                    value = values * _REPEATS[each.name] if len(values) == 1 else values
                _check(each.name, value)
            object.__setattr__(self, each.name, value)

    def resolved(self) -> "Settings":
        """With the recipe's fixed values filled in."""
        defaults = _SHARED | RECIPES[self.recipe]
        return replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )


def _check(name: str, value: Any) -> None:
    if name in CHOICES:
        valid, expected = value in CHOICES[name], f"one of {', '.join(CHOICES[name])}"
    elif name in _RANGES:
        accepts, expected = _RANGES[name]
        try:
            valid = accepts(value)
        except TypeError:
            valid = False
    else:
        return
    if not valid:
        raise InputError(f"{option(name)} is {value!r}. Give {expected}.")
