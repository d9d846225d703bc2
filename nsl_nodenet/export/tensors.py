"""NumPy's and Arrow's operations as TensorFlow ops, so that arithmetic and rules are written only once."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from nsl_nodenet.graph.arrow import Rewrites
from nsl_nodenet.tf_import import tf

OPS = SimpleNamespace(
    arcsinh=tf.asinh,
    asarray=tf.cast,
    bincount=lambda bins, weights, count: tf.math.unsorted_segment_sum(weights, bins, count),
    clip=lambda values, lowest, highest: tf.minimum(tf.maximum(values, lowest), highest),
    concatenate=tf.concat,
    cos=tf.cos,
    cumsum=tf.cumsum,
    log=tf.math.log,
    log1p=tf.math.log1p,
    maximum=tf.maximum,
    reshape=tf.reshape,
    sign=tf.sign,
    sin=tf.sin,
    sqrt=tf.sqrt,
    sum=tf.reduce_sum,
    take=tf.gather,
    where=tf.where,
)


class Store:
    """Keeps arrays and tables in `variables/`. As constants, they would be copied into each graph."""

    def __init__(self) -> None:
        self.variables: list[tf.Variable] = []
        self.tables: list[Any] = []

    def array(self, values: np.ndarray) -> tf.Variable:
        self.variables.append(tf.Variable(values, trainable=False))
        return self.variables[-1]

    def table(self, keys: np.ndarray | list[str], values: Any) -> Any:
        """From integers or strings to int64, and from any other key to -1."""
        key_type = tf.string if isinstance(keys, list) else tf.int64
        # This is the kind of table that TensorFlow saves with the variables. Nothing changes it later.
        table = tf.lookup.experimental.MutableHashTable(key_type, tf.int64, -1)
        table.insert(
            tf.constant(np.array(keys, object) if isinstance(keys, list) else keys, key_type),
            np.asarray(values, np.int64),
        )
        self.tables.append(table)
        return table


def rewritten(strings: tf.Tensor, rewrites: Rewrites) -> tf.Tensor:
    for pattern, rewrite in rewrites:
        strings = tf.strings.regex_replace(strings, pattern, rewrite)
    return strings


def pieces(strings: tf.Tensor, separator: str = " ") -> tuple[tf.Tensor, tf.Tensor]:
    """Every piece of every string, in order, and the row of each. " " stands for any white space."""
    cells, found, _ = tf.raw_ops.StringSplitV2(input=strings, sep=separator.strip(" "))
    return found, tf.gather(cells, 0, axis=1)


def chosen(keep: tf.Tensor, *vectors: tf.Tensor) -> Sequence[tf.Tensor]:
    """Each vector's elements at the places where `keep` is true."""
    places = tf.where(keep)
    return [tf.gather_nd(vector, places) for vector in vectors]


def repaired(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The strings as valid UTF-8, and which of them already were."""
    valid = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8")
    return valid, tf.equal(valid, strings)
