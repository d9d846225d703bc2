"""The choices and names that packing shares with its users. Light enough for `--help` to import."""

import importlib.util
from collections.abc import Sequence

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.split_options import Role

ENGINES = ("local", "nsl", "beam")
DEFAULT_MAX_NEIGHBORS = 5
NEIGHBOR_PREFIX = "NL_nbr_"
# Beside each neighbour in a batch: how many of the edge's two ends have no label.
UNLABELLED_ENDS = "NL_unlabelled_ends"
# What a file's name, or a cell of a split column, may call each part.
PART_WORDS = {
    Role.TRAIN: "train training",
    Role.VALIDATION: "validation validate valid val dev development eval",
    Role.TEST: "test testing holdout heldout",
}


def check_options(max_neighbors: int | None, engine: str = "local", beam_options: Sequence[str] = ()) -> None:
    if max_neighbors is not None and max_neighbors < 0:
        raise InputError(f"{option('max_neighbors')} is {max_neighbors}. Give 0 or more.")
    if engine not in ENGINES:
        raise InputError(f"Unknown engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    if beam_options and engine != "beam":
        raise InputError(
            f"Beam options were given without {option('engine', 'beam')}. Add it, or leave them out."
        )
    if engine == "beam" and importlib.util.find_spec("apache_beam") is None:
        raise InputError(
            "The beam engine needs Apache Beam. Install it with: pip install 'nsl-nodenet[beam]'"
        )
