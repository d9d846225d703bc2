"""Node ids: which column holds them, and which node a reference or an edge's end names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph.arrow import from_numbers, from_strings, to_numbers
from nsl_nodenet.graph.ids import normalise
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_numbers,
    as_strings,
    chunked,
    encoded,
    filled_mask,
    is_string,
    map_distinct,
    matches,
    raw_bytes,
    sample,
    take,
)
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.table import Table

_ID_KEYS = "id nodeid vertexid paperid docid documentid articleid"
_LIKELY_KEYS = "node vertex key uid uuid identifier pmid doi paper url"


def is_id_name(name: str) -> bool:
    return name_key(name) in f"{_ID_KEYS} pmid uid".split() or bool(
        re.search(r"[\W_](?i:id)$|[a-z]I[dD]$", name)
    )


def is_index_name(name: str) -> bool:
    """Whether this is what pandas calls a saved index, or people a row number."""
    return bool(
        re.fullmatch(
            r"Unnamed: 0(\.\d+)?|__index_level_\d+__|(?i:index|idx|level_0|row|row_?num(ber)?|#)", name
        )
    )


def _id_names(table: Table, names: Iterable[str]) -> list[str]:
    keywords = fields.named(table.columns, "keywords")  # Web of Science tags some ID
    return [name for name in dict.fromkeys(names) if name not in keywords]


def record_id_columns(table: Table) -> list[str]:
    """The columns whose names say that they tell one document from another, the surest first."""
    vendors = (name for pattern in fields.RECORD_IDS for name in fields.named(table.columns, pattern))
    return _id_names(table, [*table.named(_ID_KEYS), *vendors])


def document_id_column(table: Table, given: str | None, remembered: str | None) -> str | None:
    """For documents to classify, whose ids may repeat. None stands for row numbers."""
    if given is not None:
        return None if given == "none" and not table.find(given) else table.require(given, "id")
    usual = [*record_id_columns(table), *filter(is_index_name, table.columns)]
    return (remembered and table.find(remembered)) or next(iter(usual), None)


def id_candidates(table: Table, given: str | None, *, for_edges: bool) -> Sequence[str | None]:
    """Columns that may hold the nodes' ids, the likeliest first. None stands for row numbers."""
    if given is not None:
        return [document_id_column(table, given, None)]
    if sure := _id_names(table, table.named(_ID_KEYS)):
        return sure
    columns, records = table.columns, record_id_columns(table)
    by_name = [*table.named(_LIKELY_KEYS), *filter(is_id_name, columns), *filter(is_index_name, columns)]
    likely = [
        name for name in _id_names(table, records + by_name) if not pa.types.is_nested(columns[name].type)
    ]
    if not for_edges:
        return [*(name for name in likely if _distinct_share(columns[name]) == 1), None]
    # The edges can vouch for any column, and a few repeated ids are then a mistake to report.
    others = [name for name in list(columns)[:50] if name not in likely and _may_be_ids(columns[name])]
    # Databases leave some DOIs empty. Such a column is still among the `identifier_columns`.
    gappy = [name for name in records if not filled_mask(columns[name]).all()]
    return [
        name
        for name in (*likely, None, *others)
        if name is None or (name not in gappy and _distinct_share(columns[name]) > 0.7)
    ]


def identifier_columns(table: Table) -> list[str]:
    """The columns that references may name rows by. They may have gaps."""
    names = dict.fromkeys([*record_id_columns(table), *fields.named(table.columns, fields.IDENTIFIER)])
    examples = {name: sample(table.columns[name]) for name in list(names)[:50]}
    return [
        name
        for name, cells in examples.items()
        if len(cells) and not pa.types.is_nested(cells.type) and _distinct_share(cells) > 0.7
    ]


def _may_be_ids(cells: Cells) -> bool:
    if not is_string(cells.type):
        return bool(pa.types.is_integer(cells.type))
    return not matches(sample(cells, 100), r"-?\d*\.\d+|.{300,}").any()


def _distinct_share(cells: Cells) -> float:
    strings = as_strings(cells)
    return len(pc.unique(take(strings, filled_mask(strings)))) / len(strings)


def id_strings(table: Table, name: str | None, first_row: int = 0) -> Cells:
    return row_numbers(len(table), first_row) if name is None else as_strings(table.columns[name])


def row_numbers(count: int, first: int) -> Cells:
    return as_strings(chunked(from_numbers(np.arange(first, first + count))))


