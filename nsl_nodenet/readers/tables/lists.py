"""Columns with a list in each cell: embeddings, word ids and tags."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.graph.arrow import from_numbers, rewritten
from nsl_nodenet.graph.columns import compact, stack
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_numbers,
    as_strings,
    cells_of,
    chunked,
    composed,
    encoded,
    filled_mask,
    holds,
    is_list,
    lengths,
    map_distinct,
    matches,
    null_where,
    sample,
    text_scalar,
)
from nsl_nodenet.readers.tables.table import Table

BRACKETED = r"\s*(\[.*\]|\{.*\}|\(.*,.*\))\s*"
_NUMBER = r"""["']?([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|-?inf)["']?"""
NUMBER_LIST = rf"\s*[\[({{]?\s*({_NUMBER}([,;|\s]+{_NUMBER})*)?[,\s]*[\])}}]?\s*"
_ITEM = re.compile(r"""\s*(?:("(?:[^"\\]|\\.)*")|'((?:[^'\\]|\\.)*)'|([^,]+))""")
_BLOCK_VALUES = 2**22


def bracketed_items(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python, NumPy or PostgreSQL print it; None for other text."""
    if not re.fullmatch(BRACKETED, cell, re.DOTALL):
        return None
    inner = cell.strip()[1:-1]
    if re.fullmatch(r"[-+.\deE\s]*", inner):
        return inner.split()
    items = (_unquoted(double) if double else single or bare for double, single, bare in _ITEM.findall(inner))
    return [item.strip() for item in items if item.strip()]


def _unquoted(quoted: str) -> str:
    try:
        return str(json.loads(quoted, strict=False)).encode(errors="replace").decode()
    except ValueError:
        return quoted[1:-1]


def as_lists(cells: Cells) -> Cells:
    """Lists as they are, and text split into items. An empty cell is a null or an empty list."""
    if is_list(cells.type):
        return cells
    strings = as_strings(cells)
    examples = sample(strings)
    if matches(examples, BRACKETED).any() and not matches(examples, NUMBER_LIST).all():
        texts = strings.to_pylist()
        return cells_of([bracketed_items(cell) or re.sub(r"[\[\],;|]", " ", cell).split() for cell in texts])
    for separator in ",;|\"'":
        strings = pc.replace_substring(strings, separator, " ")
    strings = pc.utf8_trim(strings, "[](){} \t\r\n")
    return pc.ascii_split_whitespace(null_where(~filled_mask(strings), strings))


def list_numbers(lists: Cells) -> np.ndarray | None:
    """All items end to end, or None if one is not a number."""
    items = pc.list_flatten(lists)
    while is_list(items.type):
        items = pc.list_flatten(items)
    try:
        return as_numbers(items, np.float32 if items.type == pa.float32() else np.float64)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def joined_items(lists: Cells, joiner: str, spaces: str | None = None) -> Cells:
    """Each list as one string. `spaces` replaces the white space inside an item."""
    items = pc.utf8_trim_whitespace(as_strings(pc.list_flatten(lists))).cast(pa.large_string())
    items = items if spaces is None else pc.replace_substring_regex(items, r"\s+", spaces)
    ends = from_numbers(np.concatenate([[0], np.cumsum(lengths(lists))]))
    texts = pa.LargeListArray.from_arrays(ends, pa.concat_arrays([*items.chunks, pa.nulls(0, items.type)]))
    return chunked(pc.binary_join(texts, text_scalar(joiner, items)))


def as_text(cells: Cells) -> Cells:
    """Some databases wrap every title in a list."""
    return joined_items(cells, " ") if is_list(cells.type) else as_strings(cells)


def list_separators(cells: Cells) -> str:
    """`;` and `|` always separate tokens. Commas, and then spaces, do unless they stand inside them."""
    examples = sample(cells)
    texts = as_strings(examples)
    separated = matches(texts, r""".*[;|].*|\s*[\[{(].*[,"'].*""").sum() > 0.01 * len(texts)
    spec = ColumnSpec("", Kind.TOKENS, notation=";|")
    for mark in ", ":
        inside = any(mark in tokens for tokens in read_tokens(examples, spec))
        if not (inside and separated):
            spec = replace(spec, notation=f"{spec.notation}{mark}")
        separated |= inside
    return str(spec.notation)


def read_tokens(cells: Cells, spec: ColumnSpec) -> np.ndarray:
    if not spec.notation:  # format 1
        return composed(joined_items(as_lists(cells), " ", spaces="_"))
    codes, distinct = encoded(joined_items(cells, ";") if is_list(cells.type) else as_strings(cells))
    strings = chunked(distinct)
    if holds(strings, "\\"):
        strings = map_distinct(strings, _unescaped)
    # The first step only takes brackets apart, and is the slowest by far.
    bracketed = not is_list(cells.type) and matches(strings, r"\s*[\[{(].*").any()
    return composed(rewritten(strings, spec.list_rewrites[0 if bracketed else 1 :]))[codes]


def _unescaped(cell: str) -> str:
    """JSON writes the ü in a list of names as \\u00fc."""
    return re.sub(r"(\\u[0-9a-fA-F]{4})+", lambda escapes: _unquoted(f'"{escapes[0]}"'), cell)


def read_matrix(table: Table, name: str, width: int | None, remedy: str = "") -> Any:
    """A matrix with a row of zeros for each empty cell. `width` defaults to that of the first lists."""
    cells = table.columns[name]
    width = width or int(np.bincount(lengths(as_lists(sample(cells, 100))), minlength=2)[1:].argmax()) + 1
    step = max(1, _BLOCK_VALUES // width)
    blocks = []
    for start in range(0, len(cells), step):
        lists = as_lists(cells.slice(start, step))
        counts = lengths(lists)
        if len(bad := np.flatnonzero((counts != width) & (counts > 0))):
            problem = f"a list of {counts[bad[0]]:,} values, where {width:,} are expected."
            raise table.error(start + bad[0], name, f"{problem} Correct or empty it{remedy}.")
        values = list_numbers(lists)
        if values is None or len(values) != counts.sum():
            row = next((row for row in range(len(lists)) if list_numbers(lists.slice(row, 1)) is None), 0)
            raise table.error(
                start + row, name, f"expected a flat list of numbers. Correct or empty it{remedy}."
            )
        block = np.zeros((len(counts), width), np.float32)
        with np.errstate(over="ignore"):
            block[counts > 0] = values.reshape(-1, width)
        if len(bad := np.flatnonzero(np.isinf(block).any(axis=1))):
            raise table.error(
                start + bad[0], name, "a value is infinite or beyond 3e38. Give a finite number."
            )
        blocks.append(compact(block))
    return stack(blocks)
