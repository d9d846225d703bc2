"""Streaming tables of predictions to CSV, TSV, Parquet or JSON Lines."""

import io
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph.arrow import from_numbers, from_strings, rewritten, to_numbers
from nsl_nodenet.storage import atomic_file, check_not_an_input

Tables = Iterable[pa.Table]
LABEL_SEPARATOR = "|"
_FORMULA = "^[-=+@]"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


@contextmanager
def table_writer(destination: str | os.PathLike[str], *sources: Any) -> Iterator[Callable[[Tables], int]]:
    """Yields a function that writes one or more tables of the same columns, and counts their rows.

    "-" is CSV on stdout. Enter it before the slow work, so that a wrong name is reported at once.
    """
    if destination == "-":
        yield partial(_write, _print_csv, sys.stdout)
        return
    if "://" in os.fspath(destination):
        raise InputError(f"Cannot write {destination}: results go to a local file. Copy it afterwards.")
    check_not_an_input(destination, *sources)
    name = os.fspath(destination).lower()
    writer = next((writer for ending, writer in _WRITERS.items() if name.endswith(ending)), None)
    if writer is None:
        raise InputError(f"Cannot tell a format from {destination}. End its name with {', '.join(_WRITERS)}.")
    compression = "gzip" if name.endswith(".gz") else None
    with atomic_file(destination) as staged, pa.output_stream(staged, compression) as sink:
        yield partial(_write, writer, sink)


def _write(writer: Callable[[Any, Tables], None], sink: Any, tables: Tables) -> int:
    sizes = []

    def counted() -> Iterator[pa.Table]:
        for table in tables:
            sizes.append(len(table))
            yield table

    writer(sink, counted())
    return sum(sizes)


def _write_csv(sink: Any, tables: Tables, delimiter: str = ",") -> None:
    for index, table in enumerate(tables):
        options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=delimiter)
        pyarrow.csv.write_csv(_flatten(table), sink, options)


def _print_csv(stream: Any, tables: Tables) -> None:
    """In UTF-8, whatever the terminal's encoding. A notebook's stream takes only text."""
    if hasattr(stream, "buffer"):
        _write_csv(stream.buffer, tables)
    else:
        _write_csv(whole := io.BytesIO(), tables)
        stream.write(whole.getvalue().decode())


def _write_parquet(sink: Any, tables: Tables) -> None:
    from pyarrow import parquet  # slow to import

    remaining = iter(tables)
    first = next(remaining)
    with parquet.ParquetWriter(sink, first.schema, use_dictionary=["label"]) as writer:
        for table in itertools.chain([first], remaining):
            writer.write_table(table)


def _write_json_lines(sink: Any, tables: Tables) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for table in tables:
        for batch in table.to_batches(max_chunksize=1024):
            sink.write("".join(encode(row) + "\n" for row in batch.to_pylist()).encode())


_WRITERS: dict[str, Callable[[Any, Tables], None]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".csv.gz": _write_csv,
    ".jsonl.gz": _write_json_lines,
}


def _flatten(table: pa.Table) -> pa.Table:
    """One plain value per cell, and none that a spreadsheet would run."""
    columns: dict[str, pa.Array] = {}
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        column = chunks.combine_chunks()
        if pa.types.is_fixed_size_list(column.type):
            matrix = to_numbers(column.flatten()).reshape(-1, column.type.list_size)
            columns |= {f"{name}_{index}": from_numbers(values) for index, values in enumerate(matrix.T)}
        elif pa.types.is_primitive(column.type):
            columns[name] = column
        else:
            columns[name] = _defuse(_joined(column) if pa.types.is_list(column.type) else column)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _joined(lists: pa.ListArray) -> pa.Array:
    if not pa.types.is_struct(lists.type.value_type):
        separator = from_strings([LABEL_SEPARATOR]).cast(pa.string())[0]
        return pc.binary_join(lists.cast(pa.list_(pa.string())), separator)
    return from_strings(
        " | ".join(f"{reason['feature']} ({reason['weight']:+.2f})" for reason in row)
        for row in lists.to_pylist()
    )


def _defuse(texts: pa.Array) -> pa.Array:
    """A leading apostrophe makes a spreadsheet show text that it would take for a formula."""
    if not pc.any(pc.match_substring_regex(texts, _FORMULA)).as_py():
        return texts
    return pc.if_else(
        pc.match_substring_regex(texts, _NUMBER), texts, rewritten(texts, ((_FORMULA, r"'\0"),))
    )
