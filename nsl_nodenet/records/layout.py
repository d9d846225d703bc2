"""The features in which a packed folder stores a graph. docs/records.md describes them for users."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nsl_nodenet.graph import Column, ColumnSpec, Kind
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.examples import Examples, Feature, ListType
from nsl_nodenet.records.join import WEIGHT
from nsl_nodenet.records.wire import RecordError

ID = "id"
LABEL = "label"
ROW = "NL_row"
ROLE = "NL_role"
PACKED_ROWS = "NL_packed_rows"
LINKS = ("NL_link_rows", "NL_link_weights")
BACKLINKS = ("NL_backlink_rows", "NL_backlink_weights")
_STRING_OVERHEAD = 57  # an empty str, and the pointer to it


def feature_names(columns: Sequence[Column]) -> list[list[str]]:
    """Each column's own name, with `column_` before it as often as it takes to clash with nothing."""
    taken, chosen = {ID, LABEL, WEIGHT}, []
    for column in columns:
        suffixes = ("_indices", "_values") if sparse.issparse(column.values) else ("",)
        names = [column.name + suffix for suffix in suffixes]
        while not taken.isdisjoint(names) or names[0].startswith("NL_"):
            names = [f"column_{name}" for name in names]
        taken.update(names)
        chosen.append(names)
    return chosen


def column_bytes(column: Column) -> np.ndarray:
    """About how much each node's value takes, in memory or in a record."""
    if sparse.issparse(column.values):
        return 8 * np.diff(column.values.indptr).astype(np.int64)
    if column.kind.holds_strings:
        return np.fromiter(map(len, column.values), np.int64, len(column.values)) + _STRING_OVERHEAD
    return np.full(len(column.values), 4 * column.spec.width)


def encode_sparse(matrix: sparse.csr_array, names: Sequence[str]) -> dict[str, Feature]:
    counts = np.diff(matrix.indptr)
    return {names[0]: Feature.of(matrix.indices, counts), names[1]: Feature.of(matrix.data, counts)}


def encode_column(column: Column, names: Sequence[str]) -> dict[str, Feature]:
    if sparse.issparse(column.values):
        return encode_sparse(column.values, names)
    if column.kind.holds_strings:
        return {names[0]: Feature.of(arrays.from_list(column.values))}
    return {names[0]: Feature.of(np.asarray(column.values, np.float32))}


def decode_fixed(examples: Examples, name: str, list_type: ListType, width: int = 1) -> Feature:
    feature = examples.feature(name, list_type)
    if (feature.counts != width).any():
        raise _mismatch(name)
    return feature


def decode_indices(examples: Examples, name: str, limit: int) -> Feature:
    feature = examples.feature(name, ListType.INT64)
    if len(feature.values) and not 0 <= feature.values.min() <= feature.values.max() < limit:
        raise _mismatch(name)
    return feature


def decode_sparse(examples: Examples, names: Sequence[str], width: int) -> sparse.csr_array:
    indices, values = decode_indices(examples, names[0], width), examples.feature(names[1], ListType.FLOAT)
    if not np.array_equal(indices.counts, values.counts):
        raise _mismatch(names[1])
    offsets = arrays.offsets_of(indices.counts).astype(np.int32)
    parts = (values.values.copy(), indices.values.astype(np.int32), offsets)
    return sparse.csr_array(parts, shape=(examples.count, width))


def decode_column(examples: Examples, spec: ColumnSpec, names: Sequence[str]) -> Column:
    if len(names) == 2:
        values = decode_sparse(examples, names, spec.width)
    elif spec.kind.holds_strings:
        values = decode_fixed(examples, names[0], ListType.BYTES).strings()
    else:
        values = decode_fixed(examples, names[0], ListType.FLOAT, spec.width).values
        values = values.reshape(examples.count, spec.width) if spec.kind is Kind.MATRIX else values
    return spec.column(values)


def _mismatch(name: str) -> RecordError:
    return RecordError(f"feature {name!r} does not fit the manifest. Were two packs mixed? Pack again")
