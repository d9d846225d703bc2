"""Seeded citation-like graphs of any size, on which neither features nor links alone are enough.

Nodes form small communities. Most links stay inside one, and most of its members share a class, so
links mislead about the others. Class sizes and degrees are skewed.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

CLASSES = 40
COMMUNITY_SIZE = 50
# The shares of nodes that have their community's class, and of links that stay in a community.
LOYAL_NODES, INNER_LINKS = 0.65, 0.75
# The length of a class's mean, beside noise of 1 in every direction. Alone it tells about 6 nodes in 10.
DENSE_SIGNAL = 2.3
WORDS_PER_NODE, WORDS_PER_CLASS, TOPICAL_WORDS = 80, 200, 0.045


def write_dense(path: Path, node_count: int, edge_count: int, width: int = 128, seed: int = 0) -> None:
    """Writes an .npz file of Gaussian features around each class's mean."""
    rng = np.random.default_rng(seed)
    labels, edges = _structure(node_count, edge_count, rng)
    means = rng.standard_normal((CLASSES, width), np.float32)
    means *= DENSE_SIGNAL / np.linalg.norm(means, axis=1, keepdims=True)
    features = rng.standard_normal((node_count, width), np.float32)
    features += means[labels]
    np.savez(path, node_features=features, node_labels=labels, edges=edges)


def write_sparse(path: Path, node_count: int, edge_count: int, width: int = 14_000, seed: int = 0) -> None:
    """Writes an .npz file of binary bags of words: a few of the class's own, the rest by Zipf's law."""
    rng = np.random.default_rng(seed)
    labels, edges = _structure(node_count, edge_count, rng)
    rows = np.repeat(np.arange(node_count), WORDS_PER_NODE)
    words = rng.choice(width, len(rows), p=_zipf(width, offset=20))
    topical = np.flatnonzero(rng.random(len(rows)) < TOPICAL_WORDS)
    topics = rng.integers(width, size=(CLASSES, WORDS_PER_CLASS))
    words[topical] = topics[labels[rows[topical]], rng.integers(WORDS_PER_CLASS, size=len(topical))]
    matrices = {
        "attr": sparse.csr_array((np.ones(len(rows), bool), (rows, words)), (node_count, width)),
        "adj": sparse.csr_array((np.ones(edge_count, bool), tuple(edges.T)), (node_count, node_count)),
    }
    parts = {
        f"{name}_{part}": getattr(matrix.astype(np.float32), part)
        for name, matrix in matrices.items()
        for part in ("data", "indices", "indptr", "shape")
    }
    np.savez(path, labels=labels, **parts)


def _structure(node_count: int, edge_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Labels [nodes] and edges [edges, 2], in an order that tells nothing."""
    shares = _zipf(CLASSES, offset=5)
    community = np.arange(node_count) // COMMUNITY_SIZE
    usual = rng.choice(CLASSES, community[-1] + 1, p=shares)[community]
    labels = np.where(rng.random(node_count) < LOYAL_NODES, usual, rng.choice(CLASSES, node_count, p=shares))

    fame = rng.pareto(1.5, node_count) + 1
    sources = rng.integers(node_count, size=edge_count)
    fellows = community[sources] * COMMUNITY_SIZE + rng.integers(COMMUNITY_SIZE, size=edge_count)
    strangers = rng.choice(node_count, edge_count, p=fame / fame.sum())
    targets = np.where(rng.random(edge_count) < INNER_LINKS, fellows % node_count, strangers)
    order = rng.permutation(node_count)
    return labels[order], np.argsort(order)[np.stack([sources, targets], axis=1)]


def _zipf(count: int, offset: int) -> np.ndarray:
    weights = 1 / (np.arange(count) + offset)
    return weights / weights.sum()
