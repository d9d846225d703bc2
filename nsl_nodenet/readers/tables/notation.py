"""Settling what `1.234` or `01/02/2024` means, once for a column, so that no row depends on another."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from nsl_nodenet.errors import option
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import Cells, is_string, sample, spelled
from nsl_nodenet.readers.tables.table import Table

_SEARCHED_COLUMNS = 100


class Parsed(NamedTuple):
    """A column's values, the notation they were read in, and the rows whose cells did not fit."""

    values: Any
    notation: str | None = None
    odd: np.ndarray = np.zeros(0, int)


class Notation(NamedTuple):
    """Something that is written in one of two ways.

    Attributes:
        keyword: The field of `ReadOptions` that settles it.
        doubt: What is said of a cell that could be written in either way.
        shown_by: The way in which a column of strings is evidently written, if any.
    """

    keyword: str
    ways: tuple[str, str]
    doubt: str
    shown_by: Callable[[Cells], str | None]


@dataclass(frozen=True)
class RawColumn:
    """A column that is about to be parsed. `stored` is a model's `ColumnSpec.notation`; None in training."""

    table: Table
    name: str
    options: ReadOptions
    stored: str | None = None

    @property
    def cells(self) -> Cells:
        return self.table.columns[self.name]

    def cell(self, row: int) -> str:
        """For a message."""
        return spelled(self.cells[int(row)].as_py())[:60]

    def strictly(self, parsed: Parsed, expected: str, remedy: str = "") -> np.ndarray:
        """The values of a column in which an odd cell is a mistake. `remedy` ends the advice about it."""
        if len(parsed.odd):
            problem = f"{self.cell(parsed.odd[0])!r} is not {expected}. Correct or empty it{remedy}."
            raise self.table.error(parsed.odd[0], self.name, problem)
        return np.asarray(parsed.values)

    def settle(
        self, notation: Notation, shown: str | None = None, usual: str | None = None, unclear: bool = False
    ) -> str:
        """The way to read the cells that could be read in both, or "" if nothing tells.

        Args:
            shown: What the column's other cells show.
            usual: What such cells mean by custom. At prediction it comes before what other cells show,
                which then only settle cells that could not be read alone.
            unclear: Whether there are such cells. Without them, only training has to look further.
        """
        given, training = getattr(self.options, notation.keyword), self.stored is None
        way = (shown or given) if training else (given or self.stored or usual or shown)
        if not way and (unclear or training):
            way = next(iter(self._shown_in_table(notation)), usual)
        return way or ""

    def check(self, notation: Notation, unclear: np.ndarray, way: str, shown: str | None) -> None:
        """Stops at the first `unclear` row if no way was found, or if other cells contradict it."""
        if not len(unclear) or getattr(self.options, notation.keyword):
            return
        evidence = [shown] if shown else self._shown_in_table(notation)
        contradicted = bool(evidence) and way not in evidence
        if contradicted or not way:
            why = f" {way!r} was expected, but other cells show {evidence[0]!r}." if contradicted else ""
            choices = " or ".join(option(notation.keyword, one) for one in notation.ways)
            problem = f"{self.cell(unclear[0])!r} {notation.doubt}.{why} Give {choices} to settle it."
            raise self.table.error(unclear[0], self.name, problem)

    def _shown_in_table(self, notation: Notation) -> list[str]:
        """The ways that the table's columns show, from left to right."""
        if notation.keyword not in self.table.notations:
            strings = (cells for cells in self.table.columns.values() if is_string(cells.type))
            shown = (notation.shown_by(sample(cells, 200)) for cells in islice(strings, _SEARCHED_COLUMNS))
            self.table.notations[notation.keyword] = list(filter(None, shown))
        return self.table.notations[notation.keyword]
