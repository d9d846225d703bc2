"""Reading a Model from a version folder. Large arrays are mapped, so only the rows in use are read."""

import json
import math
import mmap
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nsl_nodenet import storage
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Schema
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.card import blaming, damaged, read_card, version_folder
from nsl_nodenet.serving.decisions import Decisions
from nsl_nodenet.serving.drift import Usual
from nsl_nodenet.serving.inputs import Input
from nsl_nodenet.serving.known import KnownDocuments
from nsl_nodenet.serving.link_network import LinkNetwork
from nsl_nodenet.serving.links import LinkTable
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network

_MAPPED_FROM_BYTES = 2**22


def load(path: storage.Location, *, in_memory: bool = False) -> Model:
    """Opens a version folder, or the highest version in the folder above.

    Args:
        in_memory: Reads large arrays whole, so that the model no longer depends on its files.
    """
    folder = version_folder(path)
    card = read_card(folder)

    @cache
    def read(name: str) -> Any:
        with blaming(folder, name):
            return _contents(storage.join(folder, name), in_memory)

    with blaming(folder, layout.CARD_FILE):
        schema = Schema.from_json(card["schema"])
        parts = (_format_1 if card["format_version"] == 1 else _format_2)(folder, card, read)
        encoder = Encoder.from_files(lambda name: bytes(read(layout.EXTRA + name)), schema.columns)
        facts = {"classes": tuple(card["classes"]), "multi": card["multi_label"]}
        return Model(
            schema, encoder, temperature=card["temperature"], card=card, path=folder, **facts, **parts
        )


def _format_2(folder: str, card: dict[str, Any], read: Callable[[str], Any]) -> dict[str, Any]:
    stored = json.loads(bytes(read(layout.MODEL_FILE)))
    for key, value in stored["facts"].items():
        if card[key] != value:
            raise damaged(folder, f"{key!r} in {layout.CARD_FILE} has changed since the export")

    def array(name: str) -> np.ndarray:
        place = stored["arrays"][name]
        flat = np.frombuffer(read(place["file"]), place["dtype"], math.prod(place["shape"]), place["offset"])
        return flat.reshape(place["shape"])

    layers = tuple((array(f"kernel/{depth}"), array(f"bias/{depth}")) for depth in range(stored["layers"]))
    return {
        "network": Network(layers) if layers else _saved_network(folder, card),
        "links": stored["links"] and _link_table(stored["links"], array, card["multi_label"]),
        "known": KnownDocuments.from_files(lambda name: read(layout.EXTRA + name))
        if stored["known"]
        else None,
        "decisions": Decisions.from_json(stored["decisions"]),
        "usual": stored["usual"] and Usual.from_json(stored["usual"]),
    }


def _format_1(folder: str, card: dict[str, Any], read: Callable[[str], Any]) -> dict[str, Any]:
    """Its weights and its classes are kept only by the SavedModel."""
    from nsl_nodenet.serving.keras_network import has_classes

    if not has_classes(bytes(read(layout.GRAPH_FILE)), card["classes"]):
        raise damaged(folder, f"'classes' in {layout.CARD_FILE} has changed since the export")
    return {"network": _saved_network(folder, card)}


def _saved_network(folder: str, card: dict[str, Any]) -> Network:
    from nsl_nodenet.serving.keras_network import network_from_saved_model

    inputs = tuple(Input(entry["name"], entry.get("ids"), entry.get("values")) for entry in card["inputs"])
    return network_from_saved_model(folder, inputs)


def _link_table(stored: dict[str, Any], array: Callable[[str], np.ndarray], multi: bool) -> LinkTable:
    hashes = array("links/hashes")
    buffers = (pa.py_buffer(array(f"links/key_{part}")) for part in ("ends", "bytes"))
    keys = pa.LargeStringArray.from_buffers(len(hashes), *buffers)
    network = LinkNetwork({name: array(f"link_network/{name}") for name in stored["weights"]}, multi)
    return LinkTable(
        keys, hashes, array("links/positions"), array("links/rows"), stored["inside"], stored["form"], network
    )


def _contents(path: str, in_memory: bool) -> Any:
    if in_memory or storage.is_remote(path) or Path(path).stat().st_size < _MAPPED_FROM_BYTES:
        return storage.read_bytes(path)
    with Path(path).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
