"""Scaling a matrix column: word vectors, embeddings, or many numeric columns gathered into one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from nsl_nodenet.features.rows import Rows, rows_of
from nsl_nodenet.features.transform import Transform, is_filled
from nsl_nodenet.graph import Column

_CHUNK_CELLS = 2**20
TINY = 1e-30


def inverse_frequencies(holding: np.ndarray, documents: int, scaling: str) -> np.ndarray:
    """A weight for each term, given how many of the documents hold it."""
    smoothed = documents if scaling == "modified-tfidf" else documents + 1
    return (np.log(smoothed / (1 + holding)) + 1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class MatrixTransform(Transform):
    """One of `SCALINGS`. An empty cell counts as 0, or as the column's mean where that is subtracted.

    Attributes:
        weights: Per column: its inverse document frequency, or one over its spread.
        means: What `standard` subtracts from a dense matrix. A sparse one keeps its zeros.
    """

    scaling: str
    stays_sparse: bool
    weights: np.ndarray | None = None
    means: np.ndarray | None = None

    @classmethod
    def fit(cls, column: Column, scaling: str) -> Self:
        matrix, is_sparse = column.values, sparse.issparse(column.values)
        if scaling == "none":
            return cls(column.spec, scaling, is_sparse)
        if scaling == "unit":
            return cls(column.spec, scaling, is_sparse, np.ones(matrix.shape[1], np.float32))
        if scaling == "standard":
            means, spreads = (None, _typical_sizes(matrix)) if is_sparse else _moments(matrix)
            weights = 1 / np.where(spreads > TINY, spreads, 1)
            return cls(column.spec, scaling, is_sparse, weights.astype(np.float32), means)
        weights = inverse_frequencies(_filled_counts(matrix), matrix.shape[0], scaling)
        return cls(column.spec, scaling, is_sparse, weights)

    @classmethod
    def centring(cls, column: Column) -> Self:
        """For an embedding. Some of its values hardly vary, and scaling each would magnify their rounding."""
        means, _ = _moments(column.values)
        return cls(column.spec, "standard", False, np.ones_like(means), means)

    @property
    def feature_names(self) -> list[str]:
        return list(self.spec.parts) or [f"{self.spec.name}[{index}]" for index in range(self.width)]

    @property
    def width(self) -> int:
        return self.spec.width

    @property
    def is_sparse(self) -> bool:
        return self.stays_sparse

    @np.errstate(over="ignore", invalid="ignore")  # empty cells are replaced afterwards
    def __call__(self, values: Any) -> Rows:
        return self.scale(rows_of(values, self.stays_sparse))

    def scale(self, rows: Rows) -> Rows:
        """The arithmetic, for either back end. `rows` are sparse if and only if `stays_sparse`."""
        ops = rows.ops
        centred = rows.values if self.means is None else rows.values - self.means
        values = ops.where(is_filled(rows.values), centred, 0.0)
        if self.weights is None:
            return rows.with_values(values)
        if self.scaling == "modified-tfidf":  # NodeNet's: a term's weight over the document's number of terms
            present = ops.sign(abs(values))
            values = present / rows.of_row(ops.maximum(rows.row_sums(present), 1.0))
        values = values * rows.of_column(self.weights)
        if self.scaling in ("tfidf", "unit"):
            values = values / rows.of_row(ops.sqrt(rows.row_sums(values * values) + TINY))
        return rows.with_values(values)


def _chunks(matrix: Any) -> Iterator[Any]:
    """Runs of rows, so that the temporaries of a statistic stay small."""
    step = max(1, _CHUNK_CELLS * matrix.shape[0] // max(matrix.size, 1))
    return (matrix[start : start + step] for start in range(0, matrix.shape[0], step))


def _filled_counts(matrix: Any) -> np.ndarray:
    """How many cells of each column are neither zero nor empty."""
    return np.sum([(abs(chunk) > 0).sum(axis=0) for chunk in _chunks(matrix)], axis=0)


def _typical_sizes(matrix: sparse.csr_array) -> np.ndarray:
    """The root mean square of each column's filled cells. A deviation would blow rare words up."""
    squares = sum(
        np.bincount(chunk.indices, np.nan_to_num(chunk.data.astype(float)) ** 2, matrix.shape[1])
        for chunk in _chunks(matrix)
    )
    return np.sqrt(squares / np.maximum(_filled_counts(matrix), 1))


def _moments(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, over the cells that are not empty."""
    counts = np.maximum(sum(np.isfinite(chunk).sum(axis=0) for chunk in _chunks(matrix)), 1)
    means = (
        sum(chunk.sum(axis=0, dtype=float, where=np.isfinite(chunk)) for chunk in _chunks(matrix)) / counts
    )
    squares = sum(np.square(chunk - means).sum(axis=0, where=np.isfinite(chunk)) for chunk in _chunks(matrix))
    return means.astype(np.float32), np.sqrt(squares / counts)
