"""JSON Lines, and JSON files that hold one array of records."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.limits import MAX_ROW_BYTES
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.text import line_too_long, text_encoding
from nsl_nodenet.records.manifest import FORMAT as RECORDS_FORMAT

_BLOCK_CHARACTERS = 2**23


def json_tables(file: InputFile, encoding: str | None) -> Iterator[Table]:
    with reading(file.name, UnicodeError, RecursionError):
        encoding, notes = text_encoding(file, encoding)
        with file.path.open(encoding=encoding) as stream:
            block = stream.read(_BLOCK_CHARACTERS)
            if block.lstrip().startswith("["):
                records = _decoded(block + stream.read(), file.name, 1)
                yield replace(_table(records, np.arange(len(records)) + 1, file.name), notes=notes)
                return
            _check_not_a_document(block, file.name)
            number = 1
            seen: dict[str, None] = {}
            while block:
                block += (rest := stream.readline(MAX_ROW_BYTES))
                if len(rest) == MAX_ROW_BYTES:
                    raise line_too_long(file)
                table = _arrow_block(block, file.name, number) or _python_block(block, file.name, number)
                # JSON may omit empty values, even throughout a block.
                seen |= dict.fromkeys(table.columns)
                columns = {name: table.columns.get(name, table.empty_column()) for name in seen}
                yield replace(table, columns=columns, notes=notes)
                number += block.count("\n")
                block = stream.read(_BLOCK_CHARACTERS)


def _check_not_a_document(block: str, name: str) -> None:
    """A whole table or graph in one object would pass for a single row."""
    try:
        only = json.loads(block)
    except ValueError:
        return
    values = list(only.values()) if isinstance(only, dict) else []
    if values and only.get("format") == RECORDS_FORMAT:
        raise InputError(f"{name} belongs to packed records. Give their folder by itself, and unpacked.")
    by_column = len(values) > 1 and all(
        isinstance(one, dict) and one.keys() == values[0].keys() for one in values
    )
    if by_column or (values and any(isinstance(only.get(key), list) for key in ("nodes", "data", "rows"))):
        raise InputError(
            f"{name} is one JSON object with the rows inside it. Give one object per line or an array of "
            'them, as pandas writes with orient="records", or give a graph as GraphML.'
        )


def _arrow_block(block: str, name: str, first_number: int) -> Table | None:
    """None where Arrow cannot keep the values as they are: mixed types, or integers past 64 bits."""
    data = pa.py_buffer(block.encode())
    try:
        # Arrow turns text that looks like a date into one, even an id, unless it is told the type.
        head = arrow_json.read_json(pa.BufferReader(block[: block.find("\n", 2**14) + 1 or None].encode()))
        parsed = _parsed(data, _dates(head))
        if _dates(parsed):
            parsed = _parsed(data, _dates(head) + _dates(parsed))
        parsed = parsed.select(list(dict.fromkeys(head.column_names + parsed.column_names)))
    except pa.ArrowException:
        return None
    table = Table.from_arrow(parsed, name, first_number)
    floats = (cells for cells in table.columns.values() if pa.types.is_floating(cells.type))
    return None if any((pc.max(pc.abs(cells)).as_py() or 0) >= 2**53 for cells in floats) else table


def _dates(parsed: pa.Table) -> list[str]:
    return [field.name for field in parsed.schema if pa.types.is_timestamp(field.type)]


def _parsed(data: pa.Buffer, as_text: list[str]) -> pa.Table:
    options = arrow_json.ParseOptions(explicit_schema=pa.schema(dict.fromkeys(as_text, pa.string())))
    return arrow_json.read_json(pa.BufferReader(data), parse_options=options)


def _python_block(block: str, name: str, first_number: int) -> Table:
    lines = {number: line for number, line in enumerate(block.split("\n"), first_number) if line.strip()}
    records = [_decoded(line, name, number) for number, line in lines.items()]
    return _table(records, np.array(list(lines), int), name)


def _decoded(text: str, name: str, first_number: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except ValueError as error:
        raise InputError(
            f"{name}, line {first_number + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', 'a number is too long')}). Give one object per line, or one array."
        ) from error


def _table(records: list[Any], numbers: np.ndarray, name: str) -> Table:
    for number, record in zip(numbers, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(
                f'{name}, row {number}: expected an object with named values, such as {{"id": "a"}}.'
            )
    table = Table.from_records(records, name)
    return replace(table, numbers=numbers[: len(table)])
