"""Columns that are looked up in a vocabulary: text, token lists and categories."""

import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse, repeat
from typing import Any, Self

import numpy as np

from nsl_nodenet.features.matrices import TINY, inverse_frequencies
from nsl_nodenet.features.rows import SparseRows, WordRows
from nsl_nodenet.features.transform import Transform, spread_sample
from nsl_nodenet.features.words import FORMAT_1_TEXT, Rules, Words, gram_base, gram_codes, rules_for, split
from nsl_nodenet.graph import Column, ColumnSpec, Kind
from nsl_nodenet.progress import log

MAX_WORDS = 100_000
MAX_PAIRS = 100_000
MAX_GRAMS = 50_000
_SAMPLED_ROWS = (20_000, 500_000)
_SAMPLED_CHARACTERS = 20_000_000
# A term that one row holds can only be memorised, but a table this small has little else.
_FEW_ROWS = 100
_SHORT_TEXT_WORDS = 30
_GRAM_LENGTH = 4
# Pairs and n-grams repeat what their words say, so they weigh less.
_PAIR_WEIGHT = 0.75
_GRAM_WEIGHT = 0.5
_BEFORE_ALL, _AFTER_ALL = np.array([-1], np.int64), np.array([2**63 - 1], np.int64)
_NO_WORD = " "  # stands in an empty vocabulary; no rule yields it


