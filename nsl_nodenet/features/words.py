"""Splitting raw text of any script into terms, with the string ops that every TensorFlow has.

Stored vocabularies depend on these rules, so changing one needs a new model format.
"""

import unicodedata
from functools import cache

import numpy as np

from nsl_nodenet.tf_import import tf

# Scripts whose words are not set apart by spaces. Their characters, and pairs of them, are the terms.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]\pM*"
_STOP_WORDS = (
    "a|about|after|all|also|an|and|any|are|as|at|be|because|been|before|being|between|both|but|by|can|"
    "could|did|do|does|each|for|from|had|has|have|he|her|here|him|his|how|however|i|if|in|into|is|it|its|"
    "many|may|me|more|most|much|must|my|of|on|one|only|or|other|our|over|s|several|she|should|since|so|"
    "some|such|than|that|the|their|them|then|there|these|they|this|those|through|thus|to|under|up|upon|us|"
    "very|via|was|we|well|were|what|when|where|whether|which|while|who|whose|will|with|within|would|you|your"
)
_LIGATURES = {"ß": "ss", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
_REWRITES = {
    r"[\x{300}-\x{36f}]": "",  # accents typed as characters of their own
    **_LIGATURES,
    f"^(?:{_STOP_WORDS})$": "",
    r"([a-z]{2})ies$": r"\1y",
    r"([a-z]{2}[a-hj-rtv-z])s$": r"\1",
}
_FOLDED_CODES = 0x2000  # Latin, Greek and Cyrillic lie below this code point
_FULL_WIDTH = (0xFF01, 0xFF5E)
# A title or a first line says what a document is about, so its words count twice.
_OPENING_WORDS = 10


def split_on_spaces(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Every piece of every text, in order, and the row that each came from."""
    cells, pieces, _ = tf.raw_ops.StringSplitV2(input=texts, sep="")
    return pieces, tf.gather(cells, 0, axis=1)


def text_terms(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each word and each pair of neighbouring words, in order, with its row and how often it counts."""
    texts = tf.strings.regex_replace(texts, r"[^\pL\pN\pM ]+", " ")
    words, rows = split_on_spaces(tf.strings.regex_replace(texts, _UNSPACED, r" \0 "))
    spellings, spelling_of_word = tf.unique(words)
    words = tf.gather(_normalise(spellings), spelling_of_word)
    kept = tf.reshape(tf.where(tf.not_equal(words, "")), [-1])
    words, rows = tf.gather(words, kept), tf.gather(rows, kept)

    places = tf.range(tf.size(rows))
    place_in_row = places - tf.gather(tf.math.segment_min(places, rows), rows)
    counts = tf.where(place_in_row < _OPENING_WORDS, 2.0, 1.0)
    previous = tf.gather(words, tf.maximum(places - 1, 0))
    pairs = tf.where(place_in_row > 0, tf.strings.join([previous, words], " "), "")
    return _interleave(words, pairs), _interleave(rows, rows), _interleave(counts, counts)


def _interleave(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.stack([first, second], axis=1), [-1])


def _normalise(words: tf.Tensor) -> tf.Tensor:
    """Lower case, without accents or an English plural ending. A stop word becomes ""."""
    splits, codes = tf.raw_ops.UnicodeDecode(input=words, input_encoding="UTF-8")
    first, last = _FULL_WIDTH
    codes = tf.where((codes >= first) & (codes <= last), codes - (first - ord("!")), codes)
    codes += tf.gather(_folding_shifts(), tf.minimum(codes, _FOLDED_CODES))
    words = tf.raw_ops.UnicodeEncode(input_values=codes, input_splits=splits, output_encoding="UTF-8")
    for pattern, rewrite in _REWRITES.items():
        words = tf.strings.regex_replace(words, pattern, rewrite)
    return words


@cache
def _folding_shifts() -> np.ndarray:
    """How far each code point lies from its plain lower-case letter. TensorFlow cannot normalise Unicode."""
    shifts = np.zeros(_FOLDED_CODES + 1, np.int32)
    for code in range(_FOLDED_CODES):
        base, *marks = list(unicodedata.normalize("NFD", chr(code)))
        if all("\u0300" <= mark <= "\u036f" for mark in marks):
            plain = base.casefold() if len(base.casefold()) == 1 else base.lower()[0]
            shifts[code] = ord(plain) - code
    return shifts
