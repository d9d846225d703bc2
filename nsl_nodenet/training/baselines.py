"""What the recipes are set beside: linear models and GNNs, on the same labels."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph import Graph, Kind, Role, Split
from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.data import TrainingData, encode, fit_encoder, scalings_for, training_data
from nsl_nodenet.training.plan import Schedule, in_batches, spare_share
from nsl_nodenet.training.sources import Features, NodeSource

Answers = dict[str, tuple[np.ndarray, np.ndarray]]

_STRENGTHS = {"logistic": (0.3, 1, 3, 10, 30, 100), "linear-svm": (0.03, 0.1, 0.3, 1, 3)}
# The report's linear model learns at most this many stored values times classes.
_QUICK_CELLS = 60_000_000
_CUTOFFS = np.linspace(-1, 0.2, 13)
# A GNN's mini-batches are mostly neighbours, so they pay off later than those that hold seeds alone.
_FULL_GRAPH_NODES = 40_000
_UNSEEN_LOGIT = -20.0


def baseline(method: str, source: NodeSource, split: Split, seed: int) -> Answers:
    """By situation, the labelled held-out rows and their probabilities over all the graph's classes.

    Each method selects on the validation nodes, and then learns them too where the split allows it.
    """
    graph, data = source.graph, training_data(source.graph, replace(split, dealt=False))
    if method not in ("logistic", "linear-svm", "linear-svm-links"):
        return _answers(graph, split, data, _gnn_logits(method, source, data, seed), "new_linked")
    kind, linked = method.removesuffix("-links"), method.endswith("-links")
    matrix = _plain_features(graph, data) if kind == "linear-svm" else None
    if matrix is None:
        matrix = fit_encoder(source, data, scalings_for(source, data)[0]).transform(graph.columns)

    def inputs(known: np.ndarray) -> Any:
        return _with_link_labels(matrix, graph, data, known, slice(None)) if linked else matrix

    validation, strength, shift = data.labelled(data.validation), 1.0, 0.0
    if len(validation.rows):
        given, trials = inputs(data.train), list[tuple[float, float, float, float]]()
        for tried in _STRENGTHS[kind]:
            logits = _linear(kind, tried, given[data.train], data.truth[data.train], data.multi)(
                given[validation.rows]
            )
            loss = validation.calibrated_loss(logits)
            if data.multi:
                trials += [
                    (-_micro_f1(logits > cut, validation.truth > 0), loss, tried, cut) for cut in _CUTOFFS
                ]
            else:
                right = validation.truth[np.arange(len(logits)), logits.argmax(axis=1)].mean()
                trials.append((0 if kind == "logistic" else -right, loss, tried, 0.0))
        *_, strength, shift = min(trials)
    given = inputs(data.learnable)
    logits = (
        _linear(kind, strength, given[data.learnable], data.truth[data.learnable], data.multi)(given) - shift
    )
    return _answers(graph, split, data, logits, "new_linked" if linked else "new")


def quick_baseline(graph: Graph, split: Split, features: Features) -> tuple[Answers, int]:
    """An untuned linear SVM on a fit's own features, and the number of labels that it learnt."""
    data = training_data(graph, replace(split, dealt=False))
    cells = len(data.classes) * (features.sample.size / features.sample.shape[0] + len(data.classes) / 2)
    learnt = spread_sample(np.flatnonzero(data.learnable), max(1_000, int(_QUICK_CELLS / cells)))
    held_out = split.rows(Role.TEST, Role.NEW)
    held_out = held_out[graph.labels.known[held_out]]
    if not len(held_out):
        return {}, 0
    rows = np.concatenate([learnt, held_out])
    matrix = features.take(rows)
    # Rows of about unit length suit one strength, whatever the data.
    matrix = matrix / np.float32(math.sqrt((matrix * matrix).sum() / len(rows)) or 1)

    def fit(situation: str) -> Answers:
        given = _with_link_labels(matrix, graph, data, data.learnable, rows) if situation != "new" else matrix
        model = _linear("linear-svm", 0.5, given[: len(learnt)], data.truth[learnt], data.multi, quick=True)
        logits = np.zeros(data.truth.shape, np.float32)
        logits[held_out] = model(given[len(learnt) :]) + 0.3 * data.multi
        return _answers(graph, split, data, logits, situation)

    return fit("new") | (fit("new_linked") if data.adjacency.nnz else {}), len(learnt)


def shuffled(graph: Graph, seed: int) -> Graph:
    """The same graph with its nodes' links dealt anew, so that links say nothing about documents."""
    order = np.random.default_rng(seed).permutation(graph.node_count)
    return replace(
        graph,
        adjacency=graph.adjacency[order][:, order].sorted_indices(),
        citations=None if graph.citations is None else graph.citations[order][:, order].sorted_indices(),
        references=None if graph.references is None else graph.references.take(order),
    )


def _answers(graph: Graph, split: Split, data: TrainingData, logits: np.ndarray, as_new: str) -> Answers:
    columns = [graph.labels.classes.index(name) for name in data.classes]
    found = {}
    for situation, role in (("in_graph", Role.TEST), (as_new, Role.NEW)):
        if len(rows := np.flatnonzero((split.roles == role) & graph.labels.known)):
            probabilities = np.zeros((len(rows), len(graph.labels.classes)), np.float32)
            probabilities[:, columns] = to_probabilities(logits[rows], data.multi)
            found[situation] = rows, probabilities
    return found


