"""Columns of one quantity per row: numbers, booleans and dates."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nsl_nodenet.features.rows import DenseRows
from nsl_nodenet.features.transform import Transform, spread_sample
from nsl_nodenet.graph import Column
from nsl_nodenet.tf_import import tf

_SAMPLED_ROWS = 200_000
_MAX_DEVIATIONS = 6.0
_ISO_DATE = r"(\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d.*)?)?"
_CYCLE_DAYS = {"time of year": 365.2425, "day of week": 7.0, "time of day": 1.0}
_CYCLE_RADIUS = 0.5


@dataclass(frozen=True, eq=False)
class NumberTransform(Transform):
    """asinh((x - median) / spread), standardised: linear among usual values, logarithmic in the tails.

    An empty cell gets the mean, and a feature of its own if training had any.
    """

    median: float
    spread: float
    mean: float
    deviation: float
    marks_empty: bool

    @classmethod
    def fit(cls, column: Column, scaling: str) -> Self:
        numbers = cls._numbers(spread_sample(column.values, _SAMPLED_ROWS))
        filled = numbers[np.isfinite(numbers)].astype(float)
        marks_empty = len(filled) < len(numbers)
        filled = filled if len(filled) else np.zeros(1)
        median = float(np.quantile(filled, 0.5, method="lower"))
        distances = abs(filled[filled != median] - median)
        spread = 2 * float(np.median(distances)) if len(distances) else 1.0
        softened = np.arcsinh((filled - median) / spread)
        return cls(column.spec, median, spread, float(softened.mean()), float(softened.std()), marks_empty)

    @staticmethod
    def _numbers(values: np.ndarray) -> np.ndarray:
        return values

    @property
    def feature_names(self) -> list[str]:
        return [self.spec.name] + [f"{self.spec.name}: empty"] * self.marks_empty

    def __call__(self, raw: tf.Tensor) -> DenseRows:
        filled = tf.math.is_finite(raw)
        softened = tf.asinh((raw - self.median) / self.spread)
        scores = (softened - self.mean) * (1 / self.deviation if self.deviation else 0.0)
        features = [tf.where(filled, tf.clip_by_value(scores, -_MAX_DEVIATIONS, _MAX_DEVIATIONS), 0.0)]
        if self.marks_empty:
            features.append(tf.where(filled, 0.0, 1.0))
        return DenseRows(tf.stack(features, axis=1))


@dataclass(frozen=True, eq=False)
class DateTransform(NumberTransform):
    """A date as a number, and as a point on the circles of the year, the week and the day."""

    @staticmethod
    def _numbers(values: np.ndarray) -> np.ndarray:
        return np.asarray(_days(tf.constant(values, tf.string), "a date column"))

    @property
    def feature_names(self) -> list[str]:
        cycles = [f"{self.spec.name}: {cycle} ({axis})" for axis in ("sin", "cos") for cycle in _CYCLE_DAYS]
        return super().feature_names + cycles

    def __call__(self, raw: tf.Tensor) -> DenseRows:
        days = _days(raw, self.spec.name)
        periods = list(_CYCLE_DAYS.values())
        angles = tf.expand_dims(days, 1) % periods * [2 * math.pi / period for period in periods]
        cycles = _CYCLE_RADIUS * tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
        cycles = tf.where(tf.math.is_finite(cycles), cycles, 0.0)
        return DenseRows(tf.concat([super().__call__(days).values, cycles], axis=1))


def _days(dates: tf.Tensor, name: str) -> tf.Tensor:
    """Days since 1 March 2000, or NaN for "". Another spelling fails rather than being misread."""
    well_formed = tf.reduce_all(tf.strings.regex_full_match(dates, _ISO_DATE))
    complaint = f"{name} takes ISO dates such as 2024-01-31 or 2024-01-31T09:30:00, or an empty string."
    with tf.control_dependencies([tf.debugging.Assert(well_formed, [complaint])]):
        empty = tf.equal(dates, "")
    stamps = tf.strings.join([tf.where(empty, "2000-03-01", dates), "T00:00"])
    year, month, day, hour, minute = (
        tf.strings.to_number(tf.strings.substr(stamps, start, length), tf.int32)
        for start, length in ((0, 4), (5, 2), (8, 2), (11, 2), (14, 2))
    )
    # In years that start in March, the leap day comes last and month lengths follow one pattern.
    months = (year - 2000) * 12 + month - 3
    year, month = months // 12, months % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1
    fraction = tf.cast(60 * hour + minute, tf.float32) / (24 * 60)
    return tf.where(empty, math.nan, tf.cast(days, tf.float32) + fraction)
