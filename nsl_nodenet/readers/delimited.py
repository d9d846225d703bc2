"""CSV, TSV and plain edge lists. Every cell is read as text, so that `007` stays `007`."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.limits import MAX_ROW_BYTES
from nsl_nodenet.readers.tables.cells import raw_bytes
from nsl_nodenet.readers.tables.features import WIDE_TABLE_COLUMNS
from nsl_nodenet.readers.tables.filler import without_filler
from nsl_nodenet.readers.tables.headers import HEADER_SEARCH_ROWS, Expected, Header, find_header, is_comment
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.table import Table, column_names, tables_of_rows
from nsl_nodenet.readers.text import text_encoding, text_lines

_SNIFFED_CHARACTERS = 16_000


@dataclass(frozen=True)
class _Layout:
    """How a file is cut into cells.

    Attributes:
        padded: Whether spaces follow the delimiter.
    """

    encoding: str
    delimiter: str
    header: Header
    quoted: bool = True
    padded: bool = False

    @property
    def names(self) -> list[str]:
        return self.header.names

    @property
    def least_cells(self) -> int:
        """An edge list without a header may leave out weights."""
        return len(self.names) - self.header.implied

    def rows(self, lines: Iterator[str] | list[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=quoting,
            skipinitialspace=self.padded or self.delimiter == " ",
            strict=strict,
        )


def delimited_tables(file: InputFile, encoding: str | None, expected: Expected) -> Iterator[Table]:
    with reading(file.name, csv.Error):
        encoding, notes = text_encoding(file, encoding)
        layout = _find_layout(file, encoding, expected)
        if layout is None:
            return
        notes += layout.header.notes(file.name)
        for table in without_filler(_chunks(file, layout)):
            yield replace(table, notes=notes + table.notes, delimiter=layout.delimiter)


def _find_layout(file: InputFile, encoding: str, expected: Expected) -> _Layout | None:
    head = list(islice(text_lines(file, encoding), 200))
    if not "".join(head).strip():
        return None
    delimiter, quoted = _sniff(head, expected)
    first = next((line for line in head if delimiter in line and not is_comment([line])), "")
    padded = f"{delimiter} " in first and first.count(delimiter) == first.count(f"{delimiter} ")
    layout = _Layout(
        encoding, delimiter, Header([], 0), padded=padded or (delimiter == " " and "  " in first)
    )
    rows = list(islice(layout.rows(head), HEADER_SEARCH_ROWS))
    if file.format == "cites":
        start = expected.header_row(rows) or 0
        return replace(layout, header=Header(["cited", "citing"], start), quoted=False)
    header = find_header(rows, expected, file.name)
    if header is None:
        return None
    if _has_row_names(head, rows, header):
        header = header._replace(names=column_names(["", *header.names], file.name))
    return replace(layout, header=header, quoted=quoted or not header.implied)


def _has_row_names(head: list[str], rows: list[list[str]], header: Header) -> bool:
    """R's write.table starts each row with its name in quotes, and gives that column no header."""
    data = rows[1:]
    return (
        header.rows_above == 1
        and all(line.startswith('"') for line in head[:2])
        and {len(row) for row in data if row} == {len(header.names) + 1}
        and any(row[-1].strip() for row in data if row)
    )


def _sniff(head: list[str], expected: Expected) -> tuple[str, bool]:
    """The delimiter, and whether cells are seen in quotes."""
    from clevercsv import Detector

    lines = [line for line in head if line.strip() and not is_comment([line])] or head
    if len(expected.names) == 1 and name_key(lines[0]) in map(name_key, expected.names):
        return "\x1f", True  # one column of text, whose commas need no quotes
    # Of a very wide table, the start of each row is enough.
    shortened = (
        line if len(line) < 2000 or '"' in line else f"{line[:2000]}\n" for line in lines[:HEADER_SEARCH_ROWS]
    )
    text = "".join(shortened)[:_SNIFFED_CHARACTERS].replace("\0", "")
    dialect = Detector().detect(text, delimiters=list(",;\t|"))
    fallback = "," if expected.is_node is None else " "
    return (dialect and dialect.delimiter) or fallback, dialect is not None and dialect.quotechar == '"'


