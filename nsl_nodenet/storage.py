"""Reading files, and writing them so that they appear whole or not at all.

A path is local, or anything that `tf.io.gfile` reaches (gs://...). Only the latter imports TensorFlow.
"""

import errno
import glob
import os
import posixpath
import random
import re
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from nsl_nodenet.errors import InputError, option

Location: TypeAlias = str | os.PathLike[str]
Locations: TypeAlias = Location | Sequence[Location]

GRAPH_FILE = "saved_model.pb"
_STAGING = ".tmp-pack-"
_CLAIM = re.compile(r"\.upload-([0-9]+)-")


class _LocalFiles:
    """The part of `tf.io.gfile` that the package uses."""

    GFile = staticmethod(open)
    exists = staticmethod(os.path.exists)
    isdir = staticmethod(os.path.isdir)
    listdir = staticmethod(os.listdir)
    glob = staticmethod(glob.glob)
    rename = staticmethod(os.rename)
    remove = staticmethod(os.remove)
    rmtree = staticmethod(shutil.rmtree)

    @staticmethod
    def makedirs(path: Location) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)


def is_remote(path: Location) -> bool:
    return "://" in os.fspath(path)


def files(path: Location) -> Any:
    """The file system that holds `path`, with the functions of `tf.io.gfile`."""
    if not is_remote(path):
        return _LocalFiles
    from nsl_nodenet.tf_import import tf

    return tf.io.gfile


def _syntax(path: Location) -> Any:
    return posixpath if is_remote(path) else os.path


def join(folder: Location, name: str) -> str:
    return str(_syntax(folder).join(folder, name))


def name_of(path: Location) -> str:
    return str(_syntax(path).basename(path))


def folder_of(path: Location) -> str:
    return str(_syntax(path).dirname(path)) or "."


def exists(path: Location) -> bool:
    return bool(files(path).exists(path))


def read_bytes(path: Location) -> bytes:
    """Fails with OSError, wherever the file is."""
    with _os_errors(), files(path).GFile(path, "rb") as file:
        return bytes(file.read())


def list_names(folder: Location) -> list[str]:
    """What a folder holds, sorted; nothing if it is no folder."""
    with _os_errors():
        names = files(folder).listdir(folder) if files(folder).isdir(folder) else []
    return sorted(name.rstrip("/") for name in names)  # object stores list a subfolder with a slash


def expand(patterns: Locations) -> list[str]:
    """The paths that names or globs stand for, each once. Each must match something."""
    paths = []
    for given in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        pattern = os.fspath(given)
        with reading(pattern):
            found = [pattern] if exists(pattern) else sorted(files(pattern).glob(pattern))
        if not found:
            raise InputError(f"No file matches {pattern}. Check the path.")
        paths += found
    return list(dict.fromkeys(paths))


def reading(path: Location) -> AbstractContextManager[None]:
    """Turns a failure of either file system into a message."""
    return _reporting(f"read {path}", "Check the path and its permissions.")


def writing(shown: Location) -> AbstractContextManager[None]:
    """Turns a failure of either file system, such as a full disk, into a message."""
    return _reporting(f"write {shown}", "Choose another place, or make room.")


@contextmanager
def _reporting(action: str, advice: str) -> Iterator[None]:
    try:
        with _os_errors():
            yield
    except OSError as error:
        raise InputError(f"Cannot {action}: {error.strerror or error}. {advice}") from error


@contextmanager
def _os_errors() -> Iterator[None]:
    """Makes TensorFlow's file operations fail with OSError, as Python's do."""
    try:
        yield
    except Exception as error:
        tensorflow = sys.modules.get("tensorflow")
        if tensorflow and isinstance(error, tensorflow.errors.OpError):
            # The operation's name and a stack trace may surround the reason.
            reason = re.sub(r"\{\{.*?\}\}|\[Op:.*", "", error.message).strip().partition("\n")[0]
            raise OSError(reason) from error
        raise


