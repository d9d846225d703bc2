"""Scoring a model on the labelled documents of a source."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Graph, Role
from nsl_nodenet.metrics import Scores, score
from nsl_nodenet.progress import log


def evaluate(
    chunks: Iterable[Graph],
    probabilities_of: Callable[[Sequence[Column]], np.ndarray],
    classes: Sequence[str],
    multi: bool,
) -> Scores:
    """Scores the labelled rows, or only the held-out ones if the source brings a split that has any."""
    position_of = {name: position for position, name in enumerate(classes)}
    probabilities, held_out, label_rows, label_positions = [], [], [], []
    count = 0
    for chunk in chunks:
        labelled = chunk.take(np.flatnonzero(chunk.labels.known))
        if not labelled.node_count:
            continue
        probabilities.append(probabilities_of(labelled.columns))
        held_out.append(_held_out(labelled))
        positions = [position_of.setdefault(name, len(position_of)) for name in labelled.labels.classes]
        rows, codes = labelled.labels.membership.nonzero()
        label_rows.append(rows + count)
        label_positions.append(np.array(positions)[codes])
        count += labelled.node_count
    if not count:
        raise InputError("No document has a label to score against. Name the label column with --label.")

    truth = np.zeros((count, len(position_of)), bool)
    truth[np.concatenate(label_rows), np.concatenate(label_positions)] = True
    scored = np.concatenate(held_out)
    if scored.any():
        log.info(
            f"The source brings a split: scoring its {scored.sum():,} held-out nodes of {count:,} labelled."
        )
    else:
        scored[:] = True
    truth = truth[scored]

    names = np.array(list(position_of), object)
    kept = truth.any(axis=0) | (np.arange(len(names)) < len(classes))
    truth, names = truth[:, kept], names[kept]
    _explain_unknown(names[len(classes) :], truth[:, len(classes) :], classes)
    padded = np.pad(np.concatenate(probabilities)[scored], [(0, 0), (0, len(names) - len(classes))])
    return score(padded, truth, tuple(names), multi)


def _held_out(chunk: Graph) -> np.ndarray:
    if chunk.roles is None or not chunk.roles_are_default:
        return np.zeros(chunk.node_count, bool)
    return np.isin(chunk.roles, (Role.TEST, Role.NEW))


def _explain_unknown(names: np.ndarray, truth: np.ndarray, classes: Sequence[str]) -> None:
    if len(names):
        log.warning(
            f"{truth.any(axis=1).sum():,} documents have a label that the model never saw, "
            f"and count as errors: {_some(list(names))}. The model knows {_some(classes)}."
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
