"""What every column's transform offers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nsl_nodenet.features.rows import Rows, WordRows
from nsl_nodenet.graph import Column, ColumnSpec

# JSON has no NaN, so a client may send this for an empty number. It is at the very end of float32's range.
EMPTY_NUMBER = -3.4e38


@dataclass(frozen=True, eq=False)
class Transform:
    """One fitted column, from raw values to features.

    A subclass's fields are all that was fitted. They are stored with a model, so they hold only JSON
    values, arrays and text rules, and their names and meanings are part of its format. A field that was
    added later has the default that gives an older model its old answers.
    """

    spec: ColumnSpec

    @classmethod
    def fit(cls, column: Column, scaling: str) -> Self:
        raise NotImplementedError

    @classmethod
    def restore(cls, spec: ColumnSpec, state: dict[str, Any]) -> Self:
        return cls(spec, **state)

    @property
    def feature_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.feature_names)

    @property
    def is_sparse(self) -> bool:
        return False

    def __call__(self, values: Any) -> Rows | WordRows:
        """The features of a column's values."""
        raise NotImplementedError


def is_filled(numbers: Any) -> Any:
    """False for NaN, infinity and `EMPTY_NUMBER`."""
    return abs(numbers) < -EMPTY_NUMBER


def spread_sample(values: Any, count: int) -> Any:
    """At most `count` rows from all over `values`, the same ones every time."""
    if values.shape[0] <= count:
        return values
    return values[np.sort(np.random.default_rng(0).choice(values.shape[0], count, replace=False))]
