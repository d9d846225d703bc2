"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from nsl_nodenet.readers.files import InputFile, check_zip_size, reading
from nsl_nodenet.readers.tables.cells import cells_of, spelled
from nsl_nodenet.readers.tables.filler import without_filler
from nsl_nodenet.readers.tables.headers import HEADER_ROWS, HeaderClues, find_header
from nsl_nodenet.readers.tables.table import Table, chunk_rows


@contextmanager
def _workbook(file: InputFile) -> Iterator[CalamineWorkbook]:
    check_zip_size(file)
    with reading(file.name, CalamineError), file.path.open("rb") as stream:
        yield CalamineWorkbook.from_filelike(stream)


def sheet_names(file: InputFile) -> list[str]:
    with _workbook(file) as workbook:
        return [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]


def sheet_tables(file: InputFile, sheet: str, clues: HeaderClues) -> Iterator[Table]:
    with _workbook(file) as workbook:
        rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
    where = f"{file.name}, sheet {sheet!r}"
    margin = min((next(n for n, cell in enumerate([*row, 0]) if cell != "") for row in rows), default=0)
    head = [list(map(spelled, row[margin:])) for row in rows[:HEADER_ROWS]]
    header = find_header(head, clues, where)
    if header is None:
        return
    step = chunk_rows(len(header.names))

    def chunks() -> Iterator[Table]:
        for start in range(header.rows_above, len(rows), step):
            columns = zip(*(map(_value, row[margin:]) for row in rows[start : start + step]), strict=True)
            table = Table.of(dict(zip(header.names, map(cells_of, columns), strict=False)), where, start + 1)
            yield replace(table, notes=header.notes(where))

    yield from without_filler(chunks, clues.every_row)


def _value(cell: Any) -> Any:
    """A workbook stores whole numbers as floats."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell
