"""What the graph says about each node: tables of classes, and the link network fitted to read them.

A node's row holds its label or the teachers' opinion, the mean of those over its neighbours, and the same
from further away. All that a document learns from its links is the mean of their rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse

from nsl_nodenet.serving.link_network import CITED_BY, CITES, OUTSIDE, LinkNetwork
from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.data import TrainingData, among
from nsl_nodenet.training.page_rank import PageRank
from nsl_nodenet.training.sources import CHUNK
from nsl_nodenet.training.teachers import FOLDS, Opinions
from nsl_nodenet.training.validation import Validation, cross_entropy

_BOTH_WAYS, _DIRECTION, _OUTSIDE_IDS = (1, 1, 0), (1, -1, 0), (0, 0, 1)
# The network is fitted on nodes whose labels are hidden, a ninth of the labels at a time.
_GROUPS = 3 * FOLDS
_MOST_EXAMPLES, _MOST_EXAMPLE_CELLS = 12_000, 400_000
# The class-to-class matrix grows with the square of the classes.
_MOST_PAIRED_CLASSES = 150
_PENALTIES = {"trust": 50.0, "offsets": 10.0, "pairs": 10.0}
# A weight that serves one class has fewer examples than one that serves all, and so needs longer steps.
_STEP_SCALES = {"trust": 1.0, "offsets": 5.0, "pairs": 5.0}
# The rows of outside ids are held to this many cells per table, and go to the most cited.
_MOST_OUTSIDE_CELLS = 20_000_000
_FAR_HOPS, _RESTART = 2, 0.15


class Examples(NamedTuple):
    """The arguments of `LinkNetwork`, for some nodes."""

    logits: np.ndarray
    means: np.ndarray
    counts: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(part[rows] for part in self))


@dataclass(frozen=True, eq=False)
class LinkTables:
    """The rows of one graph, given some of its labels.

    Attributes:
        rows: float16 [nodes, tables, classes].
        kept: bool [nodes], if the others stand for new documents. Their links then have no weights.
    """

    links: "Links"
    rows: np.ndarray
    kept: np.ndarray | None = None

    @cached_property
    def _outside_sums(self) -> np.ndarray:
        """[outside ids, tables × classes], over the nodes that cite each."""
        citing = self.links.outside.T.tocsr()
        return np.hstack([citing @ table.astype(np.float32) for table in self.rows.swapaxes(0, 1)])

    @property
    def outside_rows(self) -> np.ndarray:
        """The mean row of the nodes that cite an id, counting for less if they are few."""
        rows = self._outside_sums / (self.links.citers[:, None] + 0.5)
        return rows.reshape(-1, *self.rows.shape[1:]).astype(np.float16)

    def examples(self, rows: np.ndarray, logits: np.ndarray) -> Examples:
        flat = self.rows.reshape(len(self.rows), -1)
        means = np.zeros((len(rows), 3, flat.shape[1]), np.float32)
        counts = np.zeros((len(rows), 3), np.float32)
        for kind, links in zip((CITES, CITED_BY), self.links.of(rows), strict=True):
            if self.kept is not None:
                links.data = self.kept[links.indices].astype(np.float32)
                links.eliminate_zeros()
            if links.nnz:
                counts[:, kind] = np.diff(links.indptr)
                used, links = _compacted(links)
                means[:, kind] = _averaging(links) @ flat[used].astype(np.float32)
        if (cited := self.links.outside[rows]).nnz:
            # The node itself is taken out of each id's row, and an id that only it cites is unknown.
            others = self.links.citers[cited.indices] - 1
            cited.data = np.where(others > 0, 1 / (others + 0.5), 0).astype(np.float32)
            cited.eliminate_zeros()
            counts[:, OUTSIDE] = np.diff(cited.indptr)
            sums = cited @ self._outside_sums - cited.sum(axis=1)[:, None] * flat[rows]
            means[:, OUTSIDE] = sums / np.maximum(counts[:, OUTSIDE, None], 1)
        return Examples(logits, means.reshape(len(rows), 3, *self.rows.shape[1:]), counts)


class Links:
    """The links of the training graph, arranged for spreading classes over them."""

    def __init__(self, data: TrainingData) -> None:
        self.data = data
        outside = sparse.csr_array((data.node_count, 0)) if data.outside is None else data.outside
        citers = np.bincount(outside.indices, minlength=outside.shape[1])
        most = np.argsort(-citers, kind="stable")[: _MOST_OUTSIDE_CELLS // len(data.classes)]
        self.outside_columns = np.sort(most[citers[most] > 0])
        self.outside = sparse.csr_array(outside[:, self.outside_columns], dtype=np.float32)
        self.citers = citers[self.outside_columns].astype(np.float32)

    @cached_property
    def _both_ways(self) -> sparse.csr_array:
        adjacency = self.data.adjacency
        return sparse.csr_array(adjacency.maximum(adjacency.T)) if self.data.directed else adjacency

    def of(self, rows: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The weighted links that these nodes make, and the others that they get."""
        given = self.data.adjacency if self.data.citations is None else self.data.citations
        links = self._both_ways[rows]
        made = sparse.csr_array(links.multiply(given[rows] > 0))
        return made, links - made

    def tables(
        self,
        opinions: Opinions,
        known: np.ndarray,
        fold: int | None = None,
        without: np.ndarray | None = None,
    ) -> LinkTables:
        """With the labels of a bool mask, and elsewhere the opinion of one fold's teachers or of all.

        Args:
            without: Nodes (row numbers) that are to stand for new documents, and so leave no trace.
        """
        data, adjacency, kept = self.data, self.data.adjacency, None
        if without is not None:
            kept = np.bincount(without, minlength=data.node_count) == 0
            adjacency = among(adjacency, kept, kept)
        mean = _averaging(adjacency)
        first = np.empty(data.truth.shape, np.float32)
        for rows in node_runs(first):
            said = to_probabilities(_of_fold(opinions.logits[rows], fold), data.multi)
            first[rows] = np.where(known[rows, None], data.truth[rows], said)
        tables = np.empty((data.node_count, 3, len(data.classes)), np.float16)
        tables[:, 0] = first
        tables[:, 1] = near = mean @ first
        del first
        if opinions.page_rank is not None:
            spread = PageRank(adjacency)(_of_fold(opinions.page_rank, fold))
            tables[:, 2] = to_probabilities(spread, data.multi)
        else:
            far = mean @ near
            for _ in range(_FAR_HOPS):
                far *= np.float32((1 - _RESTART) / _RESTART)
                far += near
                far = mean @ far
                far *= np.float32(_RESTART)
            tables[:, 2] = far
        return LinkTables(self, tables, kept)

    def hidden_examples(self, opinions: Opinions) -> tuple[Validation, Examples]:
        """Training nodes as they look to the network when their own labels are unknown."""
        data, found, examples = self.data, [], []
        wanted = min(_MOST_EXAMPLES, max(2_000, _MOST_EXAMPLE_CELLS // len(data.classes)))
        for group in range(_GROUPS):
            rows = np.flatnonzero(data.train & (opinions.turns % _GROUPS == group))
            rows = rows[:: -(-len(rows) // wanted) or 1]
            known = data.train.copy()
            known[rows] = False
            tables = self.tables(opinions, known, group % FOLDS)
            found.append(rows)
            examples.append(tables.examples(rows, opinions.own(rows, data.train)))
            if sum(map(len, found)) > 0.7 * wanted:
                break
        rows = np.concatenate(found)
        labels = Validation(rows, data.truth[rows].astype(np.float32), data.multi)
        return labels, Examples(*map(np.concatenate, zip(*examples, strict=True)))


def fit_link_network(
    labels: Validation, examples: Examples, validation: Validation, checks: Examples
) -> LinkNetwork:
    """Direction and outside ids are each read only if they lower the loss on the validation nodes."""

    def fitted(*views: Any) -> LinkNetwork:
        (tables, classes), count = examples.means.shape[2:], len(views)
        shapes = {"trust": (2 * count, 1 + 2 * count * tables), "offsets": (2 * count, classes)}
        if classes <= _MOST_PAIRED_CLASSES:
            shapes["pairs"] = (count * classes, classes)
        weights = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        fixed = {"mix": np.array(views, np.float32), "own": np.ones((), np.float32)}
        return _refitted(LinkNetwork(fixed | weights, labels.multi), list(shapes), labels, examples)

    network = fitted(_BOTH_WAYS)
    for view, kind, errors in ((_OUTSIDE_IDS, OUTSIDE, 0), (_DIRECTION, CITED_BY, 2)):
        if examples.counts[:, kind].any():
            wider = fitted(*network.weights["mix"], view)
            # Without validation nodes, outside ids are trusted as far as the training nodes suggest.
            unchecked = kind == OUTSIDE and not len(validation.rows)
            if unchecked or validation.is_better(wider(*checks), network(*checks), errors):
                network = wider
    return _scaled(network, validation, checks)


def validated(network: LinkNetwork, validation: Validation, examples: Examples, refits: bool) -> LinkNetwork:
    """Suited to another model's logits: how far links are trusted and, if it `refits`, which evidence is."""
    network = _scaled(network, validation, examples)
    return _refitted(network, ["trust"], validation, examples) if refits and len(validation.rows) else network


def reads_outside_ids(network: LinkNetwork) -> bool:
    return bool(network.weights["mix"][:, OUTSIDE].any())


def _scaled(network: LinkNetwork, validation: Validation, examples: Examples) -> LinkNetwork:
    own = network.weights["own"] * examples.logits
    factors = validation.blend([own, network(*examples) - own], (1, 1))
    return network.scaled(*factors)


def _refitted(start: LinkNetwork, names: list[str], labels: Validation, examples: Examples) -> LinkNetwork:
    """With the least cross-entropy that the named weights can give, at a price for moving them."""
    evidence, gates, linked = start.inputs(*examples)
    if not labels.multi:  # a softmax ignores what all classes share, and it would only slow the search
        evidence -= evidence.mean(axis=2, keepdims=True)
    ends = np.cumsum([start.weights[name].size for name in names])
    sizes = np.diff(ends, prepend=0)
    scales, penalties = (
        np.repeat([table[name] for name in names], sizes) for table in (_STEP_SCALES, _PENALTIES)
    )

    def network(steps: np.ndarray) -> LinkNetwork:
        parts = zip(names, np.split((scales * steps).astype(np.float32), ends[:-1]), strict=True)
        moved = {name: start.weights[name] + part.reshape(start.weights[name].shape) for name, part in parts}
        return LinkNetwork(start.weights | moved, labels.multi)

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        logits = network(steps).combine(examples.logits, evidence, gates, linked)
        loss, errors = cross_entropy(logits, labels.truth, labels.multi)
        factors = {"trust": (gates, (evidence @ errors[:, :, None])[:, :, 0]), "offsets": (gates, errors)}
        factors["pairs"] = (linked, errors)
        slopes = np.concatenate([factors[name][0].T @ factors[name][1] for name in names], axis=None)
        moves = scales * steps
        return loss + penalties @ moves**2 / 2, scales * (slopes + penalties * moves)

    options = {"maxiter": 40, "ftol": 1e-5}
    best = optimize.minimize(
        loss_and_gradient, np.zeros(ends[-1]), method="L-BFGS-B", jac=True, options=options
    )
    return network(best.x)


def _of_fold(logits: np.ndarray, fold: int | None) -> np.ndarray:
    return logits.mean(axis=1, dtype=np.float32) if fold is None else logits[:, fold].astype(np.float32)


def _averaging(links: sparse.csr_array) -> sparse.csr_array:
    """Each row's weights over their sum."""
    totals = np.maximum(links.sum(axis=1), np.finfo(np.float32).tiny)
    weights = (links.data / np.repeat(totals, np.diff(links.indptr))).astype(np.float32)
    return sparse.csr_array((weights, links.indices, links.indptr), links.shape)


def _compacted(links: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
    """The columns that have an entry, and the matrix of only those."""
    used, positions = np.unique(links.indices, return_inverse=True)
    return used, sparse.csr_array((links.data, positions, links.indptr), (links.shape[0], len(used)))


def node_runs(table: np.ndarray) -> Iterator[np.ndarray]:
    """The row numbers of a [nodes, classes] array, in runs that are cheap to hold."""
    step = max(256, 8 * CHUNK // table.shape[1])
    return (np.arange(start, min(start + step, len(table))) for start in range(0, len(table), step))
