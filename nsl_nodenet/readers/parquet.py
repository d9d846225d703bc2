"""Parquet files, in batches."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.limits import MAX_NODES, check_limit
from nsl_nodenet.readers.tables.table import Table, chunk_rows


def parquet_tables(file: InputFile, whole: bool) -> Iterator[Table]:
    """`whole` reads all row groups at once, which is faster than streaming them."""
    with (
        reading(file.name, pa.ArrowException),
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
