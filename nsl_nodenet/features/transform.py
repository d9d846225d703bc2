"""What every column's transform offers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nsl_nodenet.features.rows import Rows
from nsl_nodenet.graph import Column, ColumnSpec


@dataclass(frozen=True, eq=False)
class Transform:
    """One fitted column, from raw values to features, in TensorFlow ops that run eagerly or exported.

    A subclass's fields are all that was fitted. They are stored with a model, so they hold only
    JSON values and float32 vectors, and their names and meanings are part of its format.
    """

    spec: ColumnSpec

    @classmethod
    def fit(cls, column: Column, scaling: str) -> Self:
        raise NotImplementedError

    @property
    def feature_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.feature_names)

    @property
    def is_sparse(self) -> bool:
        """Whether `__call__` returns `SparseRows`."""
        return False

    def __call__(self, raw: Any) -> Rows:
        """`raw` is `Rows` for a matrix, else a float32 or string vector."""
        raise NotImplementedError


def spread_sample(values: Any, count: int) -> Any:
    """At most `count` rows from all over `values`, the same ones every time."""
    if values.shape[0] <= count:
        return values
    return values[np.sort(np.random.default_rng(0).choice(values.shape[0], count, replace=False))]