@dataclass(frozen=True, eq=False)
class TermsTransform(Transform):
    """TF-IDF of logarithmic counts, in rows of about unit length. Unknown terms are left out.

    A category is a document of one term, and so comes out one-hot. A word, known or not, also stands for its
    known character n-grams, if the rules have any.

    Attributes:
        pairs: Of neighbouring words, ascending: the first's place in `words`, times their number, plus
            the second's.
        grams: As `gram_codes` gives them, ascending.
        word_columns, pair_columns, gram_columns: Each term's feature, or -1.
        weights: For each feature.
    """

    rules: Rules
    words: list[str]
    pairs: np.ndarray
    grams: np.ndarray
    word_columns: np.ndarray
    pair_columns: np.ndarray
    gram_columns: np.ndarray
    weights: np.ndarray
    modified: bool

    @classmethod
    def fit(cls, column: Column, scaling: str) -> Self:
        rules = rules_for(column.spec)
        modified = scaling == "modified-tfidf" and column.kind is not Kind.CATEGORY
        found = split(_sample(column), rules)
        count = len(found.lengths)
        least = 1 if count < _FEW_ROWS else 2
        held, _ = _counts(found, np.zeros(len(found.spellings), int), 0, 0, with_pairs=False)
        holding = np.bincount(held.columns, minlength=held.width)
        order = np.array(sorted(range(held.width), key=found.spellings.__getitem__), int)
        kept, word_rows = _commonest(order, holding[order], least, MAX_WORDS)
        words = [found.spellings[code] for code in kept]
        if not words:
            log.warning(f"Column {column.name!r} adds nothing: it has no word or value that two rows share.")
            words, word_rows = [_NO_WORD], np.zeros(1, int)

        pairs = pair_rows = grams = gram_rows = np.zeros(0, np.int64)
        if column.kind is Kind.TEXT:
            places = np.full(held.width, -1)
            places[kept] = np.arange(len(kept))
            candidates = _counts(found, places, len(words), 0, with_pairs=True)[1].columns
            pairs, pair_rows = _commonest(*np.unique(candidates, return_counts=True), least, MAX_PAIRS)
            is_short = len(found.codes) < _SHORT_TEXT_WORDS * np.count_nonzero(found.lengths)
            if is_short and not modified:  # NodeNet's formula is about whole terms
                rules = replace(rules, gram_length=_GRAM_LENGTH)
                grams, gram_rows = _commonest(*_gram_holding(found.spellings, holding), least, MAX_GRAMS)

        word_weights, pair_weights, gram_weights = (
            inverse_frequencies(np.minimum(rows, count), count, scaling)
            for rows in (word_rows, pair_rows, gram_rows)
        )
        weights = np.concatenate([word_weights, _PAIR_WEIGHT * pair_weights, _GRAM_WEIGHT * gram_weights])
        columns = np.arange(len(weights), dtype=np.int32)
        of_words, of_pairs, of_grams = np.split(columns, [len(words), len(words) + len(pairs)])
        return cls(column.spec, rules, words, pairs, grams, of_words, of_pairs, of_grams, weights, modified)

    @classmethod
    def restore(cls, spec: ColumnSpec, state: dict[str, Any]) -> Self:
        if "rules" in state:
            return cls(spec, Rules.from_json(state.pop("rules")), **state)
        # Format 1 lists words and pairs together, as text.
        column_of = {term: column for column, term in enumerate(state.pop("vocabulary"))}
        paired = [term.split() for term in column_of if spec.kind is Kind.TEXT and " " in term.strip()]
        singles = column_of.keys() - set(map(" ".join, paired))
        words = sorted(singles.union(*paired))
        place = {word: index for index, word in enumerate(words)}
        pairs = np.array([place[first] * len(words) + place[second] for first, second in paired], np.int64)
        word_columns = np.array([column_of.get(word, -1) for word in words], np.int32)
        pair_columns = np.array([column_of[" ".join(pair)] for pair in paired], np.int32)[pairs.argsort()]
        terms = (words, np.sort(pairs), pairs[:0], word_columns, pair_columns, pair_columns[:0])
        return cls(spec, rules_for(spec, FORMAT_1_TEXT), *terms, **state)

    @cached_property
    def feature_names(self) -> list[str]:
        """An n-gram is written with a * at each end where its word may go on."""
        firsts, seconds = np.divmod(self.pairs, len(self.words))
        terms = [
            *self.words,
            *(
                f"{self.words[a]} {self.words[b]}"
                for a, b in zip(firsts.tolist(), seconds.tolist(), strict=True)
            ),
            *(_gram_name(code, self.rules.gram_length) for code in self.grams.tolist()),
        ]
        columns = np.concatenate([self.word_columns, self.pair_columns, self.gram_columns])
        return [f"{self.spec.name}: {terms[index]}" for index in columns.argsort()[-self.width :].tolist()]

    @property
    def width(self) -> int:
        return len(self.weights)

    @property
    def is_sparse(self) -> bool:
        return True

    def __call__(self, values: np.ndarray) -> WordRows:
        found = split(values, self.rules)
        places = self.places(found.spellings)
        words, pairs = _counts(found, places, len(self.words), self.rules.opening_words, len(self.pairs) > 0)
        known, columns = _look_up(pairs.columns, self.pairs, self.pair_columns)
        pairs = SparseRows(pairs.rows[known], columns, pairs.values[known], len(values), self.width)
        parts, pair_weights = self._parts(found.spellings, places), self.weights.take(columns)
        squares = [words.of_column(parts.row_sums(parts.values * parts.values)), pair_weights * pair_weights]
        words.values, pair_shares = self.shares([words, pairs], squares)
        pairs.values = pair_shares * pair_weights
        return WordRows(found.spellings, words, parts, pairs)

    def shares(self, counts: Sequence[SparseRows], squares: Sequence[Any]) -> list[Any]:
        """The arithmetic, for either back end: what the weights of each term in each row are multiplied by.

        Args:
            counts: How often each row holds each word, and each pair.
            squares: For each of those cells, the sum of its term's squared weights; 0 if it is unknown.
        """
        ops = counts[0].ops
        if self.modified:  # one over the number of known terms
            shares = sizes = [ops.sign(each) for each in squares]
        else:
            shares = [1 + ops.log(each.values) for each in counts]
            sizes = [share * share * each for share, each in zip(shares, squares, strict=True)]
        totals = sum((each.row_sums(size) for each, size in zip(counts, sizes, strict=True)), TINY)
        divisors = totals if self.modified else ops.sqrt(totals)
        return [share / each.of_row(divisors) for share, each in zip(shares, counts, strict=True)]

    def places(self, spellings: list[str]) -> np.ndarray:
        """The place of each in `words`, or -1."""
        return np.fromiter(map(self.place_of.get, spellings, repeat(-1)), np.int64, len(spellings))

    @cached_property
    def place_of(self) -> dict[str, int]:
        """A client may send a tag or category as its file spells it: with loose accents or JSON escapes."""
        places = dict(zip(self.words, range(len(self.words)), strict=True))
        for word in () if self.spec.kind is Kind.TEXT else filterfalse(str.isascii, self.words):
            places.setdefault(unicodedata.normalize("NFD", word), places[word])
            if self.rules.cell:  # which drops the backslashes
                places.setdefault(json.dumps(word)[1:-1].replace("\\", ""), places[word])
        return places

    @cached_property
    def _columns_by_place(self) -> np.ndarray:
        """The last element is for the place -1, of an unknown word."""
        return np.append(self.word_columns, np.int32(-1))

    def _parts(self, spellings: list[str], places: np.ndarray) -> SparseRows:
        columns = self._columns_by_place[places]
        (rows,) = (columns >= 0).nonzero()
        columns = columns[rows]
        if len(self.grams):
            codes, owners = _grams(spellings, self.rules.gram_length)
            known, gram_columns = _look_up(codes, self.grams, self.gram_columns)
            rows, columns = np.concatenate([rows, owners[known]]), np.concatenate([columns, gram_columns])
        return SparseRows(rows, columns, self.weights[columns], len(spellings), self.width)


