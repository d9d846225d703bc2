"""Batches of serialized `tf.train.Example`s, taken apart and put together.

Example {1: Features {1: repeated entry {1: name, 2: Feature {1|2|3: list {1: repeated value}}}}}
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pyarrow as pa

from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes, Pieces, Spans
from nsl_nodenet.records.wire import RecordError, decode_varints, encode_varints, field, split_fields


class ListType(IntEnum):
    """The field numbers of `tf.train.Feature`."""

    BYTES = 1
    FLOAT = 2
    INT64 = 3


@dataclass(frozen=True)
class Feature:
    """One feature of a batch: all its values in a row, and how many belong to each example.

    `values` is `Bytes`, float32 or int64, as `type` says.
    """

    type: ListType
    values: Any
    counts: np.ndarray

    @classmethod
    def of(cls, values: Any, counts: np.ndarray | None = None) -> Self:
        """Without `counts`, each example takes one value, or one row of a matrix."""
        if not isinstance(values, np.ndarray):
            return cls(ListType.BYTES, values, np.ones(len(values), np.int64) if counts is None else counts)
        if counts is None:
            counts = np.full(len(values), int(np.prod(values.shape[1:])))
        return cls(ListType.FLOAT if values.dtype.kind == "f" else ListType.INT64, values.reshape(-1), counts)

    def serialize(self) -> Pieces:
        if self.type is ListType.BYTES:
            return field(self.type, [arrays.join_groups(arrays.join(field(1, [self.values])), self.counts)])
        if self.type is ListType.FLOAT:
            data = np.ascontiguousarray(self.values, "<f4").view(np.uint8)
            packed = arrays.from_buffer(data, 4 * arrays.offsets_of(self.counts))
        else:
            packed = arrays.join_groups(encode_varints(self.values), self.counts)
        return field(self.type, field(1, [packed]))

    def strings(self) -> np.ndarray:
        """object [values] of str."""
        values = self.values if self.type is ListType.BYTES else pa.array(self.values)
        try:
            return values.cast(pa.large_string()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid as error:
            raise RecordError("a bytes feature is not UTF-8 text. Store text as UTF-8") from error

    def first_strings(self) -> np.ndarray:
        """object [examples]: each one's first value as text, or ""."""
        firsts, present = np.full(len(self.counts), "", object), self.counts > 0
        firsts[present] = self.strings()[arrays.offsets_of(self.counts)[:-1][present]]
        return firsts


def entry(name: Pieces, feature: Pieces) -> Pieces:
    return field(1, [*field(1, name), *field(2, feature)])


def named_entries(name: str, feature: Feature) -> Bytes:
    """The feature's entry in each example; nothing where it has no values."""
    present = feature.counts > 0
    filled = Feature(feature.type, feature.values, feature.counts[present])
    names = pa.repeat(pa.scalar(name.encode(), pa.large_binary()), len(filled.counts))
    return arrays.join_groups(arrays.join(entry([names], filled.serialize())), present)


def serialize(features: Mapping[str, Feature]) -> Bytes:
    return arrays.join(field(1, [named_entries(name, feature) for name, feature in features.items()]))


def entries_of(examples: Bytes) -> Bytes:
    """The entries of each example, still serialized, so that more can be put after them."""
    owners, bodies = split_fields(Spans.of(examples)).numbered(1)
    return arrays.join_groups(bodies.copy(), np.bincount(owners, minlength=len(examples)))


