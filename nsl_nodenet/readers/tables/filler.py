"""Rows that people and spreadsheets put into a table, and that are not data."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from nsl_nodenet.readers.tables.cells import filled_mask, spelled
from nsl_nodenet.readers.tables.headers import is_number
from nsl_nodenet.readers.tables.table import Table


def without_filler(chunks: Iterable[Table]) -> Iterator[Table]:
    """Drops a sheet's blank rows, a row of units at its start and a row of totals at its end."""
    last = None
    for chunk in chunks:
        blank = np.ones(len(chunk), bool)
        for cells in chunk.columns.values():
            blank &= ~filled_mask(cells)
            if not blank.any():
                break
        if last is None and not blank[0] and _starts_with_units(chunk):
            blank[0] = True
            chunk = replace(chunk, notes=(f"Left out {chunk.place(0)}, which holds units.",))
        if not blank.all():
            if last is not None:
                yield last
            last = chunk.only(~blank) if blank.any() else chunk
    if last is not None and _ends_in_totals(last):
        note = f"Left out {last.place(len(last) - 1)}, which holds totals."
        last = replace(last.only(np.arange(len(last)) < len(last) - 1), notes=(*last.notes, note))
    if last is not None:
        yield last


def _row(table: Table, row: int) -> Iterator[str]:
    return (spelled(cells[row].as_py()).strip() for cells in table.columns.values())


def _starts_with_units(table: Table) -> bool:
    """Such as `(kg)`, `[ms]` or `-`, below a first column that has none."""
    row = _row(table, 0)
    return not next(row) and all(
        re.fullmatch(r"(\([^\d\s,]{1,12}\)|\[[^\d\s,'\"]{1,12}\]|-)?", cell) for cell in row
    )


def _ends_in_totals(table: Table) -> bool:
    row = _row(table, len(table) - 1)
    if len(table) < 2 or not re.fullmatch(r"(grand )?totals?:?|sum:?", next(row), re.IGNORECASE):
        return False
    rest = list(row)
    return all(not cell or is_number(cell) for cell in rest) and any(rest)