def _plain_features(graph: Graph, data: TrainingData) -> Any:
    """With scikit-learn's own TF-IDF of words and pairs for the text; None if there is none to count."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = [column.values for column in graph.columns if column.kind is Kind.TEXT]
    joined = np.array(list(map(" ".join, zip(*texts, strict=True))), object)
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, dtype=np.float32)
    try:
        blocks = [words.fit(joined[data.present] if texts else []).transform(joined)]
    except ValueError:  # its vocabulary is empty
        return None
    if others := [column for column in graph.columns if column.kind is not Kind.TEXT]:
        encoder = Encoder.fit([column.take(np.flatnonzero(data.present)) for column in others], "tfidf")
        blocks.append(sparse.csr_array(encoder.transform(others) / math.sqrt(len(others))))
    return sparse.csr_array(sparse.hstack(blocks))


def _with_link_labels(matrix: Any, graph: Graph, data: TrainingData, known: np.ndarray, rows: Any) -> Any:
    """Adds each class's share among the `known` labels of the nodes that `rows` are linked with."""
    counts = graph.adjacency[rows] @ sparse.csr_array(data.truth & known[:, None], dtype=np.float32)
    shares = sparse.diags_array(1 / np.maximum(counts.sum(axis=1), 1e-30)) @ counts
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, shares], format="csr")
    return np.hstack([matrix, shares.toarray()])


def _linear(
    kind: str, strength: float, features: Any, truth: np.ndarray, multi: bool, quick: bool = False
) -> Any:
    """Fits a linear model, and returns its function from features to logits over all of `truth`'s classes."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import LinearSVC

    model: Any
    if kind == "linear-svm":
        brief = {"dual": True, "tol": 0.3, "max_iter": 30} if quick else {}
        model, scale = LinearSVC(C=strength, random_state=0, **brief), 1.0
    else:
        # Scaling the features by √C has the effect of C, which scikit-learn 1.10 has renamed and inverted.
        model, scale = LogisticRegression(solver="newton-cg", max_iter=300), math.sqrt(strength)
        features = features * scale
    if sparse.issparse(features):  # liblinear takes only 32-bit indices
        features = sparse.csr_matrix(features)
        features.indices, features.indptr = (
            features.indices.astype(np.int32),
            features.indptr.astype(np.int32),
        )
    met = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))
    if len(met) < 2:
        return lambda given: np.tile(truth.mean(axis=0) - 0.5, (given.shape[0], 1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = OneVsRestClassifier(model) if multi else model
        model.fit(features, truth[:, met] if multi else truth.argmax(axis=1))

    def logits(given: Any) -> np.ndarray:
        scores = model.decision_function(given if scale == 1 else given * scale)
        found = np.tile(np.where(truth.all(axis=0), -_UNSEEN_LOGIT, _UNSEEN_LOGIT), (len(scores), 1))
        found[:, met] = scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2
        return found.astype(np.float32)

    return logits


def _micro_f1(decided: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (decided & truth).sum() / max(decided.sum() + truth.sum(), 1))


def _gnn_logits(kind: str, source: NodeSource, data: TrainingData, seed: int) -> np.ndarray:
    """For every node, under the better scaling. New nodes are given the whole graph."""
    from nsl_nodenet.models.gnn import GNN
    from nsl_nodenet.models.sparse import to_tensor
    from nsl_nodenet.training.batches import Objective
    from nsl_nodenet.training.trainer import Learner, Trainer

    trainer, validation = Trainer(seed), data.labelled(data.validation)

    def fit(scaling: str) -> tuple[float, np.ndarray]:
        features = encode(source, data, fit_encoder(source, data, scaling))
        statistics = data.statistics(features, streams=False)
        model = GNN(
            statistics.width, statistics.classes, kind, data.multi, 0.7 * spare_share(statistics), seed
        )
        learner, everyone = Learner(model, "teacher"), to_tensor(features.take(np.arange(data.node_count)))
        edges = to_tensor(data.adjacency)

        def objective(known: np.ndarray) -> Objective:
            return Objective(
                features, data.adjacency, data.truth, known / known.sum(), data.present, known, (5, 2)
            )

        def validate() -> float:
            return validation.calibrated_loss(model.logits(everyone, edges).numpy()[validation.rows])

        full_graph = Schedule(80, 0.025, 0.035 / math.sqrt(statistics.labels), check_every=10, patience=2)
        schedule = in_batches(statistics, full_graph, None, _FULL_GRAPH_NODES)
        run = trainer.run(
            kind, learner, objective(data.train), schedule, validate if len(validation.rows) else None
        )
        if data.may_refit:
            trainer.run(
                kind, learner, objective(data.learnable), schedule.continued(max(10, run.best_step // 3))
            )
        adjacency = source.graph.adjacency
        whole = to_tensor(adjacency / (adjacency.data.mean(dtype=float) if adjacency.nnz else 1))
        return run.best_loss, np.where(
            data.present[:, None], *(model.logits(everyone, e) for e in (edges, whole))
        )

    return min(map(fit, scalings_for(source, data)), key=lambda outcome: outcome[0])[1]
