"""Labels that look wrong.

The network has learnt its training labels by heart, wrong ones included, so it cannot judge them. Two
witnesses that never see a node's own label do: the labels of its links, and the class it most resembles.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

from nsl_nodenet.api.report.sample import Sample, dense
from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph import Graph
from nsl_nodenet.metrics import decide

_LEAST_DOUBT = 0.9
_MOST_FITTED_PAIRS = 30_000
_FEWEST_NODES = 20


class Doubt(NamedTuple):
    """`agreeing` of the node's `links` to labelled nodes lead to the class that is most in question."""

    id: str
    given: list[str]
    suggested: list[str]
    agreeing: int
    links: int


def doubtful_labels(sample: Sample, graph: Graph) -> list[Doubt]:
    """The most doubtful first."""
    labels, truth = graph.labels, sample.truth
    if len(truth) < _FEWEST_NODES or truth.all():
        return []
    links = graph.adjacency[sample.rows].sign()
    votes, voters = dense(links @ labels.membership), links @ labels.known
    probabilities = _second_opinion(sample, votes, voters)
    suggested = decide(probabilities, labels.multi)
    gaps = abs(probabilities - truth) * (suggested != truth)
    doubts = gaps.max(axis=1) if labels.multi else gaps.sum(axis=1) / 2
    names = np.array(labels.classes, object)
    return [
        Doubt(
            graph.ids[sample.rows[node]],
            names[truth[node]].tolist(),
            names[suggested[node]].tolist(),
            int(votes[node, (gaps if labels.multi else suggested)[node].argmax()]),
            int(voters[node]),
        )
        for node in np.argsort(-doubts)[: np.count_nonzero(doubts >= _LEAST_DOUBT)]
    ]


def _second_opinion(sample: Sample, votes: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """[nodes, classes]. One small regression over all (node, class) pairs learns whom to trust how far."""
    truth = sample.truth
    resemblance = _resemblance(sample)
    evidence = (
        resemblance - resemblance.mean(axis=1, keepdims=True),
        resemblance - resemblance.max(axis=1, keepdims=True),
        np.log1p(votes),
        np.log1p(voters[:, None] - votes),
        np.broadcast_to(np.log1p(truth.sum(axis=0)), truth.shape),
    )
    pairs = StandardScaler().fit_transform(np.stack(evidence, axis=-1, dtype=float).reshape(truth.size, -1))
    fitted = spread_sample(np.arange(truth.size), _MOST_FITTED_PAIRS)
    regression = LogisticRegression(solver="newton-cholesky").fit(pairs[fitted], truth.ravel()[fitted])
    return regression.predict_proba(pairs)[:, 1].reshape(truth.shape)


def _resemblance(sample: Sample) -> np.ndarray:
    """[nodes, classes]: the cosine between a node and the sum of the class's other members."""
    units, truth = normalize(sample.features), sample.truth
    sums = sparse.csr_array(truth.T, dtype=np.float32) @ units
    products, own = dense(units @ sums.T), (units * units).sum(axis=1)[:, None]
    squares = (sums * sums).sum(axis=1) - truth * (2 * products - own)
    return (products - truth * own) / np.sqrt(np.maximum(squares, 1e-2))
