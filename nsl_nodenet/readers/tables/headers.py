"""Where a sheet's table starts, below any titles, and what its columns are called."""

import re
import statistics
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.tables.names import edge_ends, edge_list_names, listed, name_key
from nsl_nodenet.readers.tables.table import column_names

# The header is looked for among this many rows.
HEADER_ROWS = 30
_LABEL_LIST = ["id", "label"]


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?\s*", cell))


def _has_numbers(row: Sequence[str]) -> bool:
    return any(map(is_number, row))


def is_comment(start: str) -> bool:
    """Whether a row that starts so is a remark or a code fence, rather than cells."""
    return bool(re.match(r"[#%]+(\s|$)|```", start))


@dataclass(frozen=True)
class HeaderClues:
    """What is known of a table before it is opened.

    Attributes:
        names: Columns that it should have.
        is_node: For an edge table, which may have no header, tells whether a cell is a node's id.
        every_row: Whether an empty row is a document too, as it is when each row needs an answer.
    """

    names: Collection[str] = ()
    is_node: Callable[[str], bool] | None = None
    every_row: bool = False

    def is_name(self, cell: str) -> bool:
        return name_key(cell) in self._keys

    @cached_property
    def _keys(self) -> set[str]:
        return {"id", "label", "text", *map(name_key, self.names)}

    def header_row(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Where the table starts among a file's first rows, below any titles. None if they are blank."""
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        if not any(filled):
            return None
        if (named_ends := self._row_naming_ends(rows)) is not None:
            return named_ends
        # A saved pandas index has no name, yet is a column.
        widths = {
            number: count + (not rows[number][0].strip())
            for number, count in enumerate(filled)
            if count and not self._is_remark(rows[number])
        }
        typical = statistics.median_low(list(widths.values())[-3:] or [0])
        for number, row in enumerate(rows):
            if filled[number] > 1 and any(map(self.is_name, row)):
                return number
            if widths.get(number, -1) >= typical:
                # A title with a comma is as wide as a narrow table, but a blank row sets it apart.
                below = next((one for one in widths if one > number), number)
                if below > number + 1 and filled[below] > 1 and any(map(self.is_name, rows[below])):
                    return below
                # A header that leaves some columns unnamed is narrower than the data, as a title is.
                below_names = number - 1 in widths and filled[number - 1] > max(1, typical / 2)
                return number - (below_names and _has_numbers(row) and not _has_numbers(rows[number - 1]))
        return None

    def _row_naming_ends(self, rows: Sequence[Sequence[str]]) -> int | None:
        """An edge table is so narrow that a title can pass for its header, unless the usual names follow."""
        if self.is_node is None:
            return None
        for number, row in enumerate(rows):
            if edge_ends(row):
                return number
            if len(row) > 1 and all(map(self.is_node, row[:2])):
                break
        return None

    def _is_remark(self, row: Sequence[str]) -> bool:
        """Above nodes, a cell that is just `#` names the row numbers."""
        return is_comment(row[0]) and not (self.is_node is None and row[0] == "#" and any(row[1:]))

    def is_edge(self, row: Sequence[str]) -> bool:
        """Whether the first row of an edge table is already an edge."""
        if self.is_node is None or len(row) < 2 or edge_ends(row) or set(self.names) & set(row):
            return False
        ends = [cell.strip() for cell in row[:2]]
        return all(ends) and (any(map(is_number, row[:3])) or any(map(self.is_node, ends)))


class Header(NamedTuple):
    """The columns' names, how many rows stand above the data, and whether the names are made up."""

    names: list[str]
    rows_above: int
    implied: bool = False

    @property
    def least_cells(self) -> int:
        """An edge list without a header may leave out weights."""
        return max(2, len(self.names) - 1) if self.implied else len(self.names)

    def notes(self, where: str) -> tuple[str, ...]:
        if self.implied and self.names == _LABEL_LIST:
            return (f"{where} has no header, so its columns are taken to be 'id' and 'label'.",)
        return (f"The data in {where} starts at row {self.rows_above + 1}.",) if self.rows_above > 1 else ()


def find_header(rows: Sequence[Sequence[str]], clues: HeaderClues, where: str) -> Header | None:
    """The header among a sheet's first rows, or that which an edge list implies. None if they are blank."""
    start = clues.header_row(rows)
    if start is None:
        return None
    first = list(rows[start])
    if clues.is_edge(first):
        # A list in which only some edges have weights starts at its first edge, however short.
        while start and clues.is_edge(rows[start - 1]) and not is_comment(rows[start - 1][0]):
            start -= 1
        return Header(edge_list_names(len(first)), start, implied=True)
    data = (row for row in rows[start + 1 :] if len(row) == len(first) and row != first)
    below = list(zip(*data, strict=True))
    if clues.is_node is not None:
        if len(first) > 1 and first[0] == first[1]:
            first[:2] = edge_list_names(2)[:2]
    elif not any(map(clues.is_name, first)) and _is_data(first, below):
        distinct = [len(set(column)) for column in below]
        if len(below) == 2 and " " not in first[0] and distinct[1] < distinct[0] == len(below[0]):
            return Header(_LABEL_LIST, start, implied=True)
        raise InputError(
            f"{where} seems to have no header: its first row, {listed(first, 3)}, looks like the rows below "
            "it. Add a header row that names the columns."
        )
    return Header(column_names(first, where), start + 1)


def _is_data(first: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether a row is like the cells below it, rather than their names."""
    alike = 0
    for cell, column in zip(first, columns, strict=False):
        filled = [one for one in column if one.strip()]
        if filled and not is_number(cell) and all(map(is_number, filled)):
            return False
        alike += bool(cell.strip()) and _shape(cell) in map(_shape, filled)
    # Numbers can be names if they count upwards, as positions and years do.
    numbers = [float(cell.replace(",", ".")) for cell in first if is_number(cell)]
    counting = all(low < high for low, high in pairwise(numbers))
    if len(numbers) == len(first) and not (counting and all(map(float.is_integer, numbers))):
        return True
    if counting and (len(numbers) > 2 or numbers == [0, 1]):
        return len(numbers) < alike == len(first)
    return 2 * alike > len(first)


def _shape(cell: str) -> str:
    """The same for `p1` and `p25`, for all years, and for all long texts."""
    if re.fullmatch(r"(19|20)\d\d", cell):
        return "2000"
    return "..." if len(cell.split()) > 5 else re.sub("[0-9]+", "0", cell.strip())
