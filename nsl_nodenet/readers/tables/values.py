"""Reading a table's cells as the values of a `Column`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from nsl_nodenet.errors import option
from nsl_nodenet.graph import Column, ColumnSpec, Kind, matrix_column
from nsl_nodenet.graph.columns import compact
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables import lists
from nsl_nodenet.readers.tables.cells import chunked, composed, encoded, is_string
from nsl_nodenet.readers.tables.dates import parse_dates
from nsl_nodenet.readers.tables.notation import Parsed, RawColumn
from nsl_nodenet.readers.tables.numbers import FALSE, TRUE, parse_booleans, parse_numbers
from nsl_nodenet.readers.tables.table import Table


def read_column(
    table: Table, names: Sequence[str], spec: ColumnSpec, options: ReadOptions, notes: list[str]
) -> Column:
    """A model's column, from the one or many that make it up. Odd cells are told of in `notes`."""
    return spec.column(_parse(table, names, spec, options, notes).values)


def read_new_column(table: Table, spec: ColumnSpec, options: ReadOptions, notes: list[str]) -> Column:
    """A column to train on. Its cells show the width and the notation, which `spec` does not have yet."""
    if spec.kind is Kind.MATRIX and not spec.parts:
        remedy = f", or give {option('types', {spec.name: 'tokens'})}"
        return matrix_column(lists.read_matrix(table, spec.name, None, remedy), spec.name)
    if spec.kind is Kind.TOKENS:
        spec = replace(spec, notation=lists.list_separators(table.columns[spec.name]))
    parsed = _parse(table, spec.parts or [spec.name], spec, options, notes)
    return replace(spec, notation=parsed.notation).column(parsed.values)


def _parse(
    table: Table, names: Sequence[str], spec: ColumnSpec, options: ReadOptions, notes: list[str]
) -> Parsed:
    columns = [RawColumn(table, name, options, spec.notation) for name in names]
    if len(columns) > 1:
        return _parse_wide(columns, spec, notes)
    (column,) = columns
    match spec.kind:
        case Kind.MATRIX:
            return Parsed(compact(lists.read_matrix(table, column.name, spec.width)))
        case Kind.TOKENS:
            return Parsed(lists.read_tokens(column.cells, spec), spec.notation)
        case Kind.TEXT:
            return Parsed(composed(lists.as_text(column.cells)))
        case Kind.CATEGORY:
            codes, distinct = encoded(lists.as_text(column.cells))
            return Parsed(composed(chunked(pc.utf8_trim_whitespace(distinct)))[codes])
        case Kind.DATE:
            parsed = parse_dates(column)
        case _:
            parsed = parse_booleans(column) if spec.kind is Kind.BOOLEAN else parse_numbers(column)
            parsed = parsed._replace(values=parsed.values.astype(np.float32))
    _note_odd_cell(column, parsed, spec.name, spec.kind, notes)
    return parsed


def _parse_wide(columns: Sequence[RawColumn], spec: ColumnSpec, notes: list[str]) -> Parsed:
    """Many columns as one matrix, with the decimal mark of most. Only one of them is ever dense."""
    rows, values, marks = [], [], []
    for column in columns:
        parsed = _numbers_or_booleans(column)
        _note_odd_cell(column, parsed, spec.name, Kind.NUMBER, notes)
        rows.append(np.flatnonzero(parsed.values != 0).astype(np.int32))
        values.append(parsed.values[rows[-1]].astype(np.float32))
        marks += [parsed.notation] if parsed.notation else []
    parts = (np.concatenate(values), np.concatenate(rows), np.cumsum([0, *map(len, rows)]))
    matrix = sparse.csc_array(parts, shape=(len(columns[0].table), len(columns)))
    return Parsed(compact(matrix), max(sorted(set(marks)), key=marks.count, default=""))


def _numbers_or_booleans(column: RawColumn) -> Parsed:
    """Any cell may be either. The first one only says which to try first."""
    first = column.cells.drop_null()[:1].to_pylist() if is_string(column.cells.type) else []
    is_boolean = first and re.fullmatch(f"{TRUE}|{FALSE}", first[0].strip(), re.IGNORECASE)
    parsed = parse_booleans(column) if is_boolean else parse_numbers(column)
    if not len(parsed.odd):
        return parsed
    numbers, booleans = parse_numbers(column), parse_booleans(column)
    values = np.where(np.isnan(numbers.values), booleans.values, numbers.values)
    return Parsed(values, numbers.notation, np.intersect1d(numbers.odd, booleans.odd))


def _note_odd_cell(column: RawColumn, parsed: Parsed, name: str, kind: Kind, notes: list[str]) -> None:
    """Once for each of a model's columns, however many chunks and parts it has."""
    opening = f"In column {name!r}, cells that are not clearly a {kind} count as empty"
    if len(parsed.odd) and not any(note.startswith(opening) for note in notes):
        row = parsed.odd[0]
        notes.append(f"{opening}, such as {column.cell(row)!r} ({column.table.place(row)}).")
