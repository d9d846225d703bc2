"""Records parked in a local scratch file, so that memory does not grow with their bytes."""

import uuid
from functools import cached_property
from pathlib import Path

import numpy as np

from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes, Spans

# Mapped pages count as this process's memory, so the file is mapped a part at a time.
_WINDOW_BYTES = 32 << 20


class Spool:
    """Append every record first, then fetch them by number, from any thread."""

    def __init__(self, folder: str) -> None:
        self._path = Path(folder, f"spool-{uuid.uuid4().hex}")
        self._sizes = [np.zeros(0, np.int64)]

    def append(self, records: Bytes) -> None:
        data, offsets = arrays.unpack(records)
        with self._path.open("ab") as file:
            file.write(data.data)
        self._sizes.append(np.diff(offsets))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.concatenate(self._sizes)

    @cached_property
    def _offsets(self) -> np.ndarray:
        return arrays.offsets_of(self.sizes)

    def run(self, rows: slice) -> Bytes:
        offsets = self._offsets[rows.start : rows.stop + 1]
        data = np.fromfile(self._path, np.uint8, offsets[-1] - offsets[0], offset=offsets[0])
        return arrays.from_buffer(data, offsets - offsets[0])

    def take(self, rows: np.ndarray) -> Bytes:
        distinct, places = np.unique(rows, return_inverse=True)
        windows = np.split(distinct, np.flatnonzero(np.diff(self._offsets[distinct] // _WINDOW_BYTES)) + 1)
        return arrays.concatenate([self._copy(window) for window in windows if len(window)]).take(places)

    def _copy(self, rows: np.ndarray) -> Bytes:
        first = int(self._offsets[rows[0]])
        starts, ends = self._offsets[rows] - first, self._offsets[rows + 1] - first
        return Spans(np.memmap(self._path, mode="r", offset=first, shape=int(ends[-1])), starts, ends).copy()
