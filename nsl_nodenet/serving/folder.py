"""Writing a Model into a version folder, beside its SavedModel. `loading` reads it back."""

import json
import mmap
import platform
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from nsl_nodenet.serving import layout
from nsl_nodenet.serving.card import checksum
from nsl_nodenet.serving.inputs import model_inputs
from nsl_nodenet.serving.model import Model
from nsl_nodenet.version import __version__

_ALIGNMENT = 64


def write_model(model: Model, folder: Path, versions: Mapping[str, str]) -> None:
    """Writes all that predicting needs, and then the card. Call it once the SavedModel is there.

    Args:
        versions: Of the libraries that wrote the SavedModel.
    """
    (folder / layout.EXTRA).mkdir(exist_ok=True)
    files = {layout.EXTRA + name: content for name, content in model.encoder.files().items()}
    facts = {
        "classes": list(model.classes),
        "multi_label": bool(model.multi),
        "temperature": float(model.temperature),
        "schema": model.schema.to_json(),
    }
    links = model.links
    stored = {
        "facts": facts,
        "layers": len(model.network.layers),
        "links": links
        and {"inside": links.inside, "form": links.form, "weights": list(links.network.weights)},
        "known": model.known is not None,
        "decisions": asdict(model.decisions),
        "usual": model.usual and asdict(model.usual),
        "arrays": _write_arrays(_arrays(model), folder),
    }
    files[layout.MODEL_FILE] = json.dumps(stored).encode()
    for name, content in files.items():
        (folder / name).write_bytes(content)

    saved = [
        path.relative_to(folder).as_posix() for path in (*folder.glob("*.pb"), *folder.glob("variables/*"))
    ]
    names = sorted([*files, *saved, layout.ARRAYS_FILE])
    card = model.card | facts
    card |= {
        "format_version": layout.FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"nsl_nodenet": __version__, **versions, "python": platform.python_version()},
        "inputs": [
            {"column": spec.name, "name": name} | dict(zip(("ids", "values"), compact, strict=False))
            for spec, name, compact in model_inputs(model)
        ],
        "crc32c": {name: checksum("crc32c", str(folder / name)) for name in names},
    }
    text = json.dumps(card, indent=2, ensure_ascii=False) + "\n"
    (folder / layout.CARD_FILE).write_text(text, encoding="utf-8", errors="backslashreplace")


def _arrays(model: Model) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for depth, (kernel, bias) in enumerate(model.network.layers):
        arrays |= {f"kernel/{depth}": kernel, f"bias/{depth}": bias}
    if (links := model.links) is not None:
        _, ends, letters = links.keys.buffers()
        arrays |= {
            "links/key_ends": np.frombuffer(ends, np.int64, len(links.keys) + 1),
            "links/key_bytes": np.frombuffer(letters, np.uint8),
            "links/hashes": links.hashes,
            "links/positions": links.positions,
            "links/rows": links.rows,
        }
        arrays |= {f"link_network/{name}": weights for name, weights in links.network.weights.items()}
    if model.known is not None:
        arrays |= {f"known/{name}": values for name, values in vars(model.known).items()}
    return arrays


def _write_arrays(arrays: Mapping[str, np.ndarray], folder: Path) -> dict[str, dict[str, Any]]:
    """Where each array's bytes are. Those that the SavedModel's variables hold are not written again."""
    places = {}
    with (folder / layout.ARRAYS_FILE).open("wb") as file:
        for name, given in arrays.items():
            array = np.asarray(given, order="C")
            holder, offset = layout.VARIABLES_FILE, _find(array, folder / layout.VARIABLES_FILE)
            if offset < 0:
                file.write(bytes(_ALIGNMENT - file.tell() % _ALIGNMENT))
                holder, offset = layout.ARRAYS_FILE, file.tell()
                file.write(array.data)
            places[name] = {"file": holder, "offset": offset, "dtype": array.dtype.str, "shape": array.shape}
    return places


def _find(array: np.ndarray, path: Path) -> int:
    """Where the file holds the array, aligned as fast products need it, or -1."""
    if not path.exists() or array.dtype.kind != "f" or not array.size:
        return -1
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        offset = contents.find(array.data)
    return offset if offset % array.itemsize == 0 else -1
