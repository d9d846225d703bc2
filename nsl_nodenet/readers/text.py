"""Opening a text file in whatever encoding it was saved."""

from typing import TextIO

from nsl_nodenet.readers.files import InputFile


def open_text(file: InputFile, encoding: str | None) -> TextIO:
    return file.path.open(encoding=encoding or "utf-8-sig")
