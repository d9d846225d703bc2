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


class TensorEncoder:
    """Gives what its `Encoder` gives. No row makes it fail, because a server batches strangers' rows."""

    def __init__(self, encoder: Encoder, store: Store) -> None:
        self._encoder = encoder
        self._transforms: list[Any] = [_with_stored_arrays(each, store) for each in encoder.transforms]

    def __call__(self, raws: Sequence[Any]) -> tuple[list[Rows], list[tf.Tensor]]:
        """Each transform's features, in which a cell may occur twice, and checks that a sound row passes.

        Args:
            raws: For each of `input_specs` a tensor or, for a sparse matrix, its padded (ids, values).
        """
        encoder = self._encoder
        blocks, checks = [], []
        for transform, source, gain in zip(self._transforms, encoder.sources, encoder.gains, strict=True):
            raw, kind, sound = raws[source[0]], encoder.input_specs[source[0]].kind, None
            if kind is Kind.MATRIX:
                rows, sound = _matrix_rows(raw, transform)
                block = transform.scale(rows)
            elif isinstance(transform, _Terms):
                joined = tf.strings.join([raws[place] for place in source], " ") if source[1:] else raw
                cells, sound = repaired(joined)
                block = transform(cells)
            else:
                numbers, sound = _days(raw) if kind is Kind.DATE else (raw, None)
                block = DenseRows(tf.stack(transform.features(numbers, OPS), axis=1), OPS)
            blocks.append(block if gain == 1 else block.with_values(block.values * gain))
            checks += [] if sound is None else [sound]
        return blocks, checks

    def dense(self, blocks: Sequence[Rows]) -> tf.Tensor:
        parts = [
            tf.scatter_nd(_places(block), block.values, [block.count, block.width])
            if isinstance(block, SparseRows)
            else block.values
            for block in blocks
        ]
        return tf.ensure_shape(tf.concat(parts, axis=1), [None, self._encoder.width])

    def times(self, blocks: Sequence[Rows], kernel: tf.Variable) -> tf.Tensor:
        """Each block meets its own rows of the kernel, so sparse and dense blocks need no joining."""
        products = [
            _sparse_product(block, span.start, kernel)
            if isinstance(block, SparseRows)
            else tf.matmul(block.values, kernel[span] if blocks[1:] else kernel)
            for block, span in zip(blocks, self._encoder.spans, strict=True)
        ]
        return sum(products[1:], products[0])


def _with_stored_arrays(transform: Any, store: Store) -> Any:
    if isinstance(transform, MatrixTransform) and transform.weights is not None:
        return replace(transform, weights=store.array(transform.weights))
    return _Terms(transform, store) if isinstance(transform, TermsTransform) else transform


def _places(block: SparseRows) -> tf.Tensor:
    return tf.stack([block.rows, block.columns], axis=1)


def _sparse_product(block: SparseRows, first_column: int, kernel: tf.Variable) -> tf.Tensor:
    """Unlike the CSR product, this op gives zeros for a matrix without entries, and multiplies nothing."""
    places = _places(block) + [0, first_column] if first_column else _places(block)  # noqa: RUF005
    product = tf.raw_ops.SparseTensorDenseMatMul(
        a_indices=places, a_values=block.values, a_shape=[block.count, kernel.shape[0]], b=kernel
    )
    return tf.ensure_shape(product, [None, kernel.shape[1]])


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

    def __call__(self, cells: tf.Tensor) -> SparseRows:
        count = tf.size(cells, tf.int64)
        words, rows = self._words(cells)
        spellings, codes = tf.unique(words, tf.int64)
        places = self._places.lookup(spellings)
        numbers = tf.range(tf.size(rows))
        before = numbers - tf.gather(tf.math.segment_min(numbers, rows), rows)
        counts = tf.where(before < self._rules.opening_words, 2.0, 1.0)

        terms = [_counted(rows, codes, counts, count)]
        parts = [self._parts(tf.gather(spellings, terms[0].columns), tf.gather(places, terms[0].columns))]
        if self._pairs is not None:
            seconds, firsts = (
                tf.gather(places, codes),
                tf.gather(places, tf.gather(codes, numbers - tf.sign(before))),
            )
            columns = self._pairs.lookup(firsts * len(self._transform.words) + seconds)
            known = (before > 0) & (tf.minimum(tf.minimum(firsts, seconds), columns) >= 0)
            terms.append(_counted(*chosen(known, rows, columns, counts), count))
            parts.append((tf.range(tf.size(terms[1].rows, tf.int64)), terms[1].columns))

        weights = [tf.gather(self._weights, columns) for _, columns in parts]
        squares = [
            OPS.bincount(owners, tf.square(each), tf.size(term.rows))
            for term, (owners, _), each in zip(terms, parts, weights, strict=True)
        ]
        shares = self._transform.shares(terms, squares)
        entries = [
            (tf.gather(term.rows, owners), columns, tf.gather(share, owners) * each)
            for term, share, (owners, columns), each in zip(terms, shares, parts, weights, strict=True)
        ]
        rows, columns, values = (tf.concat(each, axis=0) for each in zip(*entries, strict=True))
        return SparseRows(rows, columns, values, count, self._transform.width, OPS)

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

    def _parts(self, words: tf.Tensor, places: tf.Tensor) -> Sequence[tf.Tensor]:
        """The features that the words stand for: the number of each one's word, and its column."""
        owners, columns = tf.range(tf.size(places, tf.int64)), tf.gather(self._word_columns, places + 1)
        if self._grams is not None:
            _, characters = tf.raw_ops.UnicodeDecode(input=" " + words + " ", input_encoding="UTF-8")
            codes, gram_owners = gram_codes(tf.cast(characters, tf.int64), self._rules.gram_length, OPS)
            owners = tf.concat([owners, gram_owners], axis=0)
            columns = tf.concat([columns, self._grams.lookup(codes)], axis=0)
        return chosen(columns >= 0, owners, columns)


def _counted(rows: tf.Tensor, codes: tf.Tensor, counts: tf.Tensor, count: tf.Tensor) -> SparseRows:
    """How often each row holds each code."""
    cells, cell_of_entry = tf.unique(codes * count + rows)
    totals = OPS.bincount(cell_of_entry, counts, tf.size(cells))
    return SparseRows(cells % count, cells // count, totals, count, None, OPS)
