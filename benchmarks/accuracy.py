"""Accuracy under every protocol: `python -m benchmarks.accuracy [PROTOCOL ...]`.

Needs NSL_NODENET_DATA. Each cell of work runs in a process of its own with one thread.
"""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import hardware, print_table
from nsl_nodenet.api.comparison_table import Comparison, Trial
from nsl_nodenet.api.methods import GNNS

PAPER = {"Cora": "cora", "Citeseer": "citeseer", "PubMed": "pubmed"}
PUBLIC = {"Cora": "planetoid-cora", "Citeseer": "planetoid-citeseer", "PubMed": "pubmed"}
FIVE = PAPER | {"Cora-ML": "npz/cora_ml.npz", "Amazon Photo": "npz/amazon_photo.npz"}
SMALL_MISLEADING = {
    "WebKB Cornell": "linqs/webkb/cornell.content",
    "WebKB Texas": "linqs/webkb/texas.content",
    "Chameleon": "npz/chameleon_filtered.npz",
}
MODIFIED = "paper, modified TF-IDF"


@dataclass(frozen=True)
class Protocol:
    graphs: dict[str, str]
    methods: tuple[str, ...]
    report: Callable[[Comparison], dict[str, str]]
    options: dict[str, Any] = field(default_factory=dict)
    seeds: int = 5


def cell(result: Comparison, method: str, nodes: str) -> str:
    accuracies = 100 * result.accuracies(method, nodes)
    return f"{accuracies.mean():.2f} ± {accuracies.std(ddof=1):.1f}"


def in_graph(result: Comparison) -> dict[str, str]:
    return {method: cell(result, method, "in_graph") for method in result.methods}


def against_logistic(result: Comparison) -> dict[str, str]:
    errors = [trial.scores["new"].calibration_error for trial in result.trials if trial.method == "auto"]
    return {
        "auto, in-graph": cell(result, "auto", "in_graph"),
        "auto, new": cell(result, "auto", "new"),
        "logistic, new": cell(result, "logistic", "new"),
        "gain, new": f"{100 * result.gain('auto', 'logistic', 'new').mean:+.2f}",
        "calibration error, new": f"{np.mean(errors):.3f}",
    }


def against_gnns(result: Comparison) -> dict[str, str]:
    best = max(GNNS, key=lambda method: result.accuracies(method, "in_graph").mean())
    gain = result.gain("auto", best, "in_graph").mean
    rival = {"best GNN, in-graph": f"{cell(result, best, 'in_graph')} ({best})", "gain": f"{100 * gain:+.2f}"}
    return {"auto, in-graph": ""} | rival | against_logistic(result)


def against_mlp(result: Comparison) -> dict[str, str]:
    row = {}
    for nodes, title in (("in_graph", "in-graph"), ("new", "new")):
        row |= {
            f"auto, {title}": cell(result, "auto", nodes),
            f"over mlp, {title}": str(result.gain("auto", "mlp", nodes)),
        }
    return row


RANDOM = {"test_size": 0.3}
PROTOCOLS = {
    "nsl": Protocol(PAPER, ("paper", MODIFIED, "auto"), in_graph, {"split": "nsl"}),
    "public": Protocol(PUBLIC, ("auto",), in_graph, {"split": "public"}),
    "text": Protocol({"Citeseer text": "citeseer-text"}, ("auto", "logistic"), against_logistic),
    "random": Protocol(FIVE, ("auto", "logistic", *GNNS), against_gnns, RANDOM),
    "few-labels": Protocol(FIVE, ("auto", "logistic"), against_logistic, RANDOM | {"labelled": 0.1}),
    "misleading": Protocol(SMALL_MISLEADING, ("auto", "mlp"), against_mlp, RANDOM, seeds=20),
    "tolokers": Protocol({"Tolokers": "npz/tolokers.npz"}, ("auto", "mlp"), against_mlp, RANDOM),
}


def run_seed(job: tuple[str, str, int]) -> list[Trial]:
    from nsl_nodenet import NodeNet, compare, read_graph
    from nsl_nodenet.progress import log

    log.setLevel("WARNING")
    name, source, seed = job
    protocol, path = PROTOCOLS[name], Path(os.environ["NSL_NODENET_DATA"], source)
    graph = read_graph(
        path if path.exists() else source, path.with_suffix(".cites") if path.suffix == ".content" else None
    )
    if protocol.report is not in_graph:
        return list(compare(graph, methods=protocol.methods, seeds=1, seed=seed, **protocol.options).trials)
    # The published figures are set beside exactly what `train` gives, without `compare`'s choice of scaling.
    trials = []
    for method in protocol.methods:
        settings = (
            {"recipe": "paper", "scaling": "modified-tfidf"} if method == MODIFIED else {"recipe": method}
        )
        model = NodeNet(seed=seed, **settings, **protocol.options).fit(graph)
        trials.append(Trial(method, seed, model.fit_seconds_, model.scores_))
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "protocols", nargs="*", metavar="PROTOCOL", help=f"of {', '.join(PROTOCOLS)}; default all"
    )
    parser.add_argument("--graph", help="only this row of each table, such as PubMed")
    args = parser.parse_args()
    graphs = {
        name: {
            title: source for title, source in PROTOCOLS[name].graphs.items() if args.graph in (None, title)
        }
        for name in args.protocols or PROTOCOLS
    }
    names = [name for name in graphs if graphs[name]]
    for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
        os.environ[variable] = "1"
    jobs = [
        (name, source, seed)
        for name in names
        for source in graphs[name].values()
        for seed in range(PROTOCOLS[name].seeds)
    ]
    print(hardware(), flush=True)
    with get_context("spawn").Pool() as pool:
        finished = pool.imap(run_seed, jobs)
        for name in names:
            protocol, rows = PROTOCOLS[name], {}
            for title in graphs[name]:
                trials = tuple(trial for _ in range(protocol.seeds) for trial in next(finished))
                rows[title] = protocol.report(Comparison(title, trials))
            print(f"\n{name}, {protocol.seeds} seeds")
            print_table(["Graph", *rows[title]], [[title, *row.values()] for title, row in rows.items()])


if __name__ == "__main__":
    main()
