"""The TFRecord container: each record is its length and its bytes, each followed by a checksum."""

import gzip
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import google_crc32c
import numpy as np

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes, Result, Spans
from nsl_nodenet.records.wire import blame

# Large enough to hide the cost of a NumPy call, small enough for every core to hold a few.
BATCH_BYTES = 8 << 20
_HEADER, _FOOTER = 12, 4
_GZIP_MAGIC = b"\x1f\x8b"
_read_length = struct.Struct("<Q").unpack_from


def frame(records: Bytes, compress: bool = False) -> Any:
    """The bytes of a file of these records. Such files, compressed or not, can be run together."""
    sizes = arrays.lengths(records).astype("<u8")
    numbers = (sizes, _size_checksums(sizes), _checksums(arrays.to_list(records)))
    size, size_checksum, checksum = (
        arrays.from_buffer(each.view(np.uint8), np.arange(len(each) + 1) * each.itemsize) for each in numbers
    )
    data, _ = arrays.unpack(arrays.join([size, size_checksum, records, checksum]))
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


def read_batches(path: str) -> Iterator[Bytes]:
    """The records of a plain or gzipped file, a few megabytes at a time, with checksums verified."""
    done, block = 0, b""

    def verify(intact: np.ndarray) -> None:
        if not intact.all():
            raise _damaged(path, "is corrupt: the checksum fails at", done + int(intact.argmin()))

    with open_uncompressed(path) as stream:
        # `block` keeps the start of a record that the last read cut. For a very long one the reads double.
        while (more := stream.read(max(BATCH_BYTES, len(block)))) and len(block := block + more) >= _HEADER:
            if not done and not _is_header(block[:_HEADER]):
                raise InputError(f"{path} is not a TFRecord file, or its start is corrupt. Check the path.")
            starts = _starts(block)
            sizes = _values_at(block, starts, "<u8")
            verify(_size_checksums(sizes) == _values_at(block, starts + 8, "<u4"))
            firsts = starts + _HEADER
            ends = firsts + np.minimum(sizes, len(block)).astype(np.int64)
            records = Spans(np.frombuffer(block, np.uint8), firsts, ends)[ends + _FOOTER <= len(block)]
            if len(records):
                bodies = map(slice, records.starts.tolist(), records.ends.tolist())
                verify(_checksums(map(block.__getitem__, bodies)) == _values_at(block, records.ends, "<u4"))
                yield records.copy()
                done, block = done + len(records), block[records.ends[-1] + _FOOTER :]
    if block:
        raise _damaged(path, "is cut short in", done)


def map_batches(
    work: Callable[[Bytes], Result],
    paths: Iterable[str],
    read: Callable[[str], Iterable[Bytes]] = read_batches,
) -> Iterator[tuple[str, Result]]:
    """The result of `work` on each batch of these files, with its file. In order, and on every core."""

    def work_on(item: tuple[str, Bytes]) -> tuple[str, Result]:
        path, batch = item
        with blame(path):
            return path, work(batch)

    return arrays.ordered_map(work_on, ((path, batch) for path in paths for batch in read(path)))


def _starts(block: bytes) -> np.ndarray:
    """Where each whole header is, going by lengths that are not verified yet."""
    starts, at, last = [], 0, len(block) - _HEADER
    while at <= last:
        starts.append(at)
        at += _HEADER + _read_length(block, at)[0] + _FOOTER
    return np.array(starts)


def _damaged(path: str, problem: str, index: int) -> InputError:
    return InputError(f"{path} {problem} record {index + 1:,}. Copy or write it again.")


def _values_at(block: bytes, positions: np.ndarray, dtype: str) -> np.ndarray:
    count = len(block) - np.dtype(dtype).itemsize + 1
    return np.ndarray(count, dtype, block, strides=(1,))[positions]


def _is_header(head: bytes) -> bool:
    return len(head) == _HEADER and _checksums([head[:8]]).tobytes() == head[8:]


def _size_checksums(sizes: np.ndarray) -> np.ndarray:
    distinct, inverse = np.unique(sizes, return_inverse=True)
    return _checksums(size.to_bytes(8, "little") for size in distinct.tolist())[inverse]


def _checksums(blocks: Iterable[bytes]) -> np.ndarray:
    """CRC32C, masked as the format demands."""
    plain = np.fromiter(map(google_crc32c.value, blocks), np.uint32)
    return ((plain >> 15 | plain << 17) + np.uint32(0xA282EAD8)).astype("<u4")
