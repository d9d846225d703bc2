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
from nsl_nodenet.readers.csv_blocks import first_rows, parse, parse_uneven, text_blocks
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.tables.cells import Cells, chunked, filled_mask, raw_bytes
from nsl_nodenet.readers.tables.filler import without_filler
from nsl_nodenet.readers.tables.headers import (
    HEADER_SEARCH_ROWS,
    Header,
    HeaderClues,
    find_header,
    is_comment,
)
from nsl_nodenet.readers.tables.kinds import WIDE_TABLE_COLUMNS
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.table import Table, column_names
from nsl_nodenet.readers.text import text_encoding, text_lines

_NO_DELIMITER = "\x1f"
_BLOCK_CHARACTERS = 2**21


@dataclass(frozen=True)
class _Layout:
    """How a file is cut into cells.

    Attributes:
        width: How many cells most rows have. It differs from the header's if they end in a delimiter.
        padded: Whether spaces follow the delimiter.
        unnamed: How many cells beyond the header's are left out although they hold something.
        quoted: Whether quotation marks may enclose a cell.
    """

    encoding: str
    delimiter: str
    header: Header
    width: int
    padded: bool
    unnamed: int = 0
    quoted: bool = True


def delimited_tables(file: InputFile, encoding: str | None, clues: HeaderClues) -> Iterator[Table]:
    with reading(file.name, pa.ArrowInvalid):
        encoding, notes = text_encoding(file, encoding)
        layout = _find_layout(file, encoding, clues)
        if layout is None:
            return
        notes += layout.header.notes(file.name)
        if layout.unnamed:
            notes += (f"Left out the last {layout.unnamed} columns of {file.name}, which have no names.",)
        for table in without_filler(lambda: _chunks(file, layout, clues.every_row), clues.every_row):
            yield replace(table, notes=notes + table.notes)


def _find_layout(file: InputFile, encoding: str, clues: HeaderClues) -> _Layout | None:
    head = list(islice(text_lines(file, encoding), 2 * HEADER_SEARCH_ROWS))
    lines = [line for line in head if line.strip() and not is_comment([line])] or [""]
    size = sum(map(len, head))
    if not "".join(head).strip():
        return None
    if len(clues.names) == 1 and name_key(lines[0]) in map(name_key, clues.names):
        delimiter = _NO_DELIMITER  # one column of text, whose commas need no quotes
    else:
        fits = {one: _fit(file, encoding, one, size) for one in "\t;|," if one in "".join(lines)}
        fallback = "," if clues.is_node is None else " "
        delimiter = max(filter(fits.get, fits), key=fits.__getitem__, default=fallback)
    first = next((line for line in lines if delimiter in line), "")
    padded = delimiter == " " or 0 < first.count(delimiter) == first.count(f"{delimiter} ")
    rows = first_rows(
        _head(file, encoding, delimiter, size, padded), delimiter, HEADER_SEARCH_ROWS, file.name
    )
    if file.format == "cites":
        return _Layout(
            encoding, delimiter, Header(["cited", "citing"], clues.header_row(rows) or 0), 2, padded
        )
    header = find_header(rows, clues, file.name)
    if header is None:
        return None
    data = [row for row in rows[header.rows_above :] if len(row) > 1 and not is_comment(row)]
    widths = Counter(map(len, data))
    width = max(widths, key=widths.__getitem__, default=len(header.names))
    extra = width - len(header.names) if len(widths) == 1 and any(row[-1].strip() for row in data) else 0
    # R's write.table starts each row with its name in quotes, and gives that column no header.
    if extra == 1 and header.rows_above == 1 and all(line.startswith('"') for line in head[:2]):
        header = header._replace(names=column_names(["", *header.names], file.name))
    # Some databases add columns that their header lacks. Extra commas would more likely be text.
    unnamed = extra if extra > 1 and delimiter == "\t" else 0
    # NSL's edge lists quote nothing, so their quotation marks belong to the ids, if nodes have such ids.
    ends = (
        cell for line in lines for cell in line.rstrip("\r\n").split(delimiter)[:2] if cell.startswith('"')
    )
    bare = (
        header.implied and delimiter == "\t" and clues.is_node is not None and all(map(clues.is_node, ends))
    )
    width = max(width, len(header.names) - header.implied)
    return _Layout(encoding, delimiter, header, width, padded, unnamed, quoted=not bare)


def _head(file: InputFile, encoding: str, delimiter: str, size: int, padded: bool) -> str:
    """The first rows. The search for a quote's end can make the first block far longer than `size`."""
    return next(text_blocks(file, encoding, delimiter, size, padded))[0][: 2 * size + 2**18]


