"""Accuracy under every protocol: `python -m benchmarks.accuracy [PROTOCOL ...]`.

Needs NSL_NODENET_DATA. Each seed of each graph runs in a worker process with one thread.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import hardware, print_table
from nsl_nodenet import Graph, NodeNet, compare, read_graph
from nsl_nodenet.api.comparison_table import Comparison, Trial
from nsl_nodenet.progress import log

SOURCES = {
    "Cora": "cora",
    "Citeseer": "citeseer",
    "PubMed": "pubmed",
    "Cora-ML": "npz/cora_ml.npz",
    "Amazon Photo": "npz/amazon_photo.npz",
    "Amazon Computers": "npz/amazon_computers.npz",
    "cora_12k": "npz/cora_12k.npz",
    "GitHub": "npz/github_developers.npz",
    "Citeseer text": "citeseer-text",
    **{name: f"text/{name}" for name in ("cora_text", "acl_aan", "stacks_project", "foldoc", "manpages_de")},
    "wordnet": "text/wordnet",
    "WebKB Cornell": "linqs/webkb/cornell.content",
    "WebKB Texas": "linqs/webkb/texas.content",
    "Chameleon": "npz/chameleon_filtered.npz",
    "Tolokers": "npz/tolokers.npz",
    "Planetoid Cora": "planetoid-cora",
    "Planetoid Citeseer": "planetoid-citeseer",
    "acl_aan with years": "text/acl_aan",
}
AGREEING, MISLEADING, TEXTS = list(SOURCES)[:15], list(SOURCES)[15:19], list(SOURCES)[8:14]
# Large graphs have large test sets, and tiny ones need many seeds.
SEEDS = {"GitHub": 2, "wordnet": 2, "WebKB Cornell": 20, "WebKB Texas": 20, "Chameleon": 20}
SVM, SVM_LINKS, GNNS = "linear-svm", "linear-svm-links", ("gcn", "appnp")
# Methods that are not `compare`'s, as keywords of `NodeNet`.
FITS = {
    "paper, modified TF-IDF": {"recipe": "paper", "scaling": "modified-tfidf"},
    "encoder": {"text_model": "sentence-transformers/all-MiniLM-L6-v2"},
}


@dataclass(frozen=True)
class Protocol:
    """`report` gives a row's cells. A number also counts towards the row of means."""

    graphs: list[str]
    methods: tuple[str, ...]
    report: Callable[[Comparison], dict[str, Any]]
    options: dict[str, Any] = field(default_factory=dict)


def mean(result: Comparison, method: str, nodes: str, score: str = "accuracy") -> float:
    found = [getattr(trial.scores[nodes], score) for trial in result.trials if trial.method == method]
    return 100 * float(np.mean(found))


def published(result: Comparison) -> dict[str, Any]:
    def cell(method: str, nodes: str) -> str:
        accuracies = 100 * result.accuracies(method, nodes)
        return f"{accuracies.mean():.1f} ± {accuracies.std(ddof=1):.1f}"

    cells = {method: cell(method, "in_graph") for method in result.methods}
    return cells | {"auto, the MLP alone": cell("auto", "in_graph_mlp")}


def against_peers(result: Comparison) -> dict[str, Any]:
    row: dict[str, Any] = {}
    behind = []
    for nodes, peer in (("in_graph", SVM_LINKS), ("new_linked", SVM_LINKS), ("new", SVM)):
        row |= {nodes: mean(result, "auto", nodes), f"{nodes}, peer": mean(result, peer, nodes)}
        gain = result.gain("auto", peer, nodes)
        if gain.mean < -0.005 and gain.high < 0:
            behind.append(f"{nodes}: {gain}")
        if nodes == "new_linked" and set(GNNS) <= set(result.methods):
            row["best GNN"] = max(mean(result, gnn, nodes) for gnn in GNNS)
    row |= {"macro-F1": mean(result, "auto", "new", "macro_f1"), "peer": mean(result, SVM, "new", "macro_f1")}
    return row | {
        "calibration error": mean(result, "auto", "new", "calibration_error"),
        "behind": "; ".join(behind),
    }


def with_encoder(result: Comparison) -> dict[str, Any]:
    return {method: mean(result, method, "new") for method in result.methods} | {
        "gain": 100 * result.gain("encoder", "auto", "new").mean
    }


