"""Turning a task into batches. The full graph is simply one batch, repeated."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, repeat
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.models.objective import Batch
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.tf_import import tf
from nsl_nodenet.training.nodes import Draw, Nodes, Pool
from nsl_nodenet.training.sampling import sample_neighborhood


@dataclass(frozen=True, eq=False)
class Task:
    """What to learn, over the whole graph. The fields are those of `Batch`.

    Attributes:
        fanouts: Neighbours sampled at each hop when it is learnt in mini-batches.
        chances: [nodes], each node's chance of being a seed in a pass of mini-batches. A bool mask will do.
    """

    nodes: Nodes
    edges: sparse.csr_array
    targets: np.ndarray
    weights: np.ndarray
    chances: np.ndarray
    fanouts: tuple[float, ...]
    hints: np.ndarray | None = None

    @cached_property
    def totals(self) -> np.ndarray:
        return self.edges.sum(axis=1)

    @cached_property
    def whole(self) -> Batch:
        rows = np.arange(self.nodes.count)
        return self._batch(rows, len(rows), self.nodes.take(rows), self.edges, 1.0)

    def around(self, seeds: np.ndarray) -> Batch:
        """One fixed batch with these nodes first, for validation."""
        rows, edges = sample_neighborhood(
            self.edges, self.totals, seeds, self.fanouts, np.random.default_rng(0)
        )
        return self._batch(rows, len(seeds), self.nodes.take(rows), edges, 1.0)

    def batches(self, size: int | None, seed: int, start: int, part: int, parts: int) -> Iterator[Batch]:
        """One replica's batches from step `start` on. `size` counts seeds over all `parts` replicas."""
        if size is None:
            return repeat(self.whole)
        pools = self.nodes.pools(
            Draw(self.chances, max(1, size // parts), seed, part, parts, bool(self.fanouts))
        )
        share = self.chances.sum() / parts
        return _one_ahead(
            self._sampled(pool, share, np.random.default_rng([seed, step, part]))
            for step, pool in zip(count(start), islice(pools, start, None))
        )

    def _sampled(self, pool: Pool, share: float, rng: np.random.Generator) -> Batch:
        if pool.rows is None:
            rows, edges = sample_neighborhood(self.edges, self.totals, pool.seeds, self.fanouts, rng)
            features = pool.features[rows]
        else:
            at_hand, seeds = self.edges[pool.rows][:, pool.rows], np.arange(len(pool.seeds))
            local, edges = sample_neighborhood(at_hand, self.totals[pool.rows], seeds, self.fanouts, rng)
            rows, features = pool.rows[local], pool.features[local]
        return self._batch(rows, len(pool.seeds), features, edges, share / len(pool.seeds))

    def _batch(self, rows: np.ndarray, seed_count: int, features: Any, edges: Any, scale: float) -> Batch:
        weights = self.weights[rows]
        weights[seed_count:] = 0
        hints = np.zeros((len(rows), 0)) if self.hints is None else self.hints[rows]
        tensors = map(to_tensor, (features, edges, self.targets[rows], weights, hints))
        return Batch._make([*tensors, tf.constant(scale, tf.float32)])


def _one_ahead(endless: Iterator[Batch]) -> Iterator[Batch]:
    """Assembles the next batch while TensorFlow, which lets go of the GIL, runs this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, endless)
        while True:
            batch, coming = coming.result(), thread.submit(next, endless)
            yield batch
