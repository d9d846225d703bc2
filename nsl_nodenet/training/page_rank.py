"""The PageRank teacher: a linear model trained through the graph, which puts unlabelled nodes to use.

Its logits are spread by personalised PageRank before they meet the labels (Gasteiger et al. 2019).
A step is a few sparse products, so it runs on SciPy and has nothing to trace.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.batches import without_some
from nsl_nodenet.training.optimizers import BETA_1, BETA_2, centre_and_length

_HOPS, _RESTART = 7, 0.1
_STEPS, _RATE, _DECAY = 30, 0.4, 0.01
# The weight of having every node, under dropout, agree with the model's own confident answer.
_CONSISTENCY = 0.5


class PageRank:
    """Spreads values [nodes, any] over a graph, normalised as a GCN's is."""

    def __init__(self, adjacency: sparse.csr_array) -> None:
        self._adjacency = adjacency
        self._scales = ((adjacency.sum(axis=1) + 1) ** -0.5).astype(np.float32)[:, None]

    def __call__(self, values: np.ndarray, backwards: bool = False) -> np.ndarray:
        if not self._adjacency.nnz:
            return values
        adjacency = self._adjacency.T if backwards else self._adjacency
        # Working on scaled values saves a scaling per hop.
        scaled = values * self._scales
        kept, onward = np.float32(_RESTART) * scaled, np.float32(1 - _RESTART) * self._scales**2
        for _ in range(_HOPS):
            scaled += adjacency @ scaled
            scaled *= onward
            scaled += kept
        return scaled / self._scales


def nodes_near(adjacency: sparse.csr_array, seeds: np.ndarray, present: np.ndarray, count: int) -> np.ndarray:
    """`count` present nodes: some `seeds` (row numbers), and those that a walk from them soon meets."""
    if count >= present.sum():
        return np.flatnonzero(present)
    start = np.zeros((len(present), 1), np.float32)
    start[np.random.default_rng(0).permutation(seeds)[: max(1, count // 4)]] = 1
    nearness = (PageRank(adjacency)(start) + start)[:, 0] + present
    return np.sort(np.argsort(-nearness, kind="stable")[:count])


def fit_page_rank(
    features: Any,
    adjacency: sparse.csr_array,
    truth: np.ndarray,
    taught: np.ndarray,
    multi: bool,
    word_dropout: float = 0.0,
    seed: int = 0,
) -> Callable[[Any], np.ndarray]:
    """One model for each column of `taught`, bool [nodes, folds], from the labels that the column marks.

    Returns:
        The function from any nodes' features to their logits [nodes, folds, classes], before spreading.
    """
    used = np.arange(features.shape[1])
    if sparse.issparse(features):
        # A term that only one of these nodes has could only be learnt by heart.
        used = used[np.bincount(features.indices, minlength=len(used)) > 1]
        features = features[:, used]
    spread, rng = PageRank(adjacency), np.random.default_rng(seed)
    shape, label_count = (*taught.shape, truth.shape[1]), max(1.0, float(taught.sum(axis=0).mean()))
    label_weights = (taught / label_count).astype(np.float32)[:, :, None]
    length = centre_and_length(features)[1]
    # With several labels, most are absent from most nodes, which the bias is there to say.
    shares = (truth[taught.any(axis=1)].sum(axis=0) + 0.5) / (taught.any(axis=1).sum() + 1)
    prior = np.tile(np.log(shares / (1 - shares) if multi else shares), shape[1]).astype(np.float32)

    def probabilities(rows: Any, sharpness: float = 1) -> np.ndarray:
        logits = spread(rows @ kernel) + prior
        return to_probabilities(sharpness * logits.reshape(-1, shape[2]), multi).reshape(shape)

    kernel = np.zeros((len(used), shape[1] * shape[2]), np.float32)
    mean, square, confident = np.zeros_like(kernel), 0.0, None
    for step in range(1, _STEPS + 1):
        seen = without_some(features, word_dropout, rng) if word_dropout else features
        answers = probabilities(seen)
        errors = (answers - truth[:, None]) * label_weights
        if step > 4 and step % 4 == 1 and adjacency.nnz:
            confident = probabilities(features, sharpness=1 if multi else 2)
        if confident is not None:
            errors += np.float32(_CONSISTENCY * min(1, 2 * step / _STEPS) / shape[0]) * (answers - confident)
        errors = spread(errors.reshape(shape[0], -1), backwards=True)
        gradient = seen.T @ errors
        gradient += np.float32(_DECAY * length**2 / label_count) * kernel
        # Adam with one rate for all weights, so that rare terms keep small ones.
        mean *= np.float32(BETA_1)
        mean += gradient
        square += (1 - BETA_2) * (float(np.vdot(gradient, gradient)) / max(gradient.size, 1) - square)
        rate = _RATE / length * min(1, 2.2 - 2 * step / _STEPS)
        kernel -= np.float32((1 - BETA_1) * rate / (np.sqrt(square / (1 - BETA_2**step)) + 1e-12)) * mean
    return lambda rows: (rows[:, used] @ kernel + prior).reshape(-1, *shape[1:])
