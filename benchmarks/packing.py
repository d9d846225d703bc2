"""Packing speed and memory, as whole processes: `python -m benchmarks.packing [nsl] [growth] [graph]`.

nsl: the four-path form beside stock NSL. growth: the same form at ten times the size.
graph: packing a graph of 2 million nodes into a folder, then reading and streaming it.
Every node has 128 floats, and a record copies up to five neighbours.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import PEERS, WORK, Run, hardware, measure, ours, peer_python, print_table
from nsl_nodenet.records import byte_arrays, tfrecord
from nsl_nodenet.records.examples import Feature, serialize

WIDTH, CLASSES, NEIGHBORS = 128, 40, 5


def write_nsl_inputs(folder: Path, node_count: int) -> None:
    """Labelled Examples, and five weighted edge rows for each, between random nodes."""
    rng = np.random.default_rng(0)
    with (folder / "nodes.tfr").open("wb") as nodes, (folder / "graph.tsv").open("w") as graph:
        for rows in np.array_split(np.arange(node_count), node_count // 20_000 + 1):
            features = {
                "id": Feature.of(byte_arrays.from_list([f"n{row}" for row in rows])),
                "features": Feature.of(rng.standard_normal((len(rows), WIDTH), np.float32)),
                "label": Feature.of(rng.integers(0, CLASSES, len(rows))),
            }
            nodes.write(tfrecord.frame(serialize(features)))
            ends = rng.integers(0, node_count, (5 * len(rows), 2)).tolist()
            weights = rng.random(len(ends)).tolist()
            graph.writelines(f"n{s}\tn{t}\t{w:.3f}\n" for (s, t), w in zip(ends, weights, strict=True))


def pack_ours(folder: Path) -> Run:
    return ours(
        "pack", folder / "nodes.tfr", "", folder / "graph.tsv", folder / "ours.tfr", "--max_nbrs", NEIGHBORS
    )


def equal_records(first: Path, second: Path) -> bool:
    """Compares every record, as read by TensorFlow and parsed by protobuf."""
    from nsl_nodenet.tf_import import tf

    def examples(path: Path) -> Iterator[object]:
        for batch in tf.data.TFRecordDataset(str(path)).batch(4096).as_numpy_iterator():
            yield from map(tf.train.Example.FromString, batch)

    return all(one == other for one, other in zip(examples(first), examples(second), strict=True))


def beside_nsl(node_counts: list[int]) -> None:
    rows = []
    for node_count in node_counts:
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            folder = Path(scratch)
            write_nsl_inputs(folder, node_count)
            # A run this short varies by a quarter, so the median of five stands for it.
            we = sorted((pack_ours(folder) for _ in range(5)), key=lambda run: run.seconds)[2]
            paths = (folder / name for name in ("nodes.tfr", "graph.tsv", "nsl.tfr"))
            they = measure([peer_python("nsl"), PEERS / "nsl_pack.py", *paths, NEIGHBORS])
            equal = equal_records(folder / "ours.tfr", folder / "nsl.tfr")
        ratios = (f"{they.seconds / we.seconds:.1f}×", f"{we.peak_gb / they.peak_gb:.2f}")
        rows.append([f"{node_count:,}", _cost(they), _cost(we), *ratios, "yes" if equal else "NO"])
    print_table(["Nodes", "Stock NSL", "nsl_nodenet", "Speed-up", "Memory ratio", "Equal records"], rows)


def growth(node_counts: list[int]) -> None:
    rows, seconds = [], []
    for node_count in node_counts:
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            write_nsl_inputs(Path(scratch), node_count)
            run = pack_ours(Path(scratch))
            size = Path(scratch, "ours.tfr").stat().st_size / 1e9
        seconds.append(run.seconds)
        rows.append([f"{node_count:,}", f"{size:.1f} GB", _cost(run), f"{run.seconds / seconds[0]:.1f}×"])
    print_table(["Nodes", "Output", "Packing", "Time, relative"], rows)


def whole_graph(node_count: int) -> None:
    """Ten undirected edge rows for each node, read from an .npz file."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        source, packed = Path(scratch, "graph.npz"), Path(scratch, "packed")
        np.savez(
            source,
            node_features=rng.standard_normal((node_count, WIDTH), np.float32),
            node_labels=rng.integers(0, CLASSES, node_count),
            edges=rng.integers(0, node_count, (10 * node_count, 2)),
        )
        rows = [["`pack SOURCE`", _cost(ours("pack", source, "--out", packed))]]
        rows.append(
            ["Size of the folder", f"{sum(path.stat().st_size for path in packed.iterdir()) / 1e9:.1f} GB"]
        )
        for name, code in _READERS.items():
            rows.append([name, _cost(measure([sys.executable, "-c", _IMPORTS + code, packed]))])
    print_table([f"{node_count:,} nodes, {10 * node_count:,} edges", "Cost"], rows)


_IMPORTS = (
    "import sys; from nsl_nodenet import read_graph; from nsl_nodenet.records import stream; "
    "folder = sys.argv[1]\n"
)
_READERS = {
    "`read_graph`": "read_graph(folder)",
    "`PackedGraph.structure`": "stream.PackedGraph(folder).structure",
    "One shuffled pass of `blocks(4096)`": "for _ in stream.PackedGraph(folder).blocks(4096, seed=0): pass",
}


def _cost(run: Run) -> str:
    return f"{run.seconds:.1f} s, {run.peak_gb:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["nsl", "growth", "graph"])
    parser.add_argument("--nodes", type=int, nargs="+", help="sizes to use instead of the usual ones")
    args = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    print(hardware(), end="\n\n")
    if "nsl" in args.parts:
        beside_nsl(args.nodes or [200_000, 1_000_000])
    if "growth" in args.parts:
        growth(args.nodes or [200_000, 2_000_000])
    for node_count in (args.nodes or [2_000_000]) if "graph" in args.parts else ():
        whole_graph(node_count)


if __name__ == "__main__":
    main()
