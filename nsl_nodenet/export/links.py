"""A `LinkTable` as TensorFlow ops, for the `linked` signature."""

import numpy as np

from nsl_nodenet.export.tensors import OPS, Store, chosen, pieces, repaired, rewritten
from nsl_nodenet.graph.ids import DOI, LIST_REWRITES, REWRITES
from nsl_nodenet.serving.link_network import CITES, OUTSIDE
from nsl_nodenet.serving.links import KINDS, LinkTable
from nsl_nodenet.tf_import import tf

# Most ids are already in the form in which they are compared, and one pass finds the others.
_RESPELLED = "|".join(f"(?:{pattern})" for pattern in (*dict(REWRITES), f"(?s){DOI}.*[A-Z]"))


class TensorLinks:
    def __init__(self, table: LinkTable, store: Store) -> None:
        self._table = table
        self._rows = store.array(table.rows)
        # One integer holds an id's kind and row, and later the document that refers to it as well.
        kinds = np.where(table.positions < table.inside, CITES, OUTSIDE)
        self._codes = store.table(table.keys.to_pylist(), kinds * len(table.rows) + table.positions)

    def __call__(self, cells: tf.Tensor, content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The logits; bool [rows, 1] for whether a row names a known id; and whether its cell is UTF-8.

        Args:
            cells: For each document, the ids that it refers to.
            content: The logits without links. A row that names no known id keeps them exactly.
        """
        table, size = self._table, len(self._table.rows)
        cells, sound = repaired(cells)
        ids, documents = pieces(rewritten(cells, LIST_REWRITES[table.form]), "\n")
        codes = self._codes.lookup(_normalised(ids))
        # A document counts each row once, however often and under whichever names it refers to it.
        links, _ = tf.unique(*chosen(codes >= 0, documents * (KINDS * size) + codes))
        groups, group_count = links // size, tf.size(cells) * KINDS

        rows = tf.cast(tf.gather(self._rows, links % size), tf.float32)
        counts = tf.reshape(OPS.bincount(groups, tf.ones_like(groups, tf.float32), group_count), [-1, KINDS])
        sums = tf.reshape(OPS.bincount(groups, rows, group_count), [-1, KINDS, *table.rows.shape[1:]])
        means = tf.math.divide_no_nan(sums, tf.reshape(counts, [-1, KINDS, 1, 1]))
        is_linked = tf.reduce_max(counts, axis=1, keepdims=True) > 0
        return tf.where(is_linked, table.network(content, means, counts, OPS), content), is_linked, sound


def _normalised(ids: tf.Tensor) -> tf.Tensor:
    """As `graph.ids.normalise`."""
    places = tf.where(tf.strings.regex_full_match(ids, f"(?s:.*)(?:{_RESPELLED})(?s:.*)"))
    others = rewritten(tf.gather_nd(ids, places), REWRITES)
    others = tf.where(tf.strings.regex_full_match(others, f"(?s){DOI}.*"), tf.strings.lower(others), others)
    return tf.tensor_scatter_nd_update(ids, places, others)
