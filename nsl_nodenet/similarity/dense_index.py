"""Approximate search of dense rows: faiss clusters them, and each is compared with nearby clusters."""

import math

import faiss
import numpy as np

from nsl_nodenet.similarity.blocks import BLOCK_CELLS
from nsl_nodenet.similarity.vectors import Nearest


class DenseIndex:
    """An inverted file that is searched cell by cell.

    faiss's IndexIVFFlat scans a cell once for each query. Here every row is a query, so all that visit
    a cell share one matrix product. That is as fast as compressed codes, which blur tight clusters.

    Attributes:
        cell_of: Each row's cell. Queries from one cell visit the same others, so search them together.
        effort_limit: The effort at which comparing every pair costs no more.
    """

    def __init__(self, unit: np.ndarray, seed: int) -> None:
        self.unit = unit
        cell_count = math.isqrt(len(unit))
        clustering = faiss.Kmeans(
            unit.shape[1],
            cell_count,
            niter=10,
            spherical=True,
            seed=seed,
            min_points_per_centroid=1,
            max_points_per_centroid=64,
        )
        clustering.train(unit)
        self.centres = np.asarray(clustering.centroids)
        self.cell_of = self._nearest_cells(unit, 1).ravel()
        self.members = _positions_by_cell(self.cell_of, cell_count)
        self.effort_limit = cell_count // 2

    def search(self, rows: np.ndarray, count: int, effort: int) -> Nearest:
        """The best rows in the `effort` nearest cells, the query itself included. -1 is an empty place."""
        queries = self.unit[rows]
        visits = self._nearest_cells(queries, effort)
        best = faiss.ResultHeap(len(rows), count, keep_max=True)
        visits_by_cell = _positions_by_cell(visits.ravel(), len(self.centres))
        for members, positions in zip(self.members, visits_by_cell, strict=True):
            if not len(positions):
                continue
            visitors = positions // visits.shape[1]
            step = max(1, BLOCK_CELLS // len(visitors))  # copies of one row can make a cell huge
            for start in range(0, len(members), step):
                part = members[start : start + step]
                best.add_result_subset(visitors, queries[visitors] @ self.unit[part].T, part)
        best.finalize()
        return Nearest(best.D, best.I.astype(np.int32))

    def _nearest_cells(self, queries: np.ndarray, count: int) -> np.ndarray:
        return faiss.knn(queries, self.centres, count, faiss.METRIC_INNER_PRODUCT)[1]


def _positions_by_cell(cells: np.ndarray, cell_count: int) -> list[np.ndarray]:
    ends = np.cumsum(np.bincount(cells, minlength=cell_count))
    return np.split(np.argsort(cells, kind="stable"), ends[:-1])
