"""Raw node attributes, and the schema that records and models store to describe them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
from scipy import sparse

from nsl_nodenet.graph.arrow import Rewrites

# Below this share of non-zero cells, sparse storage and sparse products are the cheaper ones.
SPARSE_DENSITY = 0.2

# A cell that is not in brackets matches whole. In brackets each item does, in either kind of quotes or none.
_ITEMS = (
    r"(?s)^(\s*[^\s\[{(].*|.*[^\s\]})]\s*)$|"
    r"""(?:^\s*[\[{(])?[\s,]*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))[\s,]*"""
)


class Kind(StrEnum):
    """A column's type, which fixes how its values are held."""

    MATRIX = "matrix"  # float32 [nodes, width], csr_array or dense; NaN is an empty cell
    NUMBER = "number"  # float32 [nodes]; NaN is an empty cell
    BOOLEAN = "boolean"  # float32 [nodes]: 0, 1 or NaN
    TEXT = "text"  # object [nodes] of str; "" is an empty cell, here and below
    CATEGORY = "category"
    DATE = "date"  # ISO 8601: "2024-01-31" or "2024-01-31T09:30:00"
    TOKENS = "tokens"  # a list of tags or word ids, joined by `ColumnSpec.joiner`

    @property
    def holds_strings(self) -> bool:
        return self not in (Kind.MATRIX, Kind.NUMBER, Kind.BOOLEAN)


@dataclass(frozen=True)
class ColumnSpec:
    """A column without its values.

    Attributes:
        width: Values per node; above 1 only for a matrix.
        parts: For a matrix gathered from many table columns, their names in order.
        notation: How the training cells were written: the decimal mark of numbers, "dmy" or "mdy" for
            dates, or the characters that separate tokens. "" if they did not show it. None if it was
            not recorded, as in format 1, whose tokens are separated by spaces.
    """

    name: str
    kind: Kind
    width: int = 1
    parts: tuple[str, ...] = ()
    notation: str | None = None

    @property
    def joiner(self) -> str:
        """What stands between the tokens in a column's values."""
        return ";" if self.notation else " "

    @property
    def list_rewrites(self) -> Rewrites:
        """They turn a list cell, however it is spelled, into joined tokens, and leave those as they are.

        Stored vocabularies depend on this rule, so changing it needs a new model format.
        """
        if not self.notation:
            return ()
        return (
            (_ITEMS, r"\1\2\3\4;"),
            (r'["\\\[\]{}()]+', ""),
            (r"[\s\xa0]{2,}|[\t\n\f\r\xa0]", " "),
            (f"[ ;{self.notation}]*[;{self.notation}][ ;{self.notation}]*", ";"),
            ("^[ ;]|[ ;]$", ""),
        )

    def column(self, values: Any) -> "Column":
        return Column(self.name, self.kind, values, self.parts, self.notation)


@dataclass(frozen=True, eq=False)
class Column:
    """One raw attribute of every node, held as its `Kind` describes."""

    name: str
    kind: Kind
    values: Any
    parts: tuple[str, ...] = ()
    notation: str | None = None

    @property
    def spec(self) -> ColumnSpec:
        width = int(self.values.shape[1]) if self.kind is Kind.MATRIX else 1
        return ColumnSpec(self.name, self.kind, width, self.parts, self.notation)

    def take(self, rows: np.ndarray | slice) -> "Column":
        return replace(self, values=self.values[rows])


def stack(blocks: Sequence[Any]) -> Any:
    """The rows of one array after those of another; sparse if any of them is."""
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack(list(map(sparse.csr_array, blocks)), format="csr")
    return np.concatenate(blocks)


def stack_columns(chunks: Sequence[Sequence[Column]]) -> tuple[Column, ...]:
    """The rows of one chunk of columns after those of another."""
    return tuple(
        replace(parts[0], values=stack([part.values for part in parts]))
        for parts in zip(*chunks, strict=True)
    )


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
class LinkColumns:
    """Where a table holds its links.

    Attributes:
        cites, cited_by: The columns that list what a row refers to, and what refers to it.
        ids: The column whose values those lists name.
        form: How a cell lists them.
        first_row: Whether edges that name rows count them from 0 or from 1.
    """

    cites: str | None = None
    cited_by: str | None = None
    ids: str | None = None
    form: str = "ids"
    first_row: int = 0


@dataclass(frozen=True)
class Schema:
    """What is needed to read further rows the way the training rows were read.

    Attributes:
        label_type, label_separator: See `Labels.value_type` and `Labels.separator`.
    """

    columns: tuple[ColumnSpec, ...]
    id_column: str | None = None
    label_column: str | None = None
    links: LinkColumns = LinkColumns()
    label_type: str = "str"
    label_separator: str | None = None

    def typed(self, classes: Sequence[str]) -> np.ndarray:
        """Class names in the type that the labels came in."""
        names = np.array(classes, object)
        if self.label_type == "bool":
            return np.asarray(names == "True")
        return names if self.label_type == "str" else names.astype(self.label_type)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Fields that an older release did not store keep their defaults."""
        columns = tuple(
            ColumnSpec(**column | {"kind": Kind(column["kind"]), "parts": tuple(column["parts"])})
            for column in stored["columns"]
        )
        nested: dict[str, Any] = {"columns": columns, "links": LinkColumns(**stored.get("links", {}))}
        return cls(**stored | nested)
