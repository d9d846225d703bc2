"""What a fit measured, and saying it in plain words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nsl_nodenet.graph import Column, Labels, Role, Split
from nsl_nodenet.metrics import Scores, score
from nsl_nodenet.training.problem import Problem

TEST_SETS = {"in_graph": Role.TEST, "new": Role.NEW}
# An interval wider than this makes a single figure misleading.
_WIDEST_INTERVAL = 0.2


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out nodes: their row numbers, and [rows, classes] arrays over all the graph's classes."""

    rows: np.ndarray
    probabilities: np.ndarray
    truth: np.ndarray
    scores: Scores


def score_held_out(problem: Problem, split: Split, probabilities: np.ndarray) -> dict[str, HeldOut | None]:
    """Scores probabilities for `held_out_rows`. A class that training never saw counts as missed."""
    labels = problem.corpus.graph.labels
    rows = held_out_rows(labels, split)
    widened = np.zeros((len(rows), len(labels.classes)), np.float32)
    widened[:, problem.class_columns] = probabilities
    results: dict[str, HeldOut | None] = dict.fromkeys(TEST_SETS)
    for name, role in TEST_SETS.items():
        if (chosen := split.roles[rows] == role).any():
            truth = labels.membership[rows[chosen]].toarray()
            scores = score(widened[chosen], truth, labels.classes, labels.multi)
            results[name] = HeldOut(rows[chosen], widened[chosen], truth, scores)
    return results


def describe_split(split: Split) -> str:
    titles = {"test": "test in the graph", "new": "test as new documents"}
    return ", ".join(f"{count:,} {titles.get(role, role)}" for role, count in split.counts.items() if count)


def held_out_rows(labels: Labels, split: Split) -> np.ndarray:
    rows = split.rows(*TEST_SETS.values())
    return rows[labels.known[rows]]


def held_out_probabilities(
    problem: Problem, split: Split, predict: Callable[[Sequence[Column]], np.ndarray]
) -> np.ndarray:
    """What a model says about `held_out_rows`, from their own features alone."""
    rows = held_out_rows(problem.corpus.graph.labels, split)
    probabilities = np.zeros((len(rows), len(problem.classes)), np.float32)
    for chunk, columns in problem.corpus.held_out(rows):
        wanted = np.isin(chunk, rows)
        probabilities[np.searchsorted(rows, chunk[wanted])] = predict(columns)[wanted]
    return probabilities


def scores_of(tests: dict[str, HeldOut | None]) -> dict[str, Scores | None]:
    return {name: test.scores if test else None for name, test in tests.items()}


def what_to_expect(in_graph: Scores | None, new: Scores | None) -> str:
    if new is not None:
        also = (
            " The in-graph figure holds only for documents that were in the training graph."
            if in_graph
            else ""
        )
        low, high = new.interval
        expected = f"about {new.accuracy:.0%}"
        if high - low > _WIDEST_INTERVAL:
            expected = f"anything from {low:.0%} to {high:.0%}: too few were held out to tell more closely"
        return f"In production, on documents the model has never seen, expect {expected}.{also}"
    if in_graph is not None:
        return (
            "This holds for documents that were in the training graph. On new documents expect less; "
            "the default split, --split random, measures that too."
        )
    return "No labels were held out, so accuracy was not measured."


def summary(tests: dict[str, HeldOut | None], card: dict[str, Any]) -> str:
    """Both accuracies, which to expect, and the classes one by one."""
    in_graph, new = scores_of(tests).values()
    lines = [
        f"{title} {scores}"
        for title, scores in (("In-graph accuracy:", in_graph), ("New-node accuracy:", new))
        if scores
    ]
    lines.append(what_to_expect(in_graph, new))
    if (shown := new or in_graph) is None:
        return "\n".join(lines)
    sizes = [row.support for row in shown.per_class if row.support]
    if card["data"]["multi_label"]:
        lines.append(f"Accuracy counts nodes with every label right. Micro-F1 is {shown.micro_f1:.3f}.")
    elif max(sizes) > 3 * min(sizes) and shown.accuracy - shown.balanced_accuracy > 0.1:
        advice = " --class-weight balanced favours the small ones." * (
            card["settings"]["class_weight"] == "none"
        )
        lines.append(
            f"The classes are unbalanced: their mean recall is {shown.balanced_accuracy:.1%}.{advice}"
        )
    return "\n".join([*lines, "", f"On {'new' if new else 'in-graph'} nodes:", shown.class_table()])
