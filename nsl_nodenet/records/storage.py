"""Files on the local disk, or wherever `tf.io.gfile` reaches. Only the latter import TensorFlow."""

import glob
import os
import posixpath
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from nsl_nodenet.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Sequence[PathLike]
STAGING_PREFIX = ".tmp-pack-"

join = posixpath.join
name_of = posixpath.basename


class _LocalFiles:
    """The part of `tf.io.gfile` that is used here."""

    GFile = staticmethod(open)
    exists = staticmethod(os.path.exists)
    isdir = staticmethod(os.path.isdir)
    listdir = staticmethod(os.listdir)
    glob = staticmethod(glob.glob)
    rename = staticmethod(os.rename)
    rmtree = staticmethod(shutil.rmtree)

    @staticmethod
    def makedirs(path: str) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)


def is_local(path: str) -> bool:
    return "://" not in path


def files(path: str) -> Any:
    """The file system that holds `path`."""
    if is_local(path):
        return _LocalFiles
    from nsl_nodenet.tf_import import tf

    return tf.io.gfile


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def names_in(folder: str) -> list[str]:
    # Object stores list a subfolder with a trailing slash.
    return sorted(name.rstrip("/") for name in files(folder).listdir(folder))


@contextmanager
def reporting(action: str, path: str, advice: str) -> Iterator[None]:
    """Turns the failures of either file system into one message."""
    try:
        yield
    except _failures() as error:
        reason = getattr(error, "strerror", None) or getattr(error, "message", None) or error
        raise InputError(f"Cannot {action} {path}: {reason}. {advice}") from error


def reading(path: str) -> Any:
    return reporting("read", path, "Check the path and its permissions.")


def expand(patterns: Paths) -> list[str]:
    """The paths that names or globs stand for, each once. Each must match something."""
    paths = []
    for given in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        pattern = os.fspath(given)
        with reading(pattern):
            found = [pattern] if files(pattern).exists(pattern) else sorted(files(pattern).glob(pattern))
        if not found:
            raise InputError(f"No file matches {pattern}. Check the path.")
        paths += found
    return list(dict.fromkeys(paths))


@contextmanager
def staged(folder: str, names: list[str], is_earlier: Callable[[str], bool], shown: str) -> Iterator[str]:
    """Yields a hidden folder to write in. On success the files in `names` move to `folder`, in order.

    Args:
        names: May be filled in while writing.
        is_earlier: Tells by name which files in `folder` are the output that this one replaces.
        shown: What messages call the output.
    """
    system, staging = files(folder), join(folder, STAGING_PREFIX + uuid.uuid4().hex[:12])
    with reporting("write", shown, "Choose another place, or make room."):
        existed = system.exists(folder)
        try:
            system.makedirs(join(staging, "earlier"))
            system.makedirs(join(staging, "new"))
            yield join(staging, "new")
            earlier = [name for name in names_in(folder) if is_earlier(name)]
            moves = [(join(folder, name), join(staging, "earlier", name)) for name in earlier]
            _move_all(moves + [(join(staging, "new", name), join(folder, name)) for name in names])
        finally:
            with suppress(*_failures()):
                system.rmtree(staging)
                if not existed and not names_in(folder):
                    system.rmtree(folder)


def _move_all(moves: list[tuple[str, str]]) -> None:
    """Makes every move or, after a failure or Ctrl-C, none."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            files(source).rename(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not files(source).exists(source):
                files(source).rename(target, source)
        raise


def _failures() -> tuple[type[Exception], ...]:
    tensorflow = sys.modules.get("tensorflow")
    return (OSError, tensorflow.errors.OpError) if tensorflow else (OSError,)
