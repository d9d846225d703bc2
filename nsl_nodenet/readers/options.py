"""What a user can say about how a source is to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Kind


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
        object.__setattr__(
            self, "ignore", (self.ignore,) if isinstance(self.ignore, str) else self.ignore or ()
        )
        object.__setattr__(self, "types", self.types or {})
        for column, kind in self.types.items():
            if kind not in tuple(Kind):
                raise InputError(f"--type {column}={kind}: unknown type. Choose from {', '.join(Kind)}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Give '.' or ','.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order is {self.date_order!r}. Give dmy or mdy.")
        if self.label_separator == "":
            raise InputError("--label-separator is empty. Give a character such as ';', or none.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"Unknown --encoding {self.encoding!r}. Try utf-8, cp1252 or cp932.") from None
