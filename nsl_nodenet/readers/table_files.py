"""The tables in a set of files, and which of them hold nodes and which edges."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.names import edge_ends, listed
from nsl_nodenet.readers.tables.table import Table, concatenate

TABLE_FORMATS = ("delimited", "cites", "json", "parquet", "excel")
_EDGE_NAMES = re.compile(
    r"(?<![a-z])(edges?|edgelist|links|cites|citations|rels|relationships)(?![a-z])", re.I
)
_NODE_NAMES = re.compile(r"(?<![a-z])(nodes?|vertices|papers|documents)(?![a-z])", re.I)


@dataclass(frozen=True)
class TableFile:
    """A file that holds a table, or one sheet of a workbook."""

    file: InputFile
    sheet: str | None = None

    def chunks(self, options: ReadOptions, expected: HeaderClues, *, whole: bool = False) -> Iterator[Table]:
        """Each format's library is imported only when a file needs it."""
        if self.sheet is not None:
            from nsl_nodenet.readers.excel import sheet_tables

            chunks = sheet_tables(self.file, self.sheet, expected)
        elif self.file.format == "parquet":
            from nsl_nodenet.readers.parquet import parquet_tables

            chunks = parquet_tables(self.file, whole)
        elif self.file.format == "json":
            from nsl_nodenet.readers.json_lines import json_tables

            chunks = json_tables(self.file, options.encoding)
        else:
            from nsl_nodenet.readers.delimited import delimited_tables

            chunks = delimited_tables(self.file, options.encoding, expected)
        return filter(len, chunks)

    def read(self, options: ReadOptions, expected: HeaderClues) -> Table | None:
        """None if there are no rows."""
        chunks = list(self.chunks(options, expected, whole=True))
        return concatenate(chunks) if chunks else None

    def cell_count(self, options: ReadOptions) -> int:
        """Tells a sheet of data from a cover sheet."""
        return sum(len(chunk) * len(chunk.columns) for chunk in self.chunks(options, HeaderClues()))

    def holds_edges(self, options: ReadOptions) -> bool:
        name = self.sheet or self.file.stem
        if self.file.format == "cites" or self.file.name.lower().endswith((".edges", ".edgelist")):
            return True
        if bool(_EDGE_NAMES.search(name)) != bool(_NODE_NAMES.search(name)):
            return bool(_EDGE_NAMES.search(name))
        first = next(self.chunks(options, HeaderClues(is_node=lambda _: False)), None)
        return first is not None and edge_ends(list(first.columns)) is not None


def _tables_in(file: InputFile) -> list[TableFile]:
    if file.format != "excel":
        return [TableFile(file)]
    from nsl_nodenet.readers.excel import sheet_names

    return [TableFile(file, sheet) for sheet in sheet_names(file)]


def sort_tables(
    files: Sequence[InputFile], options: ReadOptions
) -> tuple[list[TableFile], list[TableFile], list[str]]:
    """The node tables, the edge tables, and notes. A lone table holds nodes."""
    by_file = list(map(_tables_in, files))
    tables = [table for own in by_file for table in own]
    sheets = [table.sheet for table in tables if table.sheet is not None]
    if options.sheet is not None and options.sheet not in sheets:
        raise InputError(
            f"{files[0].name} has no sheet {options.sheet!r}. It has {listed(sheets) or 'none'}."
        )
    edges = _edge_tables(tables, options)
    is_edges = set(edges)
    nodes, notes = [], []
    for own in by_file:
        own = [table for table in own if table not in is_edges]
        if len(own) > 1:
            own = [sheet := _node_sheet(own, options)]
            notes.append(
                f"Nodes are in sheet {sheet.sheet!r} of {sheet.file.name} (--sheet chooses another)."
            )
        nodes += own
    if len(files) > 1:
        for what, found in (("Nodes", nodes), ("Edges", edges)):
            notes += [f"{what} are in {listed((table.file.name for table in found), 3)}."] * bool(found)
    return nodes, edges, notes


def _edge_tables(tables: list[TableFile], options: ReadOptions) -> list[TableFile]:
    """Those that look like edges, unless that would leave no nodes."""
    if len(tables) == 1:
        return []
    unnamed = (table for table in tables if table.sheet is None or table.sheet != options.sheet)
    edges = [table for table in unnamed if table.holds_edges(options)]
    return edges if len(edges) < len(tables) else []


def _node_sheet(sheets: list[TableFile], options: ReadOptions) -> TableFile:
    """The one asked for, or named like nodes, or else the largest."""
    for table in sheets:
        if table.sheet == options.sheet if options.sheet else _NODE_NAMES.search(table.sheet or ""):
            return table
    return max(sheets, key=lambda table: table.cell_count(options))


def edge_table_files(files: Sequence[InputFile], options: ReadOptions) -> list[TableFile]:
    """The tables in files given as edges. Of a workbook, the sheets that hold edges, else its first."""
    tables = []
    for file in files:
        if file.format not in TABLE_FORMATS:
            raise InputError(
                f"{file.name} is not an edge table. Give rows of source, target and optional weight."
            )
        own = _tables_in(file)
        tables += [table for table in own if len(own) > 1 and table.holds_edges(options)] or own[:1]
    return tables


def read_node_tables(parts: Sequence[TableFile], options: ReadOptions) -> Table:
    """The rows of all parts, which must have the same columns, in any order."""
    expected = HeaderClues((*filter(None, (options.id, options.label_column)), *options.types, "id", "label"))
    tables = [(part, table) for part in parts if (table := part.read(options, expected)) is not None]
    if not tables:
        raise no_rows(parts[0].file.name)
    first = tables[0][1]
    aligned = [first]
    for part, table in tables[1:]:
        columns = {first.find(name) or name: cells for name, cells in table.columns.items()}
        differing = set(columns) ^ set(first.columns)
        # A file of unlabelled rows may lack the label column, and JSON omits empty values.
        if len(differing) > 1 and (part.file.format != "json" or not set(columns) & set(first.columns)):
            raise InputError(
                f"{table.name} and {first.name} differ in the columns {listed(sorted(differing))}. "
                "Name the node files alone, and give edge files with --edges."
            )
        notes = [
            f"Column {name!r} is not in every file, and is empty for those." for name in sorted(differing)[:3]
        ]
        aligned.append(replace(table, columns=columns, notes=(*table.notes, *notes)))
    return concatenate(aligned) if len(aligned) > 1 else first


def no_rows(name: str) -> InputError:
    return InputError(f"{name} has no rows of data. Give a header row and at least one row below it.")
