"""Reading a Model from a version folder. Large arrays are mapped, so only the rows in use are read."""

import json
import math
import mmap
from collections.abc import Callable
from dataclasses import fields, replace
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
from nsl_nodenet.serving.inputs import model_inputs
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
        encoder = Encoder.from_files(lambda name: bytes(read(layout.EXTRA + name)), schema.columns)
        facts = (tuple(card["classes"]), card["multi_label"], card["temperature"])
        model = Model(schema, encoder, Network(()), *facts, card=card, path=folder)
        if card["format_version"] > 1:
            model = _with_stored_parts(model, folder, read)
        return model if model.network.layers else _with_saved_network(model, folder)


def _with_stored_parts(model: Model, folder: str, read: Callable[[str], Any]) -> Model:
    stored = json.loads(bytes(read(layout.MODEL_FILE)))
    for key, value in stored["facts"].items():
        if model.card[key] != value:
            raise damaged(folder, f"{key!r} in {layout.CARD_FILE} has changed since the export")

    def array(name: str) -> np.ndarray:
        place = stored["arrays"][name]
        flat = np.frombuffer(read(place["file"]), place["dtype"], math.prod(place["shape"]), place["offset"])
        return flat.reshape(place["shape"])

    layers = [(array(f"kernel/{depth}"), array(f"bias/{depth}")) for depth in range(stored["layers"])]
    known = (array(f"known/{each.name}") for each in fields(KnownDocuments))
    return replace(
        model,
        network=Network(layers),
        links=stored["links"] and _link_table(stored["links"], array, model.multi),
        known=KnownDocuments(*known) if stored["known"] else None,
        decisions=Decisions.from_json(stored["decisions"]),
        usual=stored["usual"] and Usual(**stored["usual"]),
    )


def _with_saved_network(model: Model, folder: str) -> Model:
    """Only the SavedModel holds a user's own network, and the weights of format 1."""
    from nsl_nodenet.serving.keras_network import agrees_with, load_saved_model, network_in

    saved = load_saved_model(folder)
    model = replace(model, network=network_in(saved, model_inputs(model)))
    if model.card["format_version"] == 1 and not agrees_with(saved, model):  # its card has no checked copy
        raise damaged(folder, f"{layout.CARD_FILE} has changed since the export")
    return model


def _link_table(stored: dict[str, Any], array: Callable[[str], np.ndarray], multi: bool) -> LinkTable:
    hashes = array("links/hashes")
    buffers = (pa.py_buffer(array(f"links/key_{part}")) for part in ("ends", "bytes"))
    keys = pa.LargeStringArray.from_buffers(len(hashes), *buffers)
    network = LinkNetwork({name: array(f"link_network/{name}") for name in stored["weights"]}, multi)
    return LinkTable(
        keys, hashes, array("links/positions"), array("links/rows"), stored["inside"], stored["form"], network
    )


def _contents(path: str, in_memory: bool) -> Any:
    if storage.is_remote(path) or (size := Path(path).stat().st_size) < _MAPPED_FROM_BYTES:
        return storage.read_bytes(path)
    with Path(path).open("rb") as file:
        if not in_memory:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        # These pages go back to the system when a server drops the model. malloc would keep them.
        file.readinto(copy := mmap.mmap(-1, size))
        return copy
