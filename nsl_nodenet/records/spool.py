"""Records parked in a local scratch file, so that memory does not grow with their bytes."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import repeat
from typing import IO

import numpy as np

from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import storage
from nsl_nodenet.records.byte_arrays import Bytes


class Spool:
    """Append every record first, then fetch them by number, from any thread."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes = [np.zeros(0, np.int64)]
        # Each read hands over the interpreter lock; two threads doing so spend their time waking each other.
        self._one_reader = threading.Lock()

    def append(self, records: Bytes) -> None:
        data, offsets = arrays.unpack(records)
        self._file.write(data.data)
        self._file.flush()
        self._sizes.append(np.diff(offsets))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.concatenate(self._sizes)

    @cached_property
    def _offsets(self) -> np.ndarray:
        return arrays.offsets_of(self.sizes)

    def run(self, rows: slice) -> Bytes:
        offsets = self._offsets[rows.start : rows.stop + 1]
        data = os.pread(self._file.fileno(), offsets[-1] - offsets[0], offsets[0])
        return arrays.from_buffer(data, offsets - offsets[0])

    def take(self, rows: np.ndarray) -> Bytes:
        # Reads rather than a memory map, whose pages would count as this process's memory.
        sizes, starts = self.sizes[rows], self._offsets[rows].tolist()
        with self._one_reader:
            records = list(map(os.pread, repeat(self._file.fileno()), sizes.tolist(), starts))
        return arrays.from_buffer(b"".join(records), arrays.offsets_of(sizes))


def scratch_place(output: str) -> str | None:
    """Beside a local output, as the system's temporary folder is often small or held in memory."""
    return storage.folder_of(output) if storage.is_local(output) else None


@contextmanager
def spool_for(output: str) -> Iterator[Spool]:
    with tempfile.TemporaryFile(dir=scratch_place(output)) as file:
        yield Spool(file)
