"""Scoring how likely a new document is to link to each known one."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from nsl_nodenet.similarity.search import UnitRows, best_columns, map_blocks, unit_rows

# One set for all data, chosen on held-out links of six real graphs; see `benchmarks.links`.
_CONTENT_WEIGHT = 17.0
_CLASS_WEIGHT = 2.0
_OWN_SHARE = 2.0
_SAME_CONTENT = 0.9999


class Suggestions(NamedTuple):
    """One entry for each suggestion. `queries` and `rows` are row numbers; `ranks` count from 1."""

    queries: np.ndarray
    ranks: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
    cosines: np.ndarray


class LinkScorer:
    """The known documents.

    Args:
        content: [known, width], dense or csr_array, such as TF-IDF.
        probabilities: [known, classes], from a model.
        adjacency: Their edges, of which there may be none.
    """

    def __init__(self, content: Any, probabilities: np.ndarray, adjacency: sparse.csr_array) -> None:
        self.content = UnitRows(content)
        self.classes = unit_rows(np.sqrt(probabilities))
        links = ((adjacency + adjacency.T) > 0).astype(np.float32)
        self.spread = links + _OWN_SHARE * sparse.eye_array(links.shape[0], dtype=np.float32)

    def best(self, content: Any, probabilities: np.ndarray, count: int, namesakes: np.ndarray) -> Suggestions:
        """The `count` likeliest links of each query that has any content, best first.

        Args:
            namesakes: For each query, the known row with the same id, or -1. If that has the same
                content too it is the query itself, which is not suggested.
        """

        def search(block: np.ndarray) -> Suggestions:
            cosines = self.content.cosines(unit_rows(content[block]))
            shares = self._shares(cosines, probabilities[block])
            named = np.flatnonzero(namesakes[block] >= 0)
            same = named[cosines[named, namesakes[block][named]] > _SAME_CONTENT]
            shares[same, namesakes[block][same]] = -1
            shares[~cosines.any(axis=1)] = -1
            best = best_columns(shares, min(count, shares.shape[1]))
            order = np.lexsort((best.rows, -best.scores))
            scores, rows = (np.take_along_axis(part, order, axis=1) for part in best)
            queries, places = np.nonzero(scores >= 0)
            rows = rows[queries, places]
            return Suggestions(
                block[queries], places + 1, rows, scores[queries, places], cosines[queries, rows]
            )

        blocks = map_blocks(search, np.arange(content.shape[0]), self.content.block_size)
        return Suggestions(*map(np.concatenate, zip(*blocks, strict=True)))

    def _shares(self, cosines: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """[queries, known], in rows that sum to 1."""
        # All texts share some words. Beyond those, the first few say more than further ones.
        excess = cosines - np.median(cosines[:, :: 1 + cosines.shape[1] // 2000], axis=1, keepdims=True)
        evidence = _CONTENT_WEIGHT * np.sign(excess) * np.sqrt(np.abs(excess))
        evidence += _CLASS_WEIGHT * (unit_rows(np.sqrt(probabilities)) @ self.classes.T)
        # A document tends to link to what its likely neighbours link to.
        shares = np.ascontiguousarray(special.softmax(evidence, axis=1) @ self.spread)
        return shares / shares.sum(axis=1, keepdims=True)
