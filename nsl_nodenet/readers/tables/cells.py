"""Operations on one column of raw cells. For text and numbers, none of them makes Arrow import pandas."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.graph.arrow import from_numbers, from_strings, to_numbers

Cells: TypeAlias = pa.ChunkedArray

# How spreadsheets, R, SQL and people write "unknown" among numbers, booleans and dates.
_MISSING = r"- -- – — ? . na n/a n.a. nan nat null none <na> \n #n/a #div/0! #value! #ref! #num! #name?"
# Up to this many values, converting them in Python is quicker than the import of pandas by `pa.array`.
_FEW_VALUES = 2000


def is_list(arrow_type: Any) -> bool:
    return isinstance(arrow_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_string(arrow_type: Any) -> bool:
    return arrow_type in (pa.string(), pa.large_string())


def is_numeric(arrow_type: Any) -> bool:
    types = pa.types
    return bool(types.is_integer(arrow_type) or types.is_floating(arrow_type) or types.is_decimal(arrow_type))


def chunked(array: Any) -> Cells:
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def cells_of(values: Sequence[Any]) -> Cells:
    """Python values as a column. Mixed values, and integers too long for Arrow, become text."""
    try:
        array = _few_values(values) or pa.array(values, from_pandas=True)
        # After a first plain date, Arrow drops every time of day. Workbooks give midnight as a plain date.
        loses_times = pa.types.is_date(array.type) and any(isinstance(one, datetime) for one in values)
        if not pa.types.is_struct(array.type) and not loses_times:
            return chunked(array)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    return _texts(map(spelled, values))


def _few_values(values: Sequence[Any]) -> Any:
    """What `pa.array` makes of a few of JSON's values; None for anything else."""
    if not isinstance(values, list | tuple) or len(values) > _FEW_VALUES:
        return None
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pa.nulls(len(values))
    if types == {str}:
        array = from_strings(value or "" for value in values).cast(pa.string())
    elif types == {list}:
        ends = from_numbers(np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32))
        items = _few_values([item for value in values for item in value or ()])
        if items is None:
            return None
        array = pa.ListArray.from_arrays(ends, items)
    elif types in ({int}, {float}, {bool}):
        array = from_numbers(np.array([value or 0 for value in values], types.pop()))
    elif types == {int, float} and not any(abs(value or 0) > 2**53 for value in values):
        array = from_numbers(np.array(values, float))
    else:
        return None
    return null_where(np.array([value is None or value != value for value in values]), array)


def _texts(strings: Iterable[str]) -> Cells:
    return chunked(from_strings(strings))


def null_where(rows: np.ndarray, cells: Any) -> Any:
    return pc.if_else(from_numbers(rows), pa.nulls(1, cells.type)[0], cells)


def text_scalar(text: str, like: Cells) -> Any:
    """The text as an argument for Arrow's functions on those strings."""
    return from_strings([text]).cast(like.type)[0]


def take(cells: Cells | pa.Table, rows: np.ndarray) -> Any:
    """The cells at these row numbers, or where this mask is true."""
    return cells.filter(from_numbers(rows)) if rows.dtype == bool else cells.take(from_numbers(rows))


def plain_cells(cells: Cells) -> Cells:
    """The cells without the encodings that few of Arrow's functions accept."""
    if pa.types.is_dictionary(cells.type):
        cells = pa.chunked_array([chunk.dictionary_decode() for chunk in cells.chunks], cells.type.value_type)
    return cells.cast(pa.large_string()) if cells.type == pa.string_view() else cells


def spelled(value: Any) -> str:
    """One value as a person would write it: 7.0 is 7, and None and NaN are empty."""
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return json.dumps([spelled(item) for item in items], ensure_ascii=False)
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas is slow to import
        return ""
    # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
    return str(value).encode(errors="replace").decode()


