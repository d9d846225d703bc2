"""The parts a node can play in training, and how a user asks for them to be dealt."""

from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral

from nsl_nodenet.errors import InputError, option

SPLIT_METHODS = ("random", "time", "nsl", "public")


class Role(IntEnum):
    """Packed records store these numbers."""

    UNLABELLED = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3  # in the training graph, without its label
    NEW = 4  # removed with its edges before anything is fitted


@dataclass(frozen=True)
class SplitOptions:
    """How to deal the labelled nodes.

    Attributes:
        method: One of `SPLIT_METHODS`. None takes the split that packed records or a split
            column bring, and otherwise `time` for dated documents and `random` for others.
        test_size: The share held out for testing, halved between in-graph and new nodes.
        validation_size: The share of the remaining labels that selects settings.
        labelled: If set, training and validation keep only this share of all labels.
    """

    method: str | None = None
    test_size: float = 0.2
    validation_size: float = 0.15
    labelled: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in (None, *SPLIT_METHODS):
            raise InputError(f"Unknown split {self.method!r}. Choose from {', '.join(SPLIT_METHODS)}.")
        for name, share in (("test_size", self.test_size), ("validation_size", self.validation_size)):
            if share is None or not 0 <= share < 1:
                raise InputError(
                    f"{option(name)} is {share}. Give a fraction from 0 to below 1, such as 0.2."
                )
        if self.labelled is not None and not 0 < self.labelled <= 1:
            raise InputError(f"{option('labelled')} is {self.labelled}. Give a fraction above 0, up to 1.")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**31:
            raise InputError(f"{option('seed')} is {self.seed}. Give a whole number from 0 to {2**31 - 1}.")
        object.__setattr__(self, "seed", int(self.seed))  # the model card cannot store NumPy's integers
