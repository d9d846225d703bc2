"""Features by whole words, under names that a person can read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from nsl_nodenet.features.words import Rules, split


class Texts:
    """Finds a term, which is folded and has lost its plural ending, as a text spells it."""

    def __init__(self, cells: np.ndarray, rules: Rules) -> None:
        self._cells, self._rules = cells, rules

    def spelled(self, term: str, row: int) -> str:
        """The first occurrence of a word or pair of words in a row that holds it."""
        written, words, codes, starts = self._words
        own = codes[starts[row] : starts[row + 1]]
        text = f" {' '.join(words[own].tolist())} "
        first = text.count(" ", 0, text.index(f" {term} "))
        return " ".join(written[own[first : first + 1 + term.count(" ")]])

    @cached_property
    def _words(self) -> tuple[np.ndarray, ...]:
        """The distinct words as written and as terms, the codes of all words, and where each row starts."""
        found = split(self._cells, Rules(cell=self._rules.breaks))
        written, words = np.array(found.spellings, object), np.full(len(found.spellings), "", object)
        terms = split(written, self._rules)
        words[terms.rows] = np.array(terms.spellings, object)[terms.codes]
        kept = (terms.lengths > 0)[found.codes]
        return written, words, found.codes[kept], found.rows[kept].searchsorted(range(len(self._cells) + 1))


@dataclass(frozen=True)
class Terms:
    """`values @ parts` is what `Encoder.transform` gives.

    Attributes:
        values: csr_array [rows, terms]. A word is one term, however many n-grams it stands for.
        parts: csr_array [terms, features]
        texts: For each term, the texts that it is a word or pair of, if any.
    """

    values: sparse.csr_array
    parts: sparse.csr_array
    names: list[str]
    texts: list[Texts | None]

    def spelled(self, term: int, row: int) -> str:
        """The term's name, with its words as they stand in a row that holds it."""
        if (texts := self.texts[term]) is None:
            return self.names[term]
        column, _, words = self.names[term].rpartition(": ")
        return f"{column}: {texts.spelled(words, row)}"
