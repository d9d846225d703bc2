"""Did the graph help? Several methods on the same splits."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nsl_nodenet.api.comparison_table import Comparison, Trial
from nsl_nodenet.api.held_out import (
    SITUATIONS,
    Predicted,
    fit_decisions,
    labelled_rows,
    predict_held_out,
    score_held_out,
)
from nsl_nodenet.api.methods import METHODS
from nsl_nodenet.api.sources import open_source
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Role, Split, SplitOptions, make_split
from nsl_nodenet.progress import progress_bar
from nsl_nodenet.serving.decisions import Decisions
from nsl_nodenet.training import baselines
from nsl_nodenet.training.settings import RECIPES, Settings
from nsl_nodenet.training.sources import InMemory, NodeSource


def compare(
    source: Any,
    edges: Any = None,
    *,
    methods: Sequence[str] = METHODS,
    seeds: int = 3,
    split: str | None = None,
    test_size: float = SplitOptions.test_size,
    validation_size: float = SplitOptions.validation_size,
    labelled: float | None = None,
    seed: int = SplitOptions.seed,
    **reading: Any,
) -> Comparison:
    """Trains each method on `seeds` splits, from `seed` up. The other arguments are those of `NodeNet`.

    Every method gets the same labels: it selects on the validation nodes, then trains on them too.
    """
    if isinstance(methods, str):
        methods = [method.strip() for method in methods.split(",")]
    if not methods or not set(methods) <= set(METHODS):
        raise InputError(f"{option('methods')} is {','.join(methods)!r}. Choose from {', '.join(METHODS)}.")
    if seeds < 1:
        raise InputError(f"{option('seeds')} is {seeds}. Give 1 or more.")
    options = SplitOptions(split, test_size, validation_size, labelled, seed)
    opened = open_source(source, edges, False, options, None, **reading)
    graph, methods, trials = opened.graph, list(dict.fromkeys(methods)), []
    with progress_bar("Comparing", seeds * len(methods), "fit") as bar:
        for number in range(seed, seed + seeds):
            dealt = make_split(graph, replace(options, seed=number))
            if not len(labelled_rows(graph.labels, dealt, Role.TEST, Role.NEW)):
                raise InputError(
                    f"There are no test nodes to compare on. Give a {option('test_size')} above 0."
                )
            for method in methods:
                trials.append(_trial(method, opened, dealt, number, reading.get("links") is not False))
                bar.update()
    return Comparison(graph.name, tuple(trials), graph.labels.multi)


def _trial(method: str, source: NodeSource, split: Split, seed: int, links: bool) -> Trial:
    # TensorFlow loads only once the input has proved usable.
    from nsl_nodenet.training.fitting import train

    recipe, labels = method.removesuffix("-shuffled"), source.graph.labels
    if recipe != method:
        source = InMemory(baselines.shuffled(source.graph, seed))
    began = time.perf_counter()
    if recipe in RECIPES:
        trained = train(source, split, Settings(recipe, links=links), seed=seed)
        predicted = predict_held_out(trained.model, trained.in_graph, source, split)
        classes = trained.model.classes
        decisions = fit_decisions(trained.validation, {}, classes, labels)
    else:
        predicted = {
            name: Predicted(*pair) for name, pair in baselines.baseline(method, source, split, seed).items()
        }
        classes, decisions = labels.classes, Decisions()
    seconds = time.perf_counter() - began
    scores = {
        name: score_held_out(predicted[name], classes, decisions, labels, split).scores
        if name in predicted
        else None
        for name in SITUATIONS
    }
    return Trial(method, seed, seconds, scores)