def _fit(file: InputFile, encoding: str, delimiter: str, size: int) -> tuple[float, bool, int] | tuple[()]:
    """Ranks a delimiter by the share of the first rows that it cuts alike. Empty if it leaves most whole."""
    single, several = parse(_head(file, encoding, delimiter, size, True), delimiter, 1)
    several = [row for row in several if not is_comment([row.text])]
    whole = sum(
        bool(cell and cell.strip()) and not is_comment([cell]) for cell in single.column(0).to_pylist()
    )
    # Titles stand above the first row that is cut, and do not count against it.
    if not several or len(several) <= whole - (several[0].number - 1) * (len(several) > 1):
        return ()
    width, count = Counter(row.actual_columns for row in several).most_common(1)[0]
    if delimiter == "\t":  # text hardly ever holds a tab, so uneven rows do not speak against it
        count = len(several)
    return count / (len(several) + whole), delimiter == "\t", width


def _chunks(file: InputFile, layout: _Layout, every_row: bool) -> Iterator[Table]:
    names, delimiter = layout.header.names, layout.delimiter
    size = max(_BLOCK_CHARACTERS, 2**13 * len(names))
    done = 0
    for text, unclosed in text_blocks(file, layout.encoding, delimiter, size, layout.padded, layout.quoted):
        if unclosed is not None and delimiter in ",;|":  # the others are often written without quoting
            above, uneven = parse(text[:unclosed] + "x", delimiter, 1)
            raise InputError(
                f"{file.name}, row {done + len(above) + len(uneven)}: a cell that starts with a quote "
                'does not end with one. Put the whole cell in quotes, and double any quote inside it ("").'
            )
        cells, uneven = parse(text, delimiter, layout.width)
        count = len(cells) + len(uneven)
        numbers = np.delete(np.arange(count), [row.number - 1 for row in uneven]) + done + 1
        kept = numbers > layout.header.rows_above
        if every_row and layout.width > 1 and all(column.null_count for column in cells.columns):
            # Arrow reads a blank line like a row of empty cells, but only the latter is a document.
            kept &= np.isin(numbers, [done + row.number for row in parse(text, delimiter, 1)[1]])
        if not kept.all():
            cells, numbers = cells.take(from_numbers(np.flatnonzero(kept))), numbers[kept]
        if uneven := _data_rows(uneven, done, layout, file.name):
            mended = parse_uneven(uneven, delimiter, max(layout.width, len(names)))
            numbers = np.concatenate([numbers, [done + row.number for row in uneven]])
            cells = pa.concat_tables([cells, mended], promote_options="default")
            cells, numbers = cells.take(from_numbers(np.argsort(numbers))), np.sort(numbers)
        done += count
        for position in range(len(names) + layout.unnamed, cells.num_columns):
            if (filled := filled_mask(cells.column(position))).any():
                raise _uneven(file.name, numbers[filled.argmax()], cells.num_columns, layout)
        columns = {name: _stored(column, layout) for name, column in zip(names, cells.columns, strict=False)}
        yield Table(columns, numbers, ((file.name, len(numbers)),), delimiter=delimiter)


def _data_rows(uneven: list[Any], done: int, layout: _Layout, where: str) -> list[Any]:
    """The uneven rows that are data, without empty cells at their ends. One with too few or many stops."""
    header, rows = layout.header, []
    for row in uneven:
        text = row.text.rstrip(f"{layout.delimiter} ")
        if done + row.number <= header.rows_above or not text.strip() or is_comment([text]):
            continue
        cells = row.actual_columns - row.text.count(layout.delimiter, len(text))
        # An edge list without a header may leave out weights.
        too_few = row.actual_columns < max(len(header.names) - header.implied, 2 * header.implied)
        if too_few or cells > max(layout.width, len(header.names)):
            raise _uneven(where, done + row.number, row.actual_columns, layout)
        rows.append(row._replace(text=text, actual_columns=cells))
    return rows


def _uneven(where: str, number: int, cells: int, layout: _Layout) -> InputError:
    return InputError(
        f"{where}, row {number}: {cells:,} cells, where {len(layout.header.names):,} are expected. Give each "
        f"column a name and each row a cell for it, and quote any cell that holds {layout.delimiter!r}."
    )


def _stored(cells: Cells, layout: _Layout) -> Cells:
    """In a wide table, a column of 0s and 1s is kept as bytes, in a fifth of the memory."""
    if layout.padded and layout.delimiter != " ":
        cells = pc.utf8_ltrim(cells, " ")
    if layout.width < WIDE_TABLE_COLUMNS or cells.null_count or cells.num_chunks != 1:
        return cells
    digits = raw_bytes(cells.chunk(0)) - ord("0")
    return (
        chunked(from_numbers(digits)) if len(digits) == len(cells) and digits.max(initial=0) <= 9 else cells
    )
