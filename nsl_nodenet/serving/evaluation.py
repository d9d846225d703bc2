"""Scoring a model, or two side by side, on labelled documents that were not learnt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Role
from nsl_nodenet.graph.copies import Contents
from nsl_nodenet.metrics import Difference, Scores, paired_difference, score
from nsl_nodenet.progress import log

if TYPE_CHECKING:
    from nsl_nodenet.serving.model import Model


@dataclass(frozen=True, repr=False)
class Contrast:
    """Two models' scores on the same documents, and how much better the first is."""

    scores: Scores
    against: Scores
    difference: Difference

    def to_json(self) -> dict[str, Any]:
        others = {"against": self.against.to_json(), "difference": self.difference.to_json()}
        return self.scores.to_json() | others

    def __repr__(self) -> str:
        return f"This model: {self.scores}\nThe other:  {self.against}\nDifference: {self.difference}"


@dataclass(frozen=True, eq=False)
class _Outcome:
    """Arrays over the documents to score, and over the model's classes followed by any others met."""

    names: tuple[str, ...]
    truth: np.ndarray
    probabilities: np.ndarray
    decided: np.ndarray
    learnt: np.ndarray
    in_graph: np.ndarray


def evaluate(model: "Model", chunks: Iterable[Graph]) -> Scores:
    """Scores what `predict` would answer. If all were learnt, gives the training report's scores."""
    outcome = _outcome(model, chunks)
    count, learnt = len(outcome.learnt), int(outcome.learnt.sum())
    if learnt < count:
        if learnt:
            log.info(f"Left out {learnt:,} of {count:,} labelled documents, as the model has learnt them.")
        if own := (outcome.in_graph & ~outcome.learnt).sum():
            log.info(
                f"{own:,} of those scored were in the training graph, unlabelled. Expect less on new ones."
            )
        return _scores(model, outcome, ~outcome.learnt)
    message = f"The model has learnt all {count:,} labelled documents, so none is left to score."
    stored = {name: Scores.from_json(each) for name, each in model.card.get("scores", {}).items() if each}
    if shown := stored.get("new") or stored.get("in_graph"):
        documents = "new documents, from content alone" if "new" in stored else "documents of the graph"
        if "new_linked" in stored:
            message += f"\nIn the training report, new documents with their links got {stored['new_linked']}."
        log.warning(f"{message}\nBelow are the training report's figures for held-out {documents}.")
        return replace(shown, left_out=learnt, from_training=True)
    raise InputError(f"{message} Its training held out none either. Give other labelled documents.")


def compare_models(
    model: "Model", chunks: Iterable[Graph], other: "Model", other_chunks: Iterable[Graph]
) -> Contrast:
    """Scores the documents that neither has learnt. Each model reads the same source in its own way."""
    ours, theirs = _outcome(model, chunks), _outcome(other, other_chunks)
    names = tuple(dict.fromkeys(ours.names + theirs.names))
    truth = by_name(ours.truth, ours.names, names)
    if not np.array_equal(truth, by_name(theirs.truth, theirs.names, names)):
        raise InputError(
            f"The two models read different labels. Name the column with {option('label', 'COL')}."
        )
    rows = ~(ours.learnt | theirs.learnt)
    if not rows.any():
        raise InputError(
            f"Each of the {len(rows):,} labelled documents was learnt by one of the models, so none is left "
            "to compare them on. Give documents that were labelled since."
        )
    if not rows.all():
        log.info(f"Left out {(~rows).sum():,} of {len(rows):,} labelled documents, which a model has learnt.")
    decided, rival = (by_name(each.decided[rows], each.names, names) for each in (ours, theirs))
    difference = paired_difference(decided, rival, truth[rows], model.multi)
    return Contrast(_scores(model, ours, rows), _scores(other, theirs, rows), difference)


def by_name(values: np.ndarray, names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """[rows, names] as [rows, wanted], with zeros for a class that `names` lacks."""
    position_of = {name: position for position, name in enumerate(names)}
    return np.pad(values, [(0, 0), (0, 1)])[:, [position_of.get(name, -1) for name in wanted]]


def _outcome(model: "Model", chunks: Iterable[Graph]) -> _Outcome:
    """For the labelled rows, or only the held-out ones if the source brings a split that has any."""
    parts, labels = [], []
    for chunk in chunks:
        if not (known := chunk.labels.known).any():
            continue
        answers = model.answers(chunk)
        decided = model.decisions.decide(answers.probabilities, model.multi, answers.situations)
        learnt, held_out = np.zeros((2, chunk.node_count), bool)
        if model.known is not None:
            learnt = model.known.learnt(chunk.ids, Contents.of(chunk.columns))
        if chunk.roles is not None and chunk.roles_are_default:
            held_out = np.isin(chunk.roles, (Role.TEST, Role.NEW))
        in_graph = answers.situations == "in_graph"
        parts.append([each[known] for each in (answers.probabilities, decided, learnt, in_graph, held_out)])
        labels.append(chunk.labels.take(known))
    if not parts:
        raise InputError(f"No document has a label to score against. Name its column with {option('label')}.")
    if model.known is None:
        log.info("This model is too old to tell which documents it has learnt. Any such flatter the scores.")

    probabilities, decided, learnt, in_graph, rows = map(np.concatenate, zip(*parts, strict=True))
    if rows.any():
        log.info(
            f"The source brings a split: scoring its {rows.sum():,} held-out nodes of {len(rows):,} labelled."
        )
    else:
        rows[:] = True
    names = tuple(dict.fromkeys([*model.classes, *(name for each in labels for name in each.classes)]))
    truth = np.concatenate([by_name(each.membership.toarray(), each.classes, names) for each in labels])
    probabilities, decided = (
        by_name(values[rows], model.classes, names) for values in (probabilities, decided)
    )
    return _Outcome(names, truth[rows], probabilities, decided, learnt[rows], in_graph[rows])


def _scores(model: "Model", outcome: _Outcome, rows: np.ndarray) -> Scores:
    truth, known = outcome.truth[rows], len(model.classes)
    kept = truth.any(axis=0) | (np.arange(len(outcome.names)) < known)
    names = tuple(name for name, is_kept in zip(outcome.names, kept, strict=True) if is_kept)
    if len(names) > known:
        log.warning(
            f"{truth[:, known:].any(axis=1).sum():,} documents have a label that the model never saw, "
            f"and count as errors: {_some(names[known:])}. The model knows {_some(model.classes)}."
        )
    cells = np.ix_(rows, kept)
    scores = score(outcome.probabilities[cells], truth[:, kept], names, model.multi, outcome.decided[cells])
    return replace(scores, left_out=int((~rows).sum()))


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
