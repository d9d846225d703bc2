"""Columns that are looked up in a vocabulary: text, token lists and categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from nsl_nodenet.features.matrices import inverse_frequencies, modified_tfidf, tfidf
from nsl_nodenet.features.rows import Rows, SparseRows
from nsl_nodenet.features.transform import Transform, spread_sample
from nsl_nodenet.features.words import split_on_spaces, text_terms
from nsl_nodenet.graph import Column, Kind
from nsl_nodenet.tf_import import tf

MAX_TERMS = 20_000
# The commonest terms are known well from a sample, so fitting costs no more on a larger corpus.
_SAMPLED_ROWS = {Kind.TEXT: 20_000, Kind.TOKENS: 100_000, Kind.CATEGORY: 500_000}
_SAMPLED_CHARACTERS = 40_000_000
_CHUNK_CHARACTERS = 4_000_000
# A term that one row holds can only be memorised, but a table this small has little else.
_FEW_ROWS = 100
_NO_TERM = " "  # stands in an empty vocabulary; no tokeniser yields it


@dataclass(frozen=True, eq=False)
class TermsTransform(Transform):
    """TF-IDF of logarithmic counts, in rows of unit length. Unknown terms are left out.

    A category is a document of one term, and so comes out one-hot.
    """

    vocabulary: list[str]
    weights: np.ndarray
    modified: bool

    @classmethod
    def fit(cls, column: Column, scaling: str) -> Self:
        sample = spread_sample(column.values, _SAMPLED_ROWS[column.kind])
        holding = _document_counts(sample, column.kind, least=1 if len(sample) < _FEW_ROWS else 2)
        terms = sorted(holding, key=lambda term: (-holding[term], term))[:MAX_TERMS] or [_NO_TERM]
        counts = np.array([holding.get(term, 0) for term in terms])
        weights = inverse_frequencies(counts, len(sample), scaling)
        modified = scaling == "modified-tfidf" and column.kind is not Kind.CATEGORY
        return cls(column.spec, terms, weights, modified)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.spec.name}: {term}" for term in self.vocabulary]

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    @property
    def is_sparse(self) -> bool:
        return True

    @cached_property
    def table(self) -> Any:
        """From term to position. An export must track it."""
        positions = tf.range(self.width, dtype=tf.int64)
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(self.vocabulary, positions), -1)

    def __call__(self, raw: tf.Tensor) -> Rows:
        terms, rows, counts = _terms(raw, self.spec.kind)
        columns = self.table.lookup(terms)
        known = tf.reshape(tf.where(columns >= 0), [-1])
        found = (tf.gather(part, known) for part in (rows, columns, counts))
        totals = SparseRows.summing(*found, count=tf.size(raw, tf.int64), width=self.width)
        if self.modified:
            return modified_tfidf(totals, self.weights)
        return tfidf(totals.with_values(1 + tf.math.log(totals.values)), self.weights)


def _terms(cells: tf.Tensor, kind: Kind) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The terms in the cells, the row of each, and how often each counts."""
    if kind is Kind.TEXT:
        return text_terms(cells)
    if kind is Kind.TOKENS:
        terms, rows = split_on_spaces(cells)
    else:
        terms, rows = tf.strings.strip(cells), tf.range(tf.size(cells, tf.int64))
    return terms, rows, tf.ones_like(rows, tf.float32)


def _document_counts(cells: np.ndarray, kind: Kind, least: int) -> dict[str, int]:
    """How many of the cells hold each term that at least `least` of them hold."""
    if sum(map(len, cells)) > _SAMPLED_CHARACTERS and kind is not Kind.CATEGORY:
        cells = np.array([cell[: _SAMPLED_CHARACTERS // len(cells)] for cell in cells], object)
    found, counts = [], []
    for chunk in np.array_split(cells, 1 + sum(map(len, cells)) // _CHUNK_CHARACTERS):
        terms, rows, _ = _terms(tf.constant(chunk, tf.string), kind)
        distinct, codes = tf.unique(terms, tf.int64)
        found.append(distinct)
        counts.append(np.bincount(tf.unique(codes * len(chunk) + rows).y // len(chunk)))
    distinct, codes = tf.unique(tf.concat(found, axis=0))
    totals = np.bincount(codes, np.concatenate(counts)).astype(int)
    kept = np.flatnonzero(totals >= least)
    terms = tf.gather(distinct, kept).numpy()
    return {term.decode(): total for term, total in zip(terms, totals[kept].tolist(), strict=True) if term}
