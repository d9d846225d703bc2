"""NSL's Cora tutorial on this package's names, with the settings of the stock peer in peers/nsl_fit.py.

Usage: python -m benchmarks.nsl_tutorial [GRAPH] [--seeds N] [--epochs N] [--labelled-only]
"""

import argparse
import tempfile
import time

import numpy as np

from benchmarks.harness import hardware, print_table
from nsl_nodenet import GraphRegularization, dataset, nsl, pack, read_graph
from nsl_nodenet.tf_import import keras


def tutorial(folder: str, width: int, class_count: int, seed: int, args: argparse.Namespace) -> float:
    """The test accuracy of the tutorial's network: two layers of 50 units, with cosine distances."""
    keras.utils.set_random_seed(seed)
    hidden = words = keras.Input((width,), name="features")
    for _ in range(2):
        hidden = keras.layers.Dropout(0.5)(keras.layers.Dense(50, activation="relu")(hidden))
    base = keras.Model(words, keras.layers.Dense(class_count, activation="softmax")(hidden))
    config = nsl.configs.make_graph_reg_config(
        max_neighbors=5, multiplier=1.0, distance_type="cosine", sum_over_axis=-1
    )
    model = GraphRegularization(base, config)
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(
        dataset(folder, "train", unlabelled=not args.labelled_only, seed=seed), epochs=args.epochs, verbose=0
    )
    return model.evaluate(dataset(folder, "test"), verbose=0)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", default="cora")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--labelled-only", action="store_true", help="as in NSL, only they get a record")
    args = parser.parse_args()
    graph = read_graph(args.graph)
    shape = graph.columns[0].values.shape[1], len(graph.labels.classes)
    accuracies, start = [], time.perf_counter()
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            pack(graph, out=folder, split="nsl", validation_size=0, seed=seed)
            accuracies.append(100 * tutorial(folder, *shape, seed, args))
    seconds = (time.perf_counter() - start) / args.seeds
    print(hardware(), end="\n\n")
    row = [args.graph, f"{np.mean(accuracies):.1f} ± {np.std(accuracies):.1f}", args.seeds, f"{seconds:.1f}"]
    print_table(["Graph", "Accuracy, %", "Seeds", "Seconds per run"], [row])


if __name__ == "__main__":
    main()
