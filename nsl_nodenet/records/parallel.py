"""Work in pieces of bounded size, on all cores."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Like `map`, on threads. Unlike `Executor.map`, it runs only a few items ahead of its consumer."""
    threads = pa.cpu_count()
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def pieces(sizes: np.ndarray, budget: int, start: int = 0) -> list[slice]:
    """Cuts a sequence into one or more runs whose sizes add up to about `budget`, numbered from `start`."""
    cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // budget)) + 1
    return [slice(start + first, start + last) for first, last in pairwise([0, *cuts.tolist(), len(sizes)])]
