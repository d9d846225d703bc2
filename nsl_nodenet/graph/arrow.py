"""Moving values into and out of Arrow without loading pandas.

`pa.array`, `pa.scalar` and `to_numpy` import pandas if it is installed, which takes longer than a prediction.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# RE2 patterns, each with what replaces its matches. Arrow and TensorFlow both run RE2.
Rewrites = tuple[tuple[str, str], ...]


def from_strings(strings: Iterable[str]) -> pa.LargeStringArray:
    """Half a surrogate pair, which UTF-8 cannot hold, becomes "?"."""
    encoded = [string.encode(errors="replace") for string in strings]
    ends = np.zeros(len(encoded) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=ends[1:])
    return pa.LargeStringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def from_numbers(numbers: np.ndarray) -> pa.Array:
    """From a vector of integers, floats or booleans."""
    if numbers.dtype == bool:
        return from_numbers(numbers.view(np.uint8)).cast(pa.bool_())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def to_numbers(array: pa.Array) -> np.ndarray:
    """A read-only view of integers, floats or booleans without nulls."""
    if pa.types.is_boolean(array.type):
        return to_numbers(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def rewritten(strings: pa.Array, rewrites: Rewrites) -> pa.Array:
    for pattern, rewrite in rewrites:
        strings = pc.replace_substring_regex(strings, pattern, rewrite)
    return strings
