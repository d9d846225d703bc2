"""Writing local outputs so that they appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nsl_nodenet.errors import InputError


def check_not_an_input(destination: str | os.PathLike[str], source: Any) -> None:
    """`source` is a path, several paths, or anything else that holds documents."""
    if not os.path.isfile(destination):  # noqa: PTH113 (Path's own test raises on a name that is too long)
        return
    given = source if isinstance(source, list | tuple) else [source]
    files = filter(os.path.isfile, (each for each in given if isinstance(each, str | os.PathLike)))
    if any(map(Path(destination).samefile, files)):
        raise InputError(f"{destination} is the input, and would be lost. Give another --out.")


@contextmanager
def atomic_file(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write, with the destination's name; it replaces the destination on success.

    Enter it before the slow work, so that an unwritable place is reported at once.
    """
    path = Path(destination)
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tmp-", dir=path.parent) as staging:
            staged = Path(staging, path.name)
            yield staged
            staged.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place, or make room."
        ) from error
