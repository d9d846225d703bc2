"""Protocol Buffers' wire format, for a whole batch of messages in each NumPy call.

Message objects cost microseconds for each feature, and those of `tf.train.Example` need TensorFlow.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.records.byte_arrays import Bytes, Pieces, Spans, from_buffer, lengths, offsets_of, unpack

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_SHIFTS = np.arange(0, 64, 7, dtype=np.uint64)
_NOT_AN_EXAMPLE = "a record is not a tf.train.Example. Give TFRecord files of serialized Examples"


class RecordError(InputError):
    """A record cannot be used. `blame` adds which file it came from."""


@contextmanager
def blame(path: str) -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        raise InputError(f"{path}: {error}.") from error


class Fields(NamedTuple):
    """Every field of a batch of messages, in order: its message, its number and its contents."""

    owners: np.ndarray
    numbers: np.ndarray
    contents: Spans

    def numbered(self, number: int) -> tuple[np.ndarray, Spans]:
        chosen = self.numbers == number
        if chosen.all():
            return self.owners, self.contents
        positions = np.flatnonzero(chosen)
        return self.owners[positions], self.contents[positions]


def encode_varints(values: np.ndarray) -> Bytes:
    unsigned = values.astype(np.int64, copy=False).view(np.uint64)
    width = max(1, -(-int(unsigned.max(initial=0)).bit_length() // 7))
    digits = np.empty((len(values), width), np.uint8)
    used = np.ones(digits.shape, bool)
    sizes = np.ones(len(values), np.int64)
    for place in range(width):
        digits[:, place] = unsigned >> _SHIFTS[place]
        if place:
            used[:, place] = continues = unsigned >= np.uint64(1) << _SHIFTS[place]
            sizes += continues
    offsets = offsets_of(sizes)
    data = digits.reshape(-1)[used.reshape(-1)] | 0x80
    data[offsets[1:] - 1] &= 0x7F
    return from_buffer(data, offsets)


def decode_varints(lists: Bytes) -> tuple[np.ndarray, np.ndarray]:
    """The integers of packed lists, and how many each list holds."""
    data, offsets = unpack(lists)
    if data.max(initial=0) < 0x80:
        return data.astype(np.int64), np.diff(offsets)
    starts = np.concatenate([[0], np.flatnonzero(data < 0x80) + 1])
    return _varints_at(data, starts[:-1])[0], np.diff(np.searchsorted(starts[1:], offsets, "right"))


def field(number: int, contents: Pieces) -> Pieces:
    """A length-delimited field. It stays in pieces, so that nested fields are copied only once."""
    size = sum(len(piece) if isinstance(piece, bytes) else lengths(piece) for piece in contents)
    return [bytes([number << 3 | _DELIMITED]), encode_varints(np.asarray(size)), *contents]


def split_fields(messages: Spans) -> Fields:
    """Reads the first field of every message, then the second, and so on."""
    owners = np.flatnonzero(messages.starts < messages.ends)
    at, limits = messages.starts[owners], messages.ends[owners]
    counts = np.zeros(len(messages), np.int64)
    rounds = []
    while len(owners):
        tags, starts, ends = _fields_at(messages.data, at)
        if ((ends > limits) | (ends < starts)).any():
            raise RecordError(_NOT_AN_EXAMPLE)
        rounds.append((owners, tags >> 3, starts, ends))
        at, unfinished = ends, ends < limits
        if not unfinished.all():
            counts[owners] = len(rounds)
            owners, at, limits = owners[unfinished], at[unfinished], limits[unfinished]

    firsts = offsets_of(counts)
    table = np.empty((4, firsts[-1]), np.int64)
    for place, found in enumerate(rounds):
        positions = firsts[found[0]] + place
        for row, values in zip(table, found, strict=True):
            row[positions] = values
    return Fields(table[0], table[1], Spans(messages.data, table[2], table[3]))


def _fields_at(data: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tag of the field at each position, and where its contents start and end."""
    tags, after_tags = _varints_at(data, at)
    sizes, starts = _varints_at(data, after_tags)
    types = tags & 7
    if (types == _DELIMITED).all():
        return tags, starts, starts + sizes
    if not np.isin(types, (_VARINT, _FIXED64, _DELIMITED, _FIXED32)).all():
        raise RecordError(_NOT_AN_EXAMPLE)
    ends = np.select(
        [types == _VARINT, types == _FIXED64, types == _FIXED32],
        [starts, after_tags + 8, after_tags + 4],
        starts + sizes,
    )
    return tags, np.where(types == _DELIMITED, starts, after_tags), ends


def _varints_at(data: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integer at each position, and the position after it."""
    digits = data.take(at, mode="clip")
    values, after = (digits & 0x7F).astype(np.int64), at + 1
    longer = np.flatnonzero(digits >= 0x80)
    for shift in range(7, 64, 7):
        if not len(longer):
            break
        digits = data.take(after[longer], mode="clip")
        values[longer] |= (digits & 0x7F).astype(np.int64) << shift
        after[longer] += 1
        longer = longer[digits >= 0x80]
    return values, after
