"""Fit time beside stock NSL and PyG's GCN, on the paper's graphs: `python -m benchmarks.fitting`.

Every fit is the first of a fresh process, timed from data in memory to final weights.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness import PEERS, hardware, measure, ours, peer_python, print_table
from nsl_nodenet import read_graph
from nsl_nodenet.graph import Role, SplitOptions, make_split


def write_peer_input(name: str, path: Path) -> None:
    """The peers hold out no validation nodes, so they train on those too."""
    graph = read_graph(name)
    split = make_split(graph, SplitOptions("nsl"))
    features = sparse.csr_array(graph.columns[0].values)
    np.savez(
        path,
        **{part: getattr(features, part) for part in ("data", "indices", "indptr", "shape")},
        edges=np.array(graph.adjacency.nonzero()),
        labels=graph.labels.codes,
        train=split.rows(Role.TRAIN, Role.VALIDATION),
        test=split.rows(Role.TEST),
    )


def beside_the_linear_peer(folder: Path, scratch: str) -> None:
    """A large text graph: the whole `train` command, and the tuning of `compare`'s linear models."""
    source = (folder / "nodes.parquet", "--edges", folder / "edges.parquet", "--test-size", 0.3, "--json")
    run = ours("train", *source, "--out", Path(scratch, "large"))
    peers = json.loads(ours("compare", *source, "--methods", "linear-svm", "--seeds", 1).stdout)["methods"]
    times = (
        json.loads(run.stdout)["fit_seconds"],
        run.seconds,
        run.peak_gb,
        peers["linear-svm"]["fit_seconds"],
    )
    header = ["Graph", "Fit, s", "Process, s", "Peak GB", "Tuning the peer without links, s"]
    print_table(header, [[folder.name, *(f"{value:.1f}" for value in times)]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["cora", "citeseer", "pubmed"])
    parser.add_argument("--repeats", type=int, default=3, help="of our fits, whose median counts")
    parser.add_argument("--large", type=Path, metavar="FOLDER", help="of nodes.parquet and edges.parquet")
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        if args.large:
            beside_the_linear_peer(args.large, scratch)
        for name in args.graphs:
            data = Path(scratch, "graph.npz")
            write_peer_input(name, data)
            peers = {}
            for peer in ("nsl", "pyg"):
                run = measure([peer_python(peer), PEERS / f"{peer}_fit.py", data])
                result = json.loads(run.stdout)
                peers[peer] = result["fit_seconds"]
                rows.append(
                    [
                        name,
                        peer,
                        f"{peers[peer]:.2f}",
                        "",
                        "",
                        f"{run.seconds:.1f}",
                        f"{run.peak_gb:.2f}",
                        f"{result['accuracy']:.1%}",
                    ]
                )
            for recipe in ("paper", "auto"):
                command = (
                    "train",
                    name,
                    "--recipe",
                    recipe,
                    "--split",
                    "nsl",
                    "--out",
                    Path(scratch, "model"),
                    "--json",
                )
                runs = [ours(*command) for _ in range(args.repeats)]
                results = [json.loads(run.stdout) for run in runs]
                seconds = statistics.median(result["fit_seconds"] for result in results)
                rows.append(
                    [
                        name,
                        recipe,
                        f"{seconds:.2f}",
                        *(f"{peer / seconds:.1f}×" for peer in peers.values()),
                        f"{statistics.median(run.seconds for run in runs):.1f}",
                        f"{max(run.peak_gb for run in runs):.2f}",
                        f"{results[0]['accuracy']['in_graph']:.1%}",
                    ]
                )
    print(hardware())
    print_table(
        ["Graph", "Method", "Fit, s", "Against NSL", "Against PyG", "Process, s", "Peak GB", "Accuracy"], rows
    )
    print(f"train --help: {statistics.median(ours('train', '--help').seconds for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
