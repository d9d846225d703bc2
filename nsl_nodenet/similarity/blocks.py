"""Working through many rows in bounded memory, on every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from nsl_nodenet.progress import progress_bar

# Scores held at once by one thread.
BLOCK_CELLS = 8_000_000

Result = TypeVar("Result")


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
        ThreadPoolExecutor(cpu_count(), initializer=lambda: libraries.limit(limits=1)) as pool,
        progress_bar("Comparing", len(rows), "rows") as bar,
    ):
        for block, result in zip(blocks, pool.map(work, blocks), strict=True):
            results.append(result)
            bar.update(len(block))
    return results