def check_not_an_input(destination: Location, *sources: Any) -> None:
    """Refuses to replace a file that the sources name, or reach through a folder, a glob or a link.

    A source is a path, a list of paths, or anything else that holds documents.
    """
    if not os.path.isfile(destination):  # noqa: PTH113 (Path's own test raises on a name that is too long)
        return
    for source in sources:
        for given in source if isinstance(source, list | tuple) else [source]:
            if isinstance(given, str | os.PathLike) and any(map(Path(destination).samefile, _reached(given))):
                through = "" if os.fspath(given) == os.fspath(destination) else f" (as part of {given})"
                raise InputError(
                    f"{destination} is the input{through}, and would be lost. Give another {option('out')}."
                )


def _reached(given: Location) -> Iterator[Path]:
    with suppress(OSError, ValueError):  # a document's text need not be a possible path
        path = Path(given).expanduser() if os.fspath(given).startswith("~/") else Path(given)
        matches = [path] if path.exists() else map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
        for match in matches if given else ():
            yield from filter(Path.is_file, match.rglob("*") if match.is_dir() else [match])


def check_file_name(path: str) -> None:
    """Refuses a name that a finished file must not be renamed to."""
    if not name_of(path) or files(path).isdir(path):
        raise InputError(f"Cannot write {path or 'to an empty name'}: it is a folder. Give a file name.")
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"Cannot write {path}: it is a device or a pipe. Give a file name.")


@contextmanager
def atomic_file(destination: Location) -> Iterator[Path]:
    """Yields a local path to write, with the destination's name. It replaces the destination on success.

    Enter it before the slow work, so that an unwritable place is reported at once.
    """
    path = os.fspath(destination)
    system, folder = files(path), folder_of(path)
    with writing(path):
        check_file_name(path)
        system.makedirs(folder)
        with scratch(path) as staging:
            staged = Path(staging, name_of(path))
            yield staged
            if not is_remote(path):
                staged.replace(path)
                return
            uploaded = join(folder, name_of(staging))
            try:
                system.copy(str(staged), uploaded)
                system.rename(uploaded, path, overwrite=True)
            finally:
                _remove(uploaded)


def write_bytes(path: Location, content: bytes) -> None:
    """Replaces the file or, after a failure or a kill, leaves it as it was."""
    with atomic_file(path) as staged:
        staged.write_bytes(content)


def discard(path: Location, *, keep_file: bool = False) -> None:
    """Removes a file, if it exists, and whatever killed writes of it have left."""
    for name in list_names(folder_of(path)):
        if name.startswith(_unfinished(path)) or (name == name_of(path) and not keep_file):
            _remove(join(folder_of(path), name))


def scratch(output: Location) -> AbstractContextManager[str]:
    """A temporary folder. It is beside a local output, as the system's is often small or held in memory."""
    beside = None if is_remote(output) else folder_of(output)
    return tempfile.TemporaryDirectory(prefix=_unfinished(output), dir=beside, ignore_cleanup_errors=True)


def _unfinished(path: Location) -> str:
    return f".tmp-{name_of(path)[:50]}-"


def _remove(path: str) -> None:
    with suppress(OSError), _os_errors():
        (files(path).rmtree if files(path).isdir(path) else files(path).remove)(path)


@contextmanager
def staged(folder: str, names: list[str], replaced: re.Pattern[str], shown: str) -> Iterator[str]:
    """Yields a hidden folder to write in. On success the files in `names` move to `folder`, in order.

    Args:
        names: May be filled in while writing.
        replaced: Matches the names of the files in `folder` that are an earlier output.
        shown: What messages call the output.
    """
    system, staging = files(folder), join(folder, _STAGING + uuid.uuid4().hex[:12])
    with writing(shown):
        existed = exists(folder)
        system.makedirs(folder)
        try:
            _remove_abandoned(folder)
            with _lock(staging):
                system.makedirs(old := join(staging, "earlier"))
                system.makedirs(new := join(staging, "new"))
                yield new
                with _lock(join(folder, ".tmp-moving")):
                    earlier = filter(replaced.fullmatch, list_names(folder))
                    moves = [(join(folder, name), join(old, name)) for name in earlier]
                    moves += [(join(new, name), join(folder, name)) for name in names]
                    _move_all(moves)
        finally:
            _remove(staging)
            if not existed and not is_remote(folder):
                with suppress(OSError):
                    Path(folder).rmdir()  # only if it is empty


