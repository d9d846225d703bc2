"""From paths, globs, folders and archives to plain files whose format is known."""

import bz2
import difflib
import glob
import gzip
import lzma
import os
import re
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
from nsl_nodenet.records.manifest import MANIFEST, has_manifest

DATA_SET_NAMES = ("demo", "demo-export", "cora", "citeseer", "pubmed", "planetoid-cora", "planetoid-citeseer")
PLANETOID_FILE = re.compile(r"ind\.(.+)\.(x|y|tx|ty|allx|ally|graph|test\.index)")

_FORMATS = {
    "delimited": ".csv .tsv .tab .txt .psv .edges .edgelist .adjlist",
    "json": ".jsonl .ndjson .json",
    "parquet": ".parquet .pq",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "graphml": ".graphml",
    "gexf": ".gexf",
    "gml": ".gml",
    "ris": ".ris",
    "wos": ".ciw",
    "medline": ".nbib",
    "content": ".content",
    "cites": ".cites",
    "npz": ".npz",
    "npy": ".npy",
    "archive": ".zip .tar .tgz .tbz2 .txz",
}
_FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes.split()}
# How a file starts. Databases save most of these under .txt, so the start counts for more than the name.
_FORMAT_OF_START = {
    r"""\s*(\{\s*["}]|\[\s*(null\s*,\s*)*\{\s*")""": "json",
    r"(.*\n){0,9}TY  - ": "ris",
    r"\s*(FN .*\nVR |PT \w+ *\n)": "wos",
    r"\s*PMID- ": "medline",
    r"%%MatrixMarket": "mtx",
    r"(?i)(%.*\n|\s)*\*(vertices|network)\b": "pajek",
    r"((Creator|Version|#).*\n)*\s*graph\s*\[": "gml",
    r"(?s)\s*<.*<gexf": "gexf",
    r"(?s)\s*<.*<graphml": "graphml",
}
_SAVE_AS_TABLE = "Save its rows as CSV or Parquet"
_FROM_PYTHON = "give what it holds from Python"
# What else a file may be: how it starts, its extensions, what it is, and what to do with it.
_NOT_READ = (
    (r"(.{0,100}\n){0,9}@\w+\s*\{[^\s,]*,\s*\n", ".bib", "BibTeX", "Export it as RIS or CSV instead"),
    (r"(\d+\s+)?#(\*|index ?\w*\n)", "", "AMiner's older text format", "Use its JSON version (v10 or later)"),
    (r"(NODE|(UN)?DIRECTED)\t\w+\n", "", "LINQS PubMed's tab format", "Name the data set pubmed instead"),
    (r"\s*%0 ", "", "EndNote's tagged format", "Export it as RIS instead"),
    (r"MATLAB \d", ".mat", "a MATLAB file", f"Load it with scipy.io.loadmat and {_FROM_PYTHON}"),
    (r"(?i)\s*<(!doctype html|html)", "", "a web page", "Download the export again, after signing in"),
    (r"\s*<(\?xml|!DOCTYPE|\w+[^>\n]*>\s*<)", "", "XML", "Export it as RIS, CSV or JSON instead"),
    (r"\s*(strict )?(di)?graph\s*\S*\s*\{", "", "a Graphviz file", "Save it as GraphML"),
    (
        r"\x80[\x02-\x05]",
        ".pkl .pickle .pt .pth",
        "a pickle, which could run code",
        f"Load it and {_FROM_PYTHON}",
    ),
    (r"\x89HDF", "", "an HDF5 file", _SAVE_AS_TABLE),
    (r"SQLite format", "", "an SQLite database", _SAVE_AS_TABLE),
    (r"ARROW1|FEA1", "", "a Feather file", _SAVE_AS_TABLE),
    (r"RD[AX]\d\n", ".rds .rdata", "an R data file", _SAVE_AS_TABLE),
    (r"%PDF|\{\\rtf", ".doc .docx", "a document, not a table", "Give a table with one row per document"),
    (r"7z\xbc\xaf|Rar!", "", "a 7z or RAR archive", "Unpack it first"),
)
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
        return _plain(self.name).stem

    @property
    def suffix(self) -> str:
        return _plain(self.name).suffix.lower()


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
    return path.is_file() or bool(_data_in(path))


