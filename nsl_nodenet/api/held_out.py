"""What a model answers for the held-out nodes in each situation, and how well."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nsl_nodenet.graph import Labels, Role, Split, edgeless
from nsl_nodenet.metrics import Scores, score
from nsl_nodenet.readers.tables.conform import conform
from nsl_nodenet.serving.decisions import Decisions
from nsl_nodenet.serving.evaluation import by_name
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.data import links_to
from nsl_nodenet.training.sources import NodeSource

if TYPE_CHECKING:
    from nsl_nodenet.training.fitting import Trained

SITUATIONS = {"in_graph": "in-graph", "new_linked": "new, with links", "new": "new, content alone"}
# The in-graph nodes again, as the exported network answers for them without the graph.
MLP_ALONE = "in_graph_mlp"


class Predicted(NamedTuple):
    """Probabilities for graph rows. `situations` has one for all rows, or one each."""

    rows: np.ndarray
    probabilities: np.ndarray
    situations: np.ndarray | str = "new"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out nodes: their row numbers, and [rows, classes] arrays over all the graph's classes."""

    rows: np.ndarray
    probabilities: np.ndarray
    decided: np.ndarray
    truth: np.ndarray
    scores: Scores


def labelled_rows(labels: Labels, split: Split, *roles: Role) -> np.ndarray:
    rows = split.rows(*roles)
    return rows[labels.known[rows]]


def assess(trained: "Trained", source: NodeSource, split: Split) -> tuple[Decisions, dict[str, HeldOut]]:
    """The model's decisions, and how it fares with them in each situation that has held-out nodes."""
    model, labels, predicted = trained.model, source.graph.labels, {}
    if len(rows := labelled_rows(labels, split, Role.TEST)):
        alone = predict_as_new(model, source, split, rows, linked=False)["new"]
        graphs = alone if trained.in_graph is None else Predicted(rows, trained.in_graph[rows], "in_graph")
        predicted = {"in_graph": graphs, MLP_ALONE: alone}
    if len(rows := labelled_rows(labels, split, Role.NEW)):
        predicted |= predict_as_new(model, source, split, rows, linked=True)

    def with_truth(rows: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return probabilities, by_name(labels.membership[rows].toarray(), labels.classes, model.classes)

    # Cut-offs come from the validation nodes alone. Test nodes only add to the precision tables.
    validated, tested = {name: with_truth(*pair) for name, pair in trained.validation.items()}, {}
    for name in SITUATIONS.keys() & predicted.keys():
        rows, probabilities, situations = predicted[name]
        own = np.broadcast_to(situations == name, len(rows))
        tested[name] = with_truth(rows[own], probabilities[own])
    decisions = Decisions.fit(validated, labels.multi, tested)
    tests = {name: scored(each, model.classes, decisions, labels, split) for name, each in predicted.items()}
    return decisions, tests


def assess_baseline(answers: Mapping[str, tuple], labels: Labels, split: Split) -> dict[str, HeldOut]:
    """From (rows, probabilities over all the graph's classes) by situation."""
    return {
        name: scored(Predicted(*pair), labels.classes, Decisions(), labels, split)
        for name, pair in answers.items()
    }


def scores_of(tests: Mapping[str, HeldOut]) -> dict[str, Scores | None]:
    return {name: tests[name].scores if name in tests else None for name in (*SITUATIONS, MLP_ALONE)}


def predict_as_new(
    model: Model, source: NodeSource, split: Split, rows: np.ndarray, *, linked: bool
) -> dict[str, Predicted]:
    """From content alone and, if `linked`, with links to the documents that were in training."""
    logits = np.zeros((len(rows), len(model.classes)), np.float32)
    for chunk, columns in source.chunks(rows):
        # An earlier version may read fewer of the columns.
        documents = conform(edgeless(source.graph.ids[chunk], tuple(columns)), model.schema)
        logits[np.searchsorted(rows, chunk)] = model.new_answers(documents.columns).content_logits
    predicted = {"new": Predicted(rows, to_probabilities(logits, model.multi))}
    if linked and model.links is not None:
        matches = model.links.match(links_to(source.graph, rows, np.flatnonzero(split.roles != Role.NEW)))
        situations = np.full(len(rows), "new", object)
        situations[matches.documents] = "new_linked"
        probabilities = to_probabilities(model.links.logits(logits, matches), model.multi)
        predicted["new_linked"] = Predicted(rows, probabilities, situations)
    return predicted


def of_later_classes(labels: Labels, split: Split) -> np.ndarray:
    """bool [nodes]: new documents of a time split whose classes did not exist before them.

    They are not scored: a class that has just begun says nothing of how the next documents will fare.
    """
    if split.method != "time":
        return np.zeros(len(split.roles), bool)
    taught = labels.take(split.rows(Role.TRAIN, Role.VALIDATION)).sizes > 0
    later = (split.roles == Role.NEW) & labels.known & ~(labels.membership @ taught)
    return later & (later.sum() < len(labelled_rows(labels, split, Role.NEW)))


def scored(
    predicted: Predicted, classes: tuple[str, ...], decisions: Decisions, labels: Labels, split: Split
) -> HeldOut:
    """`classes` are those of the probabilities. One that training never saw counts as missed."""
    decided = decisions.decide(predicted.probabilities, labels.multi, predicted.situations)
    kept = ~of_later_classes(labels, split)[predicted.rows]
    probabilities, decided = (
        by_name(values[kept], classes, labels.classes) for values in (predicted.probabilities, decided)
    )
    truth = labels.membership[predicted.rows[kept]].toarray()
    scores = score(probabilities, truth, labels.classes, labels.multi, decided)
    return HeldOut(predicted.rows[kept], probabilities, decided, truth, scores)


def beyond_chance(parts: Iterable[HeldOut]) -> float:
    """By how many standard errors the probabilities agree with the labels better than shuffled ones would.

    This tells a guessing model where the largest class cannot: a sound model loses to that class when it
    fills the newest year, and only ties with it when the other class is rare.
    """
    total = squares = 0.0
    for each in parts:
        centred = (values - values.mean(axis=0) for values in (each.probabilities, each.truth))
        agreement = np.vecdot(*centred)
        total, squares = total + agreement.sum(), squares + agreement @ agreement
    return float(total / np.sqrt(squares)) if squares else 0.0


def headline(tests: Mapping[str, object]) -> str | None:
    """The situation nearest to everyday use among those that were measured."""
    return next((name for name in ("new_linked", "new", "in_graph") if tests.get(name)), None)