def _remove_abandoned(folder: str) -> None:
    """What a killed run leaves is large and hidden. A running one holds its lock."""
    for name in [] if is_remote(folder) else list_names(folder):
        if name.startswith(_STAGING) and not name.endswith(".lock"):
            with suppress(OSError), _lock(join(folder, name), timeout=0):
                _remove(join(folder, name))


@contextmanager
def _lock(path: str, timeout: float = -1) -> Iterator[None]:
    from filelock import FileLock

    if is_remote(path):  # object stores have no locks
        yield
        return
    with FileLock(f"{path}.lock", timeout):
        try:
            yield
        finally:
            _remove(f"{path}.lock")


def _move_all(moves: list[tuple[str, str]]) -> None:
    """Makes every move or, after a failure or Ctrl-C, none."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            files(source).rename(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not exists(source):
                files(source).rename(target, source)
        raise


def versions(names: Iterable[str]) -> dict[int, str]:
    """The names that TF Serving takes for versions, by number."""
    return {int(name): name for name in names if re.fullmatch("[0-9]{1,18}", name)}


def claims(names: Iterable[str]) -> list[int]:
    """The numbers of uploads that are under way or were cut short."""
    return [int(match[1]) for match in map(_CLAIM.match, names) if match]


def check_destination(base: Location) -> None:
    """Raises now what `publish` would raise after the training. Leaves nothing behind."""
    with writing(f"a model under {base}"):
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
    """Has `write` fill a local folder, which then appears under `base` as the next numbered version."""
    check_destination(base)
    with writing(f"a model under {base}"):
        files(base).makedirs(base)
        with tempfile.TemporaryDirectory(prefix=".tmp-", dir=None if is_remote(base) else base) as staging:
            # A temporary directory is private to its owner, and a server may run as someone else.
            version = Path(staging, "version")
            version.mkdir()
            write(version)
            return _upload(version, base) if is_remote(base) else _rename(version, base)


def _next_number(base: Location) -> int:
    names = list_names(base)
    return max([0, *versions(names), *claims(names)]) + 1


def _rename(version: Path, base: Location) -> str:
    """A rename is atomic, and fails if another export has just taken the number."""
    while True:
        try:
            return str(version.rename(Path(base, str(_next_number(base)))))
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise


def _upload(local: Path, base: Location) -> str:
    """Object stores cannot rename or lock. An export announces its number, and yields to any rival it sees.

    The graph goes last, because the server loads a graph whose variables are still missing.
    """
    contents = sorted(filter(Path.is_file, local.rglob("*")), key=lambda path: path.name == GRAPH_FILE)
    while True:
        number = _next_number(base)
        version = join(base, str(number))
        with _marker(base, f".upload-{number}-{uuid.uuid4().hex}"):
            if claims(list_names(base)).count(number) == 1 and number not in versions(list_names(base)):
                try:
                    for file in contents:
                        target = join(version, file.relative_to(local).as_posix())
                        files(base).makedirs(folder_of(target))
                        files(base).copy(str(file), target)
                except BaseException:
                    _remove(version)
                    raise
                return version
        time.sleep(random.SystemRandom().uniform(0, 0.5))


@contextmanager
def _marker(base: Location, name: str) -> Iterator[None]:
    """Keeps a small object under `base` while the block runs."""
    files(base).makedirs(base)
    with files(base).GFile(join(base, name), "w") as file:
        file.write(name)
    try:
        yield
    finally:
        files(base).remove(join(base, name))
