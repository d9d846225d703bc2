"""Telling documents apart by their content.

Exported models store these digests, so the way they are computed is part of the model format.
"""

import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self

import numpy as np
from scipy import sparse
from xxhash import xxh3_64_intdigest

from nsl_nodenet.graph.columns import Column, Kind

_NOT_WORDS = (string.punctuation + string.whitespace).encode()
# This many letters of text identify a document whatever its other columns say, such as a citation count.
_LONG_TEXT = 30
# Content is distinctive if one source in 2**10 would hold a chance match for it.
_SPARE_BITS = 10
# Content that more rows than this count and this share have is a stock phrase, not one document.
_MOST_COPIES, _MOST_COPIES_SHARE = 20, 0.02
_SAMPLED_ROWS, _SAMPLED_PARTS = 2000, 128
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Contents:
    """What identifies each row.

    Attributes:
        digests: uint64: equal for rows that are equal in every column.
        keys: uint64: equal for copies, which may differ in case, spacing and punctuation, and beside a
            long text in their other columns.
        bits: Roughly how unlikely another document is to have this key by chance.
    """

    digests: np.ndarray
    keys: np.ndarray
    bits: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[Column]) -> Self:
        """For at least one column."""
        exact, loose, texts = [], [], []
        bits, letters = np.zeros((2, columns[0].values.shape[0]))
        for column in columns:
            exact.append(_column_digests(column))
            if column.kind in (Kind.TEXT, Kind.TOKENS):
                words, lengths = _word_digests(column.values)
                loose.append(words)
                bits += lengths  # about one bit a letter
                if column.kind is Kind.TEXT:
                    texts.append(words)
                    letters += lengths
            else:
                loose.append(exact[-1])
                bits += _surprise(exact[-1] if column.kind.holds_strings else column.values)
        keys = _joined(loose)
        if (long := letters >= _LONG_TEXT).any():
            keys[long], bits[long] = _joined(texts)[long], np.inf
        return cls(_joined(exact), keys, bits)

    @classmethod
    def gather(cls, chunks: Iterable[tuple[np.ndarray, Sequence[Column]]], count: int) -> Self:
        """From (row numbers, columns) that cover `count` rows in any order."""
        whole = cls(np.zeros(count, np.uint64), np.zeros(count, np.uint64), np.zeros(count))
        for rows, columns in chunks:
            part = cls.of(columns)
            whole.digests[rows], whole.keys[rows], whole.bits[rows] = part.digests, part.keys, part.bits
        return whole

    def distinctive(self) -> np.ndarray:
        """bool: whether another row with this key is a copy, and not equal just for want of values."""
        count = len(self.keys)
        _, groups, sizes = np.unique(self.keys, return_inverse=True, return_counts=True)
        few = sizes[groups] <= max(_MOST_COPIES, _MOST_COPIES_SHARE * count)
        return few & (self.bits >= np.log2(max(count, 1)) + _SPARE_BITS)


def originals(columns: Sequence[Column], preferred: np.ndarray) -> np.ndarray:
    """For each row, the one that stands for it and all its copies: the first `preferred` one, if any."""
    rows = np.arange(len(preferred))
    if columns:
        contents = Contents.of(columns)
        candidates = np.flatnonzero(contents.distinctive())
        candidates = candidates[np.argsort(~preferred[candidates], kind="stable")]
        _, firsts, groups = np.unique(contents.keys[candidates], return_index=True, return_inverse=True)
        rows[candidates] = candidates[firsts[groups]]
    return rows


def digests(columns: Sequence[Column]) -> np.ndarray:
    """uint64 [rows], equal for equal rows on any machine, whether matrices are held sparse or dense."""
    return _joined(list(map(_column_digests, columns)))


def string_digests(values: Iterable[str]) -> np.ndarray:
    """uint64 for each string; 0 for the empty one."""
    return _digests(map(str.encode, values, repeat("utf-8"), repeat("surrogatepass")))


def _digests(values: Iterable[bytes]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, values), np.uint64) - np.uint64(xxh3_64_intdigest(b""))


def _word_digests(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Digests and lengths of the texts without case, spaces and punctuation."""
    bare = (text.casefold().encode(errors="surrogatepass").translate(None, _NOT_WORDS) for text in values)
    pairs = np.fromiter(((xxh3_64_intdigest(text), len(text)) for text in bare), "u8,i8", len(values))
    return pairs["f0"], pairs["f1"]


def _column_digests(column: Column) -> np.ndarray:
    values = column.values
    if column.kind.holds_strings:
        return string_digests(values)
    # A weighted sum of the cells' bits, to which zeros add nothing.
    factors = _mixed(np.arange(1, column.spec.width + 1, dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(values):
        return sparse.csr_array((_bits(values.data), values.indices, values.indptr), values.shape) @ factors
    matrix, step = values.reshape(-1, len(factors)), _BLOCK_CELLS // len(factors) + 1
    return np.concatenate([_bits(matrix[at : at + step]) @ factors for at in range(0, len(matrix) + 1, step)])


def _bits(cells: np.ndarray) -> np.ndarray:
    cells = np.add(cells, 0, dtype=np.float32)  # a copy, in which -0.0 is 0.0
    bits = cells.view(np.uint32)
    bits[np.isnan(cells)] = 0x7FC00000
    # Round numbers end in 23 zero bits, which would leave as many bits of the sum unused.
    return (bits ^ (bits >> 23)).astype(np.uint64)


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    joined = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        joined = _mixed(joined + part + np.uint64(1))
    return joined


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. NumPy's own generators may change between releases."""
    numbers = (numbers ^ (numbers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> 27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> 31)


def _surprise(values: Any) -> np.ndarray:
    """Each row's bits: for every cell that is neither zero nor empty, how seldom another row matches it."""
    count = values.shape[0]
    if sparse.issparse(values):
        holders = np.bincount(values.indices, minlength=values.shape[1])
        return (values != 0) @ np.log2(max(count, 1) / np.maximum(holders, 1))
    bits = np.zeros(count)
    for cells in np.atleast_2d(values.T)[:_SAMPLED_PARTS]:
        cells = np.ascontiguousarray(cells)
        filled, sampled = (cells != 0) & (cells == cells), slice(None, None, count // _SAMPLED_ROWS + 1)
        distinct, sizes = np.unique(cells[sampled][filled[sampled]], return_counts=True)
        # Names and whole numbers that never repeat here may yet come from a short list, unlike fractions.
        matches = sizes @ (sizes - 1) + 8 if (distinct % 1).any() else sizes @ sizes
        if matches:
            bits += filled * np.log2(max(sizes.sum() * len(cells[sampled]) / matches, 1))
    return bits