@dataclass(frozen=True)
class Examples:
    """A batch split into its entries, whose values are decoded only when asked for.

    Attributes:
        owners: The example of each entry, ascending.
        codes: The name of each entry, as a position in `names`.
        values: The serialized `Feature` of each entry.
    """

    count: int
    names: list[str]
    owners: np.ndarray
    codes: np.ndarray
    values: Spans

    @classmethod
    def parse(cls, examples: Bytes) -> Self:
        body_owners, bodies = split_fields(Spans.of(examples)).numbered(1)
        entry_owners, entries = split_fields(bodies).numbered(1)
        parts = split_fields(entries)
        keys, values = (_last_of_each(entries, *parts.numbered(number)) for number in (1, 2))
        encoded = keys.copy().dictionary_encode()
        names = [name.decode(errors="replace") for name in arrays.to_list(encoded.dictionary)]
        return cls(len(examples), names, body_owners[entry_owners], encoded.indices.to_numpy(), values)

    def feature(self, name: str, expected: ListType | None = None) -> Feature:
        """Examples without the feature have no values. Of repeated entries the last counts, as in a map."""
        chosen = np.flatnonzero(self.codes == (self.names.index(name) if name in self.names else -1))
        chosen = chosen[np.diff(self.owners[chosen], append=self.count) > 0]
        lists = split_fields(self.values[chosen])
        list_of_item, items = split_fields(lists.contents).numbered(1)
        types = set(np.flatnonzero(np.bincount(lists.numbers[list_of_item].clip(0, 4))).tolist())
        if len(types) > 1 or not types <= set(ListType if expected is None else [expected]):
            wanted = "one type of list" if expected is None else f"a {expected.name.lower()}_list"
            raise RecordError(f"feature {name!r} must be {wanted} in every record. Write the records again")
        list_type = ListType(types.pop()) if types else expected or ListType.FLOAT
        counts = np.bincount(self.owners[chosen][lists.owners[list_of_item]], minlength=self.count)
        if list_type is ListType.BYTES:
            return Feature(list_type, items.copy(), counts)
        # Numbers written one by one, run together, are the same bytes as a packed list.
        packed = arrays.join_groups(items.copy(), counts)
        if list_type is ListType.INT64:
            return Feature(list_type, *decode_varints(packed))
        data, offsets = arrays.unpack(packed)
        if (offsets % 4).any():
            raise RecordError(f"feature {name!r} holds a damaged float_list. Write the records again")
        return Feature(list_type, data.view("<f4"), np.diff(offsets) // 4)

    def regroup(self, owners: np.ndarray, count: int) -> "Examples":
        """Deals the entries to `count` new examples; an owner of -1 drops the entry."""
        kept = np.flatnonzero(owners >= 0)
        kept = kept[np.argsort(owners[kept], kind="stable")]
        return Examples(count, self.names, owners[kept], self.codes[kept], self.values[kept])

    def take(self, chosen: np.ndarray) -> "Examples":
        """The examples at these distinct positions."""
        places = np.full(self.count, -1)
        places[chosen] = np.arange(len(chosen))
        return self.regroup(places[self.owners], len(chosen))

    def rename(self, names: list[str | None]) -> "Examples":
        """Gives each of `self.names` a new name; None drops the feature."""
        distinct = list(dict.fromkeys(name for name in names if name is not None))
        code_of = {name: code for code, name in enumerate(distinct)}
        codes = np.array([-1 if name is None else code_of[name] for name in names], np.int32)[self.codes]
        kept = np.flatnonzero(codes >= 0)
        return Examples(self.count, distinct, self.owners[kept], codes[kept], self.values[kept])

    def entries(self, prefixes: Bytes | None = None) -> Bytes:
        """Each example's serialized entries, with that example's prefix before every name."""
        names = arrays.from_list(self.names).take(self.codes)
        keys = [names] if prefixes is None else [prefixes.take(self.owners), names]
        joined = arrays.join(entry(keys, [self.values.copy()]))
        return arrays.join_groups(joined, np.bincount(self.owners, minlength=self.count))

    def serialize(self) -> Bytes:
        return arrays.join(field(1, [self.entries()]))


def _last_of_each(messages: Spans, owners: np.ndarray, contents: Spans) -> Spans:
    """One value of a singular field for each message; empty where it is absent."""
    starts, ends = messages.starts.copy(), messages.starts.copy()
    starts[owners], ends[owners] = contents.starts, contents.ends
    return Spans(messages.data, starts, ends)
