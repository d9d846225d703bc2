"""Features by whole words, under names that a person can read."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from nsl_nodenet.features.words import Rules, split


class Texts:
    """Finds a term, which is folded and has lost its plural ending, as a text spells it."""

    def __init__(self, cells: np.ndarray, rules: Rules) -> None:
        self._cells, self._rules = cells, rules

    def spelled(self, term: str, row: int) -> str:
        """The first occurrence of a word or pair of words in a row that holds it."""
        terms, written = self._rows[row]
        first = terms.count(" ", 0, terms.index(f" {term} "))
        return " ".join(written[first : first + 1 + term.count(" ")])

    @cached_property
    def _rows(self) -> list[tuple[str, list[str]]]:
        """For each row, its words as terms with a space around each, and the same words as written."""
        found = split(self._cells, Rules(cell=self._rules.breaks))
        spellings = np.array(found.spellings, object)
        each = split(spellings, self._rules)  # which gives one word for a spelling, or drops it
        as_term = np.full(len(spellings), "", object)
        as_term[each.rows] = np.array(each.spellings, object)[each.codes]
        kept = (each.lengths > 0)[found.codes]
        terms, written = (words[found.codes[kept]].tolist() for words in (as_term, spellings))
        bounds = pairwise(found.rows[kept].searchsorted(range(len(self._cells) + 1)).tolist())
        return [(f" {' '.join(terms[start:stop])} ", written[start:stop]) for start, stop in bounds]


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
