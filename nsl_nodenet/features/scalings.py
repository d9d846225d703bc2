"""The ways to scale a matrix column, and which of them suit given data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Kind

SCALINGS = ("none", "tfidf", "modified-tfidf", "unit", "standard")
_INSPECTED_ROWS = 2_000


def check_scaling(scaling: str) -> None:
    if scaling not in SCALINGS:
        raise InputError(f"Unknown scaling {scaling!r}. Choose from {', '.join(SCALINGS)}.")


def candidate_scalings(columns: Sequence[Column]) -> tuple[str, ...]:
    """The scalings worth trying for these columns, best guess first."""
    matrices = [column.values for column in columns if column.kind is Kind.MATRIX]
    if not matrices:
        return ("tfidf",)
    if _holds_term_weights(max(matrices, key=lambda matrix: matrix.shape[1])):
        return ("tfidf", "unit")
    return ("standard", "none")


def _holds_term_weights(matrix: np.ndarray | sparse.csr_array) -> bool:
    """Whether it looks like a bag of words: wide, never negative, and more empty than not."""
    sample = matrix[:: max(1, matrix.shape[0] // _INSPECTED_ROWS)]
    values: Any = sample.data if sparse.issparse(sample) else sample[sample != 0]
    rows, width = sample.shape
    return bool(width >= 50 and len(values) <= rows * width / 2 and not (values < 0).any())
