"""Graphs kept as named arrays: NumPy and Matrix Market files, OGB's raw folders and PyG's Data objects.

Pickled members are never loaded.
"""

import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import PurePath
from typing import Any

import numpy as np
from pyarrow import ArrowException, csv
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Role
from nsl_nodenet.readers.files import InputFile, check_zip_size, reading
from nsl_nodenet.readers.matrices import (
    as_array,
    checked_csr,
    matrix_graph,
    with_array_edges,
)

ARRAY_FORMATS = ("npy", "npz", "mtx")
_DAMAGE = (ValueError, TypeError, KeyError, IndexError, MemoryError, zipfile.BadZipFile, zlib.error)
_FEATURES = ("attr", "attr_matrix", "node_features", "features", "x")
_EDGES = ("adj", "adj_matrix", "edges", "edge_index")
_LABELS = ("labels", "node_labels", "y")
_SPLITS = (
    ("idx_train", "idx_val", "idx_test"),
    ("train_masks", "val_masks", "test_masks"),
    ("train_mask", "val_mask", "test_mask"),
)
_OGB_FILES = {
    "x": "raw/node-feat",
    "y": "raw/node-label",
    "edges": "raw/edge",
    "years": "raw/node_year",
    "idx_train": "split/*/train",
    "idx_val": "split/*/valid",
    "idx_test": "split/*/test",
}


def read_array(file: InputFile) -> Any:
    """The one array of a .npy or Matrix Market file, or the one matrix that `scipy.sparse.save_npz` wrote."""
    check_zip_size(file)
    with reading(file.name, *_DAMAGE):
        if file.format == "npy":
            # Mapping it first refuses a header that claims more than the file holds.
            return np.array(np.lib.format.open_memmap(file.path, mode="r"))
        if file.format == "mtx":
            from scipy.io import mmread

            return mmread(BytesIO(file.path.read_bytes().removeprefix(BOM_UTF8)), spmatrix=False)
        matrix = sparse.load_npz(file.path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix


def read_npz(file: InputFile, directed: bool) -> Graph:
    if file.format != "npz":
        return matrix_graph(read_array(file), None, file.name)
    check_zip_size(file)
    with reading(file.name, *_DAMAGE), file.path.open("rb") as stream:
        arrays: Any = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        return array_graph({"x": read_array(file)} if "format" in arrays else arrays, file.name, directed)


def is_graph_data(source: Any) -> bool:
    """Whether it is laid out like PyTorch Geometric's Data."""
    return hasattr(source, "edge_index") and not hasattr(source, "columns")


def read_graph_data(data: Any, directed: bool) -> Graph:
    found = {key: getattr(data, key, None) for key in ("x", "y", "edge_index", "edge_weight", *_SPLITS[-1])}
    arrays = {key: as_array(value) for key, value in found.items() if value is not None}
    with reading("the Data object", *_DAMAGE):
        return array_graph(arrays, "the Data object", directed)


def is_ogb_folder(files: Sequence[InputFile]) -> bool:
    return any(PurePath(file.name).match("raw/num-node-list.csv*") for file in files)


def read_ogb_folder(files: Sequence[InputFile], directed: bool) -> Graph:
    """No file has a header, and nodes are row numbers. Of several splits, the first is used."""
    arrays = {}
    for key, pattern in _OGB_FILES.items():
        if file := next((file for file in files if PurePath(file.name).match(f"{pattern}.csv*")), None):
            with reading(file.name, ArrowException):
                table = csv.read_csv(file.path, csv.ReadOptions(autogenerate_column_names=True))
                columns = [cells.to_numpy() for cells in table.columns]
            arrays[key] = np.column_stack(columns) if key in ("x", "edges") or columns[1:] else columns[0]
    with reading("the OGB folder", *_DAMAGE):
        graph = array_graph(arrays, "the OGB folder", directed)
    if len(years := arrays.get("years", ())) != graph.node_count:
        return graph
    return replace(graph, times=np.asarray(years, float), time_column="node_year")


def array_graph(arrays: Any, name: str, directed: bool) -> Graph:
    """From arrays under any of their usual keys."""
    if (features := _first(arrays, _FEATURES)) is None:
        raise InputError(
            f"{name} holds no features, only {', '.join(list(arrays)[:12]) or 'nothing'}. Save them "
            "as node_features or x, or as attr_data, attr_indices, attr_indptr and attr_shape."
        )
    graph = matrix_graph(features, _first(arrays, _LABELS), name)
    count = graph.node_count
    if (edges := _first(arrays, _EDGES)) is not None:
        if "edge_index" in arrays and edges.shape[:1] == (2,):
            weights = arrays["edge_weight"] if "edge_weight" in arrays else None  # noqa: SIM401
            edges = edges.T if weights is None else sparse.coo_array((weights, tuple(edges)), (count, count))
        graph = with_array_edges(graph, edges, directed, name)
    for keys in _SPLITS:
        if all(key in arrays for key in keys):
            parts = [np.atleast_2d(arrays[key]) for key in keys]
            # Several published splits come as one row or one column each; the first is used.
            if "mask" in keys[0]:
                parts = [(part if part.shape[1] == count else part.T).astype(bool) for part in parts]
            roles = np.full(count, Role.UNLABELLED, np.int8)
            for part, role in zip(parts, (Role.TRAIN, Role.VALIDATION, Role.TEST), strict=True):
                roles[part[0]] = role
            graph = replace(graph, roles=roles)
    return graph


def _first(arrays: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in arrays:
            return arrays[key]
        if f"{key}_indptr" in arrays:
            return checked_csr(*(arrays[f"{key}_{part}"] for part in ("data", "indices", "indptr", "shape")))
    return None
