"""JSON as people and APIs give it: one record per line, an array, or pages with the rows inside."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from types import NoneType
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from nsl_nodenet.errors import InputError
from nsl_nodenet.garbage import collector_paused
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.nested import check_keys, index_keys, indexed_text, record_columns
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.text import text_encoding
from nsl_nodenet.records.manifest import FORMAT as RECORDS_FORMAT

_BLOCK_CHARACTERS = 2**23
_PROBED_ROWS = 8
_PLAIN_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool", NoneType: "string"}
# The keys under which APIs put their rows, and those which show that an object is itself a row.
_WRAPPERS = {"results", "items", "data", "records", "rows", "hits", "message", "response", "result", "entry"}
_RECORD_KEYS = {"id", "doi", "title", "text", "abstract", "paperid", "paper_id", "pmid", "label"}
_PAGING = re.compile("meta|status|total|count|offset|limit|next|token|page|cursor|group_by|message|links")
# What Python's own writer emits and JSON does not allow, and integers that would be rounded.
_LOOSE_VALUE = re.compile(r'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity|(?<![\d.eE+-])-?\d{19,}(?![\d.eE])')
_LOOSE_CHARACTER = re.compile(r"(?i)(\\ud[89ab]..\\ud[c-f]..|\\[^u])|\\ud[89a-f]..|[\x00-\x1f]")


def json_tables(file: InputFile, options: ReadOptions, clues: HeaderClues) -> Iterator[Table]:
    with reading(file.name, UnicodeError, RecursionError):
        encoding, notes = text_encoding(file, options.encoding)
        seen: dict[str, None] = {}
        rows = size = 0
        for text, lines in _blocks(file, encoding):
            # JSON has no cycles, yet its many lists set off searches for them: a tenth of the time or more.
            with collector_paused():
                table = _flat_table(text, lines, file.name) or _table(text, lines, file.name, options, clues)
                if _has_rounded_integers(table):
                    table = _table(text, lines, file.name, options, clues, strictly=True)
            # JSON may omit empty values, even throughout a block.
            seen |= dict.fromkeys(table.columns)
            rows, size = rows + len(table), size + len(text)
            check_keys(file.name, "", len(seen), rows, size // 8)
            columns = dict.fromkeys(seen, table.empty_column()) | table.columns
            yield replace(table, columns=columns, notes=notes)


def _blocks(file: InputFile, encoding: str) -> Iterator[tuple[str, range | None]]:
    """Blocks of lines with their numbers, or else the whole file, if it is one JSON text."""
    with file.path.open(encoding=encoding) as stream:
        text, lines = stream.read(_BLOCK_CHARACTERS) + stream.readline(), range(1)
        text += stream.readline()  # a first line may fill the block
        first, _, rest = text.strip().partition("\n")
        if not rest or not re.fullmatch(r"(\{.*\}|.*\])\s*", first):
            yield text + stream.read(), None
            return
        while text:
            yield text, (lines := range(lines.stop, lines.stop + text.count("\n") + (text[-1] != "\n")))
            text = stream.read(_BLOCK_CHARACTERS) + stream.readline()


def _flat_table(text: str, lines: range | None, name: str) -> Table | None:
    """Lines of plain values that are all like the first, which Arrow reads in half the time."""
    with suppress(orjson.JSONDecodeError, pa.ArrowInvalid):
        first = orjson.loads(text[: text.find("\n", 0, 2**20) + 1])
        if lines and isinstance(first, dict) and set(map(type, first.values())) <= _PLAIN_TYPES.keys():
            schema = pa.schema({key: _PLAIN_TYPES[type(value)] for key, value in first.items()})
            data = text.encode(errors="replace")
            rows = json.read_json(
                pa.BufferReader(data),
                json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
            )
            rows.validate(full=True)
            # Blank lines and empty rows need a closer look.
            if len(rows) == len(lines) and not all(cells.null_count for cells in rows.columns):
                return Table.of(dict(zip(first, rows.columns, strict=True)), name, lines.start)
    return None


def _table(
    text: str,
    lines: range | None,
    name: str,
    options: ReadOptions,
    clues: HeaderClues,
    strictly: bool = False,
) -> Table:
    keys = _RECORD_KEYS | {one.casefold().partition(".")[0] for one in clues.names}
    parse = partial(_parsed, name=name, strictly=strictly)
    if lines is None:
        rows = _rows_inside(whole := parse(text, 1), keys, name, whole_file=True)
        rows = [whole] if rows is None else rows
        numbers = 1 + np.arange(len(rows))
    else:
        texts = {number: one for number, one in enumerate(text.split("\n"), lines.start) if one.strip()}
        rows, numbers = _line_rows(map(parse, texts.values(), texts), np.array(list(texts), int), keys, name)
    if set(map(type, rows)) != {dict} or not all(rows):
        for number, row in zip(numbers, rows, strict=True):
            if not isinstance(row, dict | None):
                raise InputError(
                    f'{name}, row {number}: expected an object with named values, such as {{"id": "a"}}.'
                )
        # APIs give null for an id that they do not know. A prediction still has a row for it.
        kept = [place for place, row in enumerate(rows) if row or clues.every_row]
        rows, numbers = [rows[place] or {} for place in kept], numbers[kept]
    return Table(record_columns(rows, name, options.ignore), numbers, ((name, len(rows)),))


def _line_rows(
    values: Iterator[Any], numbers: np.ndarray, keys: Collection[str], name: str
) -> tuple[list[Any], np.ndarray]:
    """The rows in these lines' values, and the line of each."""
    head = list(islice(values, _PROBED_ROWS))
    values = chain(head, values)
    if any(map(_is_page, head)):
        pages = []
        for value in values:
            rows = _rows_inside(value, keys, name) if _is_page(value) else None
            pages.append([value] if rows is None else rows)
        return list(chain.from_iterable(pages)), np.repeat(numbers, list(map(len, pages)))
    if indexes := {key for row in head if isinstance(row, dict) for key in index_keys(row)}:
        # An index is a hundred small lists. Kept for a whole block, they double the time of parsing.
        values = (_with_texts(row, indexes) for row in values)
    return list(values), numbers


