"""Telling which paths hold TFRecords, and whether they are a packed folder's."""

import os
import re
from pathlib import Path

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Role
from nsl_nodenet.records.folder import PackedFolder
from nsl_nodenet.records.manifest import MANIFEST, has_manifest
from nsl_nodenet.records.options import PART_WORDS
from nsl_nodenet.records.tfrecord import starts_with_record

_RECORD_NAME = re.compile(r"[^.].*\.(tfr|tfrec|tfrecords?)(\.gz)?(-[0-9]+-of-[0-9]+)?(\.gz)?", re.IGNORECASE)
_ROLE_OF = {word: role for role, words in PART_WORDS.items() for word in words.split()}


def role_by_name(path: str) -> Role | None:
    """What a name like `test_examples.tfr` says of the records in the file."""
    words = re.findall("[a-z]+", storage.name_of(path).lower())
    return next((_ROLE_OF[word] for word in reversed(words) if word in _ROLE_OF), None)


def is_packed_folder(path: storage.Location) -> bool:
    """Whether `pack` wrote this folder, so that `PackedGraph` can stream it."""
    return has_manifest(os.fspath(path))


def is_records(path: storage.Location) -> bool:
    """Whether this is a TFRecord file, a packed folder, or a folder of TFRecords or with training ones.

    A glob goes by its first match.
    """
    path = os.fspath(path)
    with storage.reading(path):
        system = storage.files(path)
        if not system.exists(path):
            first = min(system.glob(path), default=None)
            return first is not None and system.exists(first) and is_records(first)
        if not system.isdir(path):
            return _is_record_file(path) or _is_manifest(path)
        if has_manifest(path):
            return True
        found = _record_files(path)
        others = [name for name in storage.list_names(path) if not name.startswith((".", "_"))]
    return bool(found) and (
        len(found) == len(others) or any(role_by_name(file) == Role.TRAIN for file in found)
    )


def find_records(path: storage.Locations) -> tuple[PackedFolder | None, list[str]]:
    """A packed folder with the names of the shards asked for, or else None with the paths of the files."""
    paths = []
    for found in storage.expand(path):
        if _is_manifest(found) or has_manifest(found):
            packed = PackedFolder(storage.folder_of(found) if _is_manifest(found) else found)
            paths += [storage.join(packed.path, name) for name in packed.counts]
        elif not storage.files(found).isdir(found):
            paths.append(found)
        elif inside := _record_files(found):
            paths += inside
        else:
            raise InputError(f"{found} holds no TFRecord files and no {MANIFEST}. Check the path.")
    paths = list(dict.fromkeys(paths))
    folders, names = set(map(storage.folder_of, paths)), list(map(storage.name_of, paths))
    if len(folders) == 1 and has_manifest(folder := folders.pop()):
        packed = PackedFolder(folder)
        if set(names) <= set(packed.counts):
            return packed, names
    return None, paths


def _is_manifest(path: str) -> bool:
    return storage.name_of(path) == MANIFEST and has_manifest(storage.folder_of(path))


def _is_record_file(path: str) -> bool:
    if not storage.is_remote(path) and not Path(path).is_file():
        return False  # looking into a pipe would use up its first bytes
    return bool(_RECORD_NAME.fullmatch(storage.name_of(path))) or starts_with_record(path)


def _record_files(folder: str) -> list[str]:
    """Training files first, so that node order does not depend on what the others are called."""
    with storage.reading(folder):
        paths = [
            storage.join(folder, name) for name in storage.list_names(folder) if not name.startswith(".")
        ]
        found = [path for path in paths if not storage.files(path).isdir(path) and _is_record_file(path)]
    return sorted(found, key=lambda path: role_by_name(path) or Role.TRAIN)
