"""The neighbourhood of a mini-batch's seeds, sampled in time that does not depend on hubs' degrees."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse


def sample_neighborhood(
    edges: sparse.csr_array,
    totals: np.ndarray,
    seeds: np.ndarray,
    fanouts: Sequence[float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, sparse.csr_array]:
    """The batch's nodes, seeds first, and the edges among them.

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