def _sample(column: Column) -> np.ndarray:
    """As many rows as make a corpus of bounded size. Very long texts give only their beginning."""
    fewest, most = _SAMPLED_ROWS
    cells = spread_sample(column.values, most)
    length = sum(map(len, cells)) / max(len(cells), 1)
    cells = spread_sample(cells, max(fewest, int(_SAMPLED_CHARACTERS / (length + 1))))
    if length * len(cells) > 2 * _SAMPLED_CHARACTERS and column.kind is Kind.TEXT:
        return np.array([cell[: 2 * _SAMPLED_CHARACTERS // len(cells)] for cell in cells], object)
    return cells


def _counts(
    found: Words, places: np.ndarray, size: int, opening_words: int, with_pairs: bool
) -> tuple[SparseRows, SparseRows]:
    """How often each row holds each word, and each pair, in ascending order of word and of pair.

    Args:
        places: Of the spellings in a vocabulary of `size` words, or -1. A pair needs two that have one.
    """
    count, first_pair = len(found.lengths), len(places)
    bits = count.bit_length()
    cells = found.codes.astype(np.int64, copy=False) << bits | found.rows
    opens = found.places < opening_words
    entries = [_BEFORE_ALL, _AFTER_ALL, cells, cells[opens]]
    if with_pairs:
        ids = places[found.codes]
        is_pair = (np.minimum(ids[:-1], ids[1:]) >= 0) & (found.places[1:] > 0)
        cells = (ids[:-1] * size + ids[1:] + first_pair) << bits | found.rows[1:]
        entries += [cells[is_pair], cells[is_pair & opens[1:]]]

    cells = np.concatenate(entries)
    cells.sort()
    (ends,) = (cells[:-1] != cells[1:]).nonzero()
    cells, totals = cells[ends[1:]], (ends[1:] - ends[:-1]).astype(np.float32)
    rows, codes = cells & (1 << bits) - 1, cells >> bits
    cut = codes.searchsorted(first_pair)
    return (
        SparseRows(rows[:cut], codes[:cut], totals[:cut], count, first_pair),
        SparseRows(rows[cut:], codes[cut:] - first_pair, totals[cut:], count, size**2),
    )


def _look_up(codes: np.ndarray, ascending: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the codes are known, and the columns of those."""
    places = ascending[:-1].searchsorted(codes)
    known = ascending[places] == codes
    return known, columns[places[known]]


def _commonest(
    terms: np.ndarray, holding: np.ndarray, least: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The terms that most rows hold, in their own order, and how many rows hold each."""
    (common,) = np.nonzero(holding >= least)
    kept = np.sort(common[np.argsort(-holding[common], kind="stable")[:most]])
    return terms[kept], holding[kept]


def _grams(spellings: list[str], length: int) -> tuple[np.ndarray, np.ndarray]:
    text = f" {'  '.join(spellings)} ".ljust(length)
    return gram_codes(np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.int64), length, np)


def _gram_holding(spellings: list[str], holding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The n-grams that two words share, and about how many rows hold each: the sum over its words."""
    codes, owners = _grams(spellings, _GRAM_LENGTH)
    base = gram_base(_GRAM_LENGTH)
    inside = np.all([codes // base**place % base != ord(" ") for place in range(1, _GRAM_LENGTH - 1)], axis=0)
    grams, places, words = np.unique(codes[inside], return_inverse=True, return_counts=True)
    return grams[words > 1], np.bincount(places, holding[owners[inside]]).astype(int)[words > 1]


def _gram_name(code: int, length: int) -> str:
    base = gram_base(length)
    text = "".join(chr(code // base**place % base) for place in range(length))
    return f"*{text}*".replace("* ", "").replace(" *", "")
