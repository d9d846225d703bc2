"""What a node's neighbourhood says about its class. Its own label is left out, so it can be trained on."""

import numpy as np
from scipy import sparse


def label_hints(adjacency: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """[nodes, 2 × classes] for `HopNetwork`: the mean of `labels` one and two hops away."""
    return np.hstack(_hop_means(adjacency, labels))


def opinion_hints(adjacency: sparse.csr_array, opinions: np.ndarray, usual_degree: float) -> np.ndarray:
    """[nodes, 2 × classes + 1] for `HintNetwork`: those means, and the degree against the usual one."""
    degrees = np.log((1 + np.diff(adjacency.indptr)) / (1 + usual_degree), dtype=np.float32)
    return np.hstack([*_hop_means(adjacency, opinions), degrees[:, None] / 2])


def _hop_means(adjacency: sparse.csr_array, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    totals = adjacency.sum(axis=1)
    shares = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)[:, None]
    returning = shares * (adjacency.multiply(adjacency.T) @ shares)
    # In place, as these are among the largest arrays of a fit.
    near = adjacency @ values
    near *= shares
    far = adjacency @ near
    far *= shares
    far -= returning * values
    return near, far
