"""From paths, globs, folders and archives to plain files whose format is known."""

import bz2
import difflib
import glob
import gzip
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.limits import MAX_ARCHIVE_MEMBERS, check_expansion, check_limit

DATA_SET_NAMES = ("demo", "cora", "citeseer", "pubmed", "planetoid-cora", "planetoid-citeseer")
PLANETOID_FILE = re.compile(r"ind\.(.+)\.(x|y|tx|ty|allx|ally|graph|test\.index)")

_FORMATS = {
    "delimited": ".csv .tsv .tab .txt .psv .edges .edgelist",
    "json": ".jsonl .ndjson .json",
    "parquet": ".parquet .pq",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "graphml": ".graphml",
    "content": ".content",
    "cites": ".cites",
    "npz": ".npz",
    "npy": ".npy",
    "archive": ".zip .tar .tgz .tbz2 .txz",
}
_FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes.split()}
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|snappy)$")
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e)\b", re.IGNORECASE)


@dataclass(frozen=True)
class InputFile:
    """An uncompressed file on disk. `name` is what the user knows it by."""

    path: Path
    name: str
    format: str

    @property
    def stem(self) -> str:
        return PurePath(_COMPRESSED_SUFFIX.sub("", self.name)).stem


def as_paths(source: Any) -> list[str] | None:
    """The source as a list of paths, or None if it is something in memory."""
    given = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(one, str | os.PathLike) for one in given):
        return None
    return list(map(os.path.expanduser, given))


@contextmanager
def reading(name: str, *damage: type[Exception]) -> Iterator[None]:
    """Turns what a library raises on a bad file into a message that names the file."""
    caught: tuple[type[Exception], ...] = (OSError, EOFError, *damage)
    try:
        yield
    except InputError:
        raise
    except caught as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(
            f"Cannot read {name}: {reason.rstrip('.')}. Check the file, or save it again."
        ) from error


@contextmanager
def input_files(paths: Sequence[str]) -> Iterator[list[InputFile]]:
    """The data files at these paths, in order. Those unpacked on the way last as long as the context."""
    with tempfile.TemporaryDirectory(prefix="nsl-nodenet-") as scratch:
        yield [file for given in paths for file in _files_at(given, Path(scratch))]


def holds_data(given: str) -> bool:
    """Whether this is a file, or a folder with data files in it."""
    path = Path(given)
    return path.is_file() or any(one.is_file() and _is_data(one.relative_to(path)) for one in path.rglob("*"))


def names_files(text: str) -> bool:
    """Whether a string is meant as a path, even a mistyped one, rather than as a document."""
    return os.path.exists(text) or bool(_named_format(text) and " " not in text) or text in DATA_SET_NAMES  # noqa: PTH110


def _files_at(given: str, scratch: Path) -> list[InputFile]:
    path = Path(given)
    with reading(given):
        if given and path.is_dir():
            found = sorted((one for one in path.rglob("*") if one.is_file()), key=_natural_order)
            found = [one for one in found if _is_data(one.relative_to(path))]
        elif given and path.exists():
            found = [path]
        else:
            # The second pattern lets `ind.cora` stand for its eight files.
            pattern = f"{glob.escape(str(path))}.*" if path.name.startswith("ind.") else str(path)
            matches = map(Path, glob.glob(pattern, recursive=True) or glob.glob(str(path)))  # noqa: PTH207
            found = sorted((one for one in matches if one.is_file()), key=_natural_order)
            if not found:
                raise InputError(f"{given}: no such file or folder. {_advice_for_missing(given)}")
    files = [file for one in found for file in _unpack(one, str(one), scratch)]
    if not files:
        raise InputError(
            f"{given} holds no data files. Expected CSV, TSV, JSON Lines, Parquet, Excel, GraphML, "
            ".npz, .content or Planetoid files, or packed records."
        )
    return files


