"""One fit from start to end: split, train, score, and only then learn the held-out documents too."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from nsl_nodenet.api import lineage
from nsl_nodenet.api.held_out import (
    MLP_ALONE,
    SITUATIONS,
    HeldOut,
    Predicted,
    beyond_chance,
    fit_decisions,
    headline,
    labelled_rows,
    of_later_classes,
    predict_held_out,
    score_held_out,
)
from nsl_nodenet.api.history import history_of
from nsl_nodenet.api.summary import describe_split
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Role, Split, SplitOptions, make_split
from nsl_nodenet.metrics import Scores
from nsl_nodenet.progress import log
from nsl_nodenet.serving.drift import Usual
from nsl_nodenet.serving.model import Model
from nsl_nodenet.training.settings import Settings
from nsl_nodenet.training.sources import Features, NodeSource


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a fit leaves. It holds nothing of TensorFlow's, so it can be pickled.

    Attributes:
        model: The one to ship, with its card.
        tests: By situation, and under `MLP_ALONE`. They come from before the last pass.
        history: The losses, a row per run, term and step.
        features: The encoded nodes, for the report.
    """

    model: Model
    source: NodeSource
    split: Split
    tests: dict[str, HeldOut]
    history: pd.DataFrame
    features: Features

    @property
    def scores(self) -> dict[str, Scores | None]:
        return {
            name: self.tests[name].scores if name in self.tests else None for name in (*SITUATIONS, MLP_ALONE)
        }


def deal(source: NodeSource, options: SplitOptions, continued: Model | None, rival: Model | None) -> Split:
    """The split, arranged around what a continued model knows and for a fair test against a `rival`."""
    split = make_split(source.graph, options)
    if continued is not None:
        split = lineage.keep_earlier_roles(split, source, options, continued)
    if rival is not None:
        split = lineage.for_comparison(split, source, rival)
        if not len(labelled_rows(source.graph.labels, split, Role.TEST, Role.NEW)):
            raise InputError(
                f"{option('if_better', True)} needs held-out documents to compare on, and there are none. "
                f"Add labelled documents, or give a {option('test_size')} above 0."
            )
    log.info(f"Split: {describe_split(split)}")
    return split


def fit(
    source: NodeSource, split: Split, settings: Settings, seed: int, continued: Model | None, **training: Any
) -> tuple[Fit, Callable[[], None]]:
    """Also returns the function that discards the checkpoint. `training` goes to `training.fitting.train`."""
    from nsl_nodenet.training.fitting import train  # TensorFlow loads only once the input has proved usable

    began, graph = time.perf_counter(), source.graph
    trained = train(source, split, settings, seed=seed, warm_start=continued, **training)
    model = trained.model
    predicted = predict_held_out(model, trained.in_graph, source, split)
    decisions = fit_decisions(trained.validation, predicted, model.classes, graph.labels)
    tests = {
        name: score_held_out(each, model.classes, decisions, graph.labels, split)
        for name, each in predicted.items()
    }
    checked = [tests[name]] if (name := headline(tests)) else []
    if name := headline(trained.validation):
        answers = Predicted(*trained.validation[name], name)
        checked.append(score_held_out(answers, model.classes, decisions, graph.labels, split))
    usual = Usual.fit(model, graph, source.chunks, split)

    if finishes := split.dealt and settings.refit:
        del model, predicted  # on a large graph they take much memory
        trained = trained.finished()
    known = lineage.known_documents(source, split, trained.in_graph, finishes, continued)
    model = replace(trained.model, known=known, decisions=decisions, usual=usual)
    done = Fit(model, source, split, tests, history_of(trained.runs), trained.features)
    card = {
        "data": _data_card(graph, split),
        "settings": asdict(settings.resolved()) | trained.chosen | {"seed": seed},
        "fit_seconds": time.perf_counter() - began,
        "learnt_held_out": finishes,
        "beyond_chance": beyond_chance(checked),
        "accuracy": {name: each and each.accuracy for name, each in done.scores.items() if name != MLP_ALONE},
        "scores": {name: each and each.to_json() for name, each in done.scores.items()},
    }
    return replace(done, model=replace(model, card=card)), trained.discard_checkpoint


def _data_card(graph: Graph, split: Split) -> dict[str, Any]:
    return {
        "name": graph.name,
        "nodes": graph.node_count,
        "edges": graph.edge_count,
        "directed": graph.directed,
        "multi_label": graph.labels.multi,
        "edge_rows": asdict(graph.edge_counts),
        "split": {"method": split.method} | split.counts,
        "new_of_later_classes": int(of_later_classes(graph.labels, split).sum()),
        "notes": list(graph.notes),
    }
