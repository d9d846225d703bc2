"""Planetoid's `ind.NAME.*` files (Yang et al. 2016): Python 2 pickles, opened without running their code."""

import collections
import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph
from nsl_nodenet.readers.files import PLANETOID_FILE, InputFile, reading
from nsl_nodenet.readers.limits import MAX_NODES, check_limit
from nsl_nodenet.readers.matrices import checked_csr
from nsl_nodenet.readers.npz import array_graph

_PARTS = ("y", "tx", "ty", "allx", "ally", "graph", "test.index")
_VALIDATION_NODES = 500


class _StoredMatrix:
    """Takes a pickled csr_matrix's fields, so that they can be checked before SciPy indexes with them."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    _shape: tuple[int, int]


def _empty_array(*_: Any) -> np.ndarray:
    """Stands for NumPy's `_reconstruct`: the pickle's next step sets the shape, type and contents."""
    return np.empty(0)


_ALLOWED = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): None,  # only ever an argument of `_reconstruct`
    ("numpy", "_reconstruct"): _empty_array,
    ("scipy", "csr_matrix"): _StoredMatrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = (module.partition(".")[0], name)
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which no Planetoid file does")
        return _ALLOWED[key]


_DAMAGE = (pickle.UnpicklingError, ValueError, TypeError, AttributeError, LookupError, MemoryError)


def _load(file: InputFile) -> Any:
    with reading(file.name, *_DAMAGE), file.path.open("rb") as stream:
        if file.name.endswith(".index"):
            return np.array(stream.read().split(), np.int64)
        loaded = _DataUnpickler(stream, encoding="latin1").load()
        if isinstance(loaded, _StoredMatrix):
            return checked_csr(loaded.data, loaded.indices, loaded.indptr, loaded._shape)
        return loaded


def read_planetoid(files: Sequence[InputFile], directed: bool) -> Graph:
    """Reads all of a data set's files, or those beside any one of them."""
    matches = [(PLANETOID_FILE.fullmatch(Path(file.name).name), file) for file in files]
    found = {(match[1], match[2]): file for match, file in matches if match}
    names = sorted({name for name, _ in found})
    folder = Path(files[0].name).parent
    if len(names) != 1:
        choices = " or ".join(str(folder / f"ind.{name}") for name in names or ["NAME"])
        raise InputError(f"{folder} holds {len(names)} Planetoid data sets. Give one: {choices}.")
    stem = folder / f"ind.{names[0]}"
    beside = {part: InputFile(Path(f"{stem}.{part}"), f"{stem}.{part}", "planetoid") for part in _PARTS}
    parts = {part: _load(found.get((names[0], part), beside[part])) for part in _PARTS}
    with reading(str(stem), *_DAMAGE):
        return replace(
            array_graph(_arrays(parts, str(stem)), str(stem), directed), name=f"planetoid-{names[0]}"
        )


def _arrays(parts: dict[str, Any], where: str) -> dict[str, Any]:
    test = parts["test.index"]
    rows = np.concatenate([np.arange(parts["allx"].shape[0]), test])
    count = max(int(rows.max()) + 1, len(parts["graph"]))
    check_limit(where, count, MAX_NODES, "nodes")
    # Test rows are stored permuted, and Citeseer's leave gaps: nodes without features or label.
    stored = sparse.vstack([parts["allx"], parts["tx"]]).tocoo()
    features = sparse.csr_array((stored.data, (rows[stored.row], stored.col)), (count, stored.shape[1]))
    one_hot = np.vstack([parts["ally"], parts["ty"]])
    codes = np.full(count, -1)
    codes[rows] = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)
    edges = np.array([(node, other) for node, others in parts["graph"].items() for other in others], np.int64)
    train, validation, _ = np.split(np.arange(count), np.cumsum([len(parts["y"]), _VALIDATION_NODES]))
    split = {"idx_train": train, "idx_val": validation, "idx_test": test}
    return {"x": features, "y": codes, "edges": edges.reshape(-1, 2), **split}
