"""Numbered version folders, on a disk or an object store. Only the latter needs TensorFlow."""

import errno
import os
import random
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.serving.layout import GRAPH_FILE

Location = str | os.PathLike[str]
_CLAIM = re.compile(r"\.upload-([0-9]+)-")


def is_remote(location: Location) -> bool:
    return "://" in os.fspath(location)


def join(folder: Location, name: str) -> str:
    return f"{os.fspath(folder).rstrip('/')}/{name}" if is_remote(folder) else str(Path(folder, name))


def read_bytes(path: str) -> bytes:
    if not is_remote(path):
        return Path(path).read_bytes()
    with _object_store() as gfile, gfile.GFile(path, "rb") as file:
        return bytes(file.read())


def list_names(folder: Location) -> list[str]:
    """What a folder holds; nothing if it does not exist."""
    if not is_remote(folder):
        return [path.name for path in Path(folder).iterdir()] if Path(folder).is_dir() else []
    with _object_store() as gfile:
        return [name.rstrip("/") for name in gfile.listdir(folder)] if gfile.exists(folder) else []


def versions(names: Iterable[str]) -> dict[int, str]:
    """The names that TF Serving takes for versions, by number."""
    return {int(name): name for name in names if re.fullmatch("[0-9]{1,18}", name)}


def claims(names: Iterable[str]) -> list[int]:
    """The numbers of uploads that are under way or were cut short."""
    return [int(match[1]) for match in map(_CLAIM.match, names) if match]


def check_destination(base: Location) -> None:
    """Raises now what `publish` would raise after the training. Leaves nothing behind."""
    with _writing(base):
        if GRAPH_FILE in list_names(base):
            raise InputError(
                f"{base} is itself one version of a model. Give the folder above it, or another."
            )
        if is_remote(base):
            with _marker(base, f".probe-{uuid.uuid4().hex}"):
                return
        nearest = next(path for path in (Path(base), *Path(base).absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def publish(base: Location, write: Callable[[Path], None]) -> str:
    """Has `write` fill a local folder, which then appears under `base` as the next version."""
    check_destination(base)
    with _writing(base):
        if not is_remote(base):
            Path(base).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tmp-", dir=None if is_remote(base) else base) as staging:
            # A temporary directory is private to its owner, and a server may run as someone else.
            staged = Path(staging, "version")
            staged.mkdir()
            write(staged)
            return _upload(staged, base) if is_remote(base) else _rename(staged, base)


def _next_number(base: Location) -> int:
    names = list_names(base)
    return max([0, *versions(names), *claims(names)]) + 1


def _rename(staged: Path, base: Location) -> str:
    """A rename is atomic, and fails if another export has just taken the number."""
    while True:
        try:
            return str(staged.rename(Path(base, str(_next_number(base)))))
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise


def _upload(staged: Path, base: Location) -> str:
    """Object stores cannot rename or lock. An export announces its number, and yields to any rival it sees.

    The graph goes last, because the server loads a graph whose variables are still missing.
    """
    files = sorted(filter(Path.is_file, staged.rglob("*")), key=lambda path: path.name == GRAPH_FILE)
    while True:
        number = _next_number(base)
        version = join(base, str(number))
        with _marker(base, f".upload-{number}-{uuid.uuid4().hex}") as gfile:
            if claims(list_names(base)).count(number) == 1 and number not in versions(list_names(base)):
                try:
                    for file in files:
                        target = join(version, file.relative_to(staged).as_posix())
                        gfile.makedirs(target.rpartition("/")[0])
                        gfile.copy(str(file), target)
                except BaseException:
                    gfile.rmtree(version)
                    raise
                return version
        time.sleep(random.SystemRandom().uniform(0, 0.5))


@contextmanager
def _marker(base: Location, name: str) -> Iterator[Any]:
    """Keeps a small object under `base` while the block runs."""
    with _object_store() as gfile:
        gfile.makedirs(base)
        with gfile.GFile(join(base, name), "w") as file:
            file.write(name)
        try:
            yield gfile
        finally:
            gfile.remove(join(base, name))


@contextmanager
def _object_store() -> Iterator[Any]:
    """tf.io.gfile, failing with OSError as a disk does."""
    from nsl_nodenet.tf_import import tf

    try:
        yield tf.io.gfile
    except tf.errors.OpError as error:
        raise OSError(error.message) from error


@contextmanager
def _writing(base: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write a model under {base}: {error.strerror or error}. "
            "Choose another place, or make room."
        ) from error