def _chunks(file: InputFile, layout: _Layout) -> Iterator[Table]:
    """Arrow reads for as long as the file is regular. The slower `csv` module judges whatever follows."""
    done = layout.header.rows_above
    rows = layout.rows(text_lines(file, layout.encoding))
    for _ in islice(rows, done):
        pass
    lines_above, width = rows.line_num, len(next(rows, ""))
    names = layout.names[: max(width, layout.least_cells)]
    if not layout.padded:
        try:
            for batch in _arrow_batches(file, layout, names, lines_above):
                if any(_may_hold_rows(cells, layout) for cells in batch.columns):
                    break
                narrow = _as_bytes_if_digits if len(names) >= WIDE_TABLE_COLUMNS else lambda cells: cells
                columns = {
                    name: pa.chunked_array([narrow(cells)])
                    for name, cells in zip(names, batch.columns, strict=True)
                }
                yield Table.of(columns, file.name, done + 1)
                done += batch.num_rows
            else:
                return
        except (pa.ArrowInvalid, UnicodeError):
            pass
    yield from tables_of_rows(_checked_rows(file, layout, done), layout.names, file.name)


def _arrow_batches(file: InputFile, layout: _Layout, names: list[str], lines_above: int) -> Any:
    return arrow_csv.open_csv(
        file.path,
        arrow_csv.ReadOptions(
            column_names=names,
            skip_rows=lines_above,
            encoding="utf8" if layout.encoding == "utf-8-sig" else layout.encoding,
            block_size=max(2**21, 2**13 * len(names)),
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char=layout.quoted and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )


def _may_hold_rows(cells: Any, layout: _Layout) -> bool:
    """Whether a quote that is never closed, which Arrow accepts, may have swallowed the rows below it."""
    text = raw_bytes(cells)
    if text.min(initial=255) > ord("\r") or not ((text == ord("\n")) | (text == ord("\r"))).any():
        return False
    breaks = (
        pc.max_element_wise(pc.count_substring(cells, "\n"), pc.count_substring(cells, "\r"))
        .fill_null(0)
        .to_numpy()
    )
    delimiters = pc.count_substring(cells, layout.delimiter).fill_null(0).to_numpy()
    return bool(((breaks > 0) & (delimiters >= (len(layout.names) - 1) * np.maximum(breaks - 1, 1))).any())


def _as_bytes_if_digits(cells: Any) -> Any:
    """A column of 0s and 1s in a fifth of the memory."""
    digits = raw_bytes(cells) - ord("0")
    return (
        pa.array(digits)
        if not cells.null_count and len(digits) == len(cells) and digits.max() <= 9
        else cells
    )


def _checked_rows(file: InputFile, layout: _Layout, done: int) -> Iterator[tuple[int, list[Any]]]:
    lines = text_lines(file, layout.encoding)
    for _ in islice(layout.rows(lines), done):
        pass
    number, width = done, len(layout.names)
    try:
        for number, row in enumerate(layout.rows(lines, strict=True), done + 1):
            if not "".join(row).strip() or (len(row) != width and is_comment(row)):
                continue
            if len(row) < layout.least_cells or "".join(row[width:]).strip():
                raise InputError(
                    f"{file.name}, row {number}: {len(row):,} cells, where {width:,} are expected. "
                    f"Complete or remove the row, and quote any cell that holds {layout.delimiter!r}."
                )
            yield number, [cell or None for cell in row[:width]]
    except csv.Error as error:
        raise InputError(
            f"{file.name}, row {number + 1}: a cell that starts with a quote does not end with one. "
            'Put the whole cell in quotes, and double any quote inside it ("").'
        ) from error
