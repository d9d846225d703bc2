"""Columns with a list in each cell: embeddings, word ids and tags."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nsl_nodenet.graph.columns import compact
from nsl_nodenet.readers.tables.cells import Cells, as_strings, composed, is_list, is_numeric, matches, sample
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
        items = (
            bracketed_items(cell) or re.sub(r"[\[\],;|]", " ", cell).split() for cell in strings.to_pylist()
        )
        return pa.chunked_array([pa.array(items, pa.list_(pa.string()))])
    for separator in ",;|\"'":
        strings = pc.replace_substring(strings, separator, " ")
    strings = pc.utf8_trim(strings, "[](){} \t\r\n")
    return pc.ascii_split_whitespace(pc.if_else(pc.equal(strings, ""), None, strings))


def lengths(lists: Cells) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def list_numbers(lists: Cells) -> np.ndarray | None:
    """All items end to end, or None if one is not a number."""
    items = pc.list_flatten(lists)
    while is_list(items.type):
        items = pc.list_flatten(items)
    try:
        return (
            items if is_numeric(items.type) and not items.null_count else items.cast(pa.float64())
        ).to_numpy()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def read_tokens(table: Table, name: str) -> np.ndarray:
    lists = as_lists(table.columns[name])
    items = pc.utf8_trim_whitespace(as_strings(pc.list_flatten(lists)))
    words = pc.replace_substring_regex(items, r"\s+", "_").cast(pa.large_string()).combine_chunks()
    ends = np.concatenate([[0], np.cumsum(lengths(lists))])
    joined = pc.binary_join(pa.LargeListArray.from_arrays(ends, words), pa.scalar(" ", pa.large_string()))
    return composed(pa.chunked_array([joined]))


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
    return _stacked(blocks)


def _stacked(blocks: list[Any]) -> Any:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack(list(map(sparse.csr_array, blocks)), format="csr")
    return np.vstack(blocks)
