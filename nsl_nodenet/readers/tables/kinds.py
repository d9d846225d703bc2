"""Telling a column's kind from its cells, and reading it as that kind."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nsl_nodenet.graph import Column, Kind, matrix_column
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_strings,
    composed,
    encoded,
    is_list,
    is_numeric,
    is_string,
    matches,
    sample,
    without_missing,
)
from nsl_nodenet.readers.tables.conventions import Conventions
from nsl_nodenet.readers.tables.dates import date_share, read_dates
from nsl_nodenet.readers.tables.lists import (
    BRACKETED,
    NUMBER_LIST,
    as_lists,
    lengths,
    list_numbers,
    read_matrix,
    read_tokens,
)
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.numbers import FALSE, TRUE, number_share, read_booleans, read_numbers
from nsl_nodenet.readers.tables.table import Table

# A column is of a kind if this share of it is; the other cells are then reported as mistakes.
_MOSTLY = 0.75
_PROSE_NAMES = re.compile("title|abstract|text|body|content|summary|desc|description")
_DATE_NAMES = re.compile(r"(?<![a-z])(date|published|created|updated|modified)(?![a-z])", re.IGNORECASE)
_DATE_NUMBER = r"[2-5]\d{4}(\.\d+)?|(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_PROSE_WORDS = 6
_UNSPACED_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,4}"


def infer_kind(name: str, cells: Cells) -> Kind | None:
    """None if the column is empty."""
    if _DATE_NAMES.search(name) and _are_date_numbers(cells):
        return Kind.DATE
    if is_numeric(cells.type):
        return Kind.NUMBER
    if pa.types.is_boolean(cells.type):
        return Kind.BOOLEAN
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Kind.DATE
    examples = sample(cells, 100 if is_list(cells.type) else 1000)
    if not len(examples):
        return None
    if is_list(cells.type):
        return _list_kind(name, examples)
    # One chunk, because each call compiles its pattern once per chunk.
    strings = pa.chunked_array([pa.concat_arrays(as_strings(examples).chunks)])
    return _string_kind(name, pc.utf8_trim_whitespace(strings))


def _are_date_numbers(cells: Cells) -> bool:
    """Dates such as 20240131, or a spreadsheet's days since 1900, here from 1954 to 2064."""
    examples = as_strings(sample(cells))
    return len(examples) > 0 and bool(matches(examples, _DATE_NUMBER).all())


def _string_kind(name: str, strings: Cells) -> Kind:
    if matches(strings, r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d+)?").all():
        return Kind.NUMBER
    if matches(strings, r"0\d+|\d{16,}").any() and matches(strings, r"\d+").mean() >= _MOSTLY:
        return Kind.CATEGORY  # postal codes and the like, which are not amounts
    if number_share(strings) >= _MOSTLY:
        return Kind.NUMBER
    if date_share(strings) >= _MOSTLY:
        return Kind.DATE
    known = without_missing(strings).drop_null()
    if len(known) and matches(known, f"{TRUE}|{FALSE}").all():
        return Kind.BOOLEAN
    if matches(strings, BRACKETED).mean() >= _MOSTLY or matches(strings, NUMBER_LIST).all():
        return _list_kind(name, as_lists(strings.slice(0, 100)))
    starts = pc.utf8_slice_codeunits(strings, 0, 400)
    words = _mean_count(starts, rf"{_UNSPACED_WORD}|[^\s;|]+")
    if _PROSE_NAMES.fullmatch(name_key(name)):
        return Kind.TEXT
    if matches(strings, r".*[;|].*").mean() >= 0.2 and words < 2.5 * (1 + _mean_count(starts, "[;|]")):
        return Kind.TOKENS
    repeats = pc.count_distinct(strings).as_py() <= len(strings) / 2
    return Kind.CATEGORY if words < 1.1 or (repeats and words < _PROSE_WORDS) else Kind.TEXT


def _mean_count(strings: Cells, pattern: str) -> float:
    return float(pc.mean(pc.count_substring_regex(strings, pattern)).as_py())


def _list_kind(name: str, lists: Cells) -> Kind:
    values, counts = list_numbers(lists), lengths(lists)
    if values is None or not len(values):
        return Kind.TOKENS
    if (values != np.round(values)).any() or values.min() < 0 or (values.max() <= 1 and counts.max() > 2):
        return Kind.MATRIX
    # Whole numbers are counts or pixels if they are small and line up, and otherwise ids.
    lined_up = len(set(counts) - {0}) == 1 and values.max() <= 255
    return Kind.MATRIX if lined_up and not re.search("token|ids$|tags", name_key(name)) else Kind.TOKENS


def read_column(
    table: Table,
    name: str,
    kind: Kind,
    conventions: Conventions,
    *,
    width: int | None = None,
    remedy: str = "",
) -> Column:
    """The column as that kind. `remedy` ends the advice about a cell that does not fit."""
    if kind is Kind.MATRIX:
        return matrix_column(read_matrix(table, name, width, remedy), name)
    if kind is Kind.NUMBER:
        values = read_numbers(table, name, conventions, remedy).astype(np.float32)
    elif kind is Kind.BOOLEAN:
        values = read_booleans(table, name, remedy).astype(np.float32)
    elif kind is Kind.DATE:
        values = read_dates(table, name, conventions, remedy)
    elif kind is Kind.TOKENS:
        values = read_tokens(table, name)
    elif kind is Kind.CATEGORY:
        codes, distinct = encoded(as_strings(table.columns[name]))
        values = composed(pa.chunked_array([pc.utf8_trim_whitespace(distinct)]))[codes]
    else:
        values = composed(as_strings(table.columns[name]))
    return Column(name, kind, values)


def gather_numbers(table: Table, names: Sequence[str], conventions: Conventions) -> sparse.csc_array:
    """Many numeric or boolean columns as one matrix, of which only one column is ever dense."""
    rows, values = [], []
    for name in names:
        cells = table.columns[name]
        first = cells.drop_null().slice(0, 1).to_pylist() if is_string(cells.type) else []
        if first and re.fullmatch(f"{TRUE}|{FALSE}", first[0].strip(), re.IGNORECASE):
            column = read_booleans(table, name)
        else:
            column = read_numbers(table, name, conventions)
        rows.append(np.flatnonzero(column != 0).astype(np.int32))
        values.append(column[rows[-1]].astype(np.float32))
    ends = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array(
        (np.concatenate(values), np.concatenate(rows), ends), shape=(len(table), len(names))
    )
