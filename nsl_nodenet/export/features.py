"""The second back end of `features`: a fitted encoder as TensorFlow ops."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nsl_nodenet.export.tensors import OPS, Store, chosen, pieces, repaired, rewritten
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.matrices import MatrixTransform
from nsl_nodenet.features.numbers import ANY_DATE, DATE_FIELDS, ISO_DATE, days_of
from nsl_nodenet.features.rows import DenseRows, Rows, SparseRows
from nsl_nodenet.features.terms import TermsTransform
from nsl_nodenet.features.words import foldings, gram_codes
from nsl_nodenet.graph import Kind
from nsl_nodenet.tf_import import tf

# For each transform, rows that add up to its features. Sparse ones are in ascending order of row.
Blocks = list[list[Rows]]


class TensorEncoder:
    """Gives what its `Encoder` gives. No row makes it fail, because a server batches strangers' rows."""

    def __init__(self, encoder: Encoder, store: Store) -> None:
        self._encoder = encoder
        self._transforms: list[Any] = [_with_stored_arrays(each, store) for each in encoder.transforms]

    def __call__(self, raws: Sequence[Any]) -> tuple[Blocks, list[tf.Tensor]]:
        """The features, and bool vectors that are true for the rows that could be read.

        Args:
            raws: For each of `input_specs` a tensor or, for a sparse matrix, its padded (ids, values).
        """
        encoder = self._encoder
        blocks, checks = [], []
        for transform, source, gain in zip(self._transforms, encoder.sources, encoder.gains, strict=True):
            raw, kind, sound = raws[source[0]], encoder.input_specs[source[0]].kind, None
            if kind is Kind.MATRIX:
                rows, sound = _matrix_rows(raw, transform)
                block = [transform.scale(rows)]
            elif isinstance(transform, _Terms):
                joined = tf.strings.join([raws[place] for place in source], " ") if source[1:] else raw
                cells, sound = repaired(joined)
                block = transform(cells)
            else:
                numbers, sound = _days(raw) if kind is Kind.DATE else (raw, None)
                block = [DenseRows(tf.stack(transform.features(numbers, OPS), axis=1), OPS)]
            blocks.append([part if gain == 1 else part.with_values(part.values * gain) for part in block])
            checks += [] if sound is None else [sound]
        return blocks, checks

    def dense(self, blocks: Blocks) -> tf.Tensor:
        features = tf.concat([tf.add_n(list(map(_dense, block))) for block in blocks], axis=1)
        return tf.ensure_shape(features, [None, self._encoder.width])

    def times(self, blocks: Blocks, kernel: tf.Variable) -> tf.Tensor:
        """Each block meets its own rows of the kernel, so sparse and dense blocks need no joining."""
        spans = self._encoder.spans
        return tf.add_n(
            [
                _product(part, kernel, span)
                for block, span in zip(blocks, spans, strict=True)
                for part in block
            ]
        )


def _with_stored_arrays(transform: Any, store: Store) -> Any:
    if isinstance(transform, MatrixTransform) and transform.weights is not None:
        return replace(transform, weights=store.array(transform.weights))
    return _Terms(transform, store) if isinstance(transform, TermsTransform) else transform


def _dense(part: Rows) -> tf.Tensor:
    if isinstance(part, DenseRows):
        return part.values
    return tf.scatter_nd(tf.stack([part.rows, part.columns], axis=1), part.values, [part.count, part.width])


def _product(part: Rows, kernel: tf.Variable, span: slice) -> tf.Tensor:
    """The CSR product is several times as fast as tf.sparse's."""
    if isinstance(part, DenseRows):
        return tf.matmul(part.values, kernel if span == slice(0, kernel.shape[0]) else kernel[span])
    # A spare row holds one zero. Without rows the product divides by zero, which would kill a server,
    # and without entries a GPU returns whatever its memory held.
    places = tf.stack([part.rows, part.columns + span.start], axis=1)
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=tf.concat([places, tf.reshape(part.count, [1, 1]) * [[1, 0]]], axis=0),
        values=tf.concat([part.values, [0.0]], axis=0),
        dense_shape=[part.count + 1, kernel.shape[0]],
    )
    product = tf.raw_ops.SparseMatrixMatMul(a=matrix, b=kernel)
    product.set_shape([None, kernel.shape[1]])
    return product[:-1]


def _matrix_rows(raw: Any, transform: MatrixTransform) -> tuple[Rows, tf.Tensor | None]:
    """A value of 0 is padding, whatever its id. An id out of range is dropped here: a GPU would follow it."""
    if not transform.stays_sparse:
        return DenseRows(raw, OPS), None
    if isinstance(raw, tuple):
        ids, values = raw
        faulty = tf.not_equal(values, 0.0) & ((ids < 0) | (ids >= transform.width))
        places, sound = tf.where(tf.where(faulty, 0.0, values)), ~tf.reduce_any(faulty, axis=1)
        rows, columns = tf.gather(places, 0, axis=1), tf.cast(tf.gather_nd(ids, places), tf.int64)
    else:
        values, places, sound = raw, tf.where(raw), None
        rows, columns = tf.unstack(places, axis=1)
    count = tf.shape(values, tf.int64)[0]
    return SparseRows(rows, columns, tf.gather_nd(values, places), count, transform.width, OPS), sound


