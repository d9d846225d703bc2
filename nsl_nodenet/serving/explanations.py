"""The words, columns and references behind a prediction.

A ReLU network is linear around each input, so gradient times input is a feature's share of the logit.
A reference's weight is what it would add to that logit if it were the document's only link.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.graph.arrow import from_numbers, from_strings
from nsl_nodenet.serving.link_network import CITED_BY

if TYPE_CHECKING:
    from nsl_nodenet.serving.model import Model
    from nsl_nodenet.serving.predictions import Answers

_REASONS = 5


class Reasons(NamedTuple):
    """Parallel lists, by row and then strongest first."""

    rows: np.ndarray
    weights: np.ndarray
    names: list[str]


def reasons(model: "Model", answers: "Answers", decided: np.ndarray) -> tuple[Reasons, Reasons]:
    """For each row, the five features and the five references that speak most for its label.

    A row for which nothing was `decided` is explained by its likeliest class.
    """
    chosen = decided.copy()
    chosen[np.arange(len(chosen)), answers.probabilities.argmax(axis=1)] = True
    weights = logit_weights(chosen, model.multi)

    terms = model.encoder.terms(answers.columns)
    shares = model.network.shares(sparse.csr_array(terms.values), terms.parts, weights).tocoo()
    kept = _strongest(shares.row, shares.data)
    rows = shares.row[kept]
    names = list(map(terms.spelled, shares.col[kept].tolist(), rows.tolist()))
    features = Reasons(rows, shares.data[kept], names)
    if model.links is None or answers.references is None or (matches := answers.matches) is None:
        return features, Reasons(rows[:0], features.weights[:0], [])

    # In the unit of the words' shares, which are taken before the temperature.
    gains = model.links.gains(answers.content_logits, matches, weights) * np.float32(model.temperature)
    kept = _strongest(matches.documents, gains)
    ids = answers.references.ids.take(from_numbers(matches.references[kept])).to_pylist()
    verbs = np.where(matches.kinds[kept] == CITED_BY, "cited by", "cites")
    return features, Reasons(matches.documents[kept], gains[kept], list(map("{}: {}".format, verbs, ids)))


def explanations(model: "Model", answers: "Answers", decided: np.ndarray) -> pa.ListArray:
    """Both kinds of `reasons` in one list of {feature, weight} for each row, strongest first."""
    features, links = reasons(model, answers, decided)
    rows, weights = np.append(features.rows, links.rows), np.append(features.weights, links.weights)
    order = from_numbers(np.lexsort((-weights, rows)))
    fields = [from_strings(features.names + links.names).cast(pa.string()), from_numbers(weights)]
    starts = np.sort(rows).searchsorted(range(len(decided) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(
        from_numbers(starts), pa.StructArray.from_arrays(fields, ["feature", "weight"]).take(order)
    )


def logit_weights(chosen: np.ndarray, multi: bool) -> np.ndarray:
    """The sum of logits that stands for the `chosen` classes. A softmax ignores what all logits share."""
    weights = chosen.astype(np.float32)
    return weights if multi else weights - weights.mean(axis=1, keepdims=True)


def _strongest(rows: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The positions of each row's largest positive strengths."""
    positive = np.flatnonzero(strengths > 0)
    # One key for row and strength sorts far faster than two. Positive floats have the order of their bits.
    keys = (rows[positive].astype(np.int64) << 32) - strengths[positive].astype(np.float32).view(np.int32)
    order = positive[np.argsort(keys, kind="stable")]
    ordered = rows[order]
    is_late = np.zeros(len(order), bool)
    is_late[_REASONS:] = ordered[_REASONS:] == ordered[:-_REASONS]
    return np.asarray(order[~is_late])
