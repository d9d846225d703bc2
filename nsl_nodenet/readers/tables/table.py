"""Rows of raw cells in Arrow, which remember where they came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.readers.limits import MAX_COLUMNS, check_limit
from nsl_nodenet.readers.tables.cells import Cells, as_strings, chunked, is_list, plain_cells, take
from nsl_nodenet.readers.tables.names import listed, name_key
from nsl_nodenet.readers.tables.nested import record_columns

CHUNK_ROWS = 32_768
_CHUNK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length.

    Attributes:
        numbers: Each row's number in its file, as a spreadsheet or an editor would show it.
        origins: The name of each file in turn, with how many rows it gave.
        delimiter: That of a CSV file, which is a clue to its decimal mark. "" for any other source.
        remarks: The columns that came with the labels of some rows. New documents will lack them.
        notations: The decimal mark and date order that its columns show, once they were looked for.
    """

    columns: dict[str, Cells]
    numbers: np.ndarray
    origins: tuple[tuple[str, int], ...]
    notes: tuple[str, ...] = ()
    delimiter: str = ""
    remarks: tuple[str, ...] = ()
    notations: dict[str, list[str]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, columns: dict[str, Cells], name: str, first_number: int = 1) -> Self:
        check_limit(name, len(columns), MAX_COLUMNS, "columns")
        count = len(next(iter(columns.values()), ()))
        return cls(columns, np.arange(first_number, first_number + count), ((name, count),))

    @classmethod
    def from_arrow(cls, data: Any, name: str, first_number: int = 1) -> Self:
        """Nested records become columns such as `meta.year`; categoricals become plain values."""
        data = pa.Table.from_batches([data]) if isinstance(data, pa.RecordBatch) else data
        while any(map(pa.types.is_struct, data.schema.types)):
            data = data.flatten()
        plain = map(plain_cells, data.columns)
        return cls.of(
            dict(zip(column_names(data.column_names, name), plain, strict=True)), name, first_number
        )

    @classmethod
    def from_records(cls, records: Sequence[dict[Any, Any]], name: str, first_number: int = 1) -> Self:
        """A record without values is a row too."""
        columns = record_columns(list(records), name)
        check_limit(name, len(columns), MAX_COLUMNS, "columns")
        return cls(columns, np.arange(len(records)) + first_number, ((name, len(records)),))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def name(self) -> str:
        return self.origins[0][0]

    def place(self, row: int) -> str:
        ends = np.cumsum([count for _, count in self.origins])
        return f"{self.origins[np.searchsorted(ends, row, side='right')][0]}, row {self.numbers[row]}"

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.place(row)}, column {column!r}: {problem}")

    @cached_property
    def keys(self) -> dict[str, list[str]]:
        """The columns under each `name_key`."""
        keys: dict[str, list[str]] = {}
        for name in self.columns:
            keys.setdefault(name_key(name), []).append(name)
        return keys

    def named(self, keys: str) -> list[str]:
        """The columns that go by any of these space-separated keys, in that order."""
        return [name for key in keys.split() for name in self.keys.get(key, ())]

    def find(self, name: str) -> str | None:
        """The column of that name, or else the only one that differs in case, spaces or punctuation."""
        if name in self.columns:
            return name
        alike = self.keys.get(name_key(name), [])
        if len(alike) > 1:
            alike = [one for one in alike if one.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, keyword: str) -> str:
        """The column that the option `keyword` names."""
        found = self.find(name)
        if found is None:
            choices = listed(self.columns, 20)
            raise InputError(f"{self.name} has no column {name!r}. Give {option(keyword)} one of {choices}.")
        return found

    def require_all(self, names: str, keyword: str) -> list[str]:
        """One column, or several with commas between them."""
        return [self.require(name, keyword) for name in ([names] if self.find(names) else names.split(","))]

    def empty_column(self) -> Cells:
        return chunked(pa.nulls(len(self)))

    def slice(self, start: int) -> "Table":
        """The chunk that starts at this row."""
        columns = {name: cells.slice(start, CHUNK_ROWS) for name, cells in self.columns.items()}
        return self._part(columns, np.arange(start, min(start + CHUNK_ROWS, len(self))))

    def only(self, kept: np.ndarray) -> "Table":
        """The rows where the mask is true."""
        return self._part(
            {name: take(cells, kept) for name, cells in self.columns.items()}, kept.nonzero()[0]
        )

    def _part(self, columns: dict[str, Cells], rows: np.ndarray) -> "Table":
        files, counts = zip(*self.origins, strict=True)
        left = np.diff(np.searchsorted(rows, np.cumsum([0, *counts]))).tolist()
        origins = tuple(zip(files, left, strict=True))
        return replace(self, columns=columns, numbers=self.numbers[rows], origins=origins)


def column_names(header: Sequence[str], where: str) -> list[str]:
    """Trimmed and distinct names. A blank one is called what pandas calls it."""
    check_limit(where, len(header), MAX_COLUMNS, "columns")
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{where}: more than one column is called {listed(repeated, 3)}. Rename them, "
            "or add a header row if there is none."
        )
    return names


def chunk_rows(values_per_row: int) -> int:
    return min(CHUNK_ROWS, max(256, _CHUNK_CELLS // max(values_per_row, 1)))


def concatenate(chunks: Sequence[Table]) -> Table:
    """One table. A column that a chunk lacks is empty there."""
    names = dict.fromkeys(name for chunk in chunks for name in chunk.columns)
    columns = {
        name: joined(
            [chunk.columns[name] if name in chunk.columns else chunk.empty_column() for chunk in chunks]
        )
        for name in names
    }
    return Table(
        columns,
        np.concatenate([chunk.numbers for chunk in chunks]),
        tuple(origin for chunk in chunks for origin in chunk.origins),
        tuple(dict.fromkeys(note for chunk in chunks for note in chunk.notes)),
        chunks[0].delimiter,
    )


def joined(parts: list[Cells]) -> Cells:
    """Parts of different types meet as text, which loses nothing, or as lists of floats."""
    types = {part.type for part in parts} - {pa.null()}
    if len(types) > 1:
        numeric = all(is_list(one) and pa.types.is_primitive(one.value_type) for one in types)
        shared = pa.list_(pa.float64()) if numeric else pa.large_string()
        parts = [(part if numeric else as_strings(part)).cast(shared) for part in parts]
    elif types:
        (shared,) = types
        parts = [part if part.type == shared else chunked(pa.nulls(len(part), shared)) for part in parts]
    return pa.chunked_array([piece for part in parts for piece in part.chunks], parts[0].type)
