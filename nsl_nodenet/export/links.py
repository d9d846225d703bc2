"""A `LinkTable` as TensorFlow ops, for the `linked` signature."""

from nsl_nodenet.export.tensors import OPS, Store, chosen, pieces, repaired, rewritten
from nsl_nodenet.graph.ids import DOI, LIST_REWRITES, REWRITES
from nsl_nodenet.serving.link_network import CITES, OUTSIDE
from nsl_nodenet.serving.links import LinkTable
from nsl_nodenet.tf_import import tf

_KINDS = 3


class TensorLinks:
    def __init__(self, table: LinkTable, store: Store) -> None:
        self._table = table
        self._rows = store.array(table.rows)
        self._positions = store.table(table.keys.to_pylist(), table.positions)

    def __call__(self, cells: tf.Tensor, content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The logits; bool [rows, 1] for whether a row names a known id; and whether its cell is UTF-8.

        Args:
            cells: For each document, the ids that it refers to.
            content: The logits without links. A row that names no known id keeps them exactly.
        """
        table, size = self._table, len(self._table.rows)
        cells, sound = repaired(cells)
        ids, documents = pieces(rewritten(cells, LIST_REWRITES[table.form]), "\n")
        ids = rewritten(ids, REWRITES)
        ids = tf.where(tf.strings.regex_full_match(ids, f"(?s){DOI}.*"), tf.strings.lower(ids), ids)
        positions = self._positions.lookup(ids)
        # A document counts each row once, however often and under whichever names it refers to it.
        links, _ = tf.unique(*chosen(positions >= 0, documents * size + positions))
        positions = links % size
        kinds = tf.where(positions < table.inside, tf.constant(CITES, tf.int64), OUTSIDE)
        groups, group_count = links // size * _KINDS + kinds, tf.size(cells) * _KINDS

        rows = tf.cast(tf.gather(self._rows, positions), tf.float32)
        counts = tf.reshape(OPS.bincount(groups, tf.ones_like(groups, tf.float32), group_count), [-1, _KINDS])
        sums = tf.reshape(OPS.bincount(groups, rows, group_count), [-1, _KINDS, *table.rows.shape[1:]])
        means = tf.math.divide_no_nan(sums, tf.reshape(counts, [-1, _KINDS, 1, 1]))
        is_linked = tf.reduce_max(counts, axis=1, keepdims=True) > 0
        return tf.where(is_linked, table.network(content, means, counts, OPS), content), is_linked, sound
