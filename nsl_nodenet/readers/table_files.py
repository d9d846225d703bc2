"""The tables in a set of files, and which of them hold nodes and which edges."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.readers.delimited import delimited_tables
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.json_files import json_tables, node_link_tables
from nsl_nodenet.readers.limits import MAX_NODES, check_limit
from nsl_nodenet.readers.networks import adjacency_list, read_network
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.fields import is_literature
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.names import edge_ends, listed
from nsl_nodenet.readers.tables.table import CHUNK_ROWS, Table, chunk_rows, concatenate
from nsl_nodenet.readers.tagged import tagged_table

NETWORK_FORMATS = ("graphml", "gexf", "gml", "pajek")
TAGGED_FORMATS = ("ris", "wos", "medline")
TABLE_FORMATS = ("delimited", "cites", "json", "parquet", "excel", *NETWORK_FORMATS, *TAGGED_FORMATS)
_EDGE_NAMES = re.compile(r"(?i)(?<![a-z])(edges?|edgelist|links|cites|citations|rels|relationships)(?![a-z])")
_NODE_NAMES = re.compile(r"(?i)(?<![a-z])(nodes?|vertices|papers|documents)(?![a-z])")


@dataclass(frozen=True, eq=False)
class TablePart:
    """A table that is yet to be read: a file, a workbook's sheet, a network's nodes, a DataFrame.

    Attributes:
        open: Gives its rows, in pieces of any size.
        is_edges: Whether it holds edges, if its format settles that.
        undirected: Whether its format says that its edges have no direction.
    """

    name: str
    open: Callable[[HeaderClues], Iterable[Table]]
    file: InputFile | None = None
    sheet: str | None = None
    is_edges: bool | None = None
    undirected: bool = False

    @property
    def omits_keys(self) -> bool:
        """Whether a column that is empty throughout may be missing."""
        return self.file is not None and self.file.format in ("json", *TAGGED_FORMATS)

    def chunks(self, clues: HeaderClues) -> Iterator[Table]:
        return (one.slice(start) for one in self.open(clues) for start in range(0, len(one), CHUNK_ROWS))

    def read(self, clues: HeaderClues) -> Table | None:
        """None if there are no rows."""
        pieces = list(filter(len, self.open(clues)))
        return concatenate(pieces) if pieces else None

    def holds_edges(self) -> bool:
        if self.is_edges is not None or self.file is None:
            return bool(self.is_edges)
        name = self.sheet or self.file.stem
        as_edges, as_nodes = _EDGE_NAMES.search(name), _NODE_NAMES.search(name)
        if as_nodes and not as_edges:
            return False
        try:
            first = next(self.chunks(HeaderClues(is_node=lambda _: False, every_row=True)), None)
        except InputError:
            first = None  # reading it in earnest gives the message
        columns = list(first.columns) if first else []
        # A database may call its export citations.csv.
        return bool(edge_ends(columns) or (as_edges and not as_nodes and not is_literature(columns)))


def held_part(table: Table, file: InputFile | None = None, **facts: bool) -> TablePart:
    """A table that is already in memory."""
    return TablePart(table.name, lambda _: [table], file, None, **facts)


def network_parts(
    nodes: Table, edges: Table, directed: bool, file: InputFile | None = None
) -> list[TablePart]:
    edge_parts = [held_part(edges, file, is_edges=True, undirected=not directed)] * bool(len(edges))
    return [held_part(nodes, file, is_edges=False), *edge_parts]


def _parts_of(file: InputFile, options: ReadOptions) -> list[TablePart]:
    encoding = options.encoding
    if file.format == "excel":
        from nsl_nodenet.readers.excel import sheet_names, sheet_tables  # its library is slow to import

        return [
            TablePart(file.name, partial(sheet_tables, file, one), file, one) for one in sheet_names(file)
        ]
    if file.format == "parquet":
        return [TablePart(file.name, partial(_parquet_tables, file), file)]
    if file.format == "json":
        if network := node_link_tables(file, encoding):
            return network_parts(*network, file)
        return [TablePart(file.name, partial(json_tables, file, options), file)]
    if file.format in NETWORK_FORMATS:
        return network_parts(*read_network(file, encoding), file)
    if file.format in TAGGED_FORMATS:
        return [held_part(tagged_table(file, encoding), file, is_edges=False)]
    is_edges = file.format == "cites" or file.suffix in (".edges", ".edgelist", ".adjlist")
    return [TablePart(file.name, partial(_text_tables, file, encoding), file, is_edges=is_edges or None)]


def _text_tables(file: InputFile, encoding: str | None, clues: HeaderClues) -> Iterable[Table]:
    table = adjacency_list(file, encoding, clues.is_node) if clues.is_node else None
    return delimited_tables(file, encoding, clues) if table is None else [table]


def _parquet_tables(file: InputFile, clues: HeaderClues) -> Iterator[Table]:
    from pyarrow import ArrowException, parquet

    with (
        reading(file.name, ArrowException),
        parquet.ParquetFile(file.path, buffer_size=2**20, pre_buffer=False) as stored,
    ):
        check_limit(file.name, stored.metadata.num_rows, MAX_NODES, "rows")
        if not stored.metadata.num_rows:
            return
        group = stored.metadata.row_group(0)
        values = sum(group.column(number).num_values for number in range(group.num_columns))
        size, number = chunk_rows(values // max(group.num_rows, 1)), 1
        # Training holds all the rows anyway, and reading them at once is faster.
        for batch in stored.iter_batches(size) if clues.every_row else [stored.read()]:
            yield Table.from_arrow(batch, file.name, number)
            number += batch.num_rows


def sort_tables(
    files: Sequence[InputFile], options: ReadOptions
) -> tuple[list[TablePart], list[TablePart], list[str]]:
    """The node tables, the edge tables, and notes. A lone table holds nodes."""
    by_file = [_parts_of(file, options) for file in files]
    parts = [part for own in by_file for part in own]
    sheets = [part.sheet for part in parts if part.sheet is not None]
    if options.sheet is not None and options.sheet not in sheets:
        raise InputError(
            f"{files[0].name} has no sheet {options.sheet!r}. It has {listed(sheets) or 'none'}."
        )
    undecided = [part for part in parts if part.sheet is None or part.sheet != options.sheet]
    edges = [part for part in undecided if len(parts) > 1 and part.holds_edges()]
    edges = edges if len(edges) < len(parts) else []
    nodes, notes, taken = [], [], set(edges)
    for own in by_file:
        own = [part for part in own if part not in taken]
        if len(own) > 1:
            own = [sheet := _node_sheet(own, options)]
            other = f"{option('sheet', 'NAME')} chooses another"
            notes.append(f"Nodes are in sheet {sheet.sheet!r} of {sheet.name} ({other}).")
        nodes += own
    for what, found in (("Nodes", nodes), ("Edges", edges)):
        if found and len(files) > 1:
            notes.append(f"{what} are in {listed((part.name for part in found), 3)}.")
    return nodes, edges, notes


def _node_sheet(sheets: list[TablePart], options: ReadOptions) -> TablePart:
    """The one asked for, or named like nodes, or else the largest, which is no cover sheet."""
    for part in sheets:
        if part.sheet == options.sheet if options.sheet else _NODE_NAMES.search(part.sheet or ""):
            return part
    return max(
        sheets, key=lambda part: sum(len(one) * len(one.columns) for one in part.chunks(HeaderClues()))
    )


def edge_parts(files: Sequence[InputFile], options: ReadOptions) -> list[TablePart]:
    """The tables in files given as edges. Of a workbook, the sheets that hold edges, else its first."""
    parts = []
    for file in files:
        if file.format not in TABLE_FORMATS:
            raise InputError(
                f"{file.name} is not an edge table. Give rows of source, target and optional weight."
            )
        own = _parts_of(file, options)
        found = [part for part in own if len(own) > 1 and part.holds_edges()]
        parts += found or [part for part in own[:1] if part.is_edges is not False]
    return parts


def no_rows(name: str) -> InputError:
    return InputError(f"{name} has no rows of data. Give a header row and at least one row below it.")
