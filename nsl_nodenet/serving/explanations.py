"""The words, columns and references behind a prediction.

A ReLU network is linear around each input, so gradient times input is a feature's share of the logit.
A reference's weight is what it would add to that logit if it were the document's only link.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.graph.arrow import from_numbers, from_strings
from nsl_nodenet.serving.link_network import CITED_BY

if TYPE_CHECKING:
    from nsl_nodenet.serving.model import Model
    from nsl_nodenet.serving.predictions import Answers

REASONS = 5
# What the name of a reference begins with, where that of a word begins with its column.
REFERENCE_VERBS = ("cites", "cited by")


def explanations(model: "Model", answers: "Answers", decided: np.ndarray) -> pa.ListArray:
    """For each row, the five features and five references that speak most for its label, strongest first.

    A row for which nothing was `decided` is explained by its likeliest class.
    """
    chosen = decided.copy()
    chosen[np.arange(len(chosen)), answers.probabilities.argmax(axis=1)] = True
    weights = logit_weights(chosen, model.multi)

    terms = model.encoder.terms(answers.columns)
    shares = model.network.shares(sparse.csr_array(terms.values), terms.parts, weights).tocoo()
    kept = _strongest(shares.row, shares.data)
    rows, strengths = shares.row[kept], shares.data[kept]
    names = [terms.names[term] for term in shares.col[kept]]

    if model.links is not None and answers.references is not None and (matches := answers.matches):
        # In the unit of the words' shares, which are taken before the temperature.
        gains = model.links.gains(answers.content_logits, matches, weights) * np.float32(model.temperature)
        kept = _strongest(matches.documents, gains)
        rows, strengths = np.append(rows, matches.documents[kept]), np.append(strengths, gains[kept])
        ids = answers.references.ids.take(from_numbers(matches.references[kept])).to_pylist()
        verbs = np.take(REFERENCE_VERBS, matches.kinds[kept] == CITED_BY)
        names += [f"{verb}: {name}" for verb, name in zip(verbs, ids, strict=True)]

    order = np.lexsort((-strengths, rows))
    fields = [from_strings(names[place] for place in order).cast(pa.string()), from_numbers(strengths[order])]
    starts = np.searchsorted(rows[order], np.arange(len(chosen) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(
        from_numbers(starts), pa.StructArray.from_arrays(fields, ["feature", "weight"])
    )


def logit_weights(chosen: np.ndarray, multi: bool) -> np.ndarray:
    """The sum of logits that stands for the `chosen` classes. A softmax ignores what all logits share."""
    weights = chosen.astype(np.float32)
    return weights if multi else weights - weights.mean(axis=1, keepdims=True)


def _strongest(rows: Any, strengths: np.ndarray) -> np.ndarray:
    """The positions of each row's largest positive strengths."""
    positive = np.flatnonzero(strengths > 0)
    order = positive[np.lexsort((-strengths[positive], rows[positive]))]
    places = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    return np.asarray(order[places < REASONS])
