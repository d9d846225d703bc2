"""Search that compares every pair."""

from typing import Any

import numpy as np

from nsl_nodenet.similarity.blocks import map_blocks
from nsl_nodenet.similarity.vectors import Nearest, all_products, best_columns, join, queries_per_block


def nearest(unit: Any, rows: np.ndarray, count: int) -> Nearest:
    """For each of `rows`, the `count` most similar other rows."""

    def search(block: np.ndarray) -> Nearest:
        scores = np.ascontiguousarray(all_products(unit[block], unit))
        scores[np.arange(len(block)), block] = -np.inf
        return best_columns(scores, count)

    return join(map_blocks(search, rows, queries_per_block(unit)))


def pairs_above(unit: Any, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of rows whose similarity reaches `floor`, once, the lower row first."""

    def search(block: np.ndarray) -> np.ndarray:
        start = block[0]
        scores = all_products(unit[block], unit[start:])
        sources, targets = np.divmod(np.flatnonzero(scores >= floor), scores.shape[1])
        return (np.stack([sources, targets])[:, sources < targets] + start).astype(np.int32)

    sources, targets = np.hstack(map_blocks(search, np.arange(unit.shape[0]), queries_per_block(unit)))
    return sources, targets
