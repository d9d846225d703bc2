"""Node ids: which column holds them, and which node an edge's end refers to."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_strings,
    filled_mask,
    is_string,
    map_distinct,
    mask,
    matches,
    raw_bytes,
    sample,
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


def usual_id_column(table: Table) -> str | None:
    """The id column by its name alone."""
    return next(iter([*table.named(_ID_KEYS), *filter(is_index_name, table.columns)]), None)


def id_candidates(table: Table, given: str | None, *, for_edges: bool) -> list[str | None]:
    """Columns that may hold the ids, the likeliest first. None stands for row numbers."""
    if given is not None:
        return [None if given == "none" and not table.find(given) else table.require(given, "id")]
    if sure := table.named(_ID_KEYS):
        return list(sure)
    likely = [
        *table.named(_LIKELY_KEYS),
        *filter(is_id_name, table.columns),
        *filter(is_index_name, table.columns),
    ]
    if not for_edges:
        return [*(name for name in likely if _distinct_share(table.columns[name]) == 1), None]
    # The edges can vouch for any column, and a few repeated ids are then a mistake to report.
    others = [
        name for name in list(table.columns)[:50] if name not in likely and _may_be_ids(table.columns[name])
    ]
    likely, others = (
        [name for name in names if _distinct_share(table.columns[name]) > 0.7] for names in (likely, others)
    )
    return [*dict.fromkeys(likely), None, *others]


def _may_be_ids(cells: Cells) -> bool:
    if not is_string(cells.type):
        return bool(pa.types.is_integer(cells.type))
    return not matches(sample(cells, 100), r"-?\d*\.\d+|.{300,}").any()


def _distinct_share(cells: Cells) -> float:
    strings = as_strings(cells)
    return float(pc.count_distinct(strings.filter(filled_mask(strings))).as_py() / len(strings))


def id_strings(table: Table, name: str | None, first_row: int = 0) -> Cells:
    if name is None:
        return as_strings(pa.chunked_array([np.arange(first_row, first_row + len(table))]))
    return as_strings(table.columns[name])


def check_ids(table: Table, name: str, ids: Cells, objects: np.ndarray) -> None:
    """`objects` are the same ids as Python strings."""
    if len(empty := np.flatnonzero(~filled_mask(ids))):
        raise table.error(
            empty[0], name, "the id is empty. Fill it in, remove the row, or give another --id."
        )
    # Sorting hashes is several times faster than building a hash table, and nearly always settles it.
    hashes = np.sort(np.fromiter(map(hash, objects), np.int64, len(objects)))
    if (hashes[1:] == hashes[:-1]).any() and len(pc.unique(ids)) < len(ids):
        firsts = pc.index_in(ids, ids).to_numpy()
        repeats = np.flatnonzero(firsts != np.arange(len(ids)))
        more = f", and {len(repeats) - 1:,} more rows repeat an id" if len(repeats) > 1 else ""
        raise InputError(
            f"{table.place(repeats[0])}: the id {ids[repeats[0]].as_py()[:60]!r} in column {name!r} is a "
            f"duplicate of {table.place(firsts[repeats[0]])}{more}. "
            "Keep one row per node, or give another --id."
        )


def _small_integers(cells: Cells, bound: int) -> np.ndarray | None:
    """The cells as numbers, if each is the one plain spelling of a number from 0 to `bound`."""
    if not len(cells) or cells.null_count:
        return None
    if is_string(cells.type):
        digits = [raw_bytes(chunk) for chunk in cells.chunks]
        if any(len(part) and (part.min() < ord("0") or part.max() > ord("9")) for part in digits):
            return None
        if pc.any(pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))).as_py():
            return None
    elif not pa.types.is_integer(cells.type):
        return None
    try:
        numbers = cells.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return numbers if numbers.min() >= 0 and numbers.max() <= bound else None


def rows_of(ends: Cells, ids: Cells) -> np.ndarray:
    """The row of the node that each end names, or -1."""
    # Most large graphs number their nodes, and a lookup table is several times faster than hashing.
    numbers = _small_integers(ids, 8 * len(ids))
    if numbers is not None and (wanted := _small_integers(ends, 8 * len(ids))) is not None:
        lookup = np.full(8 * len(ids) + 1, -1, np.int32)
        lookup[numbers] = np.arange(len(ids))
        return lookup[wanted]
    ends = as_strings(ends).cast(ids.type)
    rows = np.array(pc.index_in(ends, ids).fill_null(-1).to_numpy())
    if (unknown := rows < 0).any():
        found = pc.index_in(_loosely(ends.filter(unknown)), _loosely(ids))
        rows[unknown] = found.fill_null(-1).to_numpy()
    return rows


def _loosely(ids: Cells) -> Cells:
    """Ids without what saving a file adds: spaces, the `.0` of a float, a formula's escape, split accents."""
    ids = pc.utf8_trim_whitespace(ids)
    if mask(pc.or_(pc.ends_with(ids, ".0"), pc.starts_with(ids, "'"))).any():
        ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0$|^'([-=+@].*)$", r"\1\2")
    if not pc.all(pc.string_is_ascii(ids)).as_py():
        ids = map_distinct(ids, lambda one: unicodedata.normalize("NFC", one))
    return ids.cast(pa.large_string())
