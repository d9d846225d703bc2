"""A packed folder as a `tf.data.Dataset` of the batches that NSL's layers take."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import ColumnSpec, Role
from nsl_nodenet.records import layout
from nsl_nodenet.records.examples import Examples
from nsl_nodenet.records.folder import PackedFolder
from nsl_nodenet.records.join import WEIGHT
from nsl_nodenet.records.manifest import FILE_GROUPS, Manifest, has_manifest
from nsl_nodenet.records.options import NEIGHBOR_PREFIX, UNLABELLED_ENDS, check_options
from nsl_nodenet.tf_import import tf

_SHUFFLED_RECORDS = 10_000  # packing has shuffled them once already


def dataset(
    folder: storage.Location,
    files: str = "train",
    *,
    batch_size: int = 128,
    columns: Sequence[str] | None = None,
    max_neighbors: int | None = None,
    unlabelled: bool = True,
    sparse: bool = True,
    shuffle: bool | None = None,
    seed: int = 0,
) -> tf.data.Dataset:
    """Batches of (features, labels) from the "train", "validation" or "test" records of a packed folder.

    `features` has each column as [batch, width]: float32, a tf.SparseTensor, or one string. Training batches
    also have `NL_nbr_<i>_<column>` and `NL_nbr_<i>_weight`, which is 0 where a node has fewer neighbours.
    `labels` is int64 [batch], as positions in the manifest's classes, or for multi-label data float32
    [batch, classes]. An unlabelled node has -1 throughout.

    Args:
        columns: The columns to give; all by default.
        max_neighbors: How many neighbours to give; by default all that were packed.
        unlabelled: Whether to keep unlabelled nodes, which only `GraphRegularization` can train on.
        sparse: If false, sparse columns are made dense.
        shuffle: Whether each pass has a new order. By default only training records are shuffled.
    """
    if batch_size < 1:
        raise InputError(f"batch_size is {batch_size}. Give 1 or more.")
    check_options(max_neighbors)
    packed = _open(os.fspath(folder), files)
    shards = list(packed.manifest.shards[files])
    trains, labelled_count, most_neighbors = _survey(packed, shards)
    slots = most_neighbors if max_neighbors is None else max_neighbors
    parser = _Parser(packed.manifest, columns, slots if files == "train" else 0, trains, sparse)

    paths = tf.data.Dataset.from_tensor_slices([storage.join(packed.path, name) for name in shards])
    shuffle = files == "train" if shuffle is None else shuffle
    paths = paths.shuffle(len(shards), seed) if shuffle else paths
    records = tf.data.TFRecordDataset(paths, "GZIP" if shards[0].endswith(".gz") else "")
    count = sum(packed.manifest.shards[files].values())
    if not unlabelled:
        label = {layout.LABEL: tf.io.RaggedFeature(tf.int64)}
        records = records.filter(lambda record: tf.size(tf.io.parse_example(record, label)[layout.LABEL]) > 0)
        count = labelled_count
    records = records.shuffle(_SHUFFLED_RECORDS, seed) if shuffle else records
    # Told the number of batches, Keras shows progress and does not warn that the input ran out.
    batches = records.batch(batch_size).apply(
        tf.data.experimental.assert_cardinality(-(-count // batch_size))
    )
    return batches.map(parser.parse, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def _open(folder: str, files: str) -> PackedFolder:
    if files not in FILE_GROUPS:
        raise InputError(f"Unknown files {files!r}. Choose from {', '.join(FILE_GROUPS)}.")
    if not has_manifest(folder):
        raise InputError(f"{folder} is not a packed folder. Make one with pack, from any source or records.")
    packed = PackedFolder(folder)
    if not packed.manifest.shards[files]:
        raise InputError(f"{folder} has no {files} records. Pack it with a split that has some.")
    return packed


def _survey(packed: PackedFolder, shards: list[str]) -> tuple[np.ndarray, int, int]:
    """Which nodes train, how many records have labels, and the most neighbours that one has.

    This pass also finds a missing or cut shard, which TensorFlow would report late or never.
    """

    def look(records: Examples) -> tuple[np.ndarray, int, int]:
        labels, copied = (records.feature(name).counts for name in (layout.LABEL, layout.PACKED_ROWS))
        training = packed.rows(records)[records.feature(layout.ROLE).values == Role.TRAIN]
        return training, int(np.count_nonzero(labels)), int(copied.max())

    rows, labelled, most = zip(*packed.decode(shards, look), strict=True)
    trains = np.zeros(packed.manifest.node_count, bool)
    trains[np.concatenate(rows)] = True
    return trains, sum(labelled), max(most)


class _Parser:
    def __init__(
        self, manifest: Manifest, columns: Sequence[str] | None, slots: int, trains: np.ndarray, sparse: bool
    ) -> None:
        self._manifest, self._sparse = manifest, sparse
        self._unlabelled = tf.constant(~trains)
        self._prefixes = [f"{NEIGHBOR_PREFIX}{slot}_" for slot in range(slots)]
        stored = dict(zip(manifest.schema.columns, manifest.features, strict=True))
        names = [spec.name for spec in stored]
        if unknown := [name for name in columns or () if name not in names]:
            raise InputError(f"The records have no column {unknown[0]!r}. They have: {', '.join(names)}.")
        self._spec: dict[str, Any] = {
            layout.LABEL: tf.io.RaggedFeature(tf.int64),
            layout.ROW: tf.io.FixedLenFeature([1], tf.int64),
            layout.PACKED_ROWS: tf.io.RaggedFeature(tf.int64),
        }
        for prefix in self._prefixes:
            self._spec[prefix + WEIGHT] = tf.io.FixedLenFeature([1], tf.float32, [0.0])
        for spec, features in stored.items():
            if columns is None or spec.name in columns:
                key = features[0] if len(features) == 1 else features[0].removesuffix("_indices")
                key = f"column_{key}" if key in (WEIGHT, layout.LABEL) else key
                for prefix in ("", *self._prefixes):
                    self._spec[prefix + key] = _feature(spec, [prefix + name for name in features])

    def parse(self, records: tf.Tensor) -> tuple[dict[str, Any], tf.Tensor]:
        features = tf.io.parse_example(records, self._spec)
        codes, rows, copied = (features.pop(name) for name in (layout.LABEL, layout.ROW, layout.PACKED_ROWS))
        far_ends = copied.to_tensor(shape=[None, len(self._prefixes)])
        own, far = (tf.cast(tf.gather(self._unlabelled, each), tf.int32) for each in (rows, far_ends))
        for slot, prefix in enumerate(self._prefixes):
            features[prefix + UNLABELLED_ENDS] = own + far[:, slot : slot + 1]
        for name, values in features.items():
            if isinstance(values, tf.SparseTensor):
                values.set_shape([None, self._spec[name].size])
                features[name] = values if self._sparse else tf.sparse.to_dense(values)
        if not self._manifest.multi_label:
            return features, codes.to_tensor(-1, shape=[None, 1])[:, 0]
        members = tf.reduce_sum(tf.one_hot(codes, len(self._manifest.classes)), axis=1)
        return features, tf.where(codes.row_lengths()[:, None] > 0, members, -1.0)


def _feature(spec: ColumnSpec, names: list[str]) -> Any:
    """Defaults stand in for the neighbours that a node lacks."""
    if len(names) == 2:
        return tf.io.SparseFeature(names[0], names[1], tf.float32, spec.width)
    if spec.kind.holds_strings:
        return tf.io.FixedLenFeature([1], tf.string, [""])
    return tf.io.FixedLenFeature([spec.width], tf.float32, [0.0] * spec.width)