def _with_texts(row: Any, indexes: set[str]) -> Any:
    for key in indexes.intersection(row) if isinstance(row, dict) else ():
        row[key] = indexed_text(row[key])
    return row


def _rows_inside(value: Any, keys: Collection[str], name: str, whole_file: bool = False) -> list[Any] | None:
    """The rows of an array or of an API's page, or None if the value is itself a row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    if value.get("format") == RECORDS_FORMAT:
        raise InputError(f"{name} belongs to packed records. Give their folder by itself, and unpacked.")
    values = list(value.values())
    by_column = len(values) > 1 and all(
        isinstance(one, dict) and one.keys() == values[0].keys() for one in values
    )
    if whole_file and (by_column or {"columns", "data"} <= value.keys()):
        raise InputError(
            f"{name} is one JSON object keyed by column or by id. Give one object per line or an array of "
            'them, as pandas writes with orient="records".'
        )
    if any(key.casefold() in keys for key in value):
        return None
    wrapped = [one for key, one in value.items() if key in _WRAPPERS]
    candidates = wrapped or (values if whole_file else [])  # a whole file's rows may be under any key
    for inner in candidates:
        if isinstance(inner, dict):
            if (rows := _rows_inside(inner, keys, name)) is not None:
                return rows
            if "status" in value and wrapped:  # Crossref's answer for one work
                return [inner]
    return max(
        (one for one in candidates if _are_objects(one) or (wrapped and one == [])), key=len, default=None
    )


def _is_page(line: Any) -> bool:
    """Among many lines, an object is a page only if it has nothing but rows and paging."""
    if not isinstance(line, dict):
        return isinstance(line, list)
    return not _WRAPPERS.isdisjoint(line) and all(key in _WRAPPERS or _PAGING.search(key) for key in line)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(one, dict) for one in value[:100])


def _parsed(text: str, first_line: int, name: str, strictly: bool = False) -> Any:
    """Making a text strict is slow, so it is done only on request, or if parsing fails without."""
    try:
        return orjson.loads(_strict(text) if strictly else text)
    except orjson.JSONDecodeError as error:
        if not strictly:
            return _parsed(text, first_line, name, strictly=True)
        line = first_line + min(error.lineno - 1, text.rstrip().count("\n"))
        raise InputError(
            f"{name}, line {line}: not valid JSON ({error.msg}). Give one object per line, or one array."
        ) from error


def _strict(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        return match[1] or ("?" if len(match[0]) > 1 else f"\\u{ord(match[0]):04x}")

    def value(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == '"':
            return _LOOSE_CHARACTER.sub(character, token)
        return "null" if token == "NaN" else f'"{token.removesuffix("inity")}"'

    return _LOOSE_VALUE.sub(value, text)


def _has_rounded_integers(table: Table) -> bool:
    """The parser turns an integer past 64 bits into a float, and a column of floats holds only 53."""
    floats = (cells for cells in table.columns.values() if pa.types.is_floating(cells.type))
    return any((pc.max(pc.abs(cells)).as_py() or 0) >= 2**63 for cells in floats)


def node_link_tables(file: InputFile, encoding: str | None) -> tuple[Table, Table, bool] | None:
    """The nodes, the edges and whether they are directed, if the file is a graph in node-link form."""
    with reading(file.name, UnicodeError, RecursionError), file.path.open("rb") as stream:
        head = stream.read(2**16).replace(b"\0", b"")
        is_lines = re.search(rb"\}\s*\n\{", head)
        if is_lines or not re.match(rb'[^[{]*\{[^[]*"(nodes|links|edges)"\s*:\s*\[', head):
            return None
        encoding, notes = text_encoding(file, encoding)
        graph = _parsed(file.path.read_text(encoding), 1, file.name)
    if not _are_objects(graph.get("nodes")) or "id" in graph:
        return None
    lists = graph["nodes"], graph.get("links") or graph.get("edges") or []
    if not all(isinstance(row, dict) for rows in lists for row in rows):
        raise InputError(f"{file.name}: each node and each link must be an object with named values.")
    nodes, edges = (Table.from_records(rows, file.name) for rows in lists)
    return replace(nodes, notes=notes), edges, bool(graph.get("directed", True))
