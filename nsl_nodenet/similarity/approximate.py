"""Search of many dense rows with faiss, as widely as a sample shows to be needed."""

import math
from typing import Any, cast

import faiss
import numpy as np

from nsl_nodenet.progress import log
from nsl_nodenet.similarity.options import MIN_WEIGHT
from nsl_nodenet.similarity.search import Nearest, UnitRows, best_columns, join, map_blocks

# Above the promised 0.95, to leave room for the error of the sample.
TARGET_RECALL = 0.97
SAMPLE_ROWS = 1000
_ROWS_PER_CELL = 64  # for clustering
_TIE = 1e-6


class ApproximateSearch:
    """Scans the short codes of the rows in the nearest clusters, and ranks the best by their true cosine.

    Neighbours below `floor` will be dropped, so finding them is not required.
    """

    def __init__(self, known: UnitRows, floor: float, seed: int) -> None:
        self._known, self._floor, self._rng = known, floor, np.random.default_rng(seed)
        self._cells, width = math.isqrt(known.count), known.unit.shape[1]
        layout = f"IVF{self._cells},PQ{width if width % 2 else width // 2}x4fsr,RFlat"
        self._index = cast(Any, faiss.index_factory(width, layout, faiss.METRIC_INNER_PRODUCT))
        self._clusters = cast(Any, faiss.downcast_index(self._index.base_index))
        self._clusters.cp.min_points_per_centroid = self._clusters.pq.cp.min_points_per_centroid = 1
        self._index.train(known.unit[self._rng.permutation(known.count)[: _ROWS_PER_CELL * self._cells]])
        self._index.add(known.unit)

    def nearest(self, rows: np.ndarray, count: int) -> Nearest:
        """For each of `rows`, about the `count` most similar others."""
        if len(rows) > SAMPLE_ROWS and self._widen(rows, count):
            return self._search(rows, count)
        return self._known.nearest(rows, count)

    def _search(self, rows: np.ndarray, count: int) -> Nearest:
        def search(block: np.ndarray) -> Nearest:
            scores, found = self._index.search(self._known.unit[block], count + 1)
            best = best_columns(np.where(found == block[:, None], -np.inf, scores), count)
            return Nearest(best.scores, np.take_along_axis(found, best.rows, axis=1).astype(np.int32))

        return join(map_blocks(search, rows, 50_000 // count))

    def _widen(self, rows: np.ndarray, count: int) -> bool:
        """Sets the least effort that reaches the target on a sample. False if exact search is as cheap."""
        sample = self._rng.choice(rows, SAMPLE_ROWS, replace=False)
        truth = self._known.nearest(sample, count).scores
        # A high floor can leave too few pairs to judge by. The next best then stand in for them.
        floor = min(self._floor, max(np.sort(truth, axis=None)[-SAMPLE_ROWS], MIN_WEIGHT))
        wanted = (truth >= floor).sum(axis=1)
        # Going by score rather than by row makes equally close rows equally right.
        bar = np.maximum(truth.min(axis=1, keepdims=True), floor) - _TIE
        effort = 2
        while effort <= self._cells // 2:
            self._clusters.nprobe, self._index.k_factor = effort, 2 + effort / 4
            hits = (self._search(sample, count).scores >= bar).sum(axis=1)
            recall = 1 - np.maximum(wanted - hits, 0).sum() / max(wanted.sum(), 1)
            if recall >= TARGET_RECALL:
                log.info(f"Approximate search finds {recall:.1%} of the true neighbours of a sample.")
                return True
            effort = math.ceil(effort * 1.4)
        log.info("The rows form no clusters that would shorten the search, so every pair is compared.")
        return False
