"""CSV, TSV and plain edge lists. Every cell is read as text, so that `007` stays `007`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph.arrow import from_numbers
from nsl_nodenet.readers.csv_blocks import CsvFile
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.tables.cells import Cells, chunked, filled_mask, raw_bytes, take
from nsl_nodenet.readers.tables.filler import without_filler
from nsl_nodenet.readers.tables.headers import HEADER_ROWS, Header, HeaderClues, find_header, is_comment
from nsl_nodenet.readers.tables.kinds import WIDE_TABLE_COLUMNS
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.table import Table, column_names
from nsl_nodenet.readers.text import text_encoding, text_lines

_NO_DELIMITER = "\x1f"
_BLOCK_CHARACTERS = 2**21


def delimited_tables(file: InputFile, encoding: str | None, clues: HeaderClues) -> Iterator[Table]:
    with reading(file.name, pa.ArrowInvalid):
        encoding, notes = text_encoding(file, encoding)
        if sheet := _find_sheet(file, encoding, clues):
            yield from without_filler(lambda: sheet.chunks(notes, clues.every_row), clues.every_row)


@dataclass(frozen=True)
class _Sheet:
    """The table in a file.

    Attributes:
        width: How many cells most rows have. It differs from the header's if they end in a delimiter.
        unnamed: How many cells beyond the header's are left out although they hold something.
    """

    csv: CsvFile
    header: Header
    width: int
    unnamed: int = 0

    def chunks(self, notes: tuple[str, ...], every_row: bool) -> Iterator[Table]:
        csv, names, where = self.csv, self.header.names, self.csv.file.name
        notes += self.header.notes(where)
        if self.unnamed:
            notes += (f"Left out the last {self.unnamed} columns of {where}, which have no names.",)
        done = 0
        for text, unclosed in csv.blocks(max(_BLOCK_CHARACTERS, 2**13 * len(names))):
            # Files with the other delimiters are often written without quoting.
            if unclosed is not None and csv.delimiter in ",;|":
                row = done + sum(map(len, csv.parse(text[:unclosed] + b"x", 1)))
                raise InputError(
                    f"{where}, row {row}: a cell that starts with a quote does not end with one. "
                    'Put the whole cell in quotes, and double any quote inside it ("").'
                )
            cells, uneven = csv.parse(text, self.width)
            count = len(cells) + len(uneven)
            numbers = np.delete(np.arange(count), [row.number - 1 for row in uneven]) + done + 1
            kept = numbers > self.header.rows_above
            if every_row and self.width > 1 and all(column.null_count for column in cells.columns):
                # Arrow reads a blank line like a row of empty cells, but only the latter is a document.
                kept &= np.isin(numbers, [done + row.number for row in csv.parse(text, 1)[1]])
            if not kept.all():
                cells, numbers = take(cells, kept), numbers[kept]
            if uneven := self._data_rows(uneven, done):
                mended = csv.parse_uneven(uneven, max(self.width, len(names)))
                numbers = np.concatenate([numbers, [done + row.number for row in uneven]])
                cells = pa.concat_tables([cells, mended], promote_options="default")
                cells, numbers = take(cells, np.argsort(numbers)), np.sort(numbers)
            done += count
            for beyond in cells.columns[len(names) + self.unnamed :]:
                if (filled := filled_mask(beyond)).any():
                    raise self._uneven(numbers[filled.argmax()], cells.num_columns)
            columns = dict(zip(names, map(self._stored, cells.columns), strict=False))
            yield Table(columns, numbers, ((where, len(numbers)),), notes, csv.delimiter)

    def _data_rows(self, uneven: list[Any], done: int) -> list[Any]:
        """The uneven rows that are data, without empty cells at their ends. Too few or many cells stop."""
        header, delimiter, rows = self.header, self.csv.delimiter, []
        for row in uneven:
            text = row.text.rstrip(f"{delimiter} ")
            if done + row.number <= header.rows_above or not text.strip() or is_comment(text):
                continue
            cells = row.actual_columns - row.text.count(delimiter, len(text))
            if row.actual_columns < header.least_cells or cells > max(self.width, len(header.names)):
                raise self._uneven(done + row.number, row.actual_columns)
            rows.append(row._replace(text=text, actual_columns=cells))
        return rows

    def _uneven(self, number: int, cells: int) -> InputError:
        return InputError(
            f"{self.csv.file.name}, row {number}: {cells:,} cells, where {len(self.header.names):,} are "
            "expected. Give each column a name and each row a cell for it, and quote any cell that holds "
            f"{self.csv.delimiter!r}."
        )

    def _stored(self, cells: Cells) -> Cells:
        """Without padding. In a wide table, single digits are kept as bytes, in a fifth of the memory."""
        if self.csv.padded:
            return pc.utf8_ltrim(cells, " ")
        if self.width >= WIDE_TABLE_COLUMNS and not cells.null_count and cells.num_chunks == 1:
            digits = raw_bytes(cells.chunk(0)) - ord("0")
            if len(digits) == len(cells) and digits.max(initial=0) <= 9:
                return chunked(from_numbers(digits))
        return cells


def _find_sheet(file: InputFile, encoding: str, clues: HeaderClues) -> _Sheet | None:
    """None if the file's first lines are blank."""
    head = list(islice(text_lines(file, encoding), 2 * HEADER_ROWS))
    if not "".join(head).strip():
        return None
    size = sum(map(len, head))
    lines = [line for line in head if line.strip() and not is_comment(line)] or [""]
    if len(clues.names) == 1 and name_key(lines[0]) in map(name_key, clues.names):
        delimiter = _NO_DELIMITER  # one column of text, whose commas need no quotes
    else:
        fits = {one: _fit(CsvFile(file, encoding, one), size) for one in "\t;|," if one in "".join(lines)}
        fallback = "," if clues.is_node is None else " "
        delimiter = max(filter(fits.get, fits), key=fits.__getitem__, default=fallback)
    first = next((line for line in lines if delimiter in line), "")
    csv = CsvFile(file, encoding, delimiter, 0 < first.count(delimiter) == first.count(f"{delimiter} "))
    rows = csv.first_rows(size, HEADER_ROWS)
    if file.format == "cites":
        return _Sheet(csv, Header(["cited", "citing"], clues.header_row(rows) or 0), 2)
    if (header := find_header(rows, clues, file.name)) is None:
        return None
    data = [row for row in rows[header.rows_above :] if len(row) > 1 and not is_comment(row[0])]
    widths = Counter(map(len, data))
    width = max(widths, key=widths.__getitem__, default=len(header.names))
    extra = width - len(header.names) if len(widths) == 1 and any(row[-1].strip() for row in data) else 0
    # R's write.table starts each row with its name in quotes, and gives that column no header.
    if extra == 1 and header.rows_above == 1 and all(line.startswith('"') for line in head[:2]):
        header = header._replace(names=column_names(["", *header.names], file.name))
    # NSL's edge lists quote nothing, so their quotation marks belong to the ids, if nodes have such ids.
    if header.implied and delimiter == "\t" and clues.is_node:
        ends = (cell for line in lines for cell in line.rstrip("\r\n").split("\t")[:2])
        csv = replace(csv, quoted=not all(clues.is_node(end) for end in ends if end.startswith('"')))
    # Some databases add columns that their header lacks. Extra commas would more likely be text.
    unnamed = extra if extra > 1 and delimiter == "\t" else 0
    return _Sheet(csv, header, max(width, header.least_cells), unnamed)


def _fit(csv: CsvFile, size: int) -> tuple[float, bool, int] | tuple[()]:
    """Ranks a delimiter by the share of the first rows that it cuts alike. Empty if it leaves most whole."""
    single, several = csv.head(size)
    several = [row for row in several if not is_comment(row.text)]
    whole = sum(bool(cell.strip()) and not is_comment(cell) for cell in single)
    # Titles stand above the first row that is cut, and do not count against it.
    if not several or len(several) <= whole - (several[0].number - 1) * (len(several) > 1):
        return ()
    width, count = Counter(row.actual_columns for row in several).most_common(1)[0]
    if (
        is_tab := csv.delimiter == "\t"
    ):  # text hardly ever holds a tab, so uneven rows do not count against it
        count = len(several)
    return count / (len(several) + whole), is_tab, width