def _data_in(folder: Path) -> list[Path]:
    """Passes over the models and packed records that were written into it."""
    files = [one for one in folder.rglob("*") if one.is_file()]
    outputs = {
        one.parent
        for one in files
        if one.name == "model_card.json" or (one.name == MANIFEST and has_manifest(str(one.parent)))
    }
    outputs.discard(folder)
    return [one for one in files if _is_data(one.relative_to(folder)) and outputs.isdisjoint(one.parents)]


def names_files(text: str) -> bool:
    """Whether a string is meant as a path, even a mistyped one, rather than as a document."""
    is_name = " " not in text and (_named_format(text) or re.search(r"[/\\].*\*|\*.*[./\\]\w", text))
    return os.path.exists(text) or bool(is_name) or text in DATA_SET_NAMES  # noqa: PTH110


def may_be_path(text: str) -> bool:
    """More lenient than `names_files`, for where a document would be of no use."""
    return names_files(text) or bool(_named_format(text) or re.fullmatch(r"\S*[./\\*]\S+|.*/\*.*", text))


def _files_at(given: str, scratch: Path) -> list[InputFile]:
    path = Path(given)
    with reading(given):
        if given and path.is_dir():
            found = sorted(_data_in(path), key=_natural_order)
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
            f"{given} holds no data files. Expected CSV, TSV, JSON Lines, Parquet, Excel, RIS, GraphML, "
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


def _plain(name: str) -> PurePath:
    return PurePath(_COMPRESSED_SUFFIX.sub("", name))


def _named_format(name: str) -> str | None:
    plain = _plain(name.lower())
    return "planetoid" if PLANETOID_FILE.fullmatch(plain.name) else _FORMAT_OF_SUFFIX.get(plain.suffix)


def _is_data(relative: PurePath) -> bool:
    # A database's snapshot may come as part_000.gz.
    is_part = relative.suffix == ".gz" and len(relative.suffixes) == 1
    return bool(_named_format(relative.name) or is_part) and not any(map(_NOT_DATA.match, relative.parts))


def _unpack(path: Path, name: str, scratch: Path, *, nested: bool = False) -> list[InputFile]:
    with reading(name, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError):
        if not path.is_file():  # a pipe can be read only once
            with path.open("rb") as pipe:
                path = _copy(pipe, scratch)
        packed_bytes = path.stat().st_size
        path = _decompress(path, name, scratch)
        with path.open("rb") as stream:
            start = stream.read(4096)
        if not start:
            raise InputError(f"{name} is empty. Check that it was saved or copied completely.")
        found = _format(name, start)
        if found != "archive":
            return [InputFile(path, name, found)]
        if nested:
            raise InputError(f"{name} is an archive inside an archive. Unpack the outer one first.")
        members = sorted(_extract(path, name, packed_bytes, scratch), key=lambda one: _natural_order(one[0]))
    return [
        file for inner, copy in members for file in _unpack(copy, f"{name}/{inner}", scratch, nested=True)
    ]


def _format(name: str, start: bytes) -> str:
    named = _named_format(name)
    if start.startswith(b"PAR1"):
        return "parquet"
    if named in ("planetoid", "content", "cites", "npz", "npy", "archive", "excel", "graphml", "gexf"):
        return named
    # The marks looked for are ASCII, which any encoding spells alike once UTF-16's zeros are gone.
    text = start.decode("latin-1").replace("\0", "").lstrip("\xef\xbb\xbf\xff\xfe")
    text = re.sub(r"\r\n?", "\n", text)
    for pattern, found in _FORMAT_OF_START.items():
        if re.match(pattern, text):
            return found
    for pattern, suffixes, what, advice in _NOT_READ:
        if re.match(pattern, text) or _plain(name.lower()).suffix in suffixes.split():
            raise InputError(f"{name} seems to be {what}, and that is not read. {advice}.")
    return named or "delimited"


def _decompress(path: Path, name: str, scratch: Path) -> Path:
    with path.open("rb") as packed:
        for magic, decompressor in _DECOMPRESSORS.items():
            if packed.peek().startswith(magic):
                with decompressor(packed) as stream:
                    return _copy(stream, scratch, lambda size: check_expansion(name, packed.tell(), size))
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


def _copy(stream: IO[bytes], scratch: Path, check_size: Callable[[int], None] = lambda _: None) -> Path:
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        while block := stream.read(2**20):
            copy.write(block)
            check_size(copy.tell())
    return Path(copy.name)
