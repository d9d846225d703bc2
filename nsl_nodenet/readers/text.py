"""Text files, in whatever encoding they were saved."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.readers.files import InputFile
from nsl_nodenet.readers.limits import MAX_ROW_BYTES

_BLOCK_BYTES = 2**18


def text_encoding(file: InputFile, given: str | None) -> tuple[str, tuple[str, ...]]:
    """The encoding, and a note if it is a guess other than UTF-8."""
    sample = b"" if given else _telling_bytes(file)
    encoding = given or "utf-8"
    if sample:
        import chardet

        era = chardet.EncodingEra.MODERN_WEB
        guess = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)["encoding"]
        if guess is None:
            raise InputError(
                f"{file.name} is binary, or text in an unknown encoding. Give CSV, TSV, JSON Lines, Parquet, "
                f"Excel or GraphML under its usual extension, or name the encoding with {option('encoding')}."
            )
        encoding = guess
    if codecs.lookup(encoding).name.startswith("utf-8"):
        return "utf-8-sig", ()
    word = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", sample.decode(encoding, "ignore"))
    example = f", as in {word[0]!r}" if word else ""
    note = f"Read {file.name} as {encoding}{example}. If that is garbled, give {option('encoding')}."
    return encoding, () if given else (note,)


def _telling_bytes(file: InputFile) -> bytes:
    """The first lines that are not plain ASCII, which reads the same in any encoding, and a few that are."""
    with file.path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
            if b"\0" in block[:4096] and stream.tell() == len(block):
                return block  # UTF-16 or binary, in which bytes do not show the lines
            if not block.isascii():
                lines = enumerate(block.splitlines(keepends=True))
                return b"".join(line for number, line in lines if number < 3 or not line.isascii())
    return b""


@contextmanager
def open_text(file: InputFile, encoding: str) -> Iterator[TextIO]:
    """Line ends are left as they are."""
    try:
        with file.path.open(encoding=encoding, newline="") as stream:
            yield stream
    except UnicodeError as error:
        raise InputError(
            f"{file.name} is not {encoding.removesuffix('-sig')} text throughout. Save it as UTF-8, "
            f"or name its encoding with {option('encoding')}."
        ) from error


def read_line(stream: TextIO, file: InputFile) -> str:
    line = stream.readline(MAX_ROW_BYTES)
    if len(line) == MAX_ROW_BYTES:
        raise InputError(
            f"{file.name} has a line over {MAX_ROW_BYTES >> 20} MiB, which is the limit. "
            "Put each row on its own line."
        )
    return line


def text_lines(file: InputFile, encoding: str) -> Iterator[str]:
    with open_text(file, encoding) as stream:
        while line := read_line(stream, file):
            yield line
