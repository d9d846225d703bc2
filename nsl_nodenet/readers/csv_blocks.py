"""Cutting delimited text into blocks of whole rows, and those into cells with Arrow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nsl_nodenet.readers.files import InputFile
from nsl_nodenet.readers.limits import MAX_COLUMNS, MAX_ROW_BYTES, check_limit
from nsl_nodenet.readers.text import open_text, read_line

_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_OPEN_TO_THE_END = re.compile(rf' *"{_INSIDE_QUOTES}\Z')


@dataclass(frozen=True)
class CsvFile:
    """A file, and how its rows are cut into cells.

    Attributes:
        padded: Whether spaces follow the delimiter.
        quoted: Whether quotation marks may enclose a cell. If not, they are part of it.
    """

    file: InputFile
    encoding: str
    delimiter: str
    padded: bool = True
    quoted: bool = True

    def blocks(self, size: int) -> Iterator[tuple[str, int | None]]:
        """Whole rows, about `size` characters at a time, and where a quote that is never closed starts."""
        with open_text(self.file, self.encoding) as stream:
            text, wanted = "", size
            while text := text + (more := stream.read(wanted)) + read_line(stream, self.file):
                if at_end := len(more) < wanted:
                    text = text.rstrip("\r\n") + "\n"
                if self.delimiter == " " and ("  " in text or "\n " in f"\n{text}"):
                    text = re.sub(r"(?m)^ +| +(?= )", "", text)  # Arrow takes two spaces for an empty cell
                if block := self._requoted(text, complete=at_end or len(text) > size + MAX_ROW_BYTES):
                    yield block
                    text, wanted = "", size
                else:
                    wanted = 2**10 if wanted == size else 2 * wanted

    def _requoted(self, text: str, complete: bool) -> tuple[str, int | None] | None:
        """Quotes the cells that only start with a quotation mark, or Arrow would let them swallow rows.

        Also removes the padding before a quote, which Arrow knows only at the very start of a cell.
        None if the text ends inside a cell that more text may close.
        """
        if not self.quoted or '"' not in text:
            return text, None
        # As most programs write quotes, each pair has a delimiter, a line end or another pair on both sides.
        data = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
        quotes = np.flatnonzero(data == ord('"'))
        around = data[quotes[::2] - 1].tobytes() + data[quotes[1::2] + 1].tobytes()
        if not around.translate(None, f'"\r\n{self.delimiter}'.encode()):
            if len(quotes) % 2 == 0:
                return text, None
            if not complete:
                return None
        inner = rf"[^{self.delimiter}\r\n]"
        opening = rf'(?<!{inner}) *+"' if self.padded else rf'"(?<!{inner}")'
        pieces, unclosed, done = [], None, 0
        for found in re.finditer(rf'{opening}(?:(?P<closed>{_INSIDE_QUOTES}" *)(?!{inner})|{inner}*)', text):
            pieces.append(text[done : found.start()])
            cell, done = found[0].lstrip(" "), found.end()
            if not found["closed"]:
                if not complete and _OPEN_TO_THE_END.match(text, found.start()):
                    return None
                if unclosed is None and cell.count('"') % 2:
                    unclosed = sum(map(len, pieces))
                cell = '"' + cell.replace('"', '""') + '"'
            pieces.append(cell)
        return "".join([*pieces, text[done:]]), unclosed

    def parse(self, text: str, width: int) -> tuple[pa.Table, list[Any]]:
        """The rows that have `width` cells or are blank lines, and Arrow's `InvalidRow` for each other."""
        uneven = []

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        data, names = text.encode(), list(map(str, range(width)))
        table = csv.read_csv(
            pa.BufferReader(data),
            # Only a single thread knows the rows' numbers.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return table, uneven

    def parse_uneven(self, rows: Sequence[Any], width: int) -> pa.Table:
        """Rows that `parse` set aside, filled up with empty cells."""
        lines = (f"{row.text}{self.delimiter * (width - row.actual_columns)}\n" for row in rows)
        return self.parse("".join(lines), width)[0]

    def head(self, size: int) -> tuple[list[str], list[Any]]:
        """Of the rows in the first `size` characters, those of one cell, and the others as `InvalidRow`s."""
        # The search for a quote's end can make the first block far longer than was asked for.
        single, several = self.parse(next(self.blocks(size))[0][: 2 * size + 2**18], 1)
        return [cell or "" for cell in single.column(0).to_pylist()], several

    def first_rows(self, size: int, count: int) -> list[list[str]]:
        """The cells of the first `count` rows of the `head`, however many each has."""
        single, several = self.head(size)
        rows = [[cell] for cell in single]
        if several := [row for row in several if row.number <= count]:
            width = max(row.actual_columns for row in several)
            check_limit(self.file.name, width, MAX_COLUMNS, "columns")
            columns = (cells.to_pylist() for cells in self.parse_uneven(several, width).columns)
            for row, *cells in zip(several, *columns, strict=True):
                rows.insert(row.number - 1, [cell or "" for cell in cells[: row.actual_columns]])
        return rows[:count]