def as_strings(cells: Cells) -> Cells:
    """The cells as text, with "" for an empty one."""
    if is_string(cells.type) or pa.types.is_integer(cells.type) or pa.types.is_null(cells.type):
        strings = cells if is_string(cells.type) else cells.cast(pa.string())
        return strings.fill_null(text_scalar("", strings)) if strings.null_count else strings
    if pa.types.is_nested(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
        return _texts(map(spelled, cells.to_pylist()))
    return map_distinct(cells, spelled)


def encoded(cells: Cells) -> tuple[np.ndarray, Any]:
    """Each cell's position among the distinct values, and those values."""
    chunks = pc.dictionary_encode(cells, null_encoding="encode").chunks
    if not chunks:
        return np.zeros(0, np.int32), pa.nulls(0, cells.type)
    return np.concatenate([to_numbers(chunk.indices) for chunk in chunks]), chunks[-1].dictionary


def map_distinct(cells: Cells, respell: Callable[[Any], str]) -> Cells:
    codes, distinct = encoded(cells)
    return take(_texts(map(respell, distinct.to_pylist())), codes)


def as_objects(strings: Any) -> np.ndarray:
    return np.fromiter(strings.to_pylist(), object, len(strings))


def as_numbers(cells: Cells, dtype: Any = np.float64, empty: float = np.nan) -> np.ndarray:
    """Numbers, booleans or plainly written numbers as a NumPy vector. Other text raises ArrowInvalid."""
    filler = from_numbers(np.array([empty], dtype))
    numbers = chunked(cells.cast(filler.type, safe=False)).fill_null(filler[0])
    return np.concatenate([np.zeros(0, dtype), *(to_numbers(one) for one in numbers.chunks if len(one))])


def lengths(lists: Cells) -> np.ndarray:
    return as_numbers(pc.list_value_length(lists), np.int64, 0)


def mask(booleans: Cells) -> np.ndarray:
    return as_numbers(booleans, np.uint8, 0).view(bool)


def matches(strings: Cells, pattern: str) -> np.ndarray:
    """Which cells match the pattern from end to end, in any letter case."""
    return mask(pc.match_substring_regex(strings, f"(?is)^(?:{pattern})$"))


def filled_mask(cells: Cells) -> np.ndarray:
    if is_string(cells.type):
        return mask(pc.and_not(pc.binary_length(cells).cast(pa.bool_()), pc.utf8_is_space(cells)))
    return ~mask(pc.is_null(cells, nan_is_null=True))


def without_missing(strings: Cells) -> Cells:
    """Trimmed cells, null where they say that the value is unknown."""
    strings = pc.utf8_trim_whitespace(strings)
    words = from_strings(["", *_MISSING.split()]).cast(strings.type)
    return null_where(mask(pc.is_in(pc.utf8_lower(strings), words)), strings)


def spread(cells: Cells, size: int) -> tuple[np.ndarray, Cells]:
    """Ten runs of cells from all over a column, and their row numbers. Unlike `take`, slices copy nothing."""
    if len(cells) <= size:
        return np.arange(len(cells)), cells
    starts = np.linspace(0, len(cells) - size // 10, 10).astype(int)
    chunks = [chunk for start in starts for chunk in cells.slice(start, size // 10).chunks]
    return (starts[:, None] + np.arange(size // 10)).ravel(), pa.chunked_array(chunks, cells.type)


def sample(cells: Cells, size: int = 1000) -> Cells:
    """Filled cells from all over the column."""
    _, some = spread(cells.drop_null() if cells.null_count else cells, size)
    # One chunk, because Arrow compiles a pattern again for each.
    filled = chunked(take(some, filled_mask(some)).combine_chunks())
    return filled if len(filled) else take(cells, filled_mask(cells)).slice(0, size)


def raw_bytes(chunk: Any) -> np.ndarray:
    """The UTF-8 of an array of strings, end to end, without a copy."""
    _, offsets, data = chunk.buffers()
    if data is None or not len(chunk):
        return np.zeros(0, np.uint8)
    ends = np.frombuffer(offsets, np.int64 if chunk.type == pa.large_string() else np.int32)
    return np.frombuffer(data, np.uint8)[ends[chunk.offset] : ends[chunk.offset + len(chunk)]]


def holds(strings: Cells, characters: str) -> bool:
    """Whether any cell has one of these ASCII characters."""
    return any((raw_bytes(chunk) == ord(one)).any() for chunk in strings.chunks for one in characters)


def composed(strings: Cells) -> np.ndarray:
    """Python strings with accents joined to their letters, which macOS stores apart."""
    objects = as_objects(strings)
    # Every character that can combine is U+0300 or above, so its first byte is 0xCC or above.
    if any(raw_bytes(chunk).max(initial=0) >= 0xCC for chunk in strings.chunks):
        return np.fromiter((unicodedata.normalize("NFC", text) for text in objects), object, len(objects))
    return objects
