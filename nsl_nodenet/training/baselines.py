"""What `compare` sets beside the recipes: logistic regression and the GNNs, on the same labels."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.training.loop import Runtime
from nsl_nodenet.training.nodes import NodesInMemory
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.selection import to_probabilities
from nsl_nodenet.training.settings import Settings
from nsl_nodenet.training.teachers import Teacher, View

_STRENGTHS = (0.3, 1, 3, 10, 30, 100)


def fit_logistic(problem: Problem) -> tuple[Encoder, Any]:
    """Chooses C on validation nodes, under the likeliest scaling: TF-IDF, for words."""
    encoder, nodes = problem.encoded(problem.scalings[0])

    def fit(strength: float, known: np.ndarray) -> Any:
        model = LogisticRegression(C=strength, solver="newton-cg", max_iter=300)
        features, truth = nodes.take(np.flatnonzero(known)), problem.truth[known]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "Label .* is present in all training examples")
            if problem.multi:
                return OneVsRestClassifier(model).fit(features, truth)
            return model.fit(features, truth.argmax(axis=1))

    judge, strength = problem.judge(problem.validation), 10.0
    if len(judge.rows):
        features = nodes.take(judge.rows)

        def loss(strength: float) -> float:
            probabilities = logistic_probabilities(fit(strength, problem.train), features, problem)
            logits = np.log(probabilities + 1e-9) - problem.multi * np.log(1 - probabilities + 1e-9)
            return judge.calibrated_loss(logits)

        strength = min(_STRENGTHS, key=loss)
    return encoder, fit(strength, problem.train | problem.validation & problem.may_refit)


def logistic_probabilities(model: Any, features: Any, problem: Problem) -> np.ndarray:
    """Over all the problem's classes, of which the training nodes alone may lack some."""
    probabilities = np.zeros((features.shape[0], len(problem.classes)))
    probabilities[:, model.classes_] = model.predict_proba(features)
    return probabilities


def fit_gnn(kind: str, problem: Problem, runtime: Runtime) -> Teacher:
    """Trained just as a teacher is, with its own choice of scaling."""
    gnn = Teacher(kind, problem, problem.scalings[0], Settings(), runtime)
    gnn.fit(View(problem.adjacency, problem.train), problem.judge(problem.validation), problem.scalings)
    if problem.may_refit:
        gnn.refit(View(problem.adjacency, problem.train | problem.validation))
    return gnn


def gnn_probabilities(gnn: Teacher, problem: Problem, is_new: np.ndarray) -> np.ndarray:
    """For every node of the corpus. New nodes are given their edges, which a graph-free model never gets."""
    graph = problem.corpus.graph
    everyone = NodesInMemory(problem.encoded(gnn.encoding)[0].transform(graph.columns))
    logits = gnn.logits_on(everyone, graph.adjacency)
    if is_new.any():
        logits[~is_new] = gnn.logits(View(problem.adjacency, problem.train))
    return to_probabilities(logits, problem.multi)


def shuffled_edges(adjacency: sparse.csr_array, seed: int) -> sparse.csr_array:
    """The same graph with its nodes renamed at random, so that links say nothing about documents."""
    order = np.random.default_rng(seed).permutation(adjacency.shape[0])
    return adjacency[order][:, order].sorted_indices()
