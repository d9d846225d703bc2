"""Column names: comparing them, knowing the usual ones, and finding the row that holds them."""

import re
import statistics
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

# Neo4j and Gremlin put a type after the name, as in `year:int` and `:START_ID(Paper)`.
_TYPE_SUFFIX = re.compile(
    r"(?<=.):(string|int|long|short|byte|float|double|bool|boolean|date|datetime)(\[\])?$"
)
_ROLE_SUFFIX = re.compile(r".*:(id|start_id|end_id|label)(\(.*\))?")
_END_KEY = re.compile(r"(?:node|id)?(.+?)(node|vertex|paper|doc|document|article)?(id)?")
_END_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "destination"),
    ("from", "to"),
    ("start", "end"),
    ("citing", "cited"),
    ("head", "tail"),
    ("u", "v"),
)
HEADER_SEARCH_ROWS = 30


def name_key(name: str) -> str:
    """What remains of a name without letter case, spaces, punctuation and type suffix."""
    name = _TYPE_SUFFIX.sub("", unicodedata.normalize("NFKC", name).strip().casefold())
    role = _ROLE_SUFFIX.fullmatch(name)
    return re.sub(r"[\W_]+", "", role[1] if role else name)


def edge_ends(names: Sequence[str]) -> tuple[str, str] | None:
    """The source and target columns, if they have one of the usual pairs of names."""
    keys = {name_key(name): name for name in names[:100]}
    words = {match[1]: name for key, name in reversed(keys.items()) if (match := _END_KEY.fullmatch(key))}
    return next(
        ((words[one], words[other]) for one, other in _END_NAMES if one in words and other in words), None
    )


def listed(names: Iterable[object], most: int = 8) -> str:
    """Users' names or values for a message: quoted, and cut short."""
    texts = list(map(str, names))
    shown = ", ".join(repr(text if len(text) <= 60 else f"{text[:57]}...") for text in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?\s*", cell))


def is_comment(row: Sequence[str]) -> bool:
    """A remark or a code fence, rather than cells."""
    return bool(row) and bool(re.match(r"[#%]+(\s|$)|```", row[0]))


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is opened.

    Attributes:
        names: Columns that it should have.
        is_node: For an edge table, which may have no header, tells whether a cell is a node's id.
    """

    names: Collection[str] = ()
    is_node: Callable[[str], bool] | None = None

    def header_row(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Where the table starts among a file's first rows, below any titles. None if they are blank."""
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        if not any(filled):
            return None
        for number, row in enumerate(rows):
            if filled[number] > 1 and edge_ends(row):
                return number
        # A saved pandas index has no name, yet is a column.
        widths = {
            number: count + (not rows[number][0].strip())
            for number, count in enumerate(filled)
            if count and not is_comment(rows[number])
        }
        typical = statistics.median_low(list(widths.values())[-3:] or [0])
        wanted = {"id", "label", "text", *map(name_key, self.names)}
        for number, row in enumerate(rows):
            if widths.get(number, -1) >= typical or (filled[number] > 1 and wanted & set(map(name_key, row))):
                return number
        return None

    def is_edge(self, row: Sequence[str]) -> bool:
        """Whether the first row of an edge table is already an edge."""
        if self.is_node is None or len(row) < 2 or edge_ends(row) or set(self.names) & set(row):
            return False
        ends = [cell.strip() for cell in row[:2]]
        return all(ends) and (any(map(is_number, row[:3])) or any(map(self.is_node, ends)))


def edge_list_names(width: int) -> list[str]:
    """The columns of an edge list that has no header."""
    return ["source", "target", "weight", *(f"column {number}" for number in range(4, width + 1))]
