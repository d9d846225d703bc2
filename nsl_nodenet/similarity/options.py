"""Which pairs of documents to link."""

from dataclasses import dataclass

from nsl_nodenet.errors import InputError, option

DEFAULT_NEIGHBORS = 10
NSL_THRESHOLD = 0.8
# Up to here, comparing every pair takes under a minute.
EXACT_ROWS = 50_000
# The least weight that six decimals can spell.
MIN_WEIGHT = 1e-6


@dataclass(frozen=True)
class LinkOptions:
    """The rule for an edge.

    Attributes:
        neighbors: Link each row to this many of its most similar. None is `DEFAULT_NEIGHBORS`, or no
            limit if there is a threshold.
        threshold: The least cosine of an edge. None admits any above zero.
        exact: Compare every pair, even of more than `EXACT_ROWS` rows.
    """

    neighbors: int | None = None
    threshold: float | None = None
    exact: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.neighbors is not None and self.neighbors < 1:
            raise InputError(
                f"{option('neighbors')} is {self.neighbors}. Give a whole number from 1, such as 10."
            )
        if self.threshold is not None and not -1 <= self.threshold <= 1:
            raise InputError(
                f"{option('threshold')} is {self.threshold}. Give a cosine from -1 to 1, such as 0.8."
            )
        if not 0 <= self.seed < 2**31:
            raise InputError(f"{option('seed')} is {self.seed}. Give a whole number from 0 to {2**31 - 1}.")

    @property
    def count(self) -> int | None:
        return self.neighbors or (DEFAULT_NEIGHBORS if self.threshold is None else None)

    @property
    def floor(self) -> float:
        return MIN_WEIGHT if self.threshold is None else self.threshold
