"""Where the encoded features of the training graph's nodes come from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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


@dataclass(frozen=True, eq=False)
class Draw:
    """How one replica draws the seeds of its mini-batches.

    Attributes:
        chances: [nodes], from 0 to 1: each node's chance of being a seed in a pass.
        size: Seeds per batch.
        part, parts: Which share of each pass is this replica's.
        neighbors: Whether the seeds' neighbours will be wanted.
    """

    chances: np.ndarray
    size: int
    seed: int
    part: int = 0
    parts: int = 1
    neighbors: bool = True

    @cached_property
    def _candidates(self) -> np.ndarray:
        return np.flatnonzero(self.chances)

    def seeds(self, epoch: int) -> np.ndarray:
        """Those of one pass, over all replicas, in a random order."""
        rng = np.random.default_rng([self.seed, epoch])
        order = rng.permutation(self._candidates)
        return order[rng.random(len(order)) < self.chances[order]]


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

    def pools(self, draw: Draw) -> Iterator[Pool]:
        """Endless shuffled passes over the nodes."""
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

    def pools(self, draw: Draw) -> Iterator[Pool]:
        for epoch in count():
            order = draw.seeds(epoch)
            share = order[draw.part % len(order) :: draw.parts]
            for seeds in np.array_split(share, max(1, round(len(share) / draw.size))):
                yield Pool(seeds, None, self._features)