PEERS, RANDOM = ("auto", SVM, SVM_LINKS), {"split": "random", "test_size": 0.3}
FEW = RANDOM | {"labelled": 0.1}
PROTOCOLS = {
    "nsl": Protocol(AGREEING[:3], ("paper", "paper, modified TF-IDF", "auto"), published, {"split": "nsl"}),
    "public": Protocol(
        ["Planetoid Cora", "Planetoid Citeseer", "PubMed"], ("auto",), published, {"split": "public"}
    ),
    "few-labels": Protocol(AGREEING[:5], PEERS, against_peers, FEW),
    "misleading": Protocol(MISLEADING, PEERS, against_peers, RANDOM),
    "time": Protocol(["acl_aan with years"], PEERS, against_peers, {"split": "time"}),
    "random": Protocol(AGREEING, (*PEERS, *GNNS), against_peers, RANDOM),
    "encoder": Protocol(TEXTS, ("auto", "encoder"), with_encoder, RANDOM),
    "encoder-few-labels": Protocol(TEXTS, ("auto", "encoder"), with_encoder, FEW),
}


@lru_cache(1)
def graph_called(title: str) -> Graph:
    path = Path(os.environ["NSL_NODENET_DATA"], SOURCES[title])
    if path.parent.name == "text":
        table = pd.read_parquet(path / "nodes.parquet")
        wanted = ["id", "label", "title", "abstract", "text", *["year"] * title.endswith("years")]
        return read_graph(table[table.columns.intersection(wanted)], path / "edges.parquet", label="label")
    edges = path.with_suffix(".cites") if path.suffix == ".content" else None
    return read_graph(path if path.exists() else SOURCES[title], edges)


def run_seed(job: tuple[str, str, int]) -> list[Trial]:
    log.setLevel("WARNING")
    name, title, seed = job
    protocol, graph = PROTOCOLS[name], graph_called(title)
    if protocol.report is against_peers:
        return list(compare(graph, methods=protocol.methods, seeds=1, seed=seed, **protocol.options).trials)
    trials = []
    for method in protocol.methods:
        model = NodeNet(seed=seed, **FITS.get(method, {"recipe": method}), **protocol.options).fit(graph)
        trials.append(Trial(method, seed, model.fit_seconds_, model.scores_))
    return trials


def table_rows(rows: dict[str, dict[str, Any]]) -> Iterator[list[str]]:
    frame = pd.DataFrame(rows.values(), list(rows))
    if len(rows) > 1 and len(numbers := frame.select_dtypes(float).columns):
        frame.loc["Mean"] = frame[numbers].mean()
    for title, row in frame.iterrows():
        yield [
            str(title),
            *(cell if isinstance(cell, str) else f"{cell:.1f}" * (cell == cell) for cell in row),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "protocols", nargs="*", metavar="PROTOCOL", help=f"of {', '.join(PROTOCOLS)}; default all"
    )
    parser.add_argument("--graph", action="append", help="only this row of each table, such as PubMed")
    parser.add_argument("--seeds", type=int, help="at most this many")
    parser.add_argument("--first-seed", type=int, default=0, help="100 and up are for choosing settings")
    args = parser.parse_args()
    for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
        os.environ[variable] = "1"
    seeds = {title: min(SEEDS.get(title, 5), args.seeds or 100) for title in SOURCES}
    graphs = {
        name: [title for title in PROTOCOLS[name].graphs if title in (args.graph or SOURCES)]
        for name in args.protocols or PROTOCOLS
    }
    jobs = [
        (name, title, args.first_seed + seed)
        for name in graphs
        for title in graphs[name]
        for seed in range(seeds[title])
    ]
    print(hardware(), flush=True)
    with get_context("spawn").Pool() as pool:
        finished = pool.imap(run_seed, jobs)
        for name in filter(graphs.get, graphs):
            rows = {}
            for title in graphs[name]:
                trials = tuple(trial for _ in range(seeds[title]) for trial in next(finished))
                rows[title] = PROTOCOLS[name].report(Comparison(title, trials))
                log.info(f"{title}: {rows[title]}")
            print(f"\n{name}")
            print_table(["Graph", *rows[title]], list(table_rows(rows)))


if __name__ == "__main__":
    main()
