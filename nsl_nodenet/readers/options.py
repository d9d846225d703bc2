"""What a user can say about how a source is to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Kind


@dataclass(frozen=True)
class ReadOptions:
    """Each has a command-line flag of the same name. Whatever is left at None is inferred and reported.

    Attributes:
        id, label: Columns of the node table. From Python, `label` may hold one label per node instead.
        label_separator: What stands between several labels in one cell; "none" keeps cells whole.
        split_column: Holds train, validation, test and new, or dates or numbers to split by time.
        types: A `Kind` for each column whose type is not to be inferred.
        ignore: Columns that must not become features.
        links: The column that lists each row's references. False is about the model, which then takes no
            links: a graph still gets its edges from such a column, and documents come without them.
        edge_source, edge_target, edge_weight: Columns of the edge table; a weight of "none" reads none.
        decimal: "." or ",".
        date_order: "dmy" or "mdy".
    """

    id: str | None = None
    label: Any = None
    label_separator: str | None = None
    split_column: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    links: str | bool | None = None
    edge_source: str | None = None
    edge_target: str | None = None
    edge_weight: str | None = None
    directed: bool = False
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    @property
    def label_column(self) -> str | None:
        return self.label if isinstance(self.label, str) else None

    @property
    def label_values(self) -> Any:
        return None if isinstance(self.label, str) else self.label

    def __post_init__(self) -> None:
        ignore = (self.ignore,) if isinstance(self.ignore, str) else self.ignore
        object.__setattr__(self, "ignore", ignore or ())
        object.__setattr__(self, "types", self.types or {})
        for column, kind in self.types.items():
            if kind not in tuple(Kind):
                given = option("types", {column: kind})
                raise InputError(f"{given}: unknown type. Choose from {', '.join(Kind)}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} is {self.decimal!r}. Give '.' or ','.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"{option('date_order')} is {self.date_order!r}. Give dmy or mdy.")
        if self.label_separator == "":
            raise InputError(f"{option('label_separator')} is empty. Give a character such as ';', or none.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"Unknown {option('encoding')} {self.encoding!r}. Try utf-8, cp1252 or cp932."
            ) from None

    def given(self, *keywords: str) -> list[str]:
        """Those of these options that the user has set."""
        return [name for name in keywords if getattr(self, name) and getattr(self, name) is not True]


EDGE_TABLE_OPTIONS = ("edge_source", "edge_target", "edge_weight")
COLUMN_OPTIONS = ("split_column", "types", "ignore", "links", "label_separator", "date_order")


def refuse_unused(
    options: ReadOptions, graph: Graph, used: Sequence[str] = (), *, edges: bool = False
) -> None:
    """Raises InputError for an option that cannot change a source that fixes its own columns.

    Args:
        used: The options that its reader has taken care of.
        edges: Whether other edges were given, which the options about edges and files then describe.
    """
    given = options.given(*COLUMN_OPTIONS)
    if options.id not in (None, graph.id_column or "id"):
        given.append("id")
    if options.label_column not in (None, "none", graph.label_column or "label"):
        given.append("label")
    if not edges:
        given += options.given("sheet", "encoding", "decimal", *EDGE_TABLE_OPTIONS)
        given += ["directed"] * (options.directed and not graph.directed and graph.edge_count > 0)
    if unused := [name for name in given if name not in used]:
        raise InputError(
            f"{option(unused[0])} says how to read a table, and {graph.name} is not a table: its columns, "
            "labels and edges are fixed. Leave it out, or give the table that it was made from."
        )
