"""The rules that split a cell into words, as data, and the back end that runs them on Arrow.

A model stores its rules, so the rules for new models can change freely.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.graph.arrow import Rewrites, from_numbers, from_strings, rewritten, to_numbers


@dataclass(frozen=True)
class Rules:
    """The steps from a cell to its terms, in order.

    Attributes:
        cell: Rewrites of the whole cell.
        separator: What then stands between words: " " for any white space, or None if the cell is one word.
        breaks: Rewrites that put spaces between the words of a text. With them, words are also folded to
            plain lower case.
        letters: Rewrites of folded characters outside ASCII.
        spelling: Rewrites of each word, which Python's `re` must read as RE2 does. A word that has become ""
            is left out.
        opening_words: So many words at the start count twice, because a title or first line says the most.
        gram_length: The length of the character n-grams that each word also stands for; 0 for none.
    """

    cell: Rewrites = ()
    separator: str | None = " "
    breaks: Rewrites = ()
    letters: Rewrites = ()
    spelling: Rewrites = ()
    opening_words: int = 0
    gram_length: int = 0

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """JSON gives lists, and rewrites must be tuples to serve as the key of a cache."""
        lists = [name for name, each in stored.items() if isinstance(each, list)]
        rewrites: dict[str, Any] = {name: tuple(map(tuple, stored[name])) for name in lists}
        return cls(**stored | rewrites)


# Scripts whose words are not set apart by spaces. Their characters, and pairs of them, are the terms.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LIGATURES = (("ß", "ss"), ("ﬀ", "ff"), ("ﬁ", "fi"), ("ﬂ", "fl"), ("ﬃ", "ffi"), ("ﬄ", "ffl"))
_PLURALS = ((r"([a-z]{2})ies$", r"\1y"), (r"([a-z]{2}[a-hj-rtv-z])s$", r"\1"))
_FORMAT_1_STOP_WORDS = (
    "a|about|after|all|also|an|and|any|are|as|at|be|because|been|before|being|between|both|but|by|can|"
    "could|did|do|does|each|for|from|had|has|have|he|her|here|him|his|how|however|i|if|in|into|is|it|its|"
    "many|may|me|more|most|much|must|my|of|on|one|only|or|other|our|over|s|several|she|should|since|so|"
    "some|such|than|that|the|their|them|then|there|these|they|this|those|through|thus|to|under|up|upon|us|"
    "very|via|was|we|well|were|what|when|where|whether|which|while|who|whose|will|with|within|would|you|your"
)

_TEXT = Rules(
    # \p{So} holds the emoji, each of which is a word.
    breaks=((r"[^\pL\pN\pM\p{So} ]+", " "), (rf"[{_UNSPACED}\p{{So}}]\pM*", r" \0 ")),
    # First go accents that were typed as characters of their own, and an emoji's choice of style.
    letters=((r"[\x{300}-\x{36f}\x{fe0e}\x{fe0f}]", ""), *_LIGATURES),
    spelling=_PLURALS,
    opening_words=10,
)
# Format 1 did not store its rules.
FORMAT_1_TEXT = Rules(
    breaks=((r"[^\pL\pN\pM ]+", " "), (rf"[{_UNSPACED}]\pM*", r" \0 ")),
    letters=((r"[\x{300}-\x{36f}]", ""), *_LIGATURES),
    spelling=((f"^(?:{_FORMAT_1_STOP_WORDS})$", ""), *_PLURALS),
    opening_words=10,
)

# All that `breaks` does to most English text. Compiling its Unicode classes would triple a request's time.
_PUNCTUATION = ((r"[[:punct:][:cntrl:]\x{a0}\x{2000}-\x{206f}]+", " "),)
_ASCII_WORDS = re.sub(rb"[^a-z0-9]", b" ", bytes(range(256)).lower())
_FOLDED_CODES = 0x2000  # Latin, Greek and Cyrillic lie below this code point
_FEW_CELLS = 32
_KEPT_WORDS, _KEPT_LETTERS = 50_000, 30
_FULL_WIDTH = range(0xFF01, 0xFF5F)


class Words(NamedTuple):
    """The words of some cells, in order.

    Attributes:
        spellings: The distinct words, which `codes` index.
        rows: For each word, the cell that it is in.
        places: For each word, how many come before it in its cell.
        lengths: For each cell, how many words it has.
    """

    spellings: list[str]
    codes: np.ndarray
    rows: np.ndarray
    places: np.ndarray
    lengths: np.ndarray


def rules_for(spec: ColumnSpec, text: Rules = _TEXT) -> Rules:
    if spec.kind is Kind.TOKENS:
        return Rules(spec.list_rewrites, spec.joiner)
    return text if spec.kind is Kind.TEXT else Rules(separator=None)


def split(cells: np.ndarray, rules: Rules) -> Words:
    is_quick = rules.breaks and len(cells) <= _FEW_CELLS and all(map(str.isascii, cells))
    spellings, codes, starts = (_split_in_python if is_quick else _split_in_arrow)(cells, rules)
    lengths = starts[1:] - starts[:-1]
    rows = np.arange(len(cells)).repeat(lengths)
    return Words(spellings, codes, rows, np.arange(len(codes)) - starts[rows], lengths)


def _split_in_arrow(cells: np.ndarray, rules: Rules) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Cuts at white space first, so that the costly rules run once for each distinct piece."""
    strings = rewritten(from_strings(cells), rules.cell)
    if rules.separator is None:
        lists = pa.LargeListArray.from_arrays(
            from_numbers(np.arange(len(cells) + 1)), pc.ascii_trim_whitespace(strings)
        )
    elif rules.separator == " ":
        lists = pc.ascii_split_whitespace(strings)
    else:
        lists = pc.split_pattern(strings, rules.separator)
    pieces, piece_starts = lists.flatten().dictionary_encode(), to_numbers(lists.offsets)
    words, starts = pieces.dictionary, np.arange(len(pieces.dictionary) + 1)
    if rules.breaks:
        lists = pc.ascii_split_whitespace(_broken_and_folded(words, rules))
        words, starts = lists.flatten(), to_numbers(lists.offsets)
    spelled = words.dictionary_encode()
    words = rewritten(spelled.dictionary, rules.spelling).take(spelled.indices)

    is_word = pc.binary_length(words).cast(pa.bool_())
    distinct = words.filter(is_word).dictionary_encode()
    starts = np.concatenate([[0], to_numbers(is_word).cumsum()])[starts]
    in_order = pa.LargeListArray.from_arrays(from_numbers(starts), distinct.indices).take(pieces.indices)
    row_starts = to_numbers(in_order.offsets)[piece_starts]
    return distinct.dictionary.to_pylist(), to_numbers(in_order.flatten()), row_starts


