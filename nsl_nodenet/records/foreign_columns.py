"""Turning the features of other people's Examples into columns, labels and ids."""

from itertools import pairwise

import numpy as np

from nsl_nodenet.graph import Column, ColumnSpec, Kind, Labels, matrix_column
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.examples import Feature, ListType
from nsl_nodenet.records.wire import RecordError

_LARGEST_CATEGORY_WORDS = 4
_LARGEST_PIXEL = 255


def infer_spec(name: str, feature: Feature) -> ColumnSpec | None:
    """What kind of column a feature is; None if it is empty, binary, or floats of varying length."""
    widths = np.unique(feature.counts[feature.counts > 0])
    if not len(widths):
        return None
    if feature.type is ListType.BYTES:
        try:
            strings = feature.strings()
        except RecordError:
            return None
        return ColumnSpec(name, Kind.TOKENS if widths[-1] > 1 else _text_or_category(strings))
    if widths[-1] == 1:
        return ColumnSpec(name, Kind.NUMBER)
    if feature.type is ListType.INT64 and (len(widths) > 1 or _is_padded_ids(feature, widths[0])):
        return ColumnSpec(name, Kind.TOKENS)
    return ColumnSpec(name, Kind.MATRIX, int(widths[0])) if len(widths) == 1 else None


def to_column(spec: ColumnSpec, feature: Feature) -> Column:
    """Examples without the feature get an empty cell."""
    if spec.kind.holds_strings:
        rows = _lists(feature)
        if spec.kind is Kind.TOKENS:
            rows = [["_".join(token.split()) for token in row if token.strip()] for row in rows]
        return Column(spec.name, spec.kind, np.array([" ".join(row) for row in rows], object))
    present = feature.counts > 0
    if present.any() and (feature.type is ListType.BYTES or (feature.counts[present] != spec.width).any()):
        raise RecordError(
            f"feature {spec.name!r} has {spec.width} numbers in some records but not in others. "
            "Give it one length throughout"
        )
    values = np.asarray(feature.values, np.float32).reshape(-1, spec.width)
    if not present.all():
        given, values = values, np.full((len(present), spec.width), np.nan, np.float32)
        values[present] = given
    if np.isinf(values).any():
        raise RecordError(f"feature {spec.name!r} holds an infinite number. Replace it, or leave it out")
    if spec.kind is Kind.MATRIX:
        return matrix_column(values, spec.name)
    return Column(spec.name, spec.kind, values[:, 0])


def to_labels(feature: Feature) -> Labels:
    """Class names, class numbers (-1 is unlabelled), lists of either, or a vector with a 1 for each class."""
    if feature.type is not ListType.BYTES:
        widths = np.unique(feature.counts[feature.counts > 0])
        values, owners = feature.values, arrays.owners_of(feature.counts)
        if len(widths) == 1 and widths[0] > 1 and np.isin(values, (0, 1)).all():
            values, owners = arrays.places_of(feature.counts)[values == 1], owners[values == 1]
        known = (values != -1) & ~np.isnan(values)
        feature = Feature.of(values[known], np.bincount(owners[known], minlength=len(feature.counts)))
    if feature.counts.max(initial=0) > 1:
        return Labels.from_sets([filter(None, names) for names in _lists(feature)])
    return Labels.from_names(first_strings(feature).tolist())


def first_strings(feature: Feature) -> np.ndarray:
    """object [examples]: each one's first value as text, or ""."""
    firsts = np.full(len(feature.counts), "", object)
    present = feature.counts > 0
    firsts[present] = feature.strings()[arrays.offsets_of(feature.counts)[:-1][present]]
    return firsts


def _lists(feature: Feature) -> list[list[str]]:
    strings, offsets = feature.strings().tolist(), arrays.offsets_of(feature.counts).tolist()
    return [strings[start:end] for start, end in pairwise(offsets)]


def _text_or_category(strings: np.ndarray) -> Kind:
    distinct = set(strings)
    longest = max(len(value.split()) for value in distinct)
    repeats = 2 * len(distinct) <= len(strings)
    return Kind.CATEGORY if longest <= 1 or (repeats and longest <= _LARGEST_CATEGORY_WORDS) else Kind.TEXT


def _is_padded_ids(feature: Feature, width: int) -> bool:
    """Word ids padded with zeros at one end, as in NSL's sentiment tutorial, are not a matrix of counts."""
    if feature.values.min() != 0 or feature.values.max() <= _LARGEST_PIXEL:
        return False
    filled = feature.values.reshape(-1, width) > 0
    return bool((filled[:, :-1] >= filled[:, 1:]).all() or (filled[:, :-1] <= filled[:, 1:]).all())
