"""Did the graph help? Several methods on the same splits."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nsl_nodenet.api import results
from nsl_nodenet.api.comparison_table import Comparison, Trial
from nsl_nodenet.api.methods import GNNS, METHODS
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Role, Split, SplitOptions, make_split
from nsl_nodenet.graph.diagnostics import check_trainable
from nsl_nodenet.progress import progress_bar
from nsl_nodenet.readers import read_graph
from nsl_nodenet.training import baselines
from nsl_nodenet.training.corpus import Corpus
from nsl_nodenet.training.loop import Runtime
from nsl_nodenet.training.networks import Start
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.recipes import fit_recipe
from nsl_nodenet.training.settings import Settings

_SPLIT_DEFAULTS = SplitOptions()


def compare(
    source: Any,
    edges: Any = None,
    *,
    methods: Sequence[str] = METHODS,
    seeds: int = 3,
    split: str | None = None,
    test_size: float = _SPLIT_DEFAULTS.test_size,
    validation_size: float = _SPLIT_DEFAULTS.validation_size,
    labelled: float | None = None,
    seed: int = _SPLIT_DEFAULTS.seed,
    **reading: Any,
) -> Comparison:
    """Trains each method on `seeds` splits, from `seed` up. The other arguments are those of `NodeNet`.

    Every method gets the same labels: it selects on the validation nodes, then trains on them too.
    """
    if isinstance(methods, str):
        methods = [method.strip() for method in methods.split(",")]
    if not methods or not set(methods) <= set(METHODS):
        raise InputError(f"--methods is {','.join(methods)!r}. Choose from {', '.join(METHODS)}.")
    if seeds < 1:
        raise InputError(f"--seeds is {seeds}. Give 1 or more.")
    options = SplitOptions(split, test_size, validation_size, labelled, seed)
    graph = read_graph(source, edges, **reading)
    check_trainable(graph)
    methods = list(dict.fromkeys(methods))
    trials = []
    with progress_bar("Comparing", seeds * len(methods), "fit") as bar:
        for number in range(seed, seed + seeds):
            dealt = make_split(graph, replace(options, seed=number))
            if not len(results.held_out_rows(graph.labels, dealt)):
                raise InputError("There are no test nodes to compare on. Give a --test-size above 0.")
            for method in methods:
                trials.append(_trial(method, graph, dealt, number))
                bar.update()
    return Comparison(graph.name, tuple(trials))


def _trial(method: str, graph: Graph, split: Split, seed: int) -> Trial:
    if method == "auto-shuffled":
        graph = replace(graph, adjacency=baselines.shuffled_edges(graph.adjacency, seed))
    began = time.perf_counter()
    problem = Problem(Corpus(graph), split)
    if method in GNNS:
        gnn = baselines.fit_gnn(method, problem, Runtime(seed))
        seconds = time.perf_counter() - began
        everyone = baselines.gnn_probabilities(gnn, problem, split.roles == Role.NEW)
        probabilities = everyone[results.held_out_rows(graph.labels, split)]
    else:
        predict = _fit_without_graph_at_inference(method.removesuffix("-shuffled"), problem, seed)
        seconds = time.perf_counter() - began
        probabilities = results.held_out_probabilities(problem, split, predict)
    tests = results.score_held_out(problem, split, probabilities)
    return Trial(method, seed, seconds, results.scores_of(tests))


def _fit_without_graph_at_inference(method: str, problem: Problem, seed: int) -> Any:
    """A function from columns to probabilities."""
    if method == "logistic":
        encoder, model = baselines.fit_logistic(problem)

        def predict(columns: Any) -> np.ndarray:
            return baselines.logistic_probabilities(model, encoder.transform(columns), problem)

        return predict
    # `auto` chooses its scaling itself, so the other recipes are given the same choice.
    scalings = (None,) if method == "auto" else problem.scalings
    fits = (
        fit_recipe(problem, Settings(method, scaling=scaling), Start(), Runtime(seed)) for scaling in scalings
    )
    return min(fits, key=lambda fit: fit.validation_loss).classifier(problem).probabilities
