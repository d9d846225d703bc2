"""Edges as files hold them: each in both directions, with a weight of six decimals."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError
from nsl_nodenet.similarity.pairs import Pairs

_PAIRS_PER_WRITE = 50_000


def edge_tables(ids: np.ndarray, pairs: Pairs) -> Iterator[pa.Table]:
    """One or more tables of source, target and weight."""
    names = pa.array(ids, pa.string())
    for sources, targets, weights in _runs(pairs):
        ends = np.column_stack([sources, targets])
        yield pa.table(
            {
                "source": names.take(ends.ravel()),
                "target": names.take(ends[:, ::-1].ravel()),
                "weight": weights.round(6).repeat(2),
            }
        )


def _runs(pairs: Pairs) -> Iterator[Pairs]:
    for start in range(0, max(len(pairs.weights), 1), _PAIRS_PER_WRITE):
        yield Pairs(*(part[start : start + _PAIRS_PER_WRITE] for part in pairs))


def _check_ids(ids: np.ndarray) -> None:
    breaks = re.compile(r"[\t\r\n]")
    if breaks.search("".join(ids)):
        raise InputError(
            f"The id {next(filter(breaks.search, ids))!r} holds a tab or a line break, which NSL's TSV "
            "cannot spell. Use --out with a .csv, .parquet or .jsonl file."
        )


def write_tsv(path: Path, ids: np.ndarray, pairs: Pairs) -> None:
    """NSL's edge list: source, target and weight between tabs, without header or quoting."""
    _check_ids(ids)
    fields = pa.array([f"{name}\t" for name in ids], pa.large_string())
    with pa.output_stream(path, compression="detect") as file:
        for sources, targets, weights in _runs(pairs):
            # Arrow lays the strings it takes end to end, so their buffer is the text of the file.
            pieces = pa.concat_arrays([fields.take(sources), fields.take(targets), _line_ends(weights)])
            order = np.arange(len(weights))[:, None] + len(weights) * np.array([0, 1, 2, 1, 0, 2])
            text = pieces.take(order.ravel())
            file.write(text.buffers()[2][: pc.sum(pc.binary_length(text)).as_py() or 0])


def _line_ends(weights: np.ndarray) -> pa.Array:
    digits = pa.array(weights).cast(pa.decimal128(7, 6)).cast(pa.string())
    return pc.binary_join_element_wise(digits, "\n", "").cast(pa.large_string())
