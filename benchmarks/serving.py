"""Speed of an export: its SavedModel against plain Keras and PyG, and `predict` against scikit-learn."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.harness import PEERS, WORK, hardware, measure, ours, peer_python, print_table
from benchmarks.serving_models import SCIKIT_LEARN, new_documents, text_graph, trained_on
from nsl_nodenet import NodeNet, read_graph
from nsl_nodenet.export.version_folder import export
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Graph
from nsl_nodenet.models.mlp import MLP
from nsl_nodenet.serving.inputs import feed, model_inputs, padded
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network
from nsl_nodenet.tf_import import keras, tf

Arrays = dict[str, np.ndarray]
Scorer = Callable[[Arrays], np.ndarray]

ROUNDS = 30
BATCH = 1024
PLAIN = "plain Keras export"
LINKS = 30


def export_untrained(graph: Graph, scaling: str, base: Path) -> tuple[str, MLP]:
    """The weights' values make no difference to the time."""
    encoder, _ = Encoder.fit_transform(graph.columns, scaling)
    network = MLP(encoder.width, len(graph.labels.classes))
    model = Model(graph.schema, encoder, Network(network.folded_layers()), graph.labels.classes, multi=False)
    return export(model, base), network


def export_plain(network: MLP, width: int, folder: Path) -> str:
    """The same weights in stock Keras layers, through `Model.export`."""
    hidden, top = network.dense
    layers = keras.layers
    model = keras.Sequential([keras.Input((width,), name="features"), layers.Dense(hidden.units)])
    for layer in (layers.BatchNormalization(), layers.ReLU(), layers.Dense(top.units, activation="softmax")):
        model.add(layer)
    model.set_weights([*hidden.get_weights(), *network.norms[0].get_weights(), *top.get_weights()])
    model.export(str(folder), verbose=False)
    return str(folder)


def in_session(folder: str, signature: str) -> Scorer:
    """The graph run by a session, as in TF Serving."""
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        definition = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def[signature]
    names = list(definition.inputs)
    options = CallableOptions(
        feed=[definition.inputs[name].name for name in names],
        fetch=[definition.outputs[name].name for name in sorted(definition.outputs)],
    )
    # The public Session.run spends longer in Python than the graph takes. This goes straight to C++.
    run = session._make_callable_from_options(options)
    return lambda arrays: run(*(arrays[name] for name in names))[-1]


def in_eager_python(folder: str, signature: str) -> Scorer:
    """`tf.saved_model.load`, whose handling of arguments takes longer than scoring one paper does."""
    model = tf.saved_model.load(folder)

    def score(arrays: Arrays) -> np.ndarray:
        outputs = model.signatures[signature](**{name: tf.constant(a) for name, a in arrays.items()})
        return outputs[max(outputs)].numpy()  # the probabilities come last by name

    return score


def request(score: Scorer, arrays: Arrays, decode: bool) -> Callable[[], np.ndarray]:
    """From ready arrays, or from the text of a JSON body in the columnar form."""
    if not decode:
        return lambda: score(arrays)
    # Whole numbers are written without ".0", the shortest and quickest spelling for both sides.
    body = json.dumps({"inputs": {name: values.astype(int).tolist() for name, values in arrays.items()}})
    return lambda: score(
        {name: np.array(values, arrays[name].dtype) for name, values in json.loads(body)["inputs"].items()}
    )


