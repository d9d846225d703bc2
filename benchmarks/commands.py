"""The seconds that every command and Python call takes, beside the least that its job needs."""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.commands_inputs import QUERIES, write_input
from benchmarks.harness import hardware, measure, ours, print_table

INPUTS = ("1000", "50000", "cora_text", "acl_aan")
COMPARED = "mlp"
HOST = "127.0.0.1"
TIMED_IMPORT = "import time; began = time.time(); import nsl_nodenet.tf_import; print(time.time() - began)"
# The peer compares every pair of documents, which takes minutes beyond this many.
MOST_PAIRED = 50_000
# For each call, the peer's that stands beside it.
CALLS = {
    "read_graph": "read",
    "diagnose": None,
    "fit": "fit",
    "predict": "predict",
    "predict_proba": "predict",
    "embed": "predict",
    "explain": "predict",
    "evaluate": "predict",
    "report": None,
    "export": None,
    "load": "load",
}

# By what was timed and what stands beside it, the seconds of both.
Timings = dict[tuple[str, str], tuple[float, float | None]]


def time_calls(folder: Path) -> Timings:
    seconds = json.loads(measure([sys.executable, "-m", "benchmarks.commands_calls", folder]).stdout)
    return {
        (f"`{name}()`", f"the peer's {peer}" if peer else ""): (seconds[name], seconds.get(f"peer {peer}"))
        for name, peer in CALLS.items()
    }


def time_commands(folder: Path, node_count: int, tensorflow: float) -> Timings:
    """`tensorflow` is the seconds that importing it takes."""

    def peer(job: str) -> float:
        return measure([sys.executable, "-m", "benchmarks.commands_peer", job, folder]).seconds

    def writing(out: str, *arguments: object) -> float:
        return ours(*arguments, "--out", folder / out).seconds

    model, nodes = folder / "model", folder / "nodes.csv"
    graph = [nodes, "--edges", folder / "edges.csv"]
    new = [model, folder / "new.csv", "--edges", folder / "new_edges.csv"]
    train = ours("train", *graph, "--out", model, "--json")
    compare = ours("compare", *graph, "--seeds", 1, "--methods", COMPARED, "--json")
    fit = json.loads(train.stdout)["fit_seconds"]
    fits = sum(method["fit_seconds"] for method in json.loads(compare.stdout)["methods"].values())
    read, predict = peer("read"), peer("predict")
    return {
        ("`inspect`", "the peer's read"): (ours("inspect", *graph).seconds, read),
        ("`pack`", "the peer's read"): (writing("records", "pack", *graph), read),
        ("`train`", "importing TensorFlow, and the fit"): (train.seconds, tensorflow + fit),
        ("`compare`", "importing TensorFlow, and the fits"): (compare.seconds, tensorflow + fits),
        ("`predict`", "the peer's predict"): (writing("predictions.csv", "predict", *new), predict),
        ("`evaluate`", "the peer's predict"): (ours("evaluate", *new).seconds, predict),
        ("`build-graph`", "the peer's neighbours"): (
            writing("links.tsv", "build-graph", nodes),
            peer("neighbors") if node_count <= MOST_PAIRED else None,
        ),
        ("`similar`", "the peer's neighbours"): (
            writing("similar.csv", "similar", model, folder / "queries.csv", "--among", *graph),
            peer("similar"),
        ),
        ("`serve`, until it answers", "the peer's load"): (time_server_start(model), peer("start")),
    }


def time_server_start(model: Path) -> float:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "nsl_nodenet", "serve", model, "-q", "--host", HOST, "--port", port]
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionRefusedError), closing(HTTPConnection(HOST, port)) as connection:
                    connection.request("GET", f"/v1/models/{model.name}")
                    if connection.getresponse().status == 200:
                        return time.perf_counter() - began
                time.sleep(0.01)
            raise RuntimeError("The server stopped before it answered.")
        finally:
            server.terminate()


def cell(seconds: float, least: float | None) -> str:
    def shown(value: float) -> str:
        return f"{value:.2f}" if value < 1 else f"{value:.1f}"

    return shown(seconds) if least is None else f"{shown(seconds)} ({shown(least)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "inputs",
        nargs="*",
        default=INPUTS,
        help=f"text graphs, or the sizes of generated tables (default: {' '.join(INPUTS)})",
    )
    inputs = parser.parse_args().inputs
    tensorflow = float(measure([sys.executable, "-c", TIMED_IMPORT]).stdout)
    columns: dict[str, Timings] = {}
    for name in inputs:
        with tempfile.TemporaryDirectory() as work:
            count = write_input(name, folder := Path(work))
            calls = time_calls(folder)
            title = f"{'128 numbers' if name.isdigit() else name}, {count:,} nodes"
            columns[title] = time_commands(folder, count, tensorflow) | calls
    print(hardware())
    print(f"`compare` runs one seed of {COMPARED}, and `similar` answers {QUERIES} queries.")
    print("The peer is pandas and scikit-learn, without the links. Predictions are for as many new nodes.\n")
    rows = [[*row, *(cell(*each[row]) for each in columns.values())] for row in columns[title]]
    print_table(["Seconds", "In brackets", *columns], rows)


if __name__ == "__main__":
    main()
