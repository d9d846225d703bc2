"""The tables in a set of files, and which of them hold nodes and which edges."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.limits import MAX_NODES, check_limit
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.fields import is_literature
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.names import edge_ends, listed
from nsl_nodenet.readers.tables.table import CHUNK_ROWS, Table, chunk_rows, concatenate

NETWORK_FORMATS = ("graphml", "gexf", "gml", "pajek")
TAGGED_FORMATS = ("ris", "wos", "medline")
TABLE_FORMATS = ("delimited", "cites", "json", "parquet", "excel", *NETWORK_FORMATS, *TAGGED_FORMATS)
_EDGE_NAMES = re.compile(
    r"(?<![a-z])(edges?|edgelist|links|cites|citations|rels|relationships)(?![a-z])", re.I
)
_NODE_NAMES = re.compile(r"(?<![a-z])(nodes?|vertices|papers|documents)(?![a-z])", re.I)


@dataclass(frozen=True, eq=False)
class TablePart:
    """A table that is yet to be read: a file, a workbook's sheet, a network's nodes, a DataFrame.

    Attributes:
        open: Gives its chunks. The second argument says that all of them will be held at once.
        is_edges: Whether it holds edges, if its format settles that.
        undirected: Whether its format says that its edges have no direction.
    """

    name: str
    open: Callable[[HeaderClues, bool], Iterator[Table]]
    file: InputFile | None = None
    sheet: str | None = None
    is_edges: bool | None = None
    undirected: bool = False

    @property
    def omits_keys(self) -> bool:
        """Whether a column that is empty throughout may be missing."""
        return self.file is not None and self.file.format in ("json", *TAGGED_FORMATS)

    def chunks(self, clues: HeaderClues) -> Iterator[Table]:
        return filter(len, self.open(clues, False))

    def read(self, clues: HeaderClues) -> Table | None:
        """None if there are no rows."""
        chunks = list(filter(len, self.open(clues, True)))
        return concatenate(chunks) if chunks else None

    def holds_edges(self) -> bool:
        if self.is_edges is not None or self.file is None:
            return bool(self.is_edges)
        if self.file.suffix in (".edges", ".edgelist", ".adjlist"):
            return True
        as_edges, as_nodes = (
            bool(names.search(self.sheet or self.file.stem)) for names in (_EDGE_NAMES, _NODE_NAMES)
        )
        if as_nodes and not as_edges:
            return False
        try:
            first = next(self.chunks(HeaderClues(is_node=lambda _: False)), None)
        except InputError:
            first = None  # reading it in earnest gives the message
        columns = list(first.columns) if first else []
        # A database may call its export citations.csv.
        return (as_edges and not as_nodes and not is_literature(columns)) or edge_ends(columns) is not None


def held_part(table: Table, file: InputFile | None = None, **facts: bool) -> TablePart:
    """A table that is already in memory."""

    def chunks(_: HeaderClues, whole: bool) -> Iterator[Table]:
        return iter([table]) if whole else map(table.slice, range(0, len(table), CHUNK_ROWS))

    return TablePart(table.name, chunks, file, None, **facts)


def network_parts(
    nodes: Table, edges: Table, directed: bool, file: InputFile | None = None
) -> list[TablePart]:
    edge_parts = [held_part(edges, file, is_edges=True, undirected=not directed)] * bool(len(edges))
    return [held_part(nodes, file, is_edges=False), *edge_parts]


def _parts_of(file: InputFile, options: ReadOptions) -> list[TablePart]:
    """Each format's library is imported only when a file needs it."""
    encoding = options.encoding
    if file.format == "excel":
        from nsl_nodenet.readers.excel import sheet_names, sheet_tables

        def sheet_chunks(sheet: str, clues: HeaderClues, _: bool) -> Iterator[Table]:
            return sheet_tables(file, sheet, clues)

        return [
            TablePart(file.name, partial(sheet_chunks, sheet), file, sheet) for sheet in sheet_names(file)
        ]
    if file.format == "parquet":
        return [TablePart(file.name, lambda _, whole: _parquet_tables(file, whole), file)]
    if file.format == "json":
        from nsl_nodenet.readers.json_files import json_tables, node_link_tables

        if network := node_link_tables(file, encoding):
            return network_parts(*network, file)
        return [TablePart(file.name, lambda clues, _: json_tables(file, options, clues), file)]
    if file.format in NETWORK_FORMATS:
        from nsl_nodenet.readers.networks import read_network

        return network_parts(*read_network(file, encoding), file)
    if file.format in TAGGED_FORMATS:
        from nsl_nodenet.readers.tagged import tagged_table

        return [held_part(tagged_table(file, encoding), file, is_edges=False)]
    from nsl_nodenet.readers.delimited import delimited_tables
    from nsl_nodenet.readers.networks import adjacency_list

    def text_chunks(clues: HeaderClues, _: bool) -> Iterator[Table]:
        table = adjacency_list(file, encoding, clues.is_node) if clues.is_node else None
        return delimited_tables(file, encoding, clues) if table is None else iter([table])

    return [TablePart(file.name, text_chunks, file, is_edges=file.format == "cites" or None)]


def _parquet_tables(file: InputFile, whole: bool) -> Iterator[Table]:
    """`whole` reads all row groups at once, which is faster than streaming them."""
    from pyarrow import ArrowException, parquet

    with (
        reading(file.name, ArrowException),
        parquet.ParquetFile(file.path, buffer_size=2**20, pre_buffer=False) as stored,
    ):
        rows = stored.metadata.num_rows
        check_limit(file.name, rows, MAX_NODES, "rows")
        if not rows:
            return
        group = stored.metadata.row_group(0)
        values = sum(group.column(number).num_values for number in range(group.num_columns))
        size = chunk_rows(values // max(group.num_rows, 1))
        number = 1
        for batch in [stored.read()] if whole else stored.iter_batches(size):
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
    unnamed = [
        part for part in parts if len(parts) > 1 and (part.sheet is None or part.sheet != options.sheet)
    ]
    edges = [part for part in unnamed if part.holds_edges()]
    is_edges = set(edges) if len(edges) < len(parts) else set()
    nodes, notes = [], []
    for own in by_file:
        own = [part for part in own if part not in is_edges]
        if len(own) > 1:
            own = [sheet := _node_sheet(own, options)]
            notes.append(
                f"Nodes are in sheet {sheet.sheet!r} of {sheet.name} "
                f"({option('sheet', 'NAME')} chooses another)."
            )
        nodes += own
    edges = edges if is_edges else []
    if len(files) > 1:
        for what, found in (("Nodes", nodes), ("Edges", edges)):
            notes += [f"{what} are in {listed((part.name for part in found), 3)}."] * bool(found)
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
