"""Many byte strings at once. Arrow copies them without the interpreter lock, so threads run side by side."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Bytes: TypeAlias = pa.LargeBinaryArray
# Pieces to be joined element by element; plain bytes stand for the same piece in every element.
Pieces: TypeAlias = list[Bytes | bytes]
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


def runs_of(sizes: np.ndarray, budget: int, start: int = 0) -> list[slice]:
    """Cuts a sequence into one or more runs whose sizes add up to about `budget`, numbered from `start`."""
    cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // budget)) + 1
    return [slice(start + first, start + last) for first, last in pairwise([0, *cuts.tolist(), len(sizes)])]


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Where each of consecutive groups starts, and where the last one ends."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def owners_of(counts: np.ndarray) -> np.ndarray:
    """The group of each member of consecutive groups."""
    return np.repeat(np.arange(len(counts)), counts)


def places_of(counts: np.ndarray) -> np.ndarray:
    """The place of each member of consecutive groups within its group."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)


def from_list(values: Sequence[bytes | str] | np.ndarray) -> Bytes:
    return pa.array(values, pa.large_binary())


def to_list(array: Bytes) -> list[bytes]:
    return array.to_numpy(zero_copy_only=False).tolist()


def from_buffer(data: Any, offsets: np.ndarray) -> Bytes:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def unpack(array: Bytes) -> tuple[np.ndarray, np.ndarray]:
    """All the bytes as uint8, and each element's offset in them. The bytes are not copied."""
    if not len(array):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, array.offset * 8)
    return np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def lengths(array: Bytes) -> np.ndarray:
    return np.diff(unpack(array)[1])


def join(pieces: Pieces) -> Bytes:
    parts = [pa.scalar(part, pa.large_binary()) if isinstance(part, bytes) else part for part in pieces]
    return pc.binary_join_element_wise(*parts, pa.scalar(b"", pa.large_binary()))


def join_groups(array: Bytes, counts: np.ndarray) -> Bytes:
    """Runs together each group of consecutive elements, without copying."""
    data, offsets = unpack(array)
    return from_buffer(data, offsets[offsets_of(counts)])


def concatenate(arrays: Sequence[Bytes]) -> Bytes:
    return pa.concat_arrays([from_list([]), *arrays])


@dataclass(frozen=True)
class Spans:
    """Stretches of one uint8 buffer that do not overlap."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, array: Bytes) -> Self:
        data, offsets = unpack(array)
        return cls(data, offsets[:-1], offsets[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: np.ndarray) -> "Spans":
        return Spans(self.data, self.starts[chosen], self.ends[chosen])

    def copy(self) -> Bytes:
        if (self.starts[1:] < self.ends[:-1]).any():
            order = np.lexsort((self.ends, self.starts))
            return self[order]._copy_ascending().take(np.argsort(order))
        return self._copy_ascending()

    def _copy_ascending(self) -> Bytes:
        # Seen as an array, the buffer alternates between a gap and a span.
        offsets = np.zeros(2 * len(self) + 1, np.int64)
        offsets[1::2], offsets[2::2] = self.starts, self.ends
        return from_buffer(self.data, offsets).take(np.arange(1, 2 * len(self), 2))
