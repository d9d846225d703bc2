"""JSON as people and APIs give it: one record per line, an array, or pages with the rows inside."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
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
from nsl_nodenet.readers.tables.table import CHUNK_ROWS, Table
from nsl_nodenet.readers.text import text_encoding
from nsl_nodenet.records.manifest import FORMAT as RECORDS_FORMAT

_BLOCK_CHARACTERS = 2**23
_PROBED_ROWS = 8
_PLAIN_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    NoneType: pa.string(),
}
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
        keys = _RECORD_KEYS | {name.casefold().partition(".")[0] for name in clues.names}
        seen: dict[str, None] = {}
        rows = size = 0
        for text, first_line, lines in _blocks(file, encoding):
            tables = _flat_tables(text, first_line, lines, file.name)
            read = partial(
                _tables, first_line=first_line, name=file.name, keys=keys, options=options, clues=clues
            )
            # JSON has no cycles, yet its many lists set off searches for them: a tenth of the time or more.
            with collector_paused():
                tables = tables or list(read(_texts(text, lines)))
            if any(map(_has_rounded_integers, tables)):
                tables = list(read(list(map(_strict, _texts(text, lines)))))
            size += len(text)
            for table in tables:
                # JSON may omit empty values, even throughout a block.
                seen |= dict.fromkeys(table.columns)
                rows += len(table)
                check_keys(file.name, "", len(seen), rows, size // 8)
                columns = dict.fromkeys(seen, table.empty_column()) | table.columns
                yield replace(table, columns=columns, notes=notes)


def _blocks(file: InputFile, encoding: str) -> Iterator[tuple[str, int, int]]:
    """Blocks of text, with the number of the first line and the count of lines, or 0 for one JSON text."""
    with file.path.open(encoding=encoding) as stream:
        text, number = stream.read(_BLOCK_CHARACTERS) + stream.readline(), 1
        first, _, rest = text.strip().partition("\n")
        if not re.fullmatch(r"\{.*\}\s*|.*\]\s*" if rest else r"\{.*\}", first):
            yield text + stream.read(), 1, 0
            return
        while text:
            lines = text.count("\n") + (text[-1] != "\n")
            yield text, number, lines
            number += lines
            text = stream.read(_BLOCK_CHARACTERS) + stream.readline()


def _texts(text: str, lines: int) -> list[str]:
    return text.split("\n")[:lines] if lines else [text]


def _flat_tables(text: str, first_line: int, lines: int, name: str) -> list[Table]:
    """Arrow reads lines of plain values several times faster. Empty unless all are like the first."""
    with suppress(orjson.JSONDecodeError, pa.ArrowInvalid):
        first = orjson.loads(text[: text.find("\n", 0, 2**20) + 1])
        if (
            not lines
            or type(first) is not dict
            or not first
            or not set(map(type, first.values())) <= _PLAIN_TYPES.keys()
        ):
            return []
        schema = pa.schema({key: _PLAIN_TYPES[type(value)] for key, value in first.items()})
        data = text.encode(errors="replace")
        rows = json.read_json(
            pa.BufferReader(data),
            json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        rows.validate(full=True)
        # Blank lines and empty rows need a closer look.
        if len(rows) == lines and not all(cells.null_count for cells in rows.columns):
            table = Table.of(dict(zip(first, rows.columns, strict=True)), name, first_line)
            return list(map(table.slice, range(0, len(table), CHUNK_ROWS)))
    return []


def _tables(
    texts: list[str],
    first_line: int,
    name: str,
    keys: Collection[str],
    options: ReadOptions,
    clues: HeaderClues,
) -> Iterator[Table]:
    records, numbers = _records(texts, first_line, name, keys)
    if set(map(type, records)) != {dict} or not all(records):
        for number, record in zip(numbers, records, strict=True):
            if not isinstance(record, dict | None):
                raise InputError(
                    f'{name}, row {number}: expected an object with named values, such as {{"id": "a"}}.'
                )
        # APIs give null for an id that they do not know. A prediction still has a row for it.
        kept = [place for place, record in enumerate(records) if record or clues.every_row]
        records, numbers = [records[place] or {} for place in kept], [numbers[place] for place in kept]
    for start in range(0, len(records), CHUNK_ROWS):
        some = records[start : start + CHUNK_ROWS]
        columns = record_columns(some, name, options.ignore)
        yield Table(columns, np.array(numbers[start : start + CHUNK_ROWS]), ((name, len(some)),))


def _records(
    texts: list[str], first_line: int, name: str, keys: Collection[str]
) -> tuple[list[Any], list[int]]:
    """The rows in these JSON texts, and the number of each."""
    records: list[Any] = []
    numbers: list[int] = []
    indexes: list[str] = []
    paged = False
    alone = first_line == 1 and sum(bool(text.strip()) for text in texts[:3]) == 1
    for number, text in enumerate(texts, first_line):
        if number - first_line == _PROBED_ROWS and not (indexes or paged):
            # The rest are most likely plain rows too, and a loop takes as long again as parsing them.
            with suppress(orjson.JSONDecodeError):
                rest = list(map(orjson.loads, texts[_PROBED_ROWS:]))
                return records + rest, [*numbers, *range(number, number + len(rest))]
        if not text or text.isspace():
            continue
        value = _parsed(text, name, number)
        if type(value) is dict and not alone and (_WRAPPERS.isdisjoint(value) or not _is_page(value)):
            rows = None
        else:
            rows = _rows_inside(value, keys, alone, name)
        if rows is not None:
            paged = True
            records += rows
            numbers += range(1, len(rows) + 1) if alone else [number] * len(rows)
            continue
        if isinstance(value, dict):
            # An index is a hundred small lists. Kept for a whole block, they double the time of parsing.
            indexes = index_keys(value) if len(records) < _PROBED_ROWS and not indexes else indexes
            for key in indexes:
                value[key] = indexed_text(value.get(key))
        records.append(value)
        numbers.append(number)
    return records, numbers


def _rows_inside(value: Any, keys: Collection[str], alone: bool, name: str) -> list[Any] | None:
    """The rows of an array or of an API's page, or None if the value is itself a row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    if value.get("format") == RECORDS_FORMAT:
        raise InputError(f"{name} belongs to packed records. Give their folder by itself, and unpacked.")
    values = list(value.values())
    by_column = len(values) > 1 and all(
        isinstance(one, dict) and one.keys() == values[0].keys() for one in values
    )
    if alone and (by_column or {"columns", "data"} <= value.keys()):
        raise InputError(
            f"{name} is one JSON object keyed by column or by id. Give one object per line or an array of "
            'them, as pandas writes with orient="records".'
        )
    if any(key.casefold() in keys for key in value):
        return None
    # A whole file's rows may be under any key.
    known = [one for key, one in value.items() if key in _WRAPPERS]
    for inner in known or (values if alone else ()):
        if isinstance(inner, dict):
            if (rows := _rows_inside(inner, keys, False, name)) is not None:
                return rows
            if "status" in value and known:  # Crossref's answer for one work
                return [inner]
    lists = [one for one in known or (values if alone else ()) if _are_objects(one) or (known and one == [])]
    return max(lists, key=len, default=None)


def _is_page(line: dict[str, Any]) -> bool:
    """Among many lines, one is a page only if it has nothing but rows and paging."""
    return all(key in _WRAPPERS or _PAGING.search(key) for key in line)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(one, dict) for one in value[:100])


def _parsed(text: str, name: str, first_line: int) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if (strict := _strict(text)) != text:
            return _parsed(strict, name, first_line)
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
        if not re.match(rb'[^[{]*\{[^[]*"(nodes|links|edges)"\s*:\s*\[', head) or re.search(
            rb"\}\s*\n\{", head
        ):
            return None
        encoding, notes = text_encoding(file, encoding)
        graph = _parsed(file.path.read_text(encoding), file.name, 1)
    if not _are_objects(graph.get("nodes")) or "id" in graph:
        return None
    lists = graph["nodes"], graph.get("links") or graph.get("edges") or []
    if not all(isinstance(row, dict) for rows in lists for row in rows):
        raise InputError(f"{file.name}: each node and each link must be an object with named values.")
    nodes, edges = (Table.of(record_columns(rows, file.name), file.name) for rows in lists)
    return replace(nodes, notes=notes), edges, bool(graph.get("directed", True))
