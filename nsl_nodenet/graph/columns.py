"""Raw node attributes, and the schema that records and models store to describe them."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from scipy import sparse

# Below this share of non-zero cells, sparse storage and sparse products are the cheaper ones.
SPARSE_DENSITY = 0.2


class Kind(StrEnum):
    """A column's type, which fixes how its values are held."""

    MATRIX = "matrix"  # float32 [nodes, width], csr_array or dense; NaN is an empty cell
    NUMBER = "number"  # float32 [nodes]; NaN is an empty cell
    BOOLEAN = "boolean"  # float32 [nodes]: 0, 1 or NaN
    TEXT = "text"  # object [nodes] of str; "" is an empty cell, here and below
    CATEGORY = "category"
    DATE = "date"  # ISO 8601: "2024-01-31" or "2024-01-31T09:30:00"
    TOKENS = "tokens"  # a list of tags or word ids, joined by single spaces

    @property
    def holds_strings(self) -> bool:
        return self not in (Kind.MATRIX, Kind.NUMBER, Kind.BOOLEAN)


@dataclass(frozen=True)
class ColumnSpec:
    """A column without its values.

    Attributes:
        width: Values per node; above 1 only for a matrix.
        parts: For a matrix gathered from many table columns, their names in order.
    """

    name: str
    kind: Kind
    width: int = 1
    parts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Column:
    """One raw attribute of every node, held as its `Kind` describes."""

    name: str
    kind: Kind
    values: Any
    parts: tuple[str, ...] = ()

    @property
    def spec(self) -> ColumnSpec:
        width = int(self.values.shape[1]) if self.kind is Kind.MATRIX else 1
        return ColumnSpec(self.name, self.kind, width, self.parts)

    def take(self, rows: np.ndarray | slice) -> "Column":
        return Column(self.name, self.kind, self.values[rows], self.parts)


def compact(matrix: Any) -> Any:
    """The matrix as float32: a canonical csr_array if it is mostly zeros, else a dense array."""
    is_sparse = sparse.issparse(matrix)
    filled = matrix.nnz if is_sparse else np.count_nonzero(matrix)
    if filled > SPARSE_DENSITY * matrix.shape[0] * matrix.shape[1]:
        return matrix.astype(np.float32).toarray() if is_sparse else np.ascontiguousarray(matrix, np.float32)
    result = sparse.csr_array(matrix, dtype=np.float32)
    if not result.has_canonical_format or not result.data.all():
        result = result.copy()  # the caller's arrays may be shared
        result.sum_duplicates()
        result.eliminate_zeros()
    return result


def matrix_column(matrix: Any, name: str = "features", parts: tuple[str, ...] = ()) -> Column:
    """A matrix source is one column, called `features`."""
    return Column(name, Kind.MATRIX, compact(matrix), parts)


@dataclass(frozen=True)
class Schema:
    """What is needed to read further rows the way the training rows were read."""

    columns: tuple[ColumnSpec, ...]
    id_column: str | None = None
    label_column: str | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        columns = tuple(
            ColumnSpec(column["name"], Kind(column["kind"]), column["width"], tuple(column["parts"]))
            for column in stored["columns"]
        )
        return cls(columns, stored["id_column"], stored["label_column"])
