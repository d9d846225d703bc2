"""Training on generated graphs: `python -m benchmarks.large_graphs [arxiv] [millions] [streamed] [sparse]`.

arxiv: a graph the size of ogbn-arxiv; the default recipe beside a plain MLP and PyG's GraphSAGE.
millions: 2 million nodes and 20 million edges, packed, then trained in memory.
streamed: a tenth of that, trained in memory and streamed.
sparse: a 160,000 × 14,000 bag of words.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.generator import write_dense, write_sparse
from benchmarks.harness import PEERS, WORK, Run, hardware, measure, ours, peer_python, print_table
from nsl_nodenet.graph import Role, SplitOptions, make_split
from nsl_nodenet.readers import read_graph

HEADER = ["In-graph", "New, with links", "New", "Fit", "Whole process", "Peak memory"]


def arxiv(folder: Path, node_count: int, edge_count: int) -> Iterator[list[str]]:
    source = folder / "graph.npz"
    write_dense(source, node_count, edge_count)
    yield _train("Default recipe", source)
    yield _train("`--recipe mlp`", source, "--recipe", "mlp")
    _write_for_peer(source, folder / "peer.npz")
    run = measure([peer_python("pyg"), PEERS / "pyg_sage.py", folder / "peer.npz"])
    best = json.loads(run.stdout)
    name = f"PyG GraphSAGE, best at epoch {best['epoch']}"
    yield [name, f"{best['accuracy']:.1%}", "", "", f"{best['fit_seconds']:.1f} s", *_cost(run)]


def from_packed(flags: list[str], folder: Path, node_count: int, edge_count: int) -> Iterator[list[str]]:
    source, packed = folder / "graph.npz", folder / "packed"
    write_dense(source, node_count, edge_count)
    yield ["`pack`", "", "", "", "", *_cost(ours("pack", source, "--out", packed))]
    source.unlink()
    for flag in flags:
        yield _train(f"`train {flag}`", packed, flag)


def sparse(folder: Path, node_count: int, edge_count: int) -> Iterator[list[str]]:
    write_sparse(folder / "graph.npz", node_count, edge_count)
    yield _train("Default recipe", folder / "graph.npz")


CASES = {
    "arxiv": (arxiv, 170_000, 1_200_000),
    "millions": (partial(from_packed, ["--no-stream"]), 2_000_000, 20_000_000),
    "streamed": (partial(from_packed, ["--no-stream", "--stream"]), 200_000, 2_000_000),
    "sparse": (sparse, 160_000, 1_000_000),
}


def _train(name: str, source: Path, *flags: str) -> list[str]:
    run = ours("train", source, "--json", "--out", source.with_name("model"), *flags)
    card = json.loads(run.stdout)
    accuracies = ["" if share is None else f"{share:.1%}" for share in card["accuracy"].values()]
    return [name, *accuracies, f"{card['fit_seconds']:.1f} s", *_cost(run)]


def _cost(run: Run) -> list[str]:
    return [f"{run.seconds:.1f} s", f"{run.peak_gb:.2f} GB"]


def _write_for_peer(source: Path, path: Path) -> None:
    """The graph that `train` sees, which lacks the new nodes, and the same split."""
    graph = read_graph(source)
    roles = make_split(graph, SplitOptions()).roles
    visible = np.flatnonzero(roles != Role.NEW)
    graph, roles = graph.take(visible), roles[visible]
    adjacency = graph.adjacency.sorted_indices()
    np.savez(
        path,
        features=graph.columns[0].values,
        labels=graph.labels.codes.astype(np.int64),
        indptr=adjacency.indptr.astype(np.int64),
        indices=adjacency.indices.astype(np.int64),
        train=roles == Role.TRAIN,
        validation=roles == Role.VALIDATION,
        test=roles == Role.TEST,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--nodes", type=int, help="a size to use instead of the usual one")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join(CASES)}")
    WORK.mkdir(exist_ok=True)
    print(hardware(), end="\n\n")
    for name in args.cases:
        case, usual_nodes, usual_edges = CASES[name]
        node_count = args.nodes or usual_nodes
        edge_count = usual_edges * node_count // usual_nodes
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            rows = list(case(Path(scratch), node_count, edge_count))
        print_table([f"{name}: {node_count:,} nodes, {edge_count:,} edges", *HEADER], rows)


if __name__ == "__main__":
    main()
