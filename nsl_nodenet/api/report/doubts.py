"""Labels that look wrong.

The network has learnt its training labels by heart, wrong ones included, so it cannot judge them. Two kinds
of evidence that never include a node's own label can: its links' labels, and the class it most resembles.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph import Graph
from nsl_nodenet.metrics import decide

_LEAST_DOUBT = 0.9
_MOST_FITTED_PAIRS = 30_000
_FEWEST_NODES = 20


def doubtful_labels(graph: Graph, rows: np.ndarray, features: Any) -> pa.Table:
    """Among these labelled nodes, the most doubtful first.

    `agreeing_links` of a node's `labelled_links` lead to the likeliest class that it lacks.
    """
    labels, links = graph.labels, graph.adjacency[rows].sign()
    truth = labels.membership[rows].toarray()
    votes, voters = (links @ labels.membership).toarray(), links @ labels.known
    judged = len(truth) >= _FEWEST_NODES and not truth.all()
    probabilities = _class_probabilities(features, truth, votes, voters) if judged else truth.astype(float)
    suggested = decide(probabilities, labels.multi)
    # An unlikely label is not enough, since every rare one is unlikely: another must be likely in its place.
    lacking = probabilities * ~truth
    doubts = (lacking.max(axis=1) + 1 - probabilities.min(axis=1, where=truth, initial=1)) / 2
    nodes = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts >= _LEAST_DOUBT)]

    def named(chosen: np.ndarray) -> pa.Array:
        names = [[labels.classes[code] for code in np.flatnonzero(row)] for row in chosen[nodes]]
        lists = pa.array(names, pa.list_(pa.string()))
        return lists if labels.multi else lists.flatten()

    return pa.table(
        {
            "id": pa.array(graph.ids[rows[nodes]], pa.string()),
            "label": named(truth),
            "suggested": named(suggested),
            "doubt": doubts[nodes].astype(np.float32),
            "agreeing_links": votes[nodes, lacking[nodes].argmax(axis=1)].astype(int),
            "labelled_links": voters[nodes].astype(int),
        }
    )


def _class_probabilities(
    features: Any, truth: np.ndarray, votes: np.ndarray, voters: np.ndarray
) -> np.ndarray:
    """[nodes, classes]. One small regression over (node, class) pairs learns how far to trust each sign."""
    resemblance = _resemblance(features, truth)
    evidence = (
        resemblance - resemblance.mean(axis=1, keepdims=True),
        resemblance - resemblance.max(axis=1, keepdims=True),
        np.log1p(votes),
        np.log1p(voters[:, None] - votes),
        np.broadcast_to(np.log1p(truth.sum(axis=0)), truth.shape),
    )
    fitted = np.unravel_index(spread_sample(np.arange(truth.size), _MOST_FITTED_PAIRS), truth.shape)
    scaler = StandardScaler()
    pairs = scaler.fit_transform(np.stack([each[fitted] for each in evidence], axis=1, dtype=float))
    regression = LogisticRegression(solver="newton-cholesky").fit(pairs, truth[fitted])
    # Summed sign by sign, since a table of all pairs would be five times the size.
    weights = regression.coef_[0] / scaler.scale_
    logits = sum(weight * each for weight, each in zip(weights, evidence, strict=True))
    return special.expit(logits + regression.intercept_ - weights @ scaler.mean_)


def _resemblance(features: Any, truth: np.ndarray) -> np.ndarray:
    """[nodes, classes]: the cosine between a node and the sum of the class's other members."""
    units = normalize(features)
    sums = sparse.csr_array(truth.T, dtype=np.float32) @ units
    products, own = units @ sums.T, (units * units).sum(axis=1)[:, None]
    products = products.toarray() if sparse.issparse(products) else products
    squares = (sums * sums).sum(axis=1) - truth * (2 * products - own)
    return (products - truth * own) / np.sqrt(np.maximum(squares, 1e-2))
