"""Rows as directions, and exact search among them, in bounded memory and on every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse
from threadpoolctl import ThreadpoolController

from nsl_nodenet.progress import progress_bar

_BLOCK_CELLS = 8_000_000  # scores held at once by one thread
_MIN_LENGTH = 1e-6  # NSL's floor under a row's length
# A dense product is the quicker one for a column that more than this share of the rows use.
_COMMON_SHARE = 0.05

Result = TypeVar("Result")


class Nearest(NamedTuple):
    """Each query's best rows in no order, both [queries, count]. An empty place scores below -1."""

    scores: np.ndarray
    rows: np.ndarray


class UnitRows:
    """A matrix, dense or csr_array, with its rows scaled to length 1 and ready to be compared with others."""

    def __init__(self, matrix: Any) -> None:
        self.unit = self._dense = unit_rows(matrix)
        self.count = matrix.shape[0]
        # Products are slow with very few queries.
        self.block_size = int(np.clip(_BLOCK_CELLS // max(self.count, 1), 32, 256))
        if sparse.issparse(matrix):
            self._common = (
                np.bincount(self.unit.indices, minlength=matrix.shape[1]) > _COMMON_SHARE * self.count
            )
            self._dense = self.unit[:, np.flatnonzero(self._common)].toarray()
            self._rare = self.unit.multiply(~self._common).T.tocsr()
            self._rare.eliminate_zeros()

    def cosines(self, queries: Any, first: int = 0) -> np.ndarray:
        """Dense [queries, rows from `first` on], for queries of length 1 in the same layout."""
        if not sparse.issparse(self.unit):
            return queries @ self._dense[first:].T
        scores = queries[:, np.flatnonzero(self._common)].toarray() @ self._dense[first:].T
        scores += (queries @ self._rare).toarray()[:, first:]
        return scores

    def nearest(self, rows: np.ndarray, count: int) -> Nearest:
        """For each of `rows`, the `count` most similar other rows."""

        def search(block: np.ndarray) -> Nearest:
            scores = self.cosines(self.unit[block])
            scores[np.arange(len(block)), block] = -np.inf
            return best_columns(scores, count)

        return join(map_blocks(search, rows, self.block_size))

    def pairs_above(self, floor: float) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of rows whose similarity reaches `floor`, once, the lower row first."""

        def search(block: np.ndarray) -> np.ndarray:
            scores = self.cosines(self.unit[block], block[0])
            sources, targets = np.divmod(np.flatnonzero(scores >= floor), scores.shape[1])
            return (np.stack([sources, targets])[:, sources < targets] + block[0]).astype(np.int32)

        sources, targets = np.hstack(map_blocks(search, np.arange(self.count), self.block_size))
        return sources, targets


def map_blocks(work: Callable[[np.ndarray], Result], rows: np.ndarray, size: int) -> list[Result]:
    """Calls `work` on consecutive blocks of `rows`, and returns the results in order."""
    blocks = np.array_split(rows, max(1, -(-len(rows) // max(size, 1))))
    if len(blocks) == 1:
        return [work(rows)]
    # One block per core beats threads inside each product, as selection and SciPy use only one.
    libraries = ThreadpoolController()
    results = []
    with (
        libraries.limit(limits=1),
        # OpenMP keeps its limit per thread.
        ThreadPoolExecutor(pa.cpu_count(), initializer=lambda: libraries.limit(limits=1)) as pool,
        progress_bar("Comparing", len(rows), " rows") as bar,
    ):
        for block, result in zip(blocks, pool.map(work, blocks), strict=True):
            results.append(result)
            bar.update(len(block))
    return results


def join(blocks: list[Nearest]) -> Nearest:
    return Nearest(*map(np.concatenate, zip(*blocks, strict=True)))


def row_products(left: Any, right: Any) -> np.ndarray:
    """The dot product of each row with the same row of the other matrix, in float64."""
    if sparse.issparse(left):
        return left.astype(float, copy=False).multiply(right.astype(float, copy=False)).sum(axis=1)
    return np.einsum("ij,ij->i", left, right, dtype=float)


def lengths(matrix: Any) -> np.ndarray:
    return np.maximum(np.sqrt(row_products(matrix, matrix)), _MIN_LENGTH)


def unit_rows(matrix: Any) -> Any:
    """A float32 copy, dense or csr_array as given, with rows of length 1. Rows of zeros stay zero."""
    scales = (1 / lengths(matrix)).astype(np.float32)
    if sparse.issparse(matrix):
        return sparse.csr_array(sparse.diags_array(scales) @ matrix, dtype=np.float32).sorted_indices()
    return np.multiply(matrix, scales[:, None], dtype=np.float32, order="C")


def best_columns(scores: np.ndarray, count: int) -> Nearest:
    """The `count` highest scores of each row, with their column numbers."""
    columns = np.argpartition(scores, -count, axis=1)[:, -count:]
    return Nearest(np.take_along_axis(scores, columns, axis=1), columns.astype(np.int32))
