"""Numbers and booleans, however they are spelled."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.graph.arrow import rewritten
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_numbers,
    as_strings,
    chunked,
    encoded,
    holds,
    is_numeric,
    is_string,
    map_distinct,
    mask,
    matches,
    raw_bytes,
    take,
    without_missing,
)
from nsl_nodenet.readers.tables.notation import Notation, Parsed, RawColumn
from nsl_nodenet.readers.tables.table import Table

TRUE = "true|yes|t|y|wahr|vrai|verdadero"
FALSE = "false|no|f|n|falsch|faux|falso"


def _number(point: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return rf"[-+]?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)%?"


_SPELLINGS = {".": _number(r"\.", ","), ",": _number(",", r"\.")}
_REWRITES = (
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),  # accountants' negatives
    (r"^([-+]?)[$€£¥₹] ?| ?[$€£¥₹]$", r"\1"),
    (r"[ '’](\d\d\d)\b", r"\1"),  # groups of thousands
    (r" %$", "%"),
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}(?!\d)")
_PLAIN = {".": ((",|%$", ""),), ",": ((r"\.|%$", ""), (",", "."))}
# If no more than this share of a column could be read in two ways, those cells are odd values.
_RARE = 0.05


def _tidied(strings: Cells) -> Cells:
    if any(raw_bytes(chunk).max(initial=0) > 127 for chunk in strings.chunks):
        strings = map_distinct(
            strings, lambda cell: unicodedata.normalize("NFKC", cell or "").replace("−", "-")
        )
    strings = without_missing(strings)
    if matches(strings, r"[-+]?[\d.,]*").sum() < len(strings) - strings.null_count:
        strings = rewritten(strings, _REWRITES)
    return strings


def number_share(strings: Cells) -> float:
    """The share of known cells that are numbers."""
    tidy = _tidied(strings).drop_null()
    return float(matches(tidy, "|".join(_SPELLINGS.values())).mean()) if len(tidy) else 0.0


def _shown_mark(tidy: Cells) -> str | None:
    """The decimal mark of most cells that can be read in only one way."""
    point, comma = (matches(tidy, spelling) for spelling in _SPELLINGS.values())
    votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


_DECIMAL = Notation(
    "decimal",
    (".", ","),
    "may hold a decimal mark or a thousands mark",
    lambda strings: _shown_mark(_tidied(strings)) if number_share(strings) == 1 else None,
)


def parse_numbers(column: RawColumn) -> Parsed:
    """float64 values that fit in float32; NaN where a cell is empty or odd."""
    if is_numeric(column.cells.type) or pa.types.is_boolean(column.cells.type):
        parsed = Parsed(as_numbers(column.cells), column.settle(_DECIMAL))
    else:
        parsed = _plain_numbers(column) or _any_numbers(column)
    if len(bad := np.flatnonzero(np.abs(parsed.values) > np.finfo(np.float32).max)):
        problem = "is infinite or beyond 3e38. Give a finite number, or empty the cell."
        raise column.table.error(bad[0], column.name, f"{column.cells[int(bad[0])].as_py()} {problem}")
    return parsed


def _plain_numbers(column: RawColumn) -> Parsed | None:
    """Arrow's own reading, which is far faster, if the first cells show that a point is a decimal point."""
    strings = column.cells if is_string(column.cells.type) else as_strings(column.cells)
    try:
        values = as_numbers(strings)
    except pa.ArrowInvalid:
        return None
    if not holds(strings, "."):
        return Parsed(values, column.settle(_DECIMAL))
    first = filter(None, strings.slice(0, 200).to_pylist())
    shown = any("." in cell and not _THOUSANDS.match(cell) for cell in first)
    return Parsed(values, ".") if shown and column.settle(_DECIMAL, ".", ".") == "." else None


def _any_numbers(column: RawColumn) -> Parsed:
    codes, distinct = encoded(as_strings(column.cells))
    tidy = _tidied(chunked(distinct))
    known = mask(tidy.is_valid())
    point, comma = (matches(tidy, spelling) for spelling in _SPELLINGS.values())
    unclear = point & comma & matches(tidy, ".*[.,].*")
    # Programs write 1.234 for a fraction, but not those that put semicolons between cells.
    usual = "." if column.table.delimiter != ";" and (unclear & matches(tidy, r".*\..*")).any() else None
    shown = _shown_mark(tidy)
    mark = column.settle(_DECIMAL, shown, usual, unclear.any())
    rows = np.flatnonzero(unclear[codes])
    if mark or len(rows) > _RARE * known[codes].sum():
        column.check(_DECIMAL, rows, mark, shown)
    else:
        point, comma = point & ~unclear, comma & ~unclear
    values = np.full(len(tidy), np.nan)
    for one, cells in ((".", point), (",", comma & (~point | (mark == ",")))):
        values[cells] = as_numbers(rewritten(take(tidy, cells), _PLAIN[one]))
    values[mask(pc.ends_with(tidy, "%"))] /= 100
    return Parsed(values[codes], mark, np.flatnonzero((known & ~point & ~comma)[codes]))


def read_numbers(table: Table, name: str, options: ReadOptions, remedy: str = "") -> np.ndarray:
    """For a column in which an odd cell is a mistake. `remedy` ends the advice about it."""
    column = RawColumn(table, name, options)
    return column.strictly(parse_numbers(column), "a number like the others", remedy)


def parse_booleans(column: RawColumn) -> Parsed:
    """1, 0 or NaN."""
    codes, distinct = encoded(as_strings(column.cells))
    words = without_missing(chunked(distinct))
    true, false = matches(words, rf"{TRUE}|1|1\.0"), matches(words, rf"{FALSE}|0|0\.0")
    odd = np.flatnonzero((mask(words.is_valid()) & ~true & ~false)[codes])
    return Parsed(np.select([true, false], [1.0, 0.0], np.nan)[codes], None, odd)
