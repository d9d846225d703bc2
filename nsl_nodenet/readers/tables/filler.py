"""Rows that people and spreadsheets put into a table, and that are not data."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from nsl_nodenet.readers.tables.cells import Cells, filled_mask, is_string, mask, spelled
from nsl_nodenet.readers.tables.headers import is_number
from nsl_nodenet.readers.tables.table import Table


def without_filler(chunks: Iterable[Table]) -> Iterator[Table]:
    """Drops a sheet's blank rows, repeats of its header, units at its start and totals at its end."""
    last = None
    for chunk in chunks:
        filler = _in_every_column(chunk, lambda _, cells: ~filled_mask(cells))
        if len(chunk.columns) > 1 and not all(map(is_number, chunk.columns)):
            filler |= _in_every_column(chunk, _repeats_name)
        if last is None and not filler[0] and _starts_with_units(chunk):
            filler[0] = True
            chunk = replace(chunk, notes=(f"Left out {chunk.place(0)}, which holds units.",))
        if not filler.all():
            if last is not None:
                yield last
            last = chunk.only(~filler) if filler.any() else chunk
    if last is not None and _ends_in_totals(last):
        note = f"Left out {last.place(len(last) - 1)}, which holds totals."
        last = replace(last.only(np.arange(len(last)) < len(last) - 1), notes=(*last.notes, note))
    if last is not None:
        yield last


def _in_every_column(table: Table, test: Callable[[str, Cells], np.ndarray]) -> np.ndarray:
    rows = np.ones(len(table), bool)
    for name, cells in table.columns.items():
        rows &= test(name, cells)
        if not rows.any():
            break
    return rows


def _repeats_name(name: str, cells: Cells) -> np.ndarray:
    """Files that were run together keep their headers."""
    if name.startswith("Unnamed: "):
        return ~filled_mask(cells)
    return mask(pc.equal(cells, name)) if is_string(cells.type) else np.zeros(len(cells), bool)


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
