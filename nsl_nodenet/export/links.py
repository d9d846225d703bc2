"""A `LinkTable` as TensorFlow ops, for the `linked` signature."""

import numpy as np

from nsl_nodenet.export.tensors import OPS, Store, chosen, pieces, repaired, rewritten
from nsl_nodenet.graph.ids import DOI, LIST_REWRITES, REWRITES
from nsl_nodenet.serving.link_network import CITES, OUTSIDE
from nsl_nodenet.serving.links import KINDS, LinkTable
from nsl_nodenet.tf_import import tf

# Ids such as W42 or 2017-a hold no character that a rule looks for, so a list of them only needs splitting.
_SEPARATORS = " \t\r\n,;|"
_PLAIN_LIST = rf"[\w{_SEPARATORS}-]*"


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
        # Side by side, content and links would go to two threads, and waking one takes longer than it saves.
        with tf.control_dependencies([content]):
            cells = tf.identity(cells)
        ids, documents, sound = _listed(cells, table.form)
        codes = self._codes.lookup(ids)
        # A document counts each row once, however often and under whichever names it refers to it.
        links, _ = tf.unique(*chosen(codes >= 0, documents * (KINDS * size) + codes))
        groups, group_count = links // size, tf.size(cells) * KINDS

        rows = tf.cast(tf.gather(self._rows, links % size), tf.float32)
        counts = tf.reshape(OPS.bincount(groups, tf.ones_like(groups, tf.float32), group_count), [-1, KINDS])
        sums = tf.reshape(OPS.bincount(groups, rows, group_count), [-1, KINDS, *table.rows.shape[1:]])
        means = tf.math.divide_no_nan(sums, tf.reshape(counts, [-1, KINDS, 1, 1]))
        is_linked = tf.reduce_max(counts, axis=1, keepdims=True) > 0
        return tf.where(is_linked, table.network(content, means, counts, OPS), content), is_linked, sound


def _listed(cells: tf.Tensor, form: str) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The normalised ids of all cells, the row of each id, and which cells are UTF-8."""

    def by_the_rules() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        valid, sound = repaired(cells)
        ids, documents = pieces(rewritten(valid, LIST_REWRITES[form]), "\n")
        ids = rewritten(ids, REWRITES)
        is_doi = tf.strings.regex_full_match(ids, f"(?s){DOI}.*")
        return tf.where(is_doi, tf.strings.lower(ids), ids), documents, sound

    def as_they_are() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        places, ids, _ = tf.raw_ops.StringSplit(input=cells, delimiter=_SEPARATORS)
        return ids, tf.gather(places, 0, axis=1), is_plain

    if form != "ids":
        return by_the_rules()
    is_plain = tf.strings.regex_full_match(cells, _PLAIN_LIST)
    return tf.cond(tf.reduce_all(is_plain), as_they_are, by_the_rules)
