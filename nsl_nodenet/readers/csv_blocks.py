"""Cutting delimited text into blocks of whole rows, and those into cells with Arrow."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nsl_nodenet.graph.arrow import from_strings
from nsl_nodenet.readers.files import InputFile
from nsl_nodenet.readers.limits import MAX_COLUMNS, MAX_ROW_BYTES, check_limit
from nsl_nodenet.readers.text import open_text, read_line

_OPEN_QUOTE = r'"[^"]*(?:""[^"]*)*'


def text_blocks(
    file: InputFile, encoding: str, delimiter: str, size: int, padded: bool, quoted: bool = True
) -> Iterator[tuple[str, int | None]]:
    """Whole rows, about `size` characters at a time, and where a quote that is never closed starts.

    Args:
        padded: Whether spaces follow the delimiter.
        quoted: Whether quotation marks may enclose a cell. If not, they are part of it.
    """
    with open_text(file, encoding) as stream:
        text, wanted = "", size
        while True:
            more = stream.read(wanted)
            at_end = len(more) < wanted
            text += more + read_line(stream, file)
            if not text:
                return
            if at_end:
                text = text.rstrip("\r\n") + "\n"
            rows = _unpadded(text, delimiter) if padded else text
            if not quoted and '"' in rows:
                rows = re.sub(f"[^{delimiter}\r\n]+", lambda cell: _in_quotes(cell[0]), rows)
            block = _requoted(rows, delimiter, complete=at_end or len(text) > size + MAX_ROW_BYTES)
            if block is None:
                wanted = 2**10 if wanted == size else 2 * wanted
            else:
                yield block
                text, wanted = "", size


def _unpadded(text: str, delimiter: str) -> str:
    """Arrow knows a quote only at the very start of a cell, and takes two spaces for an empty cell."""
    if delimiter != " ":
        return re.sub(f'{re.escape(delimiter)} +"', f'{delimiter}"', text)
    return re.sub(r"(?m)^ +| +(?= )", "", text) if "  " in text or "\n " in f"\n{text}" else text


def _requoted(text: str, delimiter: str, complete: bool) -> tuple[str, int | None] | None:
    """Quotes the cells that only start with a quotation mark, or Arrow would let them swallow other rows.

    None if the text ends inside a cell that more text may close.
    """
    ends = rf"\x{ord(delimiter):02x}\r\n"
    sound = rf'(?:(?:{_OPEN_QUOTE}" *|[^"{ends}][^{ends}]*)?(?:[{ends}]|$))*'
    if '"' not in text or pc.match_substring_regex(from_strings([text]), f"^{sound}$")[0].as_py():
        return text, None
    # Unlike RE2, Python would try every shorter run of characters before giving up, unless told not to.
    patterns = (sound, f"[^{ends}]*", rf"{_OPEN_QUOTE}\Z")
    sound_cells, cell, open_to_the_end = (re.compile(one.replace("]*", "]*+")) for one in patterns)
    pieces: list[str] = []
    unclosed, start = None, 0
    while (end := _end(sound_cells, text, start)) < len(text):
        if not complete and open_to_the_end.match(text, end):
            return None
        pieces.append(text[start:end])
        start = _end(cell, text, end)
        if unclosed is None and text.count('"', end, start) % 2:
            unclosed = sum(map(len, pieces))
        pieces.append(_in_quotes(text[end:start]))
    return "".join([*pieces, text[start:]]), unclosed


def _in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def parse(text: str, delimiter: str, width: int) -> tuple[pa.Table, list[Any]]:
    """The rows that have `width` cells or are blank lines, and Arrow's `InvalidRow` for each other one."""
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
            delimiter=delimiter,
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


def parse_uneven(rows: Sequence[Any], delimiter: str, width: int) -> pa.Table:
    """Rows that `parse` set aside, filled up with empty cells."""
    lines = (f"{row.text}{delimiter * (width - row.actual_columns)}\n" for row in rows)
    return parse("".join(lines), delimiter, width)[0]


def first_rows(text: str, delimiter: str, count: int, where: str) -> list[list[str]]:
    """The cells of a text's first rows, however many each has."""
    single, several = parse(text, delimiter, 1)
    rows = [[cell or ""] for cell in single.column(0)[:count].to_pylist()]
    if several := [row for row in several if row.number <= count]:
        width = max(row.actual_columns for row in several)
        check_limit(where, width, MAX_COLUMNS, "columns")
        columns = (cells.to_pylist() for cells in parse_uneven(several, delimiter, width).columns)
        for row, *cells in zip(several, *columns, strict=True):
            rows.insert(row.number - 1, [cell or "" for cell in cells[: row.actual_columns]])
    return rows[:count]
