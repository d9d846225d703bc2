"""Where the encoded features of the training graph's nodes come from."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np

# Nodes per forward pass when predicting, which bounds the memory of hidden layers.
CHUNK = 32_768


class Pool(NamedTuple):
    """The seeds of one mini-batch, and the nodes whose features are at hand to be their neighbours.

    Attributes:
        rows: The node of each row of `features`, seeds first; None if `features` holds every node.
    """

    seeds: np.ndarray
    rows: np.ndarray | None
    features: Any


class Nodes(Protocol):
    """Encoded features, in memory or streamed from packed records."""

    count: int
    width: int

    def take(self, rows: np.ndarray) -> Any:
        """The features of those nodes, in that order."""
        ...

    def chunks(self) -> Iterator[tuple[np.ndarray, Any]]:
        """Every node once, as (rows, features)."""
        ...

    def pools(self, active: np.ndarray, size: int, seed: int, part: int, parts: int) -> Iterator[Pool]:
        """Endless shuffled passes over this part of the `active` nodes (a bool mask), `size` at a time."""
        ...


class NodesInMemory:
    def __init__(self, features: Any) -> None:
        self._features = features
        self.count, self.width = features.shape

    def take(self, rows: np.ndarray) -> Any:
        return self._features[rows]

    def chunks(self) -> Iterator[tuple[np.ndarray, Any]]:
        for start in range(0, self.count, CHUNK):
            yield np.arange(start, min(start + CHUNK, self.count)), self._features[start : start + CHUNK]

    def pools(self, active: np.ndarray, size: int, seed: int, part: int, parts: int) -> Iterator[Pool]:
        rows = np.flatnonzero(active)
        for epoch in count():
            order = np.random.default_rng([seed, epoch]).permutation(rows)
            share = order[part % len(rows) :: parts]
            for seeds in np.array_split(share, max(1, round(len(share) / size))):
                yield Pool(seeds, None, self._features)
