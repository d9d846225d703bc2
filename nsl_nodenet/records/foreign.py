"""Records without a manifest: plain Examples, or what NSL's packer or our four-path form made of them.

This module finds their nodes and edges. What their features mean is inferred as for any table.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nsl_nodenet.errors import InputError
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import layout
from nsl_nodenet.records.examples import Examples, ListType, serialize
from nsl_nodenet.records.join import WEIGHT, own_features, packed_copies
from nsl_nodenet.records.manifest import MANIFEST
from nsl_nodenet.records.tfrecord import map_batches
from nsl_nodenet.records.wire import RecordError, blame


class LinkedExamples(NamedTuple):
    """A node for each record, and then one without a label for each neighbour that has no record.

    Attributes:
        files: The file of each record.
        edges: Sources, targets and weights.
    """

    nodes: Examples
    has_ids: bool
    files: list[str]
    edges: tuple[np.ndarray, np.ndarray, np.ndarray]


def example_batches(paths: Sequence[str]) -> Iterator[tuple[str, Examples]]:
    for path, records in map_batches(Examples.parse, paths):
        if layout.ROLE in records.names:
            raise InputError(
                f"{path} is a shard of a packed folder, but no {MANIFEST} beside it lists it. "
                "Copy the whole folder, or pack again."
            )
        yield path, records


def read_linked(paths: Sequence[str], shown: str, id: str, labels: Sequence[str]) -> LinkedExamples:
    """`id` and `labels` name features, which the records need not have."""
    files: list[str] = []
    own, copied, edges = [], [], []
    number_of: dict[str | bytes, int] = {}  # of each distinct neighbour met so far
    for path, records in example_batches(paths):
        with blame(path):
            copies, owners, weights = _neighbors(records, labels)
            known, keys = len(number_of), _keys(copies, id, labels)[0]
        numbers = np.array([number_of.setdefault(key, len(number_of)) for key in keys], int)
        distinct, firsts = np.unique(numbers, return_index=True)
        own.append(own_features(records).serialize())
        copied.append(copies.take(firsts[distinct >= known]).serialize())
        edges.append((owners + len(files), numbers, weights))
        files += [path] * records.count
    if not files:
        raise InputError(f"{shown} holds no records. Check the path.")
    with blame(shown):
        examples = Examples.parse(arrays.concatenate(own + copied))
        del own, copied
        pa.default_memory_pool().release_unused()  # Arrow would keep their memory, which NumPy cannot use
        keys, has_ids = _keys(examples, id, labels)

    node_of: dict[str | bytes, int] = {}
    for place, key in enumerate(keys[: len(files)]):
        if node_of.setdefault(key, place) != place and has_ids:
            where = " and ".join(dict.fromkeys([files[node_of[key]], files[place]]))
            raise InputError(f"The id {key!r} has two records, in {where}. Give each node one.")
    kept = list(range(len(files)))
    for place, key in enumerate(keys[len(files) :], len(files)):
        if node_of.setdefault(key, len(kept)) == len(kept):
            kept.append(place)
    node_of_copy = np.array([node_of[key] for key in keys[len(files) :]], np.int64)
    sources, numbers, weights = map(np.concatenate, zip(*edges, strict=True))
    nodes = examples.take(np.array(kept))
    return LinkedExamples(nodes, has_ids, files, (sources, node_of_copy[numbers], weights))


def _neighbors(records: Examples, labels: Sequence[str]) -> tuple[Examples, np.ndarray, np.ndarray]:
    """The copies in these records, and each one's record and weight."""
    copies, owners = packed_copies(records)
    weights = copies.feature(WEIGHT, ListType.FLOAT)
    if (weights.counts != 1).any() or not (np.isfinite(weights.values) & (weights.values >= 0)).all():
        raise RecordError("a neighbour's weight is missing, negative or not finite. Pack again without it")
    # NSL copies labels too, those of test nodes among them. They are dropped here, unread.
    copies = copies.rename([None if name in (WEIGHT, *labels) else name for name in copies.names])
    return copies, owners, weights.values


def _keys(examples: Examples, id: str, labels: Sequence[str]) -> tuple[Sequence[str | bytes], bool]:
    """What tells nodes apart, and whether that is their ids. Else it is a digest of their features."""
    ids = examples.feature(id).first_strings()
    if (ids != "").all():
        return ids.tolist(), True
    names = sorted(set(examples.names) - {id, *labels})
    if not names:
        raise RecordError("the records have neither ids nor features. Check the path")
    encoded = arrays.to_list(serialize({name: examples.feature(name) for name in names}))
    return [hashlib.blake2b(data, digest_size=16).digest() for data in encoded], False