def _days(cells: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    is_date = tf.strings.regex_full_match(cells, ISO_DATE)
    fields, _ = pieces(tf.strings.regex_replace(tf.where(is_date, cells, ANY_DATE), ISO_DATE, DATE_FIELDS))
    numbers = tf.reshape(tf.strings.to_number(fields, tf.int32), [-1, 7])
    days = tf.where(is_date, days_of(*tf.unstack(numbers, axis=1), ops=OPS), math.nan)
    return days, tf.math.is_finite(days) | tf.equal(cells, "")


class _Terms:
    """Runs a `TermsTransform`'s rules."""

    def __init__(self, transform: TermsTransform, store: Store) -> None:
        self._transform, self._rules = transform, transform.rules
        self._weights = store.array(transform.weights)
        # The place -1, of an unknown word, is moved up to the first element.
        self._word_columns = store.array(np.concatenate([[-1], transform.word_columns], dtype=np.int64))
        self._places = store.table(list(transform.place_of), list(transform.place_of.values()))
        self._pairs = store.table(transform.pairs, transform.pair_columns) if len(transform.pairs) else None
        self._grams = store.table(transform.grams, transform.gram_columns) if len(transform.grams) else None
        if self._rules.breaks:
            table = foldings()
            shifts = np.zeros(max(table) + 2, np.int32)
            shifts[list(table)] = [plain - code for code, plain in table.items()]
            self._shifts = store.array(shifts)

    def __call__(self, cells: tf.Tensor) -> list[Rows]:
        count = tf.size(cells, tf.int64)
        words, rows = self._words(cells)
        spellings, codes = tf.unique(words, tf.int64)
        places = self._places.lookup(spellings)
        numbers = tf.range(tf.size(rows))
        before = numbers - tf.gather(tf.math.segment_min(numbers, rows), rows)
        counts = tf.where(before < self._rules.opening_words, 2.0, 1.0)

        terms = [_counted(rows, codes, counts, count)]
        parts = [self._parts(terms[0].of_column(spellings), terms[0].of_column(places))]
        if self._pairs is not None:
            seconds = tf.gather(places, codes)
            firsts = tf.gather(seconds, numbers - tf.sign(before))
            columns = self._pairs.lookup(firsts * len(self._transform.words) + seconds)
            known = (before > 0) & (tf.minimum(tf.minimum(firsts, seconds), columns) >= 0)
            rows, columns, counts = chosen(known, rows, columns, counts)
            terms.append(_counted(rows, columns, counts, count))
            parts.append([self._weighted(terms[1].columns)])

        squares = [tf.add_n([part.row_sums(tf.square(part.values)) for part in each]) for each in parts]
        return [
            replace(part, rows=part.of_row(term.rows), values=part.of_row(share) * part.values, count=count)
            for term, share, each in zip(terms, self._transform.shares(terms, squares), parts, strict=True)
            for part in each
        ]

    def _words(self, cells: tf.Tensor) -> Sequence[tf.Tensor]:
        """Every word in order, and the row of each."""
        rules = self._rules
        cells = rewritten(cells, (*rules.cell, *rules.breaks))
        if rules.separator is None:
            words, rows = tf.strings.strip(cells), tf.range(tf.size(cells, tf.int64))
        else:
            words, rows = pieces(cells, rules.separator)
        if rules.breaks:
            spellings, spelling_of_word = tf.unique(words)
            starts, codes = tf.raw_ops.UnicodeDecode(input=spellings, input_encoding="UTF-8")
            codes += tf.gather(self._shifts, tf.minimum(codes, self._shifts.shape[0] - 1))
            folded = tf.raw_ops.UnicodeEncode(
                input_values=codes, input_splits=starts, output_encoding="UTF-8"
            )
            words = tf.gather(rewritten(folded, (*rules.letters, *rules.spelling)), spelling_of_word)
        return chosen(tf.not_equal(words, ""), words, rows)

    def _parts(self, words: tf.Tensor, places: tf.Tensor) -> list[SparseRows]:
        """A row for each word: with its own feature, and with those of its n-grams."""
        own = self._weighted(tf.gather(self._word_columns, places + 1))
        if self._grams is None:
            return [own]
        _, characters = tf.raw_ops.UnicodeDecode(input=" " + words + " ", input_encoding="UTF-8")
        codes, owners = gram_codes(tf.cast(characters, tf.int64), self._rules.gram_length, OPS)
        return [own, replace(self._weighted(self._grams.lookup(codes), owners), count=own.count)]

    def _weighted(self, columns: tf.Tensor, rows: tf.Tensor | None = None) -> SparseRows:
        """The weights of the known columns, by default each in a row of its own."""
        count = tf.size(columns, tf.int64)
        rows, columns = chosen(columns >= 0, tf.range(count) if rows is None else rows, columns)
        return SparseRows(rows, columns, tf.gather(self._weights, columns), count, self._transform.width, OPS)


def _counted(rows: tf.Tensor, codes: tf.Tensor, counts: tf.Tensor, count: tf.Tensor) -> SparseRows:
    """How often each row holds each code. The rows stay in their order."""
    cells, cell_of_entry = tf.unique(codes * count + rows)
    totals = OPS.bincount(cell_of_entry, counts, tf.size(cells))
    return SparseRows(cells % count, cells // count, totals, count, None, OPS)
