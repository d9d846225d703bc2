"""The NSL peer: stock GraphRegularization with the Cora tutorial's network, cosine, 1.0, 5 neighbours.

Usage: nsl_fit.py GRAPH.npz. Packing is done first and is not timed; parsed records are cached in memory.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import neural_structured_learning as nsl
import numpy as np
import tensorflow as tf
from scipy import sparse

NEIGHBORS, EPOCHS, BATCH = 5, 100, 128


def pack(data: dict, features: np.ndarray, folder: Path) -> str:
    for name, rows in (("train", data["train"]), ("rest", np.setdiff1d(range(len(features)), data["train"]))):
        with tf.io.TFRecordWriter(str(folder / name)) as writer:
            for row in rows:
                example = tf.train.Example()
                example.features.feature["id"].bytes_list.value.append(str(row).encode())
                example.features.feature["words"].float_list.value.extend(features[row].tolist())
                example.features.feature["label"].int64_list.value.append(data["labels"][row])
                writer.write(example.SerializeToString())
    np.savetxt(folder / "graph", data["edges"].T, fmt="%d", delimiter="\t")
    paths = [str(folder / name) for name in ("train", "rest", "graph", "packed")]
    nsl.tools.pack_nbrs(*paths, add_undirected_edges=True, max_nbrs=NEIGHBORS)
    return paths[-1]


def parse(path: str, width: int) -> tuple[dict, tf.Tensor]:
    words = tf.io.FixedLenFeature([width], tf.float32, default_value=[0.0] * width)
    spec = {"words": words, "label": tf.io.FixedLenFeature([], tf.int64)}
    for slot in range(NEIGHBORS):
        spec[f"NL_nbr_{slot}_words"] = words
        spec[f"NL_nbr_{slot}_weight"] = tf.io.FixedLenFeature([1], tf.float32, default_value=[0.0])
    parsed = tf.io.parse_example(next(iter(tf.data.TFRecordDataset(path).batch(10**6))), spec)
    return parsed, parsed.pop("label")


def main() -> None:
    data = dict(np.load(sys.argv[1]))
    features = sparse.csr_matrix((data["data"], data["indices"], data["indptr"]), data["shape"]).toarray()
    with tempfile.TemporaryDirectory() as folder:
        inputs, labels = parse(pack(data, features, Path(folder)), features.shape[1])

    start = time.perf_counter()
    tf.keras.utils.set_random_seed(0)
    hidden = words = tf.keras.Input(features.shape[1:], name="words")
    for _ in range(2):
        hidden = tf.keras.layers.Dropout(0.5)(tf.keras.layers.Dense(50, activation="relu")(hidden))
    base = tf.keras.Model(
        words, tf.keras.layers.Dense(data["labels"].max() + 1, activation="softmax")(hidden)
    )
    config = nsl.configs.make_graph_reg_config(
        max_neighbors=NEIGHBORS, multiplier=1.0, distance_type="cosine", sum_over_axis=-1
    )
    model = nsl.keras.GraphRegularization(base, config)
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    batches = tf.data.Dataset.from_tensor_slices((inputs, labels)).shuffle(len(labels)).batch(BATCH)
    model.fit(batches.prefetch(2), epochs=EPOCHS, verbose=0)
    seconds = time.perf_counter() - start
    right = np.argmax(base(features[data["test"]]), axis=1) == data["labels"][data["test"]]
    print(json.dumps({"fit_seconds": seconds, "accuracy": right.mean()}))


if __name__ == "__main__":
    main()
