"""Finding a model's version folder and checking it, before TensorFlow is asked to load it."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Schema
from nsl_nodenet.serving import layout, storage
from nsl_nodenet.serving.inputs import Input


@dataclass(frozen=True)
class StoredModel:
    """A version folder whose files match its card."""

    path: str
    card: dict[str, Any]
    schema: Schema
    classes: tuple[str, ...]
    multi: bool
    inputs: tuple[Input, ...]


def open_model(location: storage.Location) -> StoredModel:
    """`location` is a version folder, or the folder above, which means its highest version."""
    try:
        folder = _version_folder(os.fspath(location))
    except OSError as error:
        raise InputError(f"Cannot read the model at {location}: {error.strerror or error}.") from error
    try:
        card = json.loads(_read(folder, layout.CARD_FILE))
        if card["format_version"] > layout.FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {card['format_version']}, and this release reads up to "
                f"{layout.FORMAT_VERSION}. Upgrade with: pip install --upgrade nsl-nodenet"
            )
        for name, digest in card["sha256"].items():
            if hashlib.sha256(_read(folder, name)).hexdigest() != digest:
                raise _damaged(folder, f"{name} has changed since the export")
        inputs = tuple(
            Input(entry["name"], entry.get("ids"), entry.get("values")) for entry in card["inputs"]
        )
        schema = Schema.from_json(card["schema"])
        return StoredModel(folder, card, schema, tuple(card["classes"]), card["multi_label"], inputs)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(folder, f"{layout.CARD_FILE} is not a model card") from error


def _version_folder(location: str) -> str:
    names = storage.list_names(location)
    if layout.CARD_FILE in names:
        return location
    if layout.GRAPH_FILE in names:
        raise InputError(
            f"{location} has no {layout.CARD_FILE}: it is damaged, or a SavedModel from another tool. "
            "Give a folder that `nsl-nodenet train` wrote."
        )
    versions, uploading = storage.versions(names), storage.claims(names)
    finished = [number for number in versions if number not in uploading]
    if finished:
        return storage.join(location, versions[max(finished)])
    message = f"There is no model at {location}. Give the folder that `nsl-nodenet train` printed"
    if Path(location).is_file():
        raise InputError(f"{message}, not a file. In a command, the model comes before the documents.")
    below = [] if storage.is_remote(location) else sorted(Path(location).glob(f"*/[0-9]*/{layout.CARD_FILE}"))
    raise InputError(message + (f", such as {below[0].parents[1]}." if below else "."))


def _read(folder: str, name: str) -> bytes:
    try:
        return storage.read_bytes(storage.join(folder, name))
    except OSError as error:
        raise _damaged(folder, f"cannot read {name} ({error.strerror or error})") from error


def _damaged(folder: str, reason: str) -> InputError:
    return InputError(
        f"The model at {folder} is damaged: {reason}. Copy the whole folder again, or give another version."
    )
