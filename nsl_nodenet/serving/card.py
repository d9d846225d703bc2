"""Finding a model's version folder, and checking its files against its card."""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import google_crc32c

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.serving import layout

# By the card's key. Format 2 has large arrays, and CRC32C is ten times as fast.
_CHECKSUMS: dict[str, Any] = {"sha256": hashlib.sha256, "crc32c": google_crc32c.Checksum}


def version_folder(location: storage.Location) -> str:
    """`location` itself if it is a version folder, or else the highest version inside it."""
    with storage.reading(location):
        names = storage.list_names(location)
    if layout.CARD_FILE in names:
        return os.fspath(location)
    if layout.GRAPH_FILE in names:
        raise InputError(
            f"{location} has no {layout.CARD_FILE}: it is damaged, or a SavedModel from another tool. "
            "Give a folder that `nsl-nodenet train` wrote."
        )
    if versions := finished_versions(names):
        return storage.join(location, versions[max(versions)])
    message = f"There is no model at {location}. Give the folder that `nsl-nodenet train` printed"
    if Path(location).is_file():
        raise InputError(f"{message}, not a file. If you give documents too, the model comes before them.")
    below = [] if storage.is_remote(location) else sorted(Path(location).glob(f"*/[0-9]*/{layout.CARD_FILE}"))
    raise InputError(message + (f", such as {below[0].parents[1]}." if below else "."))


def finished_versions(names: list[str]) -> dict[int, str]:
    """The version folders among `names`, by number, without those still being uploaded."""
    uploading = storage.claims(names)
    return {number: name for number, name in storage.versions(names).items() if number not in uploading}


def read_card(folder: str) -> dict[str, Any]:
    """The card of a version folder whose files are as the export wrote them."""
    with blaming(folder, layout.CARD_FILE):
        card: dict[str, Any] = json.loads(storage.read_bytes(storage.join(folder, layout.CARD_FILE)))
        if card["format_version"] > layout.FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {card['format_version']}, and this release reads up to "
                f"{layout.FORMAT_VERSION}. Upgrade with: pip install --upgrade nsl-nodenet"
            )
        algorithm = "sha256" if card["format_version"] == 1 else "crc32c"
        for name, digest in card[algorithm].items():
            with blaming(folder, name):
                if checksum(algorithm, storage.join(folder, name)) != digest:
                    raise damaged(folder, f"{name} has changed since the export")
    return card


def checksum(algorithm: str, path: str) -> str:
    digest = _CHECKSUMS[algorithm]()
    with io.BytesIO(storage.read_bytes(path)) if storage.is_remote(path) else Path(path).open("rb") as file:
        while block := file.read(2**18):
            digest.update(block)
    return bytes(digest.digest()).hex()


@contextmanager
def blaming(folder: str, name: str) -> Iterator[None]:
    """Reports a failure to read or understand a file as damage to it."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise damaged(folder, f"cannot read {name} ({error.strerror or error})") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(folder, f"{name} is not as the export wrote it") from error


def damaged(folder: str, reason: str) -> InputError:
    return InputError(
        f"The model at {folder} is damaged: {reason}. Copy the whole folder again, or give another version."
    )
