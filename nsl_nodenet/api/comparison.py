"""Did the graph help? Several methods on the same splits."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nsl_nodenet.api.comparison_table import Comparison, Trial
from nsl_nodenet.api.held_out import assess, assess_baseline, labelled_rows, scores_of
from nsl_nodenet.api.methods import LINEAR, METHODS
from nsl_nodenet.api.sources import open_source
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Role, Split, SplitOptions, make_split
from nsl_nodenet.progress import progress_bar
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
    if method not in LINEAR:  # TensorFlow loads only for a method that needs it, and before its clock starts
        from nsl_nodenet.training.fitting import train
    recipe = method.removesuffix("-shuffled")
    if recipe != method:
        source = InMemory(baselines.shuffled(source.graph, seed))
    began = time.perf_counter()
    if recipe in RECIPES:
        _, tests = assess(train(source, split, Settings(recipe, links=links), seed=seed), source, split)
    else:
        tests = assess_baseline(baselines.baseline(method, source, split, seed), source.graph.labels, split)
    return Trial(method, seed, time.perf_counter() - began, scores_of(tests))
