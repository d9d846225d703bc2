"""One fit from start to end: split, train, score, and only then learn the held-out documents too."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from nsl_nodenet.api import held_out, lineage
from nsl_nodenet.api.history import history_of
from nsl_nodenet.graph import Graph, Split
from nsl_nodenet.metrics import Scores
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
    tests: dict[str, held_out.HeldOut]
    history: pd.DataFrame
    features: Features

    @property
    def scores(self) -> dict[str, Scores | None]:
        return held_out.scores_of(self.tests)


def fit(
    source: NodeSource, split: Split, settings: Settings, seed: int, continued: Model | None, **training: Any
) -> tuple[Fit, Callable[[], None]]:
    """Also returns the function that discards the checkpoint. `training` goes to `training.fitting.train`."""
    from nsl_nodenet.training.fitting import train  # TensorFlow loads only once the input has proved usable

    began, graph = time.perf_counter(), source.graph
    trained = train(source, split, settings, seed=seed, warm_start=continued, **training)
    decisions, tests = held_out.assess(trained, source, split)
    evidence = [tests[name]] if (name := held_out.headline(tests)) else []
    if name := held_out.headline(trained.validation):
        answers = held_out.Predicted(*trained.validation[name], name)
        evidence.append(held_out.scored(answers, trained.model.classes, decisions, graph.labels, split))
    usual = Usual.fit(trained.model, graph, source.chunks, split)

    if finishes := split.dealt and settings.refit:
        trained = trained.finished()
    known = lineage.known_documents(source, split, trained.in_graph, finishes, continued)
    scores = held_out.scores_of(tests)
    card = {
        "data": _data_card(graph, split),
        "settings": asdict(settings.resolved()) | trained.chosen | {"seed": seed},
        "fit_seconds": time.perf_counter() - began,
        "learnt_held_out": finishes,
        "beyond_chance": held_out.beyond_chance(evidence),
        "accuracy": {name: getattr(scores[name], "accuracy", None) for name in held_out.SITUATIONS},
        "scores": {name: each and each.to_json() for name, each in scores.items()},
    }
    model = replace(trained.model, known=known, decisions=decisions, usual=usual, card=card)
    done = Fit(model, source, split, tests, history_of(trained.runs), trained.features)
    return done, trained.discard_checkpoint


def _data_card(graph: Graph, split: Split) -> dict[str, Any]:
    return {
        "name": graph.name,
        "nodes": graph.node_count,
        "edges": graph.edge_count,
        "directed": graph.directed,
        "multi_label": graph.labels.multi,
        "edge_rows": asdict(graph.edge_counts),
        "split": {"method": split.method} | split.counts,
        "new_of_later_classes": int(held_out.of_later_classes(graph.labels, split).sum()),
        "notes": list(graph.notes),
    }
