"""Search among many rows, as widely as a sample shows to be needed.

An index finds candidates among about effort · √n of the n rows, and ranks them by their true cosine.
"""

import math
from typing import Any, cast

import numpy as np
from scipy import sparse

from nsl_nodenet.progress import log
from nsl_nodenet.records.byte_arrays import offsets_of, owners_of
from nsl_nodenet.similarity.options import MIN_WEIGHT
from nsl_nodenet.similarity.search import Nearest, UnitRows, best_columns, join, map_blocks

# Above the promised 0.95, to leave room for the error of the sample.
TARGET_RECALL = 0.97
SAMPLE_ROWS = 1000
_ROWS_PER_CLUSTER = 64  # for training faiss's index
_RANKED_CELLS = 2_000_000  # of the sparse candidates that one thread holds at once
_TIE = 1e-6


class ApproximateSearch:
    """Stands in for `UnitRows.nearest`. Neighbours below `floor` will be dropped, so it may miss them."""

    def __init__(self, known: UnitRows, floor: float, seed: int) -> None:
        self._known, self._floor, self._rng = known, floor, np.random.default_rng(seed)
        self._index = _TermIndex(known) if sparse.issparse(known.unit) else _ClusterIndex(known, self._rng)

    def nearest(self, rows: np.ndarray, count: int) -> Nearest:
        if len(rows) > SAMPLE_ROWS and (effort := self._least_effort(rows, count)):
            return self._index.nearest(rows, count, effort)
        return self._known.nearest(rows, count)

    def _least_effort(self, rows: np.ndarray, count: int) -> int | None:
        """The least that reaches the target on a sample. None if exact search is as cheap."""
        sample = self._rng.choice(rows, SAMPLE_ROWS, replace=False)
        truth = self._known.nearest(sample, count).scores
        # A high floor can leave too few pairs to judge by. The next best then stand in for them.
        floor = min(self._floor, max(np.sort(truth, axis=None)[-SAMPLE_ROWS], MIN_WEIGHT))
        wanted = (truth >= floor).sum(axis=1)
        # Going by score rather than by row makes equally close rows equally right.
        bar = np.maximum(truth.min(axis=1, keepdims=True), floor) - _TIE
        effort = 2
        while effort <= math.isqrt(self._known.count) // 2:
            hits = (self._index.nearest(sample, count, effort).scores >= bar).sum(axis=1)
            recall = 1 - np.maximum(wanted - hits, 0).sum() / max(wanted.sum(), 1)
            if recall >= TARGET_RECALL:
                log.info(f"Approximate search finds {recall:.1%} of the true neighbours of a sample.")
                return effort
            effort = math.ceil(effort * 1.4)
        log.info("The rows form no clusters that would shorten the search, so every pair is compared.")
        return None


class _ClusterIndex:
    """For dense rows: faiss scans the short codes of the rows in the nearest of √n clusters."""

    def __init__(self, known: UnitRows, rng: np.random.Generator) -> None:
        import faiss  # other searches need not load it

        self._unit = known.unit
        clusters, width = math.isqrt(known.count), known.unit.shape[1]
        layout = f"IVF{clusters},PQ{width if width % 2 else width // 2}x4fsr,RFlat"
        self._index = cast(Any, faiss.index_factory(width, layout, faiss.METRIC_INNER_PRODUCT))
        self._clusters = cast(Any, faiss.downcast_index(self._index.base_index))
        self._clusters.cp.min_points_per_centroid = self._clusters.pq.cp.min_points_per_centroid = 1
        self._index.train(known.unit[rng.permutation(known.count)[: _ROWS_PER_CLUSTER * clusters]])
        self._index.add(known.unit)

    def nearest(self, rows: np.ndarray, count: int, effort: int) -> Nearest:
        self._clusters.nprobe, self._index.k_factor = effort, 2 + effort / 4

        def search(block: np.ndarray) -> Nearest:
            scores, found = self._index.search(self._unit[block], count + 1)
            return _best_others(block, scores, found, count)

        return join(map_blocks(search, rows, 50_000 // count))


class _TermIndex:
    """For sparse rows: the candidates are those that share the most of a query's rare and heavy terms."""

    def __init__(self, known: UnitRows) -> None:
        self._known, self._rows_by_term = known, known.unit.T.tocsr()
        self._row_counts = np.diff(self._rows_by_term.indptr)

    def nearest(self, rows: np.ndarray, count: int, effort: int) -> Nearest:
        unit, kept = self._known.unit, round(count * (3 + math.sqrt(effort)))

        def search(block: np.ndarray) -> Nearest:
            partial = (
                self._best_terms(unit[block], effort * math.isqrt(self._known.count)) @ self._rows_by_term
            )
            sizes = np.diff(partial.indptr)[:, None]
            padded = np.full((len(block), max(sizes.max(), kept)), -np.inf, np.float32)
            padded[np.arange(padded.shape[1]) < sizes] = partial.data
            places = best_columns(padded, kept).rows
            real = places < sizes
            found, scores = np.zeros_like(places), np.full(places.shape, -np.inf, np.float32)
            found[real] = partial.indices[(partial.indptr[:-1, None] + places)[real]]
            scores[real] = unit[np.repeat(block, real.sum(axis=1))].multiply(unit[found[real]]).sum(axis=1)
            return _best_others(block, scores, found, count)

        size = min(self._known.block_size, _RANKED_CELLS // (kept * (unit.nnz // unit.shape[0] + 1)))
        return join(map_blocks(search, rows, size))

    def _best_terms(self, queries: sparse.csr_array, budget: int) -> sparse.csr_array:
        """Keeps each query's terms, best value for cost first, until they lead to `budget` rows."""
        costs, owners = self._row_counts[queries.indices], owners_of(np.diff(queries.indptr))
        order = np.lexsort((-np.square(queries.data) / costs, owners))
        spent = offsets_of(costs[order])
        queries.data[order[spent[:-1] - spent[queries.indptr[owners]] > budget]] = 0
        queries.eliminate_zeros()
        return queries


def _best_others(queries: np.ndarray, scores: np.ndarray, found: np.ndarray, count: int) -> Nearest:
    """The best `count` of the rows found for each query, other than the query itself."""
    best = best_columns(np.where(found == queries[:, None], -np.inf, scores), count)
    return Nearest(best.scores, np.take_along_axis(found, best.rows, axis=1).astype(np.int32))
