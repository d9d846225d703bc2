"""NumPy's .npz and .npy files. Pickled members are never loaded."""

import zipfile
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph
from nsl_nodenet.readers.files import InputFile, check_zip_size, reading
from nsl_nodenet.readers.matrices import checked_csr, matrix_graph, published_roles, with_array_edges

_DAMAGE = (ValueError, TypeError, KeyError, IndexError, MemoryError, zipfile.BadZipFile, zlib.error)
_FEATURES = ("attr", "attr_matrix", "node_features", "features", "x")
_EDGES = ("adj", "adj_matrix", "edges", "edge_index")
_LABELS = ("labels", "node_labels", "y")
_SPLITS = (
    ("idx_train", "idx_val", "idx_test"),
    ("train_masks", "val_masks", "test_masks"),
    ("train_mask", "val_mask", "test_mask"),
)


def read_array(file: InputFile) -> Any:
    """The one array of a .npy file, or the one matrix that `scipy.sparse.save_npz` wrote."""
    check_zip_size(file)
    with reading(file.name, *_DAMAGE):
        if file.format == "npy":
            return np.lib.format.open_memmap(file.path, mode="r")
        matrix = sparse.load_npz(file.path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix


def read_npz(file: InputFile, directed: bool) -> Graph:
    if file.format == "npy":
        return replace(matrix_graph(np.array(read_array(file)), None, file.name), name=file.stem)
    check_zip_size(file)
    with reading(file.name, *_DAMAGE), file.path.open("rb") as stream:
        arrays: Any = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        features = read_array(file) if "format" in arrays else _first(arrays, _FEATURES)
        if features is None:
            raise InputError(
                f"{file.name} holds no features, only {', '.join(arrays.files[:12]) or 'nothing'}. Save them "
                "as node_features, or as attr_data, attr_indices, attr_indptr and attr_shape."
            )
        graph = matrix_graph(features, _first(arrays, _LABELS), file.name)
        if (edges := _first(arrays, _EDGES)) is not None:
            graph = with_array_edges(graph, edges, directed, file.name)
        for keys in _SPLITS:
            if all(key in arrays for key in keys):
                # Several published splits come as one row each; the first is used.
                parts = (np.atleast_2d(arrays[key])[0] for key in keys)
                masks = (part.astype(bool) if "mask" in keys[0] else part for part in parts)
                graph = replace(graph, roles=published_roles(graph.node_count, *masks))
    return replace(graph, name=file.stem)


def _first(arrays: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in arrays:
            return arrays[key]
        if f"{key}_indptr" in arrays:
            return checked_csr(*(arrays[f"{key}_{part}"] for part in ("data", "indices", "indptr", "shape")))
    return None