def median_seconds(calls: dict[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """The contenders take turns, so that a busy moment hits them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            for _ in range(repeats):
                start = time.perf_counter()
                call()
                seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in seconds.items()}


def pyg_seconds(graph: Graph, work: Path, links: int = 0) -> float:
    """For one of the graph's papers or, with `links`, for a new one that cites so many."""
    sparse.save_npz(work / "words.npz", graph.columns[0].values)
    sparse.save_npz(work / "links.npz", graph.adjacency)
    arguments = [work / "words.npz", work / "links.npz", len(graph.labels.classes), links]
    return float(measure([peer_python("pyg"), PEERS / "pyg_serving.py", *arguments]).stdout)


def speed(work: Path, _: argparse.Namespace) -> None:
    graph = read_graph("cora")
    words = graph.columns[0].values
    unscaled, network = export_untrained(graph, "none", work / "none")
    folders = {
        PLAIN: export_plain(network, words.shape[1], work / "plain"),
        "`sparse`": unscaled,
        "`sparse`, TF-IDF inside": export_untrained(graph, "tfidf", work / "tfidf")[0],
    }
    peer = pyg_seconds(graph, work)

    for title, loader in (("In a session", in_session), ("In eager Python", in_eager_python)):
        scorers = {
            name: loader(folder, "serving_default" if name == PLAIN else "sparse")
            for name, folder in folders.items()
        }
        header = [title, "papers/s, batch 1,024", "with JSON", "µs, batch 1", "with JSON"]
        print_table([*header, f"against PyG's {peer * 1e6:,.0f} µs"], race(scorers, words, peer))


def race(scorers: dict[str, Scorer], words: sparse.csr_array, peer: float) -> list[list[str]]:
    """A row for each scorer. Ratios above 1 are faster than the plain export, or than the peer."""
    timings = []
    for size, decode, repeats in ((BATCH, False, 5), (BATCH, True, 1), (1, False, 50), (1, True, 50)):
        dense = {"features": words[:size].toarray()}
        compact = dict(zip(("features_ids", "features_values"), padded(words[:size]), strict=True))
        calls = {
            name: request(scorers[name], dense if name == PLAIN else compact, decode) for name in scorers
        }
        np.testing.assert_allclose(calls["`sparse`"](), calls[PLAIN](), atol=1e-5)
        timings.append(median_seconds(calls, repeats))

    def row(name: str) -> list[str]:
        rates = [f"{BATCH / each[name]:,.0f} ({each[PLAIN] / each[name]:.1f}×)" for each in timings[:2]]
        delays = [f"{each[name] * 1e6:,.0f} ({each[PLAIN] / each[name]:.2f}×)" for each in timings[2:]]
        return [name, *rates, *delays, f"{peer / timings[2][name]:.1f}×"]

    return list(map(row, scorers))


def links(work: Path, args: argparse.Namespace) -> None:
    """One paper in a session, with and without 30 references: Cora's word vectors, and Cora's raw text."""
    cora, rng = read_graph("cora"), np.random.default_rng(0)
    nodes, edges = text_graph("cora_text")
    text = read_graph(nodes, edges, label="label")
    peer = None if args.no_pyg else pyg_seconds(cora, work, LINKS)
    rows = []
    for name, graph in (("word vectors", cora), ("title and abstract", text)):
        fitted = NodeNet().fit(graph)
        folder, model = fitted.export(work / name), fitted.model_
        arrays = feed(model_inputs(model), [column.take(slice(1)) for column in graph.columns])
        known = graph.ids[model.links.find(graph.ids) >= 0]
        arrays["links"] = np.array([" ".join(rng.choice(known, LINKS, replace=False))], object)
        calls = {
            each: request(in_session(folder, each), arrays, False) for each in ("serving_default", "linked")
        }
        without, linked = median_seconds(calls, 50).values()
        against = f"{peer / linked:.1f}× ({peer * 1e6:,.0f} µs)" if peer and graph is cora else ""
        rows.append(
            [name, f"{without * 1e6:,.0f}", f"{linked * 1e6:,.0f} ({linked / without:.2f}×)", against]
        )
    print_table(["One paper in a session", "µs without links", f"with {LINKS}", "against PyG"], rows)


def predict(work: Path, args: argparse.Namespace) -> None:
    """Whole processes, from a CSV file of new texts to one of labels and probabilities."""
    model, pipeline, texts = trained_on(args.data, work)
    rows = []
    for count, repeats in ((1, 7), (args.rows, 1)):
        source, out = work / "new.csv", work / "predictions.csv"
        new_documents(texts, count).to_csv(source, index=False)
        peer = [sys.executable, SCIKIT_LEARN, "predict", pipeline, source, out]
        runs = [(ours("predict", model, source, "--out", out), measure(peer)) for _ in range(repeats)]
        mine, theirs = (
            sorted(each, key=lambda run: run.seconds)[repeats // 2] for each in zip(*runs, strict=True)
        )
        cells = [f"{run.seconds:.2f} s, {run.peak_gb * 1000:,.0f} MB" for run in (mine, theirs)]
        rows.append([f"{count:,}", *cells, f"{theirs.seconds / mine.seconds:.1f}×"])
    print_table([f"Rows ({args.data})", "`predict`", "scikit-learn", "as fast"], rows)


def main() -> None:
    parts = {"speed": speed, "links": links, "predict": predict}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--data", default="acl_aan", help="the text graph for `predict`")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-pyg", action="store_true", help="leave the peer out of `links`")
    args = parser.parse_args()
    print(hardware(), end="\n\n")
    WORK.mkdir(exist_ok=True)
    for name in [args.only] if args.only else parts:
        with tempfile.TemporaryDirectory(dir=WORK) as work:
            parts[name](Path(work), args)


if __name__ == "__main__":
    main()
