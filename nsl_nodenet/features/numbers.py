"""Columns of one quantity per row: numbers, booleans and dates."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from nsl_nodenet.features.rows import DenseRows
from nsl_nodenet.features.transform import EMPTY_NUMBER, Transform, is_filled, spread_sample
from nsl_nodenet.graph import Column
from nsl_nodenet.graph.arrow import from_strings, to_numbers

_SAMPLED_ROWS = 200_000
_MAX_DEVIATIONS = 6.0
_CYCLE_DAYS = {"time of year": 365.2425, "day of week": 7.0, "time of day": 1.0}
_CYCLE_RADIUS = 0.5

ISO_DATE = (
    r"^(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"(?:[T ]([01]\d|2[0-4]):([0-5]\d)(?::\d\d(?:[.,]\d+)?)?"
    r" ?(?:Z|UTC|GMT|(?:\+|(-))([01]\d):?([0-5]\d)?)?)?$"
)
# Turns a match into the arguments of `days_of`. The zeros stand in for the groups that may be empty.
DATE_FIELDS = r"\1 \2 \3 0\4 0\5 \60\7 \60\8"
ANY_DATE = "2000-03-01"


@dataclass(frozen=True, eq=False)
class NumberTransform(Transform):
    """asinh((x - median) / spread), standardised: linear among usual values, logarithmic in the tails.

    An empty cell gets the mean, and a feature of its own if training had any. A value beyond the range of
    training, such as next year, counts as the nearest end of it: the network knows nothing further out.
    """

    median: float
    spread: float
    mean: float
    deviation: float
    marks_empty: bool
    lowest: float = EMPTY_NUMBER
    highest: float = -EMPTY_NUMBER

    @classmethod
    def fit(cls, column: Column, scaling: str) -> Self:
        numbers = cls._numbers(column.values)
        filled = numbers[is_filled(numbers)]
        marks_empty = len(filled) < len(numbers)
        filled = filled if len(filled) else np.zeros(1)
        sample = spread_sample(filled, _SAMPLED_ROWS).astype(float)
        median = float(np.quantile(sample, 0.5, method="lower"))
        distances = abs(sample[sample != median] - median)
        spread = 2 * float(np.median(distances)) if len(distances) else 1.0
        softened = np.arcsinh((sample - median) / spread)
        moments = float(softened.mean()), float(softened.std())
        return cls(
            column.spec, median, spread, *moments, marks_empty, float(filled.min()), float(filled.max())
        )

    @staticmethod
    def _numbers(values: np.ndarray) -> np.ndarray:
        return np.asarray(values, np.float32)

    @property
    def feature_names(self) -> list[str]:
        return [self.spec.name] + [f"{self.spec.name}: empty"] * self.marks_empty

    @np.errstate(over="ignore", invalid="ignore")  # empty cells are replaced afterwards
    def __call__(self, values: np.ndarray) -> DenseRows:
        return DenseRows(np.stack(self.features(self._numbers(values), np), axis=1))

    def features(self, numbers: Any, ops: Any) -> list[Any]:
        """The arithmetic, for either back end: a float32 vector for each feature."""
        filled = is_filled(numbers)
        softened = ops.arcsinh((ops.clip(numbers, self.lowest, self.highest) - self.median) / self.spread)
        scores = (softened - self.mean) * (1 / self.deviation if self.deviation else 0.0)
        score = ops.where(filled, ops.clip(scores, -_MAX_DEVIATIONS, _MAX_DEVIATIONS), 0.0)
        return [score, ops.asarray(~filled, np.float32)] if self.marks_empty else [score]


@dataclass(frozen=True, eq=False)
class DateTransform(NumberTransform):
    """A date as a number, and as a point on the circles of the year, the week and the day."""

    @staticmethod
    def _numbers(values: np.ndarray) -> np.ndarray:
        return read_days(values)

    @property
    def feature_names(self) -> list[str]:
        cycles = [f"{self.spec.name}: {cycle} ({axis})" for axis in ("sin", "cos") for cycle in _CYCLE_DAYS]
        return super().feature_names + cycles

    def features(self, numbers: Any, ops: Any) -> list[Any]:
        filled, within = is_filled(numbers), ops.clip(numbers, self.lowest, self.highest)
        # A circle that training did not go round twice only told early from late, so it stops with the range.
        angles = [
            (numbers if self.highest - self.lowest >= 2 * period else within) % period * (math.tau / period)
            for period in _CYCLE_DAYS.values()
        ]
        points = [_CYCLE_RADIUS * axis(angle) for axis in (ops.sin, ops.cos) for angle in angles]
        return super().features(numbers, ops) + [ops.where(filled, point, 0.0) for point in points]


def days_of(
    year: Any, month: Any, day: Any, hour: Any, minute: Any, zone_hours: Any, zone_minutes: Any, *, ops: Any
) -> Any:
    """float32 days since 1 March 2000 in UTC, from int32 vectors. NaN for a day that its month lacks."""

    def first_day(months: Any) -> Any:
        # In years that start in March, the leap day comes last and month lengths follow one pattern.
        years = months // 12
        return 365 * years + years // 4 - years // 100 + years // 400 + (153 * (months % 12) + 2) // 5

    months = (year - 2000) * 12 + month - 3
    days = first_day(months) + day - 1
    minutes = 60 * (hour - zone_hours) + minute - zone_minutes
    whole, rest = ops.asarray(days + minutes // 1440, np.float32), ops.asarray(minutes % 1440, np.float32)
    return ops.where(days < first_day(months + 1), whole + rest / 1440, math.nan)


def read_days(cells: np.ndarray) -> np.ndarray:
    """As `days_of`, and NaN for a cell that is empty or no ISO date."""
    is_date = to_numbers(pc.match_substring_regex(from_strings(cells), ISO_DATE))
    dates = from_strings(np.where(is_date, cells, ANY_DATE))
    fields = pc.ascii_split_whitespace(pc.replace_substring_regex(dates, ISO_DATE, DATE_FIELDS))
    days = days_of(*to_numbers(fields.flatten().cast("int32")).reshape(-1, 7).T, ops=np)
    return np.where(is_date, days, math.nan)
