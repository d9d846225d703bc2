"""The file that describes a packed folder. It is written last, so a folder that has one is whole."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import EdgeCounts, Schema
from nsl_nodenet.records import storage
from nsl_nodenet.version import __version__

MANIFEST = "manifest.json"
FORMAT = "nsl-nodenet-records"
FORMAT_VERSION = 1
FILE_GROUPS = ("train", "validation", "test")
SHARD_NAME = re.compile(rf"({'|'.join(FILE_GROUPS)})-[0-9]{{5,}}-of-[0-9]{{5,}}\.tfr(\.gz)?")


@dataclass(frozen=True)
class Manifest:
    """Nothing here depends on which class a held-out node is in.

    Attributes:
        features: For each column, the feature that holds it, or a sparse matrix's indices and values.
        feature_bytes: What the columns take in memory.
        role_counts: Nodes by role, in lower case.
        shards: For each of `FILE_GROUPS`, the number of records by file name.
    """

    name: str
    schema: Schema
    features: list[list[str]]
    feature_bytes: int
    classes: list[str]
    multi_label: bool
    directed: bool
    edge_counts: EdgeCounts
    max_neighbors: int | None
    split_method: str
    role_counts: dict[str, int]
    shards: dict[str, dict[str, int]]

    @property
    def node_count(self) -> int:
        return sum(self.role_counts.values())

    def write(self, folder: str) -> None:
        stored = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
        with storage.files(folder).GFile(storage.join(folder, MANIFEST), "wb") as stream:
            stream.write(json.dumps(stored | asdict(self), indent=1).encode() + b"\n")


def has_manifest(folder: str) -> bool:
    """Whether the folder has a manifest of ours, of any version and even if it is cut short."""
    path = storage.join(folder, MANIFEST)
    if not storage.files(path).exists(path):
        return False
    with storage.reading(path), storage.files(path).GFile(path, "rb") as stream:
        return f'"{FORMAT}"'.encode() in stream.read()


def read_manifest(folder: str) -> Manifest:
    path = storage.join(folder, MANIFEST)
    with storage.reading(path), storage.files(path).GFile(path, "rb") as stream:
        text = stream.read()
    try:
        stored = json.loads(text)
        if stored["format_version"] <= FORMAT_VERSION:
            return _from_json(stored)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Copy it again, or pack again.") from error
    raise InputError(
        f"{folder} is in records format {stored['format_version']}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade with: pip install --upgrade nsl-nodenet"
    )


def _from_json(stored: dict[str, Any]) -> Manifest:
    values = {name: stored[name] for name in Manifest.__dataclass_fields__}
    values["schema"] = Schema.from_json(stored["schema"])
    values["edge_counts"] = EdgeCounts(**stored["edge_counts"])
    for group in FILE_GROUPS:
        if not all(map(SHARD_NAME.fullmatch, stored["shards"][group])):
            raise ValueError(f"a {group} shard has a name that packing never gives")
    return Manifest(**values)
