"""Turning an objective into batches. The full graph is simply one batch, repeated."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.models.objective import Batch
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.tf_import import tf
from nsl_nodenet.training.sources import Features, Sampler, Seeds


@dataclass(frozen=True, eq=False)
class Objective:
    """What to learn, over the whole graph. `edges`, `targets`, `weights` and `hints` are those of `Batch`.

    Attributes:
        present: bool [nodes]: those of a full-graph batch.
        chances: [nodes], each node's chance of being a seed in a pass of mini-batches. A bool mask will do.
        fanouts: Neighbours sampled at each hop of a mini-batch.
        word_dropout: The share of a node's filled features that a mini-batch leaves out.
    """

    features: Features
    edges: sparse.csr_array
    targets: np.ndarray
    weights: np.ndarray
    present: np.ndarray
    chances: np.ndarray
    fanouts: tuple[float, ...] = ()
    hints: np.ndarray | None = None
    word_dropout: float = 0.0

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.edges.sum(axis=1)

    def whole(self, scale: float) -> Batch:
        rows = np.flatnonzero(self.present)
        return self._batch(rows, len(rows), self.features.take(rows), self.edges[rows][:, rows], scale)

    def batches(self, size: int, seed: int, start: int, part: int, parts: int) -> Iterator[Batch]:
        """One replica's batches from step `start` on. `size` counts seeds over all `parts` replicas."""
        sampler = Sampler(self.chances, max(1, size // parts), seed, part, parts, bool(self.fanouts))
        share = self.chances.sum() / parts
        return _one_ahead(
            self._sampled(seeds, share, np.random.default_rng([seed, step, part]))
            for step, seeds in zip(count(start), islice(self.features.passes(sampler), start, None))
        )

    def _sampled(self, seeds: Seeds, share: float, rng: np.random.Generator) -> Batch:
        if (at_hand := seeds.at_hand) is None:
            rows, edges = sample_neighborhood(self.edges, self._totals, seeds.rows, self.fanouts, rng)
            features = seeds.features[rows]
        else:
            among, first = self.edges[at_hand][:, at_hand], np.arange(len(seeds.rows))
            local, edges = sample_neighborhood(among, self._totals[at_hand], first, self.fanouts, rng)
            rows, features = at_hand[local], seeds.features[local]
        if self.word_dropout:
            features = without_some(features, self.word_dropout, rng)
        return self._batch(rows, len(seeds.rows), features, edges, share / len(seeds.rows))

    def _batch(self, rows: np.ndarray, seed_count: int, features: Any, edges: Any, scale: float) -> Batch:
        weights = self.weights[rows].astype(np.float32)
        weights[seed_count:] = 0
        hints = np.zeros((len(rows), 0)) if self.hints is None else self.hints[rows]
        tensors = map(to_tensor, (features, edges, self.targets[rows], weights, hints))
        return Batch._make([*tensors, tf.constant(scale, tf.float32)])


def without_some(features: Any, rate: float, rng: np.random.Generator) -> Any:
    """Dropout on a dense or sparse matrix. Dropped sparse entries are removed, so they cost nothing later."""
    if not sparse.issparse(features):
        return features * (rng.random(features.shape, np.float32) >= rate) / np.float32(1 - rate)
    kept = np.flatnonzero(rng.random(features.nnz, np.float32) >= rate)
    starts = np.searchsorted(kept, features.indptr).astype(features.indices.dtype)
    values = features.data[kept] / np.float32(1 - rate)
    return sparse.csr_array((values, features.indices[kept], starts), features.shape)


def _one_ahead(endless: Iterator[Batch]) -> Iterator[Batch]:
    """Assembles the next batch while TensorFlow, which lets go of the GIL, runs this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, endless)
        while True:
            batch, coming = coming.result(), thread.submit(next, endless)
            yield batch


def sample_neighborhood(
    edges: sparse.csr_array,
    totals: np.ndarray,
    seeds: np.ndarray,
    fanouts: Sequence[float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, sparse.csr_array]:
    """The batch's nodes, seeds first, and the edges among them, in time that does not depend on hubs.

    Every node keeps its total edge weight: it goes to the sampled neighbours or, if there are none,
    to a self-loop. So a GNN sees true degrees, and a distance term is unchanged on average.

    Args:
        totals: Each node's total edge weight in the whole graph.
        fanouts: Neighbours per node at each hop. Below 1, the chance of getting one neighbour, whose
            weight grows to match.
    """
    rows, frontier = seeds, np.arange(len(seeds))
    sources, targets, weights = [frontier[:0]], [frontier[:0]], [np.zeros(0)]
    for fanout in fanouts:
        if fanout < 1:
            frontier = frontier[rng.random(len(frontier)) < fanout]
        owners, picks = _pick_edges(edges, rows[frontier], max(1, int(fanout)), rng)
        picked = edges.data[picks]
        sums = np.maximum(np.bincount(owners, picked), np.finfo(np.float32).tiny)
        sources.append(frontier[owners])
        targets.append(edges.indices[picks])
        weights.append(picked / sums[owners] * totals[rows[sources[-1]]] / min(fanout, 1))
        reached = np.setdiff1d(targets[-1], rows)
        frontier = np.arange(len(rows), len(rows) + len(reached))
        rows = np.concatenate([rows, reached])

    leaves = np.flatnonzero(np.bincount(np.concatenate(sources), minlength=len(rows)) == 0)
    order = np.argsort(rows)
    positions = order[np.searchsorted(rows[order], np.concatenate(targets))]
    ends = (np.concatenate([*sources, leaves]), np.concatenate([positions, leaves]))
    data = np.concatenate([*weights, totals[rows[leaves]]]).astype(np.float32)
    return rows, sparse.csr_array((data, ends), shape=(len(rows), len(rows)))


def _pick_edges(
    edges: sparse.csr_array, nodes: np.ndarray, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `limit` evenly spaced edges of each node, from a random start: (index in `nodes`, edge)."""
    degrees = edges.indptr[nodes + 1] - edges.indptr[nodes]
    counts = np.minimum(degrees, limit)
    owners = np.repeat(np.arange(len(nodes)), counts)
    ranks = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    starts = (rng.random(len(nodes)) * degrees).astype(np.int64)
    offsets = (starts[owners] + ranks * degrees[owners] // counts[owners]) % degrees[owners]
    return owners, edges.indptr[nodes][owners] + offsets
