"""Noticing that a batch of new documents is unlike those the model was trained on.

Each sign of drift is a yes or no for a document. A batch gets a note if a sign's share is far outside its
usual range, and the batch is large enough to rule out chance.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Kind, Role, Split
from nsl_nodenet.graph.columns import stack_columns
from nsl_nodenet.metrics import wilson_interval

if TYPE_CHECKING:
    from nsl_nodenet.serving.model import Model

_SAMPLED_ROWS = 1000
_WATCHED_ROWS = 500  # of each chunk, since splitting texts into words again costs as much as predicting
_FALSE_ALARMS = 0.02  # for all signs together
_SMALLEST_SHIFT = 0.15
# Against the share of its words that the vocabulary knows of a usual document.
_UNFAMILIAR, _FOREIGN = 0.9, 0.6


@dataclass(frozen=True)
class Usual:
    """What the training documents were like.

    Attributes:
        known_share: The median share of a held-out document's words that the vocabulary knows.
        ranges: The lowest and highest usual share of documents with a sign, for "words", "links", each of
            the "columns" (being empty) and each of the "classes" (being the likeliest).
    """

    known_share: float
    ranges: dict[str, list[list[float]]]

    @classmethod
    def fit(
        cls,
        model: "Model",
        graph: Graph,
        chunks: Callable[[np.ndarray], Iterable[tuple[np.ndarray, Sequence[Column]]]],
        split: Split,
    ) -> Self:
        """Measures each part of the split, and spans them all: under a time split they differ.

        Args:
            model: From before the last pass, so that held-out documents are still new to it.
            chunks: Gives (rows, columns) for the rows asked for.
        """
        rng = np.random.default_rng(0)
        samples = [rng.permutation(split.rows(role))[:_SAMPLED_ROWS] for role in Role]
        read = list(chunks(np.sort(np.concatenate(samples))))
        rows, columns = np.concatenate([rows for rows, _ in read]), stack_columns([each for _, each in read])
        roles, shares = split.roles[rows], model.encoder.known_share(columns)
        if not (unseen := roles == Role.NEW).any():
            # A vocabulary knows its own documents too well, so a tenth meets one fitted on the rest.
            unseen[rng.permutation(len(rows))[::10]] = True
            if words := [column for column in columns if column.kind in (Kind.TEXT, Kind.TOKENS)]:
                encoder = Encoder.fit([column.take(~unseen) for column in words], "none")
                shares[unseen] = encoder.known_share([column.take(unseen) for column in words])
        known_share = max(float(np.median(shares[unseen])), 1e-6)

        links = graph.adjacency[rows]
        given, known = np.diff(links.indptr) > 0, links @ (split.roles != Role.NEW)
        if graph.references is not None:
            given |= np.diff(graph.references.cites.indptr)[rows] > 0
        signs = _signs(shares / known_share, empty_cells(columns), model.probabilities(columns), given, known)
        # Another small part, taken alone, would only blur what is usual.
        parts = [unseen, *(part for role in Role if (part := (roles == role) & ~unseen).sum() >= 50)]
        ranges = {}
        for name, sign in signs.items():
            counts = [_counted(sign[part]) for part in parts]
            low, high = zip(*(wilson_interval(hits, count + 1e-9) for hits, count in counts), strict=True)
            ranges[name] = np.stack([np.min(low, axis=0), np.max(high, axis=0)], axis=1).round(4).tolist()
        return cls(known_share, ranges)

    def foreign(self, model: "Model", columns: Sequence[Column]) -> np.ndarray:
        """bool [documents]: whether the model knows almost nothing of the content."""
        unknown_words = model.encoder.known_share(columns) < _FOREIGN * self.known_share
        return unknown_words | empty_cells(columns).all(axis=1)


class Drift:
    """Counts the signs of drift over the chunks of one batch."""

    def __init__(self, model: "Model", usual: Usual) -> None:
        self._model, self._usual = model, usual
        self._counts = {name: np.zeros((2, len(ranges))) for name, ranges in usual.ranges.items()}

    def add(self, chunk: Graph, probabilities: np.ndarray, situations: np.ndarray) -> None:
        """The graph's own documents are passed over."""
        rows = np.flatnonzero(situations != "in_graph")
        if not len(rows):
            return
        rows = np.random.default_rng(0).permutation(rows)[:_WATCHED_ROWS]
        columns = [column.take(rows) for column in chunk.columns]
        familiarity = self._model.encoder.known_share(columns) / self._usual.known_share
        given = with_links(chunk)[rows] & (self._model.links is not None)
        linked = situations[rows] == "new_linked"
        signs = _signs(familiarity, empty_cells(columns), probabilities[rows], given, linked)
        for name, sign in signs.items():
            self._counts[name] += _counted(sign)

    def notes(self) -> list[str]:
        """One sentence on what is unusual, or none."""
        subjects = {
            "words": ["have many words that the model does not know"],
            "links": ["of those with links have none that the model knows"],
            "columns": [f"are empty in column {spec.name!r}" for spec in self._model.schema.columns],
            "classes": [f"are most likely {name!r}" for name in self._model.classes],
        }
        found = []
        for name, (hits, count) in self._counts.items():
            low, high = np.array(self._usual.ranges[name]).T
            share = hits / np.maximum(count, 1)
            nearest = np.clip(share, low if name == "classes" else 0, high)
            # Chernoff's bound on the chance of such a share, which holds for a batch of any size.
            chance = np.exp(-count * (_divergence(share, nearest) + _divergence(1 - share, 1 - nearest)))
            shift = np.where(chance < _FALSE_ALARMS / len(subjects) / len(hits), abs(share - nearest), 0)
            if max(shift.max(), shift[share > high].sum()) < _SMALLEST_SHIFT:
                continue
            for at in np.argsort(-shift)[: min(np.count_nonzero(shift), 2)]:
                bound = f"{'at most' if share[at] > high[at] else 'at least'} {nearest[at]:.0%}"
                found.append(f"{share[at]:.0%} {subjects[name][at]} (usually {bound})")
        note = f"These documents are unlike the training data, so expect more mistakes: {'; '.join(found)}."
        return [note] if found else []


def with_links(chunk: Graph) -> np.ndarray:
    """bool [rows]: which come with any link, known or not."""
    if (links := chunk.references) is None:
        return np.zeros(chunk.node_count, bool)
    return np.diff(links.cites.indptr + links.cited_by.indptr) > 0


def empty_cells(columns: Sequence[Column]) -> np.ndarray:
    """bool [rows, columns]."""

    def empty(values: Any) -> np.ndarray:
        if sparse.issparse(values):
            return np.diff(values.indptr) == 0
        if values.ndim == 2:
            return (np.isnan(values) | (values == 0)).all(axis=1)
        return values == "" if values.dtype == object else np.isnan(values)

    return np.stack([empty(column.values) for column in columns], axis=1)


def _signs(
    familiarity: np.ndarray,
    empty: np.ndarray,
    probabilities: np.ndarray,
    given: np.ndarray,
    known: np.ndarray,
) -> dict[str, np.ndarray]:
    """[documents, signs] of 0, 1, or NaN where a sign does not apply. `given` and `known` are of links."""
    return {
        "words": (familiarity < _UNFAMILIAR)[:, None],
        "links": np.where(given, known == 0, np.nan)[:, None],
        "columns": empty,
        "classes": probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1]),
    }


def _counted(sign: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many documents show each sign, and to how many it applies."""
    return np.nansum(sign, axis=0), (~np.isnan(sign)).sum(axis=0)


def _divergence(share: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return share * np.log(np.maximum(share, 1e-9) / np.maximum(usual, 1e-9))
