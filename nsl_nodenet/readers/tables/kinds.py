"""Telling a column's kind from its cells."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.graph import Kind
from nsl_nodenet.readers.tables import lists
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_strings,
    is_list,
    is_numeric,
    lengths,
    matches,
    sample,
    without_missing,
)
from nsl_nodenet.readers.tables.dates import date_share
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.numbers import FALSE, TRUE, number_share

# This many numeric columns are read as one matrix.
WIDE_TABLE_COLUMNS = 100
# A column is of a kind if this share of it is; its other cells then count as empty.
_MOSTLY = 0.75
_PROSE_NAMES = re.compile("title|abstract|text|body|content|summary|desc|description")
_DATE_NAMES = re.compile(r"(?<![a-z])(date|published|created|updated|modified)(?![a-z])", re.IGNORECASE)
_DATE_NUMBER = r"[2-5]\d{4}(\.\d+)?|(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_PROSE_WORDS = 6
_TAG_WORDS = 3.5
_LARGEST_PIXEL = 255
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,4}|[^\s;|]+"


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
    return _string_kind(name, pc.utf8_trim_whitespace(as_strings(examples)))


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
    if matches(strings, lists.BRACKETED).mean() >= _MOSTLY or matches(strings, lists.NUMBER_LIST).all():
        return _list_kind(name, lists.as_lists(strings.slice(0, 100)))
    starts = pc.utf8_slice_codeunits(strings, 0, 400)
    words = _mean_count(starts, _WORD)
    if _PROSE_NAMES.fullmatch(name_key(name)):
        return Kind.TEXT
    if matches(strings, r".*[;|].*").mean() >= 0.2 and words < _TAG_WORDS * (1 + _mean_count(starts, "[;|]")):
        return Kind.TOKENS
    repeats = pc.count_distinct(strings).as_py() <= len(strings) / 2
    return Kind.CATEGORY if words < 1.1 or (repeats and words < _PROSE_WORDS) else Kind.TEXT


def _mean_count(strings: Cells, pattern: str) -> float:
    return float(pc.mean(pc.count_substring_regex(strings, pattern)).as_py())


def _list_kind(name: str, cells: Cells) -> Kind:
    values, counts = lists.list_numbers(cells), lengths(cells)
    if values is None:
        items = as_strings(pc.list_flatten(cells))
        wrapped = counts[counts > 0].mean() < 1.5 and _mean_count(items, _WORD) > _TAG_WORDS
        return Kind.TEXT if wrapped or _PROSE_NAMES.fullmatch(name_key(name)) else Kind.TOKENS
    if not len(values):
        return Kind.TOKENS
    if (values != np.round(values)).any() or values.min() < 0 or (values.max() <= 1 and counts.max() > 2):
        return Kind.MATRIX
    ragged = len(set(counts) - {0}) > 1 or len(values) % np.count_nonzero(counts)  # lists may hold lists
    if ragged or re.search("token|ids$|tags", name_key(name)):
        return Kind.TOKENS
    # Whole numbers that line up are counts or pixels, unless they are large and zeros only pad them.
    filled = values.reshape(np.count_nonzero(counts), -1) > 0
    padded = (filled[:, :-1] >= filled[:, 1:]).all() or (filled[:, :-1] <= filled[:, 1:]).all()
    return Kind.TOKENS if values.max() > _LARGEST_PIXEL and padded else Kind.MATRIX
