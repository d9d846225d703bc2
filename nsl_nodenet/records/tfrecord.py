"""The TFRecord container: each record is its length and its bytes, each followed by a checksum."""

import gzip
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import google_crc32c
import numpy as np

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes, Spans

# Large enough to hide the cost of a NumPy call, small enough for every core to hold a few.
BATCH_BYTES = 8 << 20
LARGEST_RECORD = 2**31 - 1  # the limit of Protocol Buffers
_HEADER, _FOOTER = 12, 4
_GZIP_MAGIC = b"\x1f\x8b"
_read_length = struct.Struct("<Q").unpack_from


def frame(records: Bytes, compress: bool = False) -> Any:
    """The bytes of a file of these records. Such files, compressed or not, can be run together."""
    sizes = arrays.lengths(records).astype("<u8")
    checksums = _checksums(arrays.to_list(records))
    parts = [arrays.from_rows(sizes), arrays.from_rows(_size_checksums(sizes))]
    data, _ = arrays.unpack(arrays.join([*parts, records, arrays.from_rows(checksums)]))
    return gzip.compress(data.data, compresslevel=1, mtime=0) if compress else data.data


def shard_name(stem: str, index: int, count: int) -> str:
    return f"{stem}-{index:05d}-of-{count:05d}"


def write_file(path: str, blocks: Iterable[Any]) -> None:
    with storage.files(path).GFile(path, "wb") as stream:
        for block in blocks:
            stream.write(bytes(block) if storage.is_remote(path) else block)


@contextmanager
def open_uncompressed(path: str) -> Iterator[Any]:
    """Opens a plain or gzipped file, whatever it is called."""
    with storage.reading(path), storage.files(path).GFile(path, "rb") as stream:
        head = stream.read(_HEADER)
        stream.seek(0)
        # A plain file whose first record has 35,615 bytes also starts with gzip's magic number.
        compressed = head[:2] == _GZIP_MAGIC and not _is_header(head)
        try:
            yield gzip.GzipFile(fileobj=stream, mode="rb") if compressed else stream
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is cut short or corrupt ({error}). Copy or write it again.") from error


def starts_with_record(path: str) -> bool:
    """Whether the file can be read and, once uncompressed, begins as a TFRecord file does."""
    with suppress(InputError), open_uncompressed(path) as stream:
        return _is_header(stream.read(_HEADER))
    return False


def is_compressed(path: str) -> bool:
    with open_uncompressed(path) as stream:
        return isinstance(stream, gzip.GzipFile)


def read_batches(path: str) -> Iterator[Bytes]:
    """The records of a plain or gzipped file, a few megabytes at a time, with checksums verified."""
    with open_uncompressed(path) as stream:
        yield from _batches(stream, path)


def _batches(stream: Any, path: str) -> Iterator[Bytes]:
    done = 0
    while block := stream.read(BATCH_BYTES):
        starts, at, last_header = [], 0, len(block) - _HEADER
        while at <= last_header:
            starts.append(at)
            at += _HEADER + _read_length(block, at)[0] + _FOOTER
        if at < len(block):
            block += stream.read(at + _HEADER - len(block))
            if len(block) < at + _HEADER:
                raise _damaged(path, done + len(starts), "is cut short in")
            starts.append(at)
            at += _HEADER + _read_length(block, at)[0] + _FOOTER

        # A length is trusted, and the rest of the last record read, only once its checksum holds.
        headers = _values_at(block, np.array(starts), np.dtype([("size", "<u8"), ("checksum", "<u4")]))
        _verify(path, done, (_size_checksums(headers["size"]) == headers["checksum"]))
        if at > len(block):
            block += stream.read(min(at - len(block), LARGEST_RECORD))
        if at > len(block):
            raise _damaged(path, done + len(starts) - 1, "is cut short in")

        firsts = np.array(starts) + _HEADER
        ends = firsts + headers["size"].astype(np.int64)
        found = _checksums(
            block[first:end] for first, end in zip(firsts.tolist(), ends.tolist(), strict=True)
        )
        _verify(path, done, found == _values_at(block, ends, np.dtype("<u4")), headers_hold=True)
        yield Spans(np.frombuffer(block, np.uint8), firsts, ends).copy()
        done += len(starts)


def _verify(path: str, done: int, intact: np.ndarray, headers_hold: bool = False) -> None:
    if intact.all():
        return
    if not done and not intact[0] and not headers_hold:
        raise InputError(f"{path} is not a TFRecord file, or its start is corrupt. Check the path.")
    raise _damaged(path, done + int(intact.argmin()), "is corrupt: the checksum fails at")


def _damaged(path: str, index: int, problem: str) -> InputError:
    return InputError(f"{path} {problem} record {index + 1:,}. Copy or write it again.")


def _values_at(block: bytes, positions: np.ndarray, dtype: np.dtype) -> np.ndarray:
    every_position: np.ndarray = np.ndarray(len(block) - dtype.itemsize + 1, dtype, block, strides=(1,))
    return every_position[positions]


def _is_header(head: bytes) -> bool:
    return len(head) == _HEADER and _checksums([head[:8]]).tobytes() == head[8:]


def _size_checksums(sizes: np.ndarray) -> np.ndarray:
    distinct, inverse = np.unique(sizes, return_inverse=True)
    return _checksums(size.to_bytes(8, "little") for size in distinct.tolist())[inverse]


def _checksums(blocks: Iterable[bytes]) -> np.ndarray:
    """CRC32C, masked as the format demands."""
    plain = np.fromiter(map(google_crc32c.value, blocks), np.uint32)
    return ((plain >> 15 | plain << 17) + np.uint32(0xA282EAD8)).astype("<u4")
