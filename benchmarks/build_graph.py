"""build-graph: speed beside NSL's on a small input, then memory and recall on large ones.

Usage: python -m benchmarks.build_graph [nsl] [embeddings] [texts] [--rows N]
"""

import argparse
import logging
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from benchmarks.harness import PEERS, hardware, measure, ours, peer_python, print_table
from nsl_nodenet.progress import log
from nsl_nodenet.records.examples import Feature, serialize
from nsl_nodenet.records.tfrecord import frame
from nsl_nodenet.similarity.nsl_form import build_nsl_graph
from nsl_nodenet.similarity.options import DEFAULT_NEIGHBORS, LinkOptions

CHECKED_ROWS = 2_000


def embeddings(count: int, width: int) -> np.ndarray:
    """200 clusters of uneven size in 32 dimensions, as wide as they are far apart, under noise in all."""
    rng = np.random.default_rng(0)
    clusters = rng.choice(200, count, p=rng.dirichlet(np.full(200, 2.0)))
    latent = rng.standard_normal((200, 32), np.float32)[clusters] + rng.standard_normal(
        (count, 32), np.float32
    )
    matrix = latent @ (rng.standard_normal((32, width), np.float32) / np.float32(32**0.5))
    matrix += 0.5 * rng.standard_normal((count, width), np.float32)
    return matrix


def texts(count: int) -> sparse.csr_array:
    """TF-IDF of 80 words of 50,000: half from the language, the rest from a field and from a narrow topic."""
    rng = np.random.default_rng(0)
    topics = rng.integers(count // 50, size=(count, 1))
    parts = []
    for group, size, vocabulary in ((0 * topics, 40, 50_000), (topics % 50, 28, 2_000), (topics, 12, 100)):
        ranks = (vocabulary ** rng.random((count, size))).astype(int)  # Zipf's law
        parts.append(rng.integers(50_000, size=(group.max() + 1, vocabulary))[group, ranks])
    words = np.hstack(parts)
    cells = (np.repeat(np.arange(count), words.shape[1]), words.ravel())
    counts = sparse.csr_array((np.ones(words.size, np.float32), cells), shape=(count, 50_000))
    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts), dtype=np.float32)


def write_records(path: Path, matrix: np.ndarray) -> None:
    with path.open("wb") as file:
        for start in range(0, len(matrix), 10_000):
            block = matrix[start : start + 10_000]
            ids = pa.array([b"%d" % row for row in range(start, start + len(block))], pa.large_binary())
            file.write(frame(serialize({"id": Feature.of(ids), "embedding": Feature.of(block)})))


def against_nsl(folder: Path) -> None:
    records, mine, theirs = folder / "small.tfr", folder / "ours.tsv", folder / "nsl.tsv"
    write_records(records, embeddings(4_000, 128))
    rows = []
    for threshold in (0.8, 0.5, 0.3):
        peer = measure([peer_python("nsl"), PEERS / "nsl_build_graph.py", records, theirs, threshold])
        times = []
        for _ in range(5):
            start = time.perf_counter()
            count = build_nsl_graph(records, mine, LinkOptions(threshold=threshold))
            times.append(time.perf_counter() - start)
        same = sorted(mine.read_text().splitlines()) == sorted(theirs.read_text().splitlines())
        seconds, peer_seconds = statistics.median(times), float(peer.stdout)
        timings = [
            f"{peer_seconds:.1f}",
            f"{seconds:.3f}",
            f"{times[0]:.3f}",
            f"{peer_seconds / seconds:.0f}×",
        ]
        rows.append([threshold, f"{count:,}", *timings, "yes" if same else "NO"])
    print_table(["Threshold", "Edges", "NSL, s", "Ours, s", "First call, s", "Ratio", "Same lines"], rows)


def recall(matrix: Any, edge_file: Path) -> float:
    """The share of the true nearest neighbours of random rows that the file links them to."""
    unit = normalize(matrix)
    edges = pd.read_csv(edge_file, sep="\t", header=None).to_numpy()[:, :2].astype(np.int64)
    checked = np.random.default_rng(1).choice(unit.shape[0], CHECKED_ROWS, replace=False)
    wanted = []
    for rows in np.array_split(checked, CHECKED_ROWS // 100):
        cosines = (unit @ unit[rows].toarray().T).T if sparse.issparse(unit) else unit[rows] @ unit.T
        cosines[np.arange(len(rows)), rows] = -1
        best = np.argpartition(cosines, -DEFAULT_NEIGHBORS)[:, -DEFAULT_NEIGHBORS:]
        wanted.append(rows[:, None] * unit.shape[0] + best)
    edges = edges[np.isin(edges[:, 0], checked)]
    return float(np.isin(np.vstack(wanted), edges[:, 0] * unit.shape[0] + edges[:, 1]).mean())


def large(folder: Path, kind: str, count: int) -> list[str]:
    matrix: Any
    if kind == "texts":
        matrix, source = texts(count), folder / "large.npz"
        sparse.save_npz(source, matrix, compressed=False)
    else:
        matrix, source = embeddings(count, 200), folder / "large.tfr"
        write_records(source, matrix)
    run = ours("build-graph", source, "--out", folder / "large.tsv")
    figures = [f"{run.seconds:.0f}", f"{run.peak_gb:.2f}", f"{recall(matrix, folder / 'large.tsv'):.3f}"]
    return [f"{count:,} × {matrix.shape[1]:,} {kind}", *figures]


def main() -> None:
    sizes = {"embeddings": 800_000, "texts": 100_000}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["nsl", *sizes])
    parser.add_argument("--rows", type=int, help=f"of the large inputs (default: {sizes})")
    args = parser.parse_args()
    log.setLevel(logging.WARNING)
    print(hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        if "nsl" in args.parts:
            against_nsl(Path(folder))
        if rows := [
            large(Path(folder), kind, args.rows or sizes[kind]) for kind in sizes if kind in args.parts
        ]:
            print_table(["Input", "Seconds", "Peak GB", "Recall of the 10 nearest"], rows)


if __name__ == "__main__":
    main()
