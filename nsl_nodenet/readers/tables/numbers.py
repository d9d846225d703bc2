"""Numbers and booleans, however they are spelled."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_strings,
    encoded,
    is_numeric,
    is_string,
    map_distinct,
    mask,
    matches,
    raw_bytes,
    sample,
    without_missing,
)
from nsl_nodenet.readers.tables.conventions import Conventions
from nsl_nodenet.readers.tables.table import Table

TRUE = "true|yes|t|y|wahr|vrai|verdadero"
FALSE = "false|no|f|n|falsch|faux|falso"


def _number(point: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return rf"[-+]?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)%?"


_SPELLINGS = {".": _number(r"\.", ","), ",": _number(",", r"\.")}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?"
_REWRITES = (
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),  # accountants' negatives
    (r"^([-+]?)[$€£¥₹] ?| ?[$€£¥₹]$", r"\1"),
    (r"[ '’](\d\d\d)", r"\1"),
    (r" %$", "%"),
)


def _tidied(strings: Cells) -> Cells:
    if any(raw_bytes(chunk).max(initial=0) > 127 for chunk in strings.chunks):
        strings = map_distinct(
            strings, lambda cell: unicodedata.normalize("NFKC", cell or "").replace("−", "-")
        )
    strings = without_missing(strings)
    if matches(strings, r"[-+]?[\d.,]*").sum() < len(strings) - strings.null_count:
        for pattern, replacement in _REWRITES:
            strings = pc.replace_substring_regex(strings, pattern, replacement)
    return strings


def number_share(strings: Cells) -> float:
    """The share of known cells that are numbers."""
    tidy = _tidied(strings).drop_null()
    return float(matches(tidy, "|".join(_SPELLINGS.values())).mean()) if len(tidy) else 0.0


def _evident_mark(tidy: Cells) -> str | None:
    """The decimal mark, if some cell can be read in only one way."""
    for cells in (tidy.slice(0, 200), tidy):
        point, comma = (matches(cells, spelling) for spelling in _SPELLINGS.values())
        votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
    return None


def _decimal_mark(table: Table, name: str, tidy: Cells, conventions: Conventions) -> str:
    if mark := _evident_mark(tidy):
        conventions.decimal = conventions.decimal or mark
        return mark
    unclear = np.flatnonzero(matches(tidy, _EITHER_WAY))
    if not len(unclear):
        return "."
    cell = tidy[unclear[0]].as_py()
    if not conventions.decimal:
        others = (sample(cells) for cells in table.columns.values() if is_string(cells.type))
        marks = (_evident_mark(_tidied(cells)) for cells in others if number_share(cells) == 1)
        conventions.decimal = next(
            filter(None, marks), "." if "." in cell and table.delimiter != ";" else None
        )
    if not conventions.decimal:
        problem = f"{cell!r} may hold a decimal mark or a thousands mark. Give --decimal . or --decimal ,"
        raise table.error(unclear[0], name, problem)
    return conventions.decimal


def _may_group_thousands(strings: Cells) -> bool:
    """Whether the column could be whole numbers such as 35 and 1.200, going by its first cells."""
    if not any((raw_bytes(chunk) == ord(".")).any() for chunk in strings.chunks):
        return False
    return bool(matches(strings.slice(0, 200).drop_null(), rf"[-+]?\d*|{_EITHER_WAY}").all())


def _parsed(table: Table, name: str, conventions: Conventions, remedy: str) -> np.ndarray:
    strings = table.columns[name] if is_string(table.columns[name].type) else as_strings(table.columns[name])
    if not _may_group_thousands(strings):
        try:
            return strings.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            pass
    tidy = _tidied(strings)
    mark = _decimal_mark(table, name, tidy, conventions)
    if len(bad := np.flatnonzero(~matches(tidy, _SPELLINGS[mark]) & mask(tidy.is_valid()))):
        cell = strings[bad[0]].as_py()[:60]
        raise table.error(
            bad[0], name, f"{cell!r} is not a number like the others. Correct or empty it{remedy}."
        )
    plain = pc.replace_substring(pc.replace_substring(tidy, "," if mark == "." else ".", ""), ",", ".")
    values = pc.utf8_rtrim(plain, "%").cast(pa.float64()).to_numpy()
    return np.where(mask(pc.ends_with(tidy, "%")), values / 100, values)


def read_numbers(table: Table, name: str, conventions: Conventions, remedy: str = "") -> np.ndarray:
    """float64 values that fit in float32; NaN where a cell is empty."""
    cells = table.columns[name]
    if is_numeric(cells.type) or pa.types.is_boolean(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
    else:
        values = _parsed(table, name, conventions, remedy)
    if len(bad := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)):
        problem = (
            f"{cells[bad[0]].as_py()} is infinite or beyond 3e38. Give a finite number, or empty the cell."
        )
        raise table.error(bad[0], name, problem)
    return values


def read_booleans(table: Table, name: str, remedy: str = "") -> np.ndarray:
    """1, 0 or NaN."""
    if pa.types.is_boolean(table.columns[name].type):
        return table.columns[name].cast(pa.float64()).to_numpy()
    codes, distinct = encoded(as_strings(table.columns[name]))
    words = without_missing(pa.chunked_array([distinct]))
    true, false = matches(words, rf"{TRUE}|1|1\.0"), matches(words, rf"{FALSE}|0|0\.0")
    if len(bad := np.flatnonzero((mask(words.is_valid()) & ~true & ~false)[codes])):
        cell = distinct[codes[bad[0]]].as_py()[:60]
        raise table.error(bad[0], name, f"{cell!r} is neither true nor false. Correct or empty it{remedy}.")
    return np.select([true, false], [1.0, 0.0], np.nan)[codes]