def _advice_for_missing(given: str) -> str:
    if "://" in given:
        return "Copy it to this machine first."
    neighbours = [one.name for one in Path(given).parent.glob("*")]
    if alike := difflib.get_close_matches(Path(given).name, neighbours, 1, 0.8):
        return f"Did you mean {Path(given).parent / alike[0]}?"
    if re.fullmatch(r"[\w-]*", given):
        return f"Check the path, or name a data set: {', '.join(DATA_SET_NAMES)}."
    return "Check the path."


def _natural_order(path: Path) -> list[str]:
    """Puts part-2 before part-10."""
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _named_format(name: str) -> str | None:
    plain = _COMPRESSED_SUFFIX.sub("", PurePath(name).name.lower())
    return "planetoid" if PLANETOID_FILE.fullmatch(plain) else _FORMAT_OF_SUFFIX.get(PurePath(plain).suffix)


def _is_data(relative: PurePath) -> bool:
    return bool(_named_format(relative.name)) and not any(map(_NOT_DATA.match, relative.parts))


def _unpack(path: Path, name: str, scratch: Path, *, nested: bool = False) -> list[InputFile]:
    with reading(name, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError):
        if not path.is_file():  # a pipe can be read only once
            with path.open("rb") as pipe:
                path = _copy(pipe, scratch)
        packed_bytes = path.stat().st_size
        path = _decompress(path, name, scratch)
        with path.open("rb") as stream:
            start = stream.read(4)
        if not start:
            raise InputError(f"{name} is empty. Check that it was saved or copied completely.")
        by_content = "parquet" if start == b"PAR1" else None
        found = by_content or _named_format(name) or ("json" if start[:1] == b"{" else "delimited")
        if found != "archive":
            return [InputFile(path, name, found)]
        if nested:
            raise InputError(f"{name} is an archive inside an archive. Unpack the outer one first.")
        members = sorted(_extract(path, name, packed_bytes, scratch), key=lambda one: _natural_order(one[0]))
    return [
        file for inner, copy in members for file in _unpack(copy, f"{name}/{inner}", scratch, nested=True)
    ]


def _decompress(path: Path, name: str, scratch: Path) -> Path:
    with path.open("rb") as packed:
        start = packed.read(8)
        packed.seek(0)
        for magic, decompressor in _DECOMPRESSORS.items():
            if start.startswith(magic):
                with decompressor(packed) as stream, _scratch_file(scratch) as copy:
                    while block := stream.read(2**20):
                        copy.write(block)
                        check_expansion(name, packed.tell(), copy.tell())
                return Path(copy.name)
    return path


def _extract(path: Path, name: str, packed_bytes: int, scratch: Path) -> Iterator[tuple[Path, Path]]:
    """Copies members under names of our own, so that their paths and links decide nothing."""
    is_zip = zipfile.is_zipfile(path)
    with zipfile.ZipFile(path) if is_zip else tarfile.open(path, "r:") as archive:
        members: list[tuple[str, int, Any]]
        if isinstance(archive, zipfile.ZipFile):
            members = [(one.filename, one.file_size, one) for one in archive.infolist() if not one.is_dir()]
            opener: Callable[[Any], Any] = archive.open
        else:
            members = [(one.name, one.size, one) for one in archive if one.isfile()]
            opener = archive.extractfile
        check_limit(name, len(members), MAX_ARCHIVE_MEMBERS, "files")
        check_expansion(name, packed_bytes, sum(size for _, size, _ in members))
        for inner, _, member in members:
            if _is_data(PurePath(inner)):
                with opener(member) as stream:
                    yield Path(inner), _copy(stream, scratch)


def check_zip_size(file: InputFile) -> None:
    """Workbooks and .npz files are zip archives that a library unpacks."""
    if zipfile.is_zipfile(file.path):
        with reading(file.name, zipfile.BadZipFile), zipfile.ZipFile(file.path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(file.name, file.path.stat().st_size, unpacked)


def _scratch_file(scratch: Path) -> IO[bytes]:
    return tempfile.NamedTemporaryFile(dir=scratch, delete=False)


def _copy(stream: IO[bytes], scratch: Path) -> Path:
    with _scratch_file(scratch) as copy:
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