def _split_in_python(cells: np.ndarray, rules: Rules) -> tuple[list[str], np.ndarray, np.ndarray]:
    """A server's usual request is an ASCII text, for which Arrow takes longer to start than to work."""
    spelled = _spellings(rules.spelling).__getitem__
    code_of: dict[str, int] = defaultdict(count().__next__)
    codes: list[int] = []
    starts = [0]
    for cell in cells:
        words = cell.encode().translate(_ASCII_WORDS).split()
        codes += map(code_of.__getitem__, filter(None, map(spelled, words)))
        starts.append(len(codes))
    return list(code_of), np.fromiter(codes, np.int64, len(codes)), np.array(starts)


class _Spellings(dict[bytes, str]):
    """What some rewrites make of each word. It keeps a bounded number of short words."""

    def __init__(self, rewrites: Rewrites) -> None:
        self._rewrites = [(re.compile(pattern), rewrite) for pattern, rewrite in rewrites]

    def __missing__(self, word: bytes) -> str:
        spelled = word.decode()
        for pattern, rewrite in self._rewrites:
            spelled = pattern.sub(rewrite, spelled) if pattern.search(spelled) else spelled
        if len(self) < _KEPT_WORDS and len(word) <= _KEPT_LETTERS:
            self[word] = spelled
        return spelled


_spellings = cache(_Spellings)


def _broken_and_folded(pieces: pa.Array, rules: Rules) -> pa.Array:
    pieces = rewritten(pieces, _PUNCTUATION)
    is_ascii, folded = pc.string_is_ascii(pieces), pc.ascii_lower(pieces)
    if not is_ascii.false_count:
        return folded
    is_other, table = pc.invert(is_ascii), foldings()
    others = rewritten(pieces.filter(is_other), rules.breaks).to_pylist()
    others = rewritten(from_strings(piece.translate(table) for piece in others), rules.letters)
    return pc.replace_with_mask(folded, is_other, others)


@cache
def foldings() -> dict[int, int]:
    """From code points to those of their plain lower-case letters. TensorFlow cannot normalise Unicode."""
    table = {}
    for code in range(_FOLDED_CODES):
        base, *marks = list(unicodedata.normalize("NFD", chr(code)))
        if all("\u0300" <= mark <= "\u036f" for mark in marks):
            table[code] = ord(base.casefold() if len(base.casefold()) == 1 else base.lower()[0])
    return table | {code: table[code - _FULL_WIDTH.start + ord("!")] for code in _FULL_WIDTH}


def gram_codes(characters: Any, length: int, ops: Any) -> tuple[Any, Any]:
    """Every run of `length` characters as one integer, and the number of the word that it starts in.

    Args:
        characters: The int64 code points of words that each have a space before and after them.
    """
    base = gram_base(length)
    digits = characters % base
    codes = sum(digits[place : place - length + 1 or None] * base**place for place in range(length))
    spaces = ops.cumsum(ops.asarray(characters == ord(" "), np.int64))
    return codes, ((spaces - 1) // 2)[: 1 - length]


def gram_base(length: int) -> int:
    return int(2 ** (63 // length))
