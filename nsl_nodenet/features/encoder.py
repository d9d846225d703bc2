"""All of a graph's columns, fitted and joined into the network's input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.matrices import MatrixTransform
from nsl_nodenet.features.numbers import DateTransform, NumberTransform
from nsl_nodenet.features.rows import Rows, rows_of, side_by_side
from nsl_nodenet.features.scalings import check_scaling
from nsl_nodenet.features.terms import TermsTransform
from nsl_nodenet.features.transform import Transform, spread_sample
from nsl_nodenet.graph import Column, ColumnSpec, Kind
from nsl_nodenet.graph.columns import SPARSE_DENSITY
from nsl_nodenet.tf_import import tf

_TRANSFORMS: dict[Kind, type[Transform]] = {
    Kind.MATRIX: MatrixTransform,
    Kind.NUMBER: NumberTransform,
    Kind.BOOLEAN: NumberTransform,
    Kind.DATE: DateTransform,
    Kind.TEXT: TermsTransform,
    Kind.TOKENS: TermsTransform,
    Kind.CATEGORY: TermsTransform,
}
_WIDE_KINDS = (Kind.MATRIX, Kind.TEXT, Kind.TOKENS)
_CHUNK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns raw columns into float32 features, with the same ops in training and in an export.

    Attributes:
        gains: What each transform's features are multiplied by, to bring them to comparable sizes.
    """

    transforms: tuple[Transform, ...]
    gains: tuple[float, ...]
    scaling: str

    @classmethod
    def fit_transform(cls, columns: Sequence[Column], scaling: str) -> tuple[Self, Any]:
        check_scaling(scaling)
        if not columns:
            raise InputError("There is no column to learn from. Give text, numbers or categories per node.")
        transforms = tuple(_TRANSFORMS[column.kind].fit(column, scaling) for column in columns)
        encoder = cls(transforms, _gains(transforms, columns), scaling)
        return encoder, encoder.transform(columns)

    @property
    def width(self) -> int:
        return sum(transform.width for transform in self.transforms)

    @property
    def feature_names(self) -> list[str]:
        return [name for transform in self.transforms for name in transform.feature_names]

    @property
    def is_sparse(self) -> bool:
        """Whether `transform` returns a csr_array, whatever the layout of its input."""
        filled = sum(1 if transform.is_sparse else transform.width for transform in self.transforms)
        return filled <= SPARSE_DENSITY * self.width

    @property
    def tables(self) -> list[Any]:
        return [transform.table for transform in self.transforms if isinstance(transform, TermsTransform)]

    def blocks(self, raws: Sequence[Any]) -> list[Rows]:
        """The features of each column, from its `raw_tensor`."""
        blocks = [transform(raw) for transform, raw in zip(self.transforms, raws, strict=True)]
        return [
            block if gain == 1 else block.with_values(block.values * gain)
            for block, gain in zip(blocks, self.gains, strict=True)
        ]

    def transform(self, columns: Sequence[Column]) -> Any:
        """float32 [rows, width] without NaN: a csr_array if `is_sparse`, else an ndarray."""
        parts = (
            (rows, side_by_side(self.blocks(raws), self.is_sparse).to_matrix())
            for rows, raws in self.chunks(columns)
        )
        if self.is_sparse:
            return sparse.vstack([part for _, part in parts], format="csr")
        matrix = np.empty((columns[0].values.shape[0], self.width), np.float32)
        for rows, part in parts:
            matrix[rows] = part
        return matrix

    def chunks(self, columns: Sequence[Column]) -> Iterator[tuple[slice, list[Any]]]:
        """Runs of rows that are cheap to hold, each with the raw tensors of its columns."""
        self.check(columns)
        dense_width = sum(t.width for t in self.transforms if not (t.is_sparse and self.is_sparse))
        for rows in row_runs(columns, dense_width):
            yield rows, [raw_tensor(column.take(rows)) for column in columns]

    def check(self, columns: Sequence[Column]) -> None:
        expected = [transform.spec for transform in self.transforms]
        found = [column.spec for column in columns]
        if [(spec.kind, spec.width) for spec in expected] != [(spec.kind, spec.width) for spec in found]:
            raise InputError(f"The model takes {_describe(expected)}, but was given {_describe(found)}.")

    def to_json(self) -> dict[str, Any]:
        """Everything but the columns' specs, which the schema stores."""
        stored = [
            {field.name: _to_json(getattr(transform, field.name)) for field in fields(transform)[1:]}
            for transform in self.transforms
        ]
        return {"scaling": self.scaling, "gains": list(self.gains), "transforms": stored}

    @classmethod
    def from_json(cls, stored: dict[str, Any], specs: Sequence[ColumnSpec]) -> Self:
        transforms = tuple(
            _TRANSFORMS[spec.kind](spec, **{name: _from_json(value) for name, value in state.items()})
            for spec, state in zip(specs, stored["transforms"], strict=True)
        )
        return cls(transforms, tuple(stored["gains"]), stored["scaling"])


def raw_tensor(column: Column) -> Any:
    """A column's values as its transform takes them."""
    if column.kind is Kind.MATRIX:
        return rows_of(column.values)
    return tf.constant(column.values, tf.string if column.kind.holds_strings else tf.float32)


def row_runs(columns: Sequence[Column], extra_width: int = 0) -> list[slice]:
    """At least one run of rows, each of about a million stored values, characters and extra cells."""
    sizes = np.full(columns[0].values.shape[0], extra_width + 1)
    for column in columns:
        if column.kind.holds_strings:
            sizes += np.fromiter(map(len, column.values), int, len(sizes))
        elif column.kind is Kind.MATRIX:
            sizes += np.diff(column.values.indptr) if sparse.issparse(column.values) else column.spec.width
    starts = [0, *(np.flatnonzero(np.diff(np.cumsum(sizes) // _CHUNK_CELLS)) + 1).tolist()]
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(sizes)], strict=True)]


def _gains(transforms: Sequence[Transform], columns: Sequence[Column]) -> tuple[float, ...]:
    """Beside other columns a matrix weighs as much as a text, and so do all narrow columns together."""
    narrow = sum(column.kind not in _WIDE_KINDS for column in columns)
    if len(columns) in (1, narrow):
        return (1.0,) * len(columns)

    def gain(transform: Transform, column: Column) -> float:
        if column.kind is not Kind.MATRIX:
            return 1.0 if column.kind in _WIDE_KINDS else narrow**-0.5
        sample = spread_sample(column.values, 2_000)
        length = np.linalg.norm(np.asarray(transform(rows_of(sample)).values, float))
        return float(sample.shape[0] ** 0.5 / length) if length else 1.0

    return tuple(map(gain, transforms, columns))


def _describe(specs: Sequence[ColumnSpec]) -> str:
    return ", ".join(
        f"{spec.name} ({f'{spec.width:,} numbers' if spec.kind is Kind.MATRIX else spec.kind})"
        for spec in specs
    )


def _to_json(value: Any) -> Any:
    return {"float32": value.tolist()} if isinstance(value, np.ndarray) else value


def _from_json(value: Any) -> Any:
    return np.array(value["float32"], np.float32) if isinstance(value, dict) else value
