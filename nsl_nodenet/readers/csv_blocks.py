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

_INSIDE_QUOTES = rb'[^"]*+(?:""[^"]*+)*+'
_OPEN_TO_THE_END = re.compile(rb' *"%s\Z' % _INSIDE_QUOTES)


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

    def blocks(self, size: int) -> Iterator[tuple[bytes, int | None]]:
        """Whole rows in UTF-8, about `size` characters at a time, and where an unclosed quote starts."""
        with open_text(self.file, self.encoding) as stream:
            text, wanted = b"", size
            while text := text + ((more := stream.read(wanted)) + read_line(stream, self.file)).encode():
                if at_end := len(more) < wanted:
                    text = text.rstrip(b"\r\n") + b"\n"
                if self.delimiter == " " and (b"  " in text or b"\n " in b"\n" + text):
                    text = re.sub(rb"(?m)^ +| +(?= )", b"", text)  # Arrow takes two spaces for an empty cell
                if block := self._requoted(text, complete=at_end or len(text) > 4 * size + MAX_ROW_BYTES):
                    yield block
                    text, wanted = b"", size
                else:
                    wanted = 2**10 if wanted == size else 2 * wanted

    def _requoted(self, text: bytes, complete: bool) -> tuple[bytes, int | None] | None:
        """Quotes the cells that only start with a quotation mark, or Arrow would let them swallow rows.

        Also removes the padding before a quote, which Arrow knows only at the very start of a cell.
        None if the text ends inside a cell that more text may close.
        """
        if not self.quoted or b'"' not in text:
            return text, None
        # As most programs write quotes, each pair has a delimiter, a line end or another pair on both sides.
        data, ends = np.frombuffer(text, np.uint8), f"{self.delimiter}\r\n".encode()
        quotes = np.flatnonzero(data == ord('"'))
        around = data.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
        if not around.tobytes().translate(None, b'"' + ends):
            if len(quotes) % 2 == 0:
                return text, None
            if not complete:
                return None
        inner = b"[^%s]" % ends
        opening = (rb'(?<!%s) *+"' if self.padded else rb'"(?<!%s")') % inner
        cells = rb'%s(?:(?P<closed>%s" *)(?!%s)|%s*)' % (opening, _INSIDE_QUOTES, inner, inner)
        pieces, unclosed, done = [], None, 0
        for found in re.finditer(cells, text):
            pieces.append(text[done : found.start()])
            cell, done = found[0].lstrip(b" "), found.end()
            if not found["closed"]:
                if not complete and _OPEN_TO_THE_END.match(text, found.start()):
                    return None
                if unclosed is None and cell.count(b'"') % 2:
                    unclosed = sum(map(len, pieces))
                cell = b'"%s"' % cell.replace(b'"', b'""')
            pieces.append(cell)
        return b"".join([*pieces, text[done:]]), unclosed

    def parse(self, text: bytes, width: int) -> tuple[pa.Table, list[Any]]:
        """The rows that have `width` cells or are blank lines, and Arrow's `InvalidRow` for each other."""
        uneven = []

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        names = list(map(str, range(width)))
        table = csv.read_csv(
            pa.BufferReader(text),
            # Only a single thread knows the rows' numbers.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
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
        return self.parse("".join(lines).encode(), width)[0]

    def head(self, size: int) -> tuple[list[str], list[Any]]:
        """Of the rows in the first `size` characters, those of one cell, and the others as `InvalidRow`s."""
        # The search for a quote's end can make the first block far longer than was asked for.
        text = next(self.blocks(size))[0].decode()[: 2 * size + 2**18]
        single, several = self.parse(text.encode(), 1)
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
