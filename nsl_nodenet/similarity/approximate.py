"""Search of large inputs, with as much effort as a sample shows to be needed."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.progress import log
from nsl_nodenet.similarity import exact
from nsl_nodenet.similarity.blocks import map_blocks
from nsl_nodenet.similarity.dense_index import DenseIndex
from nsl_nodenet.similarity.options import MIN_WEIGHT
from nsl_nodenet.similarity.sparse_index import SparseIndex
from nsl_nodenet.similarity.vectors import Nearest, best_columns, join

# Above the promised 0.95, to leave room for the error of the sample.
TARGET_RECALL = 0.97
SAMPLE_ROWS = 1000
_TIE = 1e-6


class ApproximateSearch:
    """Finds neighbours among unit rows, dense or sparse."""

    def __init__(self, unit: Any, seed: int) -> None:
        self.unit = unit
        self.rng = np.random.default_rng(seed)
        self.index = SparseIndex(unit, seed) if sparse.issparse(unit) else DenseIndex(unit, seed)

    def nearest(self, rows: np.ndarray, count: int, floor: float) -> Nearest:
        """For each of `rows`, about the `count` most similar others. Those below `floor` matter less."""
        effort = self._effort_needed(rows, count, floor) if len(rows) > SAMPLE_ROWS else None
        if effort is None:
            return exact.nearest(self.unit, rows, count)
        return self._search(rows, count, effort)

    def _search(self, rows: np.ndarray, count: int, effort: int) -> Nearest:
        order = np.argsort(self.index.cell_of[rows], kind="stable")
        size = min(max(len(rows) // 16, SAMPLE_ROWS // 2), 400_000 // count)
        found = join(map_blocks(lambda block: self._search_block(block, count, effort), rows[order], size))
        back = np.argsort(order)
        return Nearest(found.scores[back], found.rows[back])

    def _search_block(self, rows: np.ndarray, count: int, effort: int) -> Nearest:
        found = self.index.search(rows, count + 1, effort)
        best = best_columns(np.where(found.rows == rows[:, None], -np.inf, found.scores), count)
        return Nearest(best.scores, np.take_along_axis(found.rows, best.rows, axis=1))

    def _effort_needed(self, rows: np.ndarray, count: int, floor: float) -> int | None:
        """The least effort that reaches the target on a sample, or None if exact search is as cheap."""
        sample = self.rng.choice(rows, SAMPLE_ROWS, replace=False)
        truth = exact.nearest(self.unit, sample, count).scores
        # A high floor can leave too few pairs to judge by. The next best then stand in for them.
        floor = min(floor, max(np.sort(truth, axis=None)[-SAMPLE_ROWS], MIN_WEIGHT))
        wanted = (truth >= floor).sum(axis=1)
        # Going by score rather than by row makes equally close rows equally right.
        bar = np.maximum(truth.min(axis=1, keepdims=True), floor) - _TIE
        effort = 2
        while effort <= self.index.effort_limit:
            hits = (self._search(sample, count, effort).scores >= bar).sum(axis=1)
            recall = 1 - np.maximum(wanted - hits, 0).sum() / max(wanted.sum(), 1)
            if recall >= TARGET_RECALL:
                log.info(f"Approximate search finds {recall:.1%} of the true neighbours of a sample.")
                return effort
            effort = math.ceil(effort * 1.4)
        log.info("The rows form no clusters that would shorten the search, so every pair is compared.")
        return None
