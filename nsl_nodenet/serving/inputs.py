"""How columns become a signature's inputs: their names, and a batch of values under those names."""

import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.graph import Column, ColumnSpec, Kind
from nsl_nodenet.serving import layout

if TYPE_CHECKING:
    from nsl_nodenet.serving.model import Model

# Inputs become Python parameters, and REST reads an object whose one key is "b64" as binary data.
_RESERVED = {*keyword.kwlist, "self", "b64"}
_MAX_NAME_LENGTH = 100


class Input(NamedTuple):
    """A column, and the name under which it is sent.

    Attributes:
        compact: For a sparse matrix, the names of its ids and its values in the sparse signatures.
    """

    spec: ColumnSpec
    name: str
    compact: tuple[str, ...]

    def sent_in(self, tensors: Mapping[str, Any]) -> Any:
        """The column's tensor, or its (ids, values), or None if a request leaves it out."""
        if self.compact and self.compact[0] in tensors:
            return tuple(tensors[name] for name in self.compact)
        return tensors.get(self.name)


class TensorSpec(NamedTuple):
    """A dtype, which is `object` for strings, and a shape with None for any length."""

    dtype: type
    shape: tuple[int | None, ...]


_PADDED = TensorSpec(np.int32, (None, None)), TensorSpec(np.float32, (None, None))


def model_inputs(model: "Model") -> tuple[Input, ...]:
    """The names of the model's columns, and then of its text model's vector if it has one."""
    reserved = [] if model.links is None else [layout.LINKS_INPUT]
    return name_inputs(model.encoder.input_specs, model.encoder.sparse_inputs, reserved)


def signature_inputs(model: "Model") -> dict[str, dict[str, TensorSpec]]:
    """What each of the model's predict signatures takes."""
    dense: dict[str, TensorSpec] = {}
    compact: dict[str, TensorSpec] = {}
    for spec, name, parts in model_inputs(model):
        shape = (None, spec.width) if spec.kind is Kind.MATRIX else (None,)
        dense[name] = TensorSpec(object if spec.kind.holds_strings else np.float32, shape)
        compact |= dict(zip(parts, _PADDED, strict=True)) if parts else {name: dense[name]}
    signatures = {layout.DEFAULT: dense, layout.EMBED: dense}
    if compact != dense:
        signatures |= {layout.SPARSE: compact, layout.EMBED_SPARSE: compact}
    if model.links is not None:
        signatures[layout.LINKED] = dense | {layout.LINKS_INPUT: TensorSpec(object, (None,))}
    return signatures


def name_inputs(
    specs: Sequence[ColumnSpec], compact: Sequence[bool], reserved: Sequence[str] = ()
) -> tuple[Input, ...]:
    """Distinct identifiers for the columns. One whose name is already such an identifier keeps it."""
    taken = set(reserved)

    def claim(wanted: str) -> str:
        name, number = wanted, 1
        while name.lower() in taken:  # TensorFlow names its placeholders in lower case
            number += 1
            name = f"{wanted}_{number}"
        taken.add(name.lower())
        return name

    wanted = [_identifier(spec.name, position) for position, spec in enumerate(specs)]
    unchanged_first = sorted(range(len(specs)), key=lambda index: wanted[index] != specs[index].name)
    names = {index: claim(wanted[index]) for index in unchanged_first}
    return tuple(
        Input(specs[index], name, (claim(f"{name}_ids"), claim(f"{name}_values")) if compact[index] else ())
        for index, name in sorted(names.items())
    )


def _identifier(column: str, position: int) -> str:
    plain = "".join(char for char in unicodedata.normalize("NFKD", column) if not unicodedata.combining(char))
    name = re.sub(r"[^A-Za-z0-9_]+", "_", plain).strip("_")[:_MAX_NAME_LENGTH]
    if not name:
        return f"column_{position + 1}"
    if name[0].isdigit():
        return f"column_{name}"
    return f"{name}_" if name in _RESERVED else name


def filled(spec: ColumnSpec, texts: Sequence[str] | np.ndarray = ("",)) -> Column:
    """A row for each text, or one empty row. In a column of numbers, all rows are empty."""
    if spec.kind.holds_strings:
        return spec.column(np.array(texts, object))
    shape = (len(texts), spec.width) if spec.kind is Kind.MATRIX else len(texts)
    return spec.column(np.full(shape, np.nan, np.float32))


def feed(
    inputs: Sequence[Input], columns: Sequence[Column], *, compact: bool = False
) -> dict[str, np.ndarray]:
    """The arrays that a signature takes for these rows; with `compact`, that a sparse signature takes."""
    arrays: dict[str, np.ndarray] = {}
    for names, column in zip(inputs, columns, strict=True):
        if compact and names.compact:
            arrays.update(zip(names.compact, padded(sparse.csr_array(column.values)), strict=True))
        elif column.kind.holds_strings:
            arrays[names.name] = np.asarray(column.values, object)
        else:
            values = column.values.toarray() if sparse.issparse(column.values) else column.values
            arrays[names.name] = np.asarray(values, np.float32)
    return arrays


def padded(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's column numbers and values, filled up with zeros to the longest row's length."""
    lengths = np.diff(matrix.indptr)
    used = np.arange(lengths.max(initial=1)) < lengths[:, None]
    ids, values = np.zeros(used.shape, np.int32), np.zeros(used.shape, np.float32)
    ids[used], values[used] = matrix.indices, matrix.data
    return ids, values