def repeated_rows(ids: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose id an earlier row has, and for each the first such row."""
    # Sorting hashes is several times faster than building a table of the ids, and nearly always settles it.
    if np.diff(np.sort(np.fromiter(map(hash, ids.to_pylist()), np.int64, len(ids)))).all():
        return np.zeros(0, int), np.zeros(0, int)
    firsts = _positions(ids, ids)
    repeats = np.flatnonzero(filled_mask(ids) & (firsts != np.arange(len(ids))))
    return repeats, firsts[repeats]


def check_ids(table: Table, name: str, ids: Cells) -> None:
    if len(empty := np.flatnonzero(~filled_mask(ids))):
        raise table.error(
            empty[0], name, f"the id is empty. Fill it in, remove the row, or give another {option('id')}."
        )
    repeats, firsts = repeated_rows(ids)
    if len(repeats):
        more = f", and {len(repeats) - 1:,} more rows repeat an id" if len(repeats) > 1 else ""
        raise InputError(
            f"{table.place(repeats[0])}: the id {ids[repeats[0]].as_py()[:60]!r} in column {name!r} is a "
            f"duplicate of {table.place(firsts[0])}{more}. "
            f"Keep one row per node, or give another {option('id')}."
        )


def rows_of(ends: Cells, ids: Cells) -> np.ndarray:
    """The row of the node that each end names, or -1."""
    codes, _ = match_ids(ends, ids)
    return np.where(codes < len(ids), codes, -1)


def match_ids(ends: Cells, ids: Cells) -> tuple[np.ndarray, pa.Array]:
    """What each end names, and the outside ids: those that are no node's, each once.

    The first is the node's row, or the number of nodes plus a position among the outside ids, or -1 for
    an empty end.
    """
    if not len(ends):
        return np.zeros(0, np.int32), from_strings([])
    # Most large graphs number their nodes, and numbers are matched several times faster than text.
    prefix = ids[0].as_py().rstrip("0123456789") if len(ids) else ""
    own = _numbers(ids, prefix)
    wanted = None if own is None else _numbers(ends, prefix)
    if own is None or wanted is None:
        return _match_texts(as_strings(ends).cast(pa.large_string()), ids.cast(pa.large_string()))
    codes, numbers = _distinct_numbers(wanted)
    del wanted  # for a million works, each of these arrays takes some hundred MB
    places = np.minimum(np.searchsorted(numbers, own), len(numbers) - 1)
    found = np.flatnonzero(numbers[places] == own)[::-1]
    rows = np.full(len(numbers), -1, np.int32)
    rows[places[found]] = found
    digits = from_numbers(numbers[rows < 0]).cast(pa.large_string())
    rows[rows < 0] = len(ids) + np.arange(len(digits))
    codes = rows[codes]
    del numbers, rows
    return codes, pc.binary_replace_slice(digits, 0, 0, prefix)


def _match_texts(ends: Cells, ids: Cells) -> tuple[np.ndarray, pa.Array]:
    """An end that matches no id exactly gets a second try, in the form in which ids are compared."""
    filled = filled_mask(ends)
    codes = np.where(filled, _positions(ends, ids), -1)
    unknown = filled & (codes < 0)
    if not unknown.any():
        return codes, from_strings([])
    places, spellings = encoded(take(ends, unknown))
    keys = comparable(chunked(spellings))
    rows = _positions(keys, comparable(ids))
    outside = np.flatnonzero(rows < 0)
    numbers, _ = encoded(take(keys, outside))
    rows[outside] = len(ids) + numbers
    codes[unknown] = rows[places]
    return codes, spellings.take(from_numbers(outside[np.unique(numbers, return_index=True)[1]]))


def _positions(values: Cells, among: Cells) -> np.ndarray:
    return as_numbers(pc.index_in(values, among), np.int32, -1)


def comparable(ids: Cells) -> Cells:
    """Normalised, and with accents joined to their letters, which macOS stores apart."""
    if len(ids) and not pc.all(pc.string_is_ascii(ids)).as_py():
        ids = map_distinct(ids, lambda one: unicodedata.normalize("NFC", one))
    return normalise(ids.cast(pa.large_string()))


def _numbers(cells: Cells, prefix: str) -> np.ndarray | None:
    """The cells as numbers, if each is the prefix and then the one plain spelling of a modest number."""
    if cells.null_count or not (is_string(cells.type) or (pa.types.is_integer(cells.type) and not prefix)):
        return None
    numbers, done = np.empty(len(cells), np.int64), 0
    for chunk in filter(len, cells.chunks):
        if is_string(chunk.type):
            if prefix:
                if not pc.all(pc.starts_with(chunk, prefix)).as_py():
                    return None
                chunk = pc.binary_replace_slice(chunk, 0, len(prefix.encode()), "")
            digits = raw_bytes(chunk)
            if digits.min(initial=255) < ord("0") or digits.max(initial=0) > ord("9"):
                return None
            if (pc.max(pc.binary_length(chunk.filter(pc.starts_with(chunk, "0")))).as_py() or 0) > 1:
                return None
        try:
            numbers[done : done + len(chunk)] = to_numbers(chunk.cast(pa.int64()))
        except pa.ArrowInvalid:
            return None
        done += len(chunk)
    return numbers if done and numbers.min() >= 0 and numbers.max() < 2 ** (63 - done.bit_length()) else None


def _distinct_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each number's position among the sorted distinct ones, and those. The argument is overwritten."""
    if numbers.max() <= 4 * len(numbers):
        present = np.zeros(numbers.max() + 1, bool)
        present[numbers] = True
        return (np.cumsum(present, dtype=np.int32) - 1)[numbers], np.flatnonzero(present)
    # Sorting each number with its place in the low bits is quicker than argsort, and takes less memory.
    bits = len(numbers).bit_length()
    numbers <<= bits
    numbers |= np.arange(len(numbers), dtype=np.uint32)
    numbers.sort()
    order = numbers.astype(np.uint32)
    order &= np.uint32(2**bits - 1)
    numbers >>= bits
    first = np.concatenate([[False], numbers[1:] != numbers[:-1]])
    codes = np.empty(len(numbers), np.int32)
    codes[order] = np.cumsum(first, dtype=np.int32)
    first[0] = True
    return codes, numbers[first]
