"""Settling what `1.234` or `01/02/2024` means, once for a column, so that no row depends on another."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from nsl_nodenet.errors import option
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import Cells, is_string, sample, spelled
from nsl_nodenet.readers.tables.table import Table

_SEARCHED_COLUMNS = 100


class Parsed(NamedTuple):
    """A column's values, the notation they were read in, and the rows whose cells did not fit."""

    values: np.ndarray
    notation: str | None = None
    odd: np.ndarray = np.zeros(0, int)

    def strictly(self, table: Table, name: str, expected: str, remedy: str = "") -> np.ndarray:
        if len(self.odd):
            cell = spelled(table.columns[name][int(self.odd[0])].as_py())[:60]
            raise table.error(self.odd[0], name, f"{cell!r} is not {expected}. Correct or empty it{remedy}.")
        return self.values


@dataclass(frozen=True)
class Notation:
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

    def settle(
        self,
        table: Table,
        options: ReadOptions,
        stored: str | None,
        shown: str | None = None,
        usual: str | None = None,
        unclear: bool = False,
    ) -> str:
        """The way to read a column's unclear cells, or "" if nothing tells.

        Args:
            stored: The model's `ColumnSpec.notation`, or None in training.
            shown: What the column's other cells show.
            usual: What such cells mean by custom. At prediction it comes before what other cells show,
                which then only settle cells that could not be read alone.
            unclear: Whether there are such cells. Without them, only training has to look further.
        """
        given = getattr(options, self.keyword)
        first = (shown or given) if stored is None else (given or stored or usual or shown)
        if first or not (unclear or stored is None):
            return first or ""
        return next(iter(self._shown_in(table)), usual or "")

    def _shown_in(self, table: Table) -> list[str]:
        """The ways that the table's columns show, from left to right."""
        if self.keyword not in table.notations:
            strings = (cells for cells in table.columns.values() if is_string(cells.type))
            shown = (self.shown_by(sample(cells, 200)) for cells in islice(strings, _SEARCHED_COLUMNS))
            table.notations[self.keyword] = list(filter(None, shown))
        return table.notations[self.keyword]

    def check(
        self, table: Table, name: str, options: ReadOptions, unclear: np.ndarray, way: str, shown: str | None
    ) -> None:
        """Stops at the first `unclear` row if no way was found, or if other cells contradict it."""
        if not len(unclear) or getattr(options, self.keyword):
            return
        evidence = [shown] if shown else self._shown_in(table)
        contradicted = bool(evidence) and way not in evidence
        if contradicted or not way:
            cell = table.columns[name][int(unclear[0])].as_py()
            why = f" {way!r} was expected, but other cells show {evidence[0]!r}." if contradicted else ""
            choices = " or ".join(option(self.keyword, one) for one in self.ways)
            raise table.error(unclear[0], name, f"{cell!r} {self.doubt}.{why} Give {choices} to settle it.")
