"""Rows that people and spreadsheets put into a table, and that are not data."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import as_strings, filled_mask, is_string, mask, spelled, text_scalar
from nsl_nodenet.readers.tables.headers import is_number
from nsl_nodenet.readers.tables.notation import RawColumn
from nsl_nodenet.readers.tables.numbers import number_share, parse_numbers
from nsl_nodenet.readers.tables.table import Table

_UNIT = re.compile(r"\([^\d\s,]{1,12}\)|\[[^\d\s,'\"]{1,12}\]|-")


def without_filler(chunks: Callable[[], Iterable[Table]], keep_empty: bool) -> Iterator[Table]:
    """Drops a sheet's empty rows, repeats of its header, units at its start and totals at its end.

    `chunks` opens the sheet. It is opened again if a last row has to be compared with the sums.
    """
    last = None
    for chunk in filter(len, chunks()):
        filler = (
            np.zeros(len(chunk), bool) if keep_empty else _rows_like(chunk, dict.fromkeys(chunk.columns, ""))
        )
        if len(chunk.columns) > 1 and not all(map(is_number, chunk.columns)):
            # Files that were run together keep their headers.
            header = {name: "" if name.startswith("Unnamed: ") else name for name in chunk.columns}
            filler |= _rows_like(chunk, header)
        if last is None and _starts_with_units(chunk, keep_empty):
            filler[0] = True
            chunk = replace(chunk, notes=(*chunk.notes, f"Left out {chunk.place(0)}, which holds units."))
        if not filler.all():
            if last is not None:
                yield last
            last = chunk.only(~filler) if filler.any() else chunk
    if last is not None and _ends_in_totals(last, chunks):
        note = f"Left out {last.place(len(last) - 1)}, which holds totals."
        last = replace(last.only(np.arange(len(last)) < len(last) - 1), notes=(*last.notes, note))
    if last is not None:
        yield last


def _rows_like(table: Table, row: dict[str, str]) -> np.ndarray:
    """Which rows hold just these cells."""
    alike = np.ones(len(table), bool)
    for name, cells in table.columns.items():
        if row[name]:
            alike &= is_string(cells.type) and mask(pc.equal(cells, text_scalar(row[name], cells)))
        else:
            alike &= ~filled_mask(cells)
        if not alike.any():
            break
    return alike


def _row(table: Table, row: int) -> Iterator[str]:
    return (spelled(cells[row].as_py()).strip() for cells in table.columns.values())


def _starts_with_units(table: Table, keep_empty: bool) -> bool:
    """Such as `(kg)`, `[ms]` or `-`, below a first column that has none, and above numbers."""
    row = _row(table, 0)
    if next(row):
        return False
    rest = zip(row, list(table.columns.values())[1:], strict=True)
    # Where every row needs an answer, dashes alone are more likely a document's unknown values.
    units = [(cell, cells) for cell, cells in rest if cell and not (keep_empty and cell == "-")]
    return all(_UNIT.fullmatch(cell) for cell, _ in units) and any(
        number_share(as_strings(cells[1:50])) > 0.5 for _, cells in units
    )


def _ends_in_totals(table: Table, chunks: Callable[[], Iterable[Table]]) -> bool:
    """A last row called Total is data, unless one of its numbers is the sum of those above it."""
    row = _row(table, len(table) - 1)
    if not re.fullmatch(r"(grand )?totals?:?|sum:?", next(row), re.IGNORECASE):
        return False
    names = [name for name, cell in zip(list(table.columns)[1:], row, strict=True) if cell]
    sums = dict.fromkeys(names, 0.0)
    for chunk in chunks():
        for name in sums.keys() & chunk.columns.keys():
            sums[name] += np.nansum(_numbers(chunk, name))
    totals = {name: _numbers(table, name)[-1] for name in names}
    return any(total and math.isclose(sums[name], 2 * total, rel_tol=1e-3) for name, total in totals.items())


def _numbers(table: Table, name: str) -> np.ndarray:
    options = ReadOptions(decimal="," if table.delimiter == ";" else ".")
    try:
        return np.asarray(parse_numbers(RawColumn(table, name, options)).values)
    except InputError:  # an infinite value, in a column that may never be read as numbers
        return np.full(len(table), np.nan)
