"""From edge rows to an adjacency matrix, counting what is left out."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class EdgeCounts:
    """What became of a source's edge rows. In an undirected graph a mirrored row is a duplicate.

    Attributes:
        outside: Entries of a reference column that name works outside the file. That is normal, so they
            count neither as `rows` nor as `unknown`.
    """

    rows: int = 0
    unknown: int = 0
    self_loops: int = 0
    duplicates: int = 0
    zero_weight: int = 0
    outside: int = 0

    def __str__(self) -> str:
        dropped = {
            "to unknown nodes": self.unknown,
            "self-loop" + "s" * (self.self_loops > 1): self.self_loops,
            "duplicate" + "s" * (self.duplicates > 1): self.duplicates,
            "of weight 0": self.zero_weight,
        }
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
        return f"{self.rows:,} edge rows" + (f"; left out: {left_out}" if left_out else "")


def build_adjacency(
    node_count: int,
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    directed: bool = False,
) -> tuple[sparse.csr_array, EdgeCounts]:
    """Joins edge rows. Duplicates keep their largest weight, as in NSL.

    Args:
        sources, targets: Node row numbers; -1 stands for an id that names no node.
        weights: Finite and not negative; 1 by default.
    """
    rows = len(sources)
    weights = np.ones(rows, np.float32) if weights is None else np.asarray(weights, np.float32)
    known = (sources >= 0) & (targets >= 0)
    linking = known & (sources != targets)
    kept = linking & (weights > 0)
    sources, targets, weights = sources[kept], targets[kept], weights[kept]
    if not directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)

    keys = sources.astype(np.int64) * node_count + targets
    if len(weights) and weights.min() < weights.max():
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
    else:
        keys.sort()
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    ends = tuple(end.astype(np.int32) for end in np.divmod(keys[starts], max(node_count, 1)))
    adjacency = sparse.csr_array((np.maximum.reduceat(weights, starts), ends), shape=(node_count, node_count))
    counts = EdgeCounts(
        rows,
        unknown=int(rows - known.sum()),
        self_loops=int(known.sum() - linking.sum()),
        duplicates=len(keys) - len(starts),
        zero_weight=int(linking.sum() - kept.sum()),
    )
    return (adjacency if directed else (adjacency + adjacency.T).tocsr()), counts


def pair_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A bool matrix that is true at these cells. Pairs with a -1 are left out."""
    known = (rows >= 0) & (columns >= 0)
    cells = rows[known].astype(np.int32, copy=False), columns[known].astype(np.int32, copy=False)
    return sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape=shape)


def citation_matrix(
    node_count: int, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> sparse.csr_array | None:
    """`Graph.citations` for the same rows. None if all are given both ways, which leaves no direction."""
    kept = (sources != targets) if weights is None else (sources != targets) & (weights > 0)
    citations = pair_matrix(sources[kept], targets[kept], (node_count, node_count))
    # Most directed graphs fail the first test, which spares transposing them.
    balanced = np.array_equal(np.diff(citations.indptr), np.bincount(citations.indices, minlength=node_count))
    return None if balanced and not (citations != citations.T).nnz else citations
