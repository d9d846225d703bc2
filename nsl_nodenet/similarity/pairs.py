"""From a matrix to its pairs of similar rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.similarity.options import EXACT_ROWS, LinkOptions
from nsl_nodenet.similarity.search import Nearest, UnitRows, lengths, map_blocks, paired_products

MAX_EDGES = 100_000_000
# The search runs in float32 and lets near misses through. Float64 then decides, as in NSL.
_MARGIN = 1e-4
_FIRST_COUNT = 16
_SIZE_SAMPLE = 256


class Pairs(NamedTuple):
    """Row numbers and cosines. Each pair comes once, the lower row first, in ascending order."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def similar_pairs(matrix: Any, options: LinkOptions) -> Pairs:
    """The linked pairs among the rows of a finite matrix, dense or csr_array."""
    row_count = matrix.shape[0]
    if row_count < 2:
        return Pairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    if sparse.issparse(matrix):
        matrix = _without_empty_columns(matrix)
    sources, targets = _candidates(UnitRows(matrix), options)
    length = lengths(matrix)

    def cosines(block: np.ndarray) -> np.ndarray:
        ends = sources[block], targets[block]
        return paired_products(matrix, *ends) / (length[ends[0]] * length[ends[1]])

    weights = np.concatenate(map_blocks(cosines, np.arange(len(sources)), 100_000))
    # Rounding error must not keep equal rows below a threshold of 1.
    kept = weights + 1e-12 >= options.floor
    return Pairs(sources[kept], targets[kept], weights[kept])


def _without_empty_columns(matrix: sparse.csr_array) -> sparse.csr_array:
    """Hashed features have billions of columns, and the search keeps a little for each."""
    used = np.unique(matrix.indices)
    parts = (matrix.data, np.searchsorted(used, matrix.indices).astype(matrix.indices.dtype), matrix.indptr)
    return sparse.csr_array(parts, shape=(matrix.shape[0], max(len(used), 1)))


def _candidates(known: UnitRows, options: LinkOptions) -> tuple[np.ndarray, np.ndarray]:
    row_count = known.count
    floor = options.floor - min(_MARGIN, abs(options.floor) / 2 or _MARGIN)
    count = None if options.count is None else min(options.count, row_count - 1)
    _check_size(known, count, floor)
    is_exact = options.exact or row_count <= EXACT_ROWS or sparse.issparse(known.unit)
    if is_exact and count is None:
        return known.pairs_above(floor)

    # Rows of zeros are near nothing, and would only mislead the choice of effort.
    rows = np.flatnonzero(lengths(known.unit) > 0.5) if floor > 0 else np.arange(row_count)
    if is_exact:
        assert count is not None
        keys = _keys(rows, known.nearest(rows, count), floor, row_count)
    else:
        keys = _approximate_keys(known, rows, count, floor, options.seed)
    keys.sort()
    sources, targets = np.divmod(keys[np.diff(keys, prepend=-1) > 0], row_count)
    return sources.astype(np.int32), targets.astype(np.int32)


def _approximate_keys(
    known: UnitRows, rows: np.ndarray, count: int | None, floor: float, seed: int
) -> np.ndarray:
    from nsl_nodenet.similarity.approximate import ApproximateSearch  # small inputs need not load faiss

    search = ApproximateSearch(known, seed)
    row_count = known.count
    if count is not None:
        return _keys(rows, search.nearest(rows, count, floor), floor, row_count)
    # With a threshold alone, rows whose every neighbour passes it are asked again for more.
    keys = [np.empty(0, np.int64)]
    count = _FIRST_COUNT
    while len(rows):
        found = search.nearest(rows, min(count, row_count - 1), floor)
        keys.append(_keys(rows, found, floor, row_count))
        rows = rows[(found.scores >= floor).sum(axis=1) >= count * 3 // 4] if count < row_count else rows[:0]
        count *= 4
    return np.concatenate(keys)


def _keys(rows: np.ndarray, found: Nearest, floor: float, row_count: int) -> np.ndarray:
    """One number for each pair that reaches the floor, the same from either end."""
    kept = found.scores >= max(floor, -2)
    sources, targets = np.repeat(rows, kept.sum(axis=1)), found.rows[kept]
    return np.minimum(sources, targets).astype(np.int64) * row_count + np.maximum(sources, targets)


def _check_size(known: UnitRows, count: int | None, floor: float) -> None:
    """Refuses a graph too large to hold, judging by evenly spaced rows."""
    row_count = known.count
    if row_count * (count or row_count / 2) <= MAX_EDGES:
        return
    sample = np.arange(0, row_count, max(1, row_count // _SIZE_SAMPLE))
    degrees = np.concatenate(
        map_blocks(
            lambda block: (known.cosines(known.unit[block]) >= floor).sum(axis=1), sample, known.block_size
        )
    )
    edges = row_count * np.minimum(degrees / 2, count or row_count).mean()
    if edges > MAX_EDGES:
        raise InputError(
            f"That would make about {edges:,.0f} edges among {row_count:,} rows, and the limit is "
            f"{MAX_EDGES:,}. Raise {option('threshold')}, or keep fewer for each row, "
            f"as with {option('neighbors', 10)}."
        )
