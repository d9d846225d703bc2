"""Approximate search of sparse rows, such as texts."""

import math

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from nsl_nodenet.similarity.blocks import BLOCK_CELLS
from nsl_nodenet.similarity.dense_index import DenseIndex
from nsl_nodenet.similarity.vectors import Nearest, best_columns, join, paired_products, unit_rows

_TOPICS = 128
_TOPIC_SAMPLE = 20_000
_POSTINGS_PER_EFFORT = 8


class SparseIndex:
    """Gathers candidates in two ways and ranks them by their true similarity.

    Texts are close because they share a topic or because they share rare words. A `DenseIndex` of the
    leading singular directions finds the first kind and is blind to the second. Those come from an
    inverted index that lists, for each word, only the rows in which it weighs most.
    """

    def __init__(self, unit: sparse.csr_array, seed: int) -> None:
        self.unit = unit
        sample = unit[np.random.default_rng(seed).permutation(unit.shape[0])[:_TOPIC_SAMPLE]]
        with threadpool_limits(1):  # threads only get in each other's way in such narrow factorisations
            topics = randomized_svd(sample, _TOPICS, n_iter=2, random_state=seed)[2]
        self.topics = DenseIndex(unit_rows(unit @ topics.T), seed)
        self.cell_of = self.topics.cell_of
        self.effort_limit = self.topics.effort_limit

        self.postings = unit.T.tocsr()
        words, places = _coordinates(self.postings)
        self.ranks = np.empty_like(places)
        self.ranks[np.lexsort((-np.abs(self.postings.data), words))] = places

    def search(self, rows: np.ndarray, count: int, effort: int) -> Nearest:
        """The best rows among the candidates, the query itself included. -1 is an empty place."""
        candidate_count = math.ceil((count + 5) * math.sqrt(effort))
        by_topic = self.topics.search(rows, candidate_count, effort).rows
        postings = self._heaviest_postings(effort * _POSTINGS_PER_EFFORT)
        reach = effort * _POSTINGS_PER_EFFORT * np.diff(self.unit.indptr)[rows].max()
        step = max(1, BLOCK_CELLS // 4 // int(np.clip(reach, 1, self.unit.shape[0])))
        found = []
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            by_word = _best_entries(self.unit[rows[part]] @ postings, candidate_count)
            found.append(self._rank(rows[part], np.hstack([by_topic[part], by_word]), count))
        return join(found)

    def _heaviest_postings(self, length: int) -> sparse.csr_array:
        kept = self.ranks < length
        starts = np.cumsum([0, *np.minimum(np.diff(self.postings.indptr), length)], dtype=self.ranks.dtype)
        parts = (self.postings.data[kept], self.postings.indices[kept], starts)
        return sparse.csr_array(parts, shape=self.postings.shape)

    def _rank(self, rows: np.ndarray, candidates: np.ndarray, count: int) -> Nearest:
        candidates = np.sort(candidates, axis=1)
        distinct = np.diff(candidates, axis=1, prepend=-1) > 0
        scores = np.full(candidates.shape, -np.inf, np.float32)
        queries = np.repeat(rows, distinct.sum(axis=1))
        scores[distinct] = paired_products(self.unit, queries, candidates[distinct], np.float32)
        best = best_columns(scores, count)
        return Nearest(best.scores, np.take_along_axis(candidates, best.rows, axis=1))


def _coordinates(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For each stored value, its row and its place within that row."""
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    return rows, np.arange(matrix.nnz, dtype=matrix.indptr.dtype) - matrix.indptr[rows]


def _best_entries(scores: sparse.csr_array, count: int) -> np.ndarray:
    """The columns of each row's highest stored values, padded with -1."""
    sizes = np.diff(scores.indptr)[:, None]
    filled = np.arange(max(sizes.max(), count)) < sizes
    padded = np.full(filled.shape, -np.inf, np.float32)
    padded[filled] = scores.data
    places = best_columns(padded, count).rows
    positions = np.where(places < sizes, scores.indptr[:-1, None] + places, -1)
    return np.append(scores.indices, np.int32(-1))[positions]
