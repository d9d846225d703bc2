"""Time and memory of every command and Python call, on generated inputs of two sizes, and of `train cora`."""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands_inputs import KINDS, Files, write_input
from benchmarks.harness import Run, hardware, measure, ours, print_table

SIZES = (1_000, 10_000)
QUERIES = 200
COMPARED = "logistic,gcn"
PHASES = (
    "imports",
    "reading",
    "fit",
    "scoring",
    "decisions",
    "last pass",
    "linear baseline",
    "report",
    "export",
)
CORA_ROUNDS = 3
CORA_ALLOWANCE = 2.5
BARE_IMPORT = (
    "import time; began = time.perf_counter(); import tensorflow; print(time.perf_counter() - began)"
)


class Cost(NamedTuple):
    seconds: float
    gb: float


def train(*arguments: object) -> Run:
    return measure([sys.executable, "-m", "benchmarks.commands_phases", *arguments])


def run_commands(files: Files, queries: Path) -> dict[str, Run]:
    out, graph = files.nodes.parent, [files.nodes, *files.edge_flags]
    model = out / "model"
    return {
        "inspect": ours("inspect", *graph),
        "pack": ours("pack", *graph, "--out", out / "records"),
        "train": train(*graph, "--out", model),
        "predict": ours("predict", model, files.nodes, "--out", out / "predictions.csv"),
        "evaluate": ours("evaluate", model, files.nodes),
        "compare": ours("compare", *graph, "--seeds", 1, "--methods", COMPARED),
        "build-graph": ours("build-graph", files.nodes, "--out", out / "links.tsv"),
        "similar": ours("similar", model, queries, "--among", *graph, "--out", out / "similar.csv"),
    }


def run_calls(files: Files) -> dict[str, Cost]:
    run = measure([sys.executable, "-m", "benchmarks.commands_calls", *filter(None, files)])
    return {name: Cost(*cost) for name, cost in json.loads(run.stdout).items()}


def print_growth(title: str, memory: str, small: dict[str, Cost], large: dict[str, Cost]) -> None:
    header = [title, *(f"{size:,} nodes, s" for size in SIZES), "Growth", f"{memory}, GB"]
    rows = [
        [
            name,
            f"{a.seconds:.2f}",
            f"{b.seconds:.2f}",
            f"{b.seconds / a.seconds:.1f}×",
            f"{a.gb:z.2f}, {b.gb:z.2f}",
        ]
        for name, a, b in zip(small, small.values(), large.values(), strict=True)
    ]
    print_table(header, rows)


def print_phases(runs: dict[str, Run]) -> None:
    rows = []
    for name, run in runs.items():
        seconds = [json.loads(run.stdout).get(phase, 0) for phase in PHASES]
        rows.append([name, *(f"{each:.2f}" for each in (*seconds, run.seconds - sum(seconds), run.seconds))])
    print_table(["`train`, seconds", *PHASES, "start, exit and the rest", "whole process"], rows)


def benchmark_kind(kind: str, folder: Path) -> dict[str, Run]:
    """Prints the kind's two tables, and returns its runs of `train`."""
    queries = write_input(kind, QUERIES, folder / f"{kind}-queries").nodes
    inputs = [write_input(kind, size, folder / f"{kind}-{size}") for size in SIZES]
    runs = [run_commands(files, queries) for files in inputs]
    costs = ({f"`{name}`": Cost(run.seconds, run.peak_gb) for name, run in each.items()} for each in runs)
    print_growth(f"Command, {KINDS[kind]}", "Peak memory", *costs)
    print_growth(f"Python call, {KINDS[kind]}", "Added memory", *map(run_calls, inputs))
    return {f"{KINDS[kind]}, {size:,} nodes": each["train"] for size, each in zip(SIZES, runs, strict=True)}


def benchmark_cora(folder: Path) -> dict[str, Run]:
    """Prints the medians of the plain command, and returns one more run with its phases timed."""
    arguments = ["cora", "--seed", 100, "--out", folder / "cora"]
    rounds = []
    for _ in range(CORA_ROUNDS):
        bare_import = float(measure([sys.executable, "-c", BARE_IMPORT]).stdout)
        run = ours("train", *arguments, "--json")
        fit = json.loads(run.stdout)["fit_seconds"]
        rounds.append((run.seconds, bare_import, fit, run.seconds - bare_import - fit))
    medians = [f"{statistics.median(seconds):.2f}" for seconds in zip(*rounds, strict=True)]
    header = ["`train cora`, s", "`import tensorflow`, s", "Fit, s", "The rest, s", "Allowed, s"]
    print_table(header, [[*medians, CORA_ALLOWANCE]])
    return {"Cora": train(*arguments)}


def main(parts: Sequence[str]) -> None:
    print(hardware())
    print(f"`compare` runs one seed of {COMPARED}, and `similar` answers {QUERIES} queries.\n")
    trainings: dict[str, Run] = {}
    with tempfile.TemporaryDirectory() as name:
        for part in parts:
            trainings |= benchmark_cora(Path(name)) if part == "cora" else benchmark_kind(part, Path(name))
    print_phases(trainings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    everything = ["cora", *KINDS]
    parser.add_argument("--kinds", nargs="+", choices=everything, default=everything, help="(default: all)")
    main(parser.parse_args().kinds)
