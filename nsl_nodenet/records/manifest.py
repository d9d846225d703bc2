"""The files beside a packed folder's shards. The manifest is written last, and makes it whole."""

import io
import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

import google_crc32c
import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import EdgeCounts, Graph, Schema
from nsl_nodenet.graph.references import References
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.version import __version__

MANIFEST = "manifest.json"
EXTRAS = "extras.npz"
FORMAT = "nsl-nodenet-records"
FORMAT_VERSION = 2
FILE_GROUPS = ("train", "validation", "test")
SHARD_NAME = re.compile(rf"({'|'.join(FILE_GROUPS)})-[0-9]{{5,}}-of-[0-9]{{5,}}\.tfr(\.gz)?")
OWN_FILE = re.compile("|".join([SHARD_NAME.pattern, re.escape(MANIFEST), re.escape(EXTRAS)]))


@dataclass(frozen=True)
class Manifest:
    """Nothing here depends on which class a held-out node is in.

    Attributes:
        features: For each column, the feature that holds it, or a sparse matrix's indices and values.
        feature_bytes: What the columns take in memory.
        role_counts: Nodes by role, in lower case.
        shards: For each of `FILE_GROUPS`, the number of records by file name.
        extras_checksum: The CRC32C of `EXTRAS`, if the graph has what that file holds.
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
    # Format 1 lacks these.
    time_column: str | None = None
    notes: list[str] = field(default_factory=list)
    extras_checksum: int | None = None

    @property
    def node_count(self) -> int:
        return sum(self.role_counts.values())

    def write(self, folder: str) -> None:
        stored = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
        storage.write_bytes(
            storage.join(folder, MANIFEST), json.dumps(stored | asdict(self), indent=1).encode()
        )


def has_manifest(folder: str) -> bool:
    """Whether the folder has a manifest of ours, of any version and even if it is cut short."""
    path = storage.join(folder, MANIFEST)
    with storage.reading(path):
        return storage.exists(path) and f'"{FORMAT}"'.encode() in storage.read_bytes(path)


def read_manifest(folder: str) -> Manifest:
    path = storage.join(folder, MANIFEST)
    with storage.reading(path):
        text = storage.read_bytes(path)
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
    values = {name: stored[name] for name in Manifest.__dataclass_fields__ if name in stored}
    values["schema"] = Schema.from_json(stored["schema"])
    values["edge_counts"] = EdgeCounts(**stored["edge_counts"])
    for group in FILE_GROUPS:
        if not all(map(SHARD_NAME.fullmatch, stored["shards"][group])):
            raise ValueError(f"a {group} shard has a name that packing never gives")
    return Manifest(**values)


def write_extras(graph: Graph, folder: str) -> int | None:
    """Stores what NSL's records have no place for, by row of the source. Returns the file's checksum."""
    stored: dict[str, Any] = {} if graph.times is None else {"times": graph.times}
    patterns = {"citations": graph.citations}
    if graph.link_ids is not None:
        stored["link_ids"], stored["link_ids_offsets"] = arrays.unpack(arrays.from_list(graph.link_ids))
    if outside := graph.references:
        patterns |= {"cites": outside.cites, "cited_by": outside.cited_by}
        stored["outside_ids"], stored["outside_ids_offsets"] = arrays.unpack(
            outside.ids.cast(pa.large_binary())
        )
    for name, matrix in patterns.items():
        if matrix is not None:
            stored |= {name: matrix.indices, f"{name}_offsets": matrix.indptr}
    if not stored:
        return None
    archive = io.BytesIO()
    np.savez(archive, **stored)
    storage.write_bytes(storage.join(folder, EXTRAS), content := archive.getvalue())
    return int(google_crc32c.value(content))


def read_extras(manifest: Manifest, folder: str) -> dict[str, Any]:
    """The fields of a `Graph` that `write_extras` stored."""
    if manifest.extras_checksum is None:
        return {}
    path = storage.join(folder, EXTRAS)
    with storage.reading(path):
        content = storage.read_bytes(path) if storage.exists(path) else b""
    if google_crc32c.value(content) != manifest.extras_checksum:
        raise InputError(f"{path} is missing or damaged. Copy it again, or pack again.")
    stored = np.load(io.BytesIO(content))

    def pattern(name: str, width: int) -> sparse.csr_array:
        columns, offsets = stored[name], stored[f"{name}_offsets"]
        return sparse.csr_array((np.ones(len(columns), bool), columns, offsets), (len(offsets) - 1, width))

    def strings(name: str) -> pa.Array:
        return arrays.from_buffer(stored[name], stored[f"{name}_offsets"]).cast(pa.large_string())

    found = {"times": stored.get("times")}
    if "citations" in stored:
        found["citations"] = pattern("citations", manifest.node_count)
    if "link_ids" in stored:
        found["link_ids"] = np.array(strings("link_ids").to_pylist(), object)
    if "outside_ids" in stored:
        ids = strings("outside_ids")
        found["references"] = References(ids, pattern("cites", len(ids)), pattern("cited_by", len(ids)))
    return found
