"""From a matrix to its pairs of similar rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.similarity.approximate import ApproximateSearch
from nsl_nodenet.similarity.options import EXACT_ROWS, LinkOptions
from nsl_nodenet.similarity.search import Nearest, UnitRows, lengths, map_blocks, row_products

MAX_EDGES = 100_000_000
# The search runs in float32 and lets near misses through. Float64 then decides, as in NSL.
_MARGIN = 1e-4
_FIRST_COUNT = 16
_SIZE_SAMPLE = 256
_CACHED_CELLS = 250_000  # few enough to stay in the processor's cache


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
        one, other = sources[block], targets[block]
        return row_products(matrix[one], matrix[other]) / (length[one] * length[other])

    block_size = _CACHED_CELLS // (matrix.size // row_count + 1)
    weights = np.concatenate(map_blocks(cosines, np.arange(len(sources)), block_size))
    # Rounding error must not keep equal rows below a threshold of 1.
    kept = weights + 1e-12 >= options.floor
    return Pairs(sources[kept], targets[kept], weights[kept])


def _without_empty_columns(matrix: sparse.csr_array) -> sparse.csr_array:
    """Hashed features have billions of columns, and the search keeps a little for each."""
    used = np.unique(matrix.indices)
    parts = (matrix.data, np.searchsorted(used, matrix.indices).astype(matrix.indices.dtype), matrix.indptr)
    return sparse.csr_array(parts, shape=(matrix.shape[0], max(len(used), 1)))


def _candidates(known: UnitRows, options: LinkOptions) -> tuple[np.ndarray, np.ndarray]:
    floor = options.floor - min(_MARGIN, abs(options.floor) / 2 or _MARGIN)
    limit = None if options.count is None else min(options.count, known.count - 1)
    _check_size(known, limit, floor)
    nearest = known.nearest
    if known.count > EXACT_ROWS and not options.exact:
        nearest = ApproximateSearch(known, floor, options.seed).nearest
    elif limit is None:
        return known.pairs_above(floor)

    # Rows of zeros are near nothing, and would only mislead the choice of effort.
    rows = np.flatnonzero(lengths(known.unit) > 0.5) if floor > 0 else np.arange(known.count)
    count, key_lists = limit or _FIRST_COUNT, []
    while True:
        found = nearest(rows, min(count, known.count - 1))
        key_lists.append(_keys(rows, found, floor, known.count))
        # With a threshold alone, rows whose neighbours mostly pass it are asked again for more.
        rows = rows[(found.scores >= floor).sum(axis=1) >= count * 3 // 4]
        if limit or count >= known.count or not len(rows):
            break
        count *= 4
    keys = np.sort(np.concatenate(key_lists))
    sources, targets = np.divmod(keys[np.diff(keys, prepend=-1) > 0], known.count)
    return sources.astype(np.int32), targets.astype(np.int32)


def _keys(rows: np.ndarray, found: Nearest, floor: float, row_count: int) -> np.ndarray:
    """One number for each pair that reaches the floor, the same from either end."""
    kept = found.scores >= floor
    sources, targets = np.repeat(rows, kept.sum(axis=1)), found.rows[kept]
    return np.minimum(sources, targets).astype(np.int64) * row_count + np.maximum(sources, targets)


def _check_size(known: UnitRows, count: int | None, floor: float) -> None:
    """Refuses a graph too large to hold, judging by evenly spaced rows."""
    row_count = known.count
    if row_count * (count or row_count / 2) <= MAX_EDGES:
        return
    sample = np.arange(0, row_count, max(1, row_count // _SIZE_SAMPLE))
    degrees = map_blocks(
        lambda block: (known.cosines(known.unit[block]) >= floor).sum(axis=1), sample, known.block_size
    )
    edges = row_count * np.minimum(np.concatenate(degrees) / 2, count or row_count).mean()
    if edges > MAX_EDGES:
        raise InputError(
            f"That would make about {edges:,.0f} edges among {row_count:,} rows, and the limit is "
            f"{MAX_EDGES:,}. Raise {option('threshold')}, or keep fewer for each row, "
            f"as with {option('neighbors', 10)}."
        )
