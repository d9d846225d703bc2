"""Reading a million-row table, beside the libraries alone, and the memory that streaming it takes.

Run with `python -m benchmarks.reading [ROWS]`.
"""

import logging
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, json, parquet

from benchmarks.harness import hardware, measure, print_table
from nsl_nodenet import read_graph

ROWS = 1_000_000
REPEATS = 3

_STREAM = """
import sys
from nsl_nodenet.readers import read_documents, read_graph
for chunk in read_documents(sys.argv[2], read_graph(sys.argv[1]).schema):
    pass
"""


def papers(rows: int) -> pd.DataFrame:
    """An id, a 12-word title, two numbers, a date, a category and a label."""
    rng = np.random.default_rng(0)
    words = np.array([f"word{number}" for number in range(5000)], object)
    phrases = np.array([" ".join(rng.choice(words, 6)) + " " for _ in range(20_000)], object)
    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in rng.permutation(rows)],
            "title": rng.choice(phrases, rows) + rng.choice(phrases, rows),
            "score": rng.normal(size=rows).round(4),
            "pages": rng.integers(1, 40, rows),
            "published": rng.choice(np.arange("2000", "2025", dtype="datetime64[D]").astype(str), rows),
            "venue": rng.choice(words[:200], rows),
            "label": rng.choice(words[200:210], rows),
        }
    )


def save(frame: pd.DataFrame, path: Path) -> Path:
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        write = csv.write_csv if path.suffix == ".csv" else parquet.write_table
        write(pa.Table.from_pandas(frame, preserve_index=False), path)
    return path


def as_numpy(read: Callable[[Path], pa.Table], path: Path) -> list[np.ndarray]:
    """Arrow alone, up to NumPy arrays and Python strings, which is what a Graph holds."""
    return [column.to_numpy() for column in read(path).columns]


def best_seconds(readers: list[Callable[[Path], Any]], path: Path) -> list[float]:
    """Takes turns, so that a busy machine slows all alike."""
    seconds = np.empty((REPEATS, len(readers)))
    for repeat, number in np.ndindex(seconds.shape):
        start = time.perf_counter()
        result = readers[number](path)
        seconds[repeat, number] = time.perf_counter() - start
        del result
    return list(seconds.min(axis=0))


def main(rows: int) -> None:
    logging.disable(logging.INFO)  # each read would print its notes
    frame = papers(rows)
    libraries = {"csv": csv.read_csv, "parquet": parquet.read_table, "jsonl": json.read_json}
    times, memory = [], []
    with tempfile.TemporaryDirectory() as folder:
        tiny = save(frame[:1000], Path(folder, "tiny.parquet"))
        for suffix, read in libraries.items():
            path = save(frame, Path(folder, f"papers.{suffix}"))
            ours, to_numpy, bare = best_seconds([read_graph, partial(as_numpy, read), read], path)
            ratios = (f"{seconds:.2f} s ({ours / seconds:.1f}×)" for seconds in (to_numpy, bare))
            times.append([suffix, f"{ours:.2f} s", *ratios])
            half = save(frame[: rows // 2], Path(folder, f"half.{suffix}"))
            peaks = (measure([sys.executable, "-c", _STREAM, tiny, one]).peak_gb for one in (half, path))
            memory.append([suffix, *(f"{peak:.2f} GB" for peak in peaks)])
    print(hardware(), end="\n\n")
    print_table(
        ["Format", "read_graph", "Arrow to NumPy (ours ÷ it)", "Arrow's table only (ours ÷ it)"], times
    )
    print_table(["Format", f"Peak, streaming {rows // 2:,} rows", f"{rows:,} rows"], memory)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ROWS)
