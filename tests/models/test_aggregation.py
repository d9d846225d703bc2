"""On the path 0 – 1 – 2, whose second edge weighs 2, and a node 3 without edges."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, special

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.aggregation import Adjacency, GraphConvolution, Readout
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.tf_import import keras, tf

MUTAG = Path(os.environ.get("NSL_NODENET_DATA", "data"), "tu", "MUTAG")
EDGES = to_tensor(sparse.csr_array([[0, 1, 0, 0], [1, 0, 2, 0], [0, 2, 0, 0], [0, 0, 0, 0]]))
FEATURES = np.array([[1, 0], [0, 1], [2, 1], [1, 1]], np.float32)
KERNEL = np.array([[1], [-3]], np.float32)
# HW is 1, -3, -1 and -2. With self-loops the degrees are 2, 4, 3 and 1.
BY_HAND = {
    "sum": [-3, 1 - 2, -6, 0],
    "self-loop": [1 - 3, 1 - 3 - 2, -6 - 1, -2],
    "mean": [-2 / 2, -4 / 4, -7 / 3, -2],
    "gcn": [1 / 2 - 3 / 8**0.5, 1 / 8**0.5 - 3 / 4 - 2 / 12**0.5, -6 / 12**0.5 - 1 / 3, -2],
}
ACTIVATIONS = {"sigmoid": special.expit, "relu": lambda values: np.maximum(values, 0)}


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("aggregation", BY_HAND)
def test_against_a_hand_calculation(aggregation, activation, layout):
    layer, inputs = GraphConvolution(2, aggregation, activation), (to_tensor(layout(FEATURES)), EDGES)
    layer(inputs)
    # The second unit has the opposite sign, so that ReLU lets one of the two through.
    layer.set_weights([KERNEL * [1, -1], np.zeros(2)])
    expected = ACTIVATIONS[activation](np.outer(BY_HAND[aggregation], [1, -1]))
    np.testing.assert_allclose(layer(inputs), expected, atol=1e-6)


def test_a_directed_edge_feeds_its_source_and_sends_the_gradient_to_its_target():
    values = tf.constant([[1.0], [10.0]])
    with tf.GradientTape() as tape:
        tape.watch(values)
        mixed = Adjacency(to_tensor(sparse.csr_array([[0, 2], [0, 0]]))).aggregate(values, "sum")
    assert mixed.numpy().tolist() == [[20], [0]]
    assert tape.gradient(mixed, values).numpy().tolist() == [[0], [2]]


def test_page_rank_follows_its_formula():
    looped = tf.sparse.to_dense(EDGES).numpy() + np.eye(4)
    normalised = looped / np.sqrt(np.outer(looped.sum(axis=1), looped.sum(axis=1)))
    expected = FEATURES
    for _ in range(3):
        expected = 0.8 * normalised @ expected + 0.2 * FEATURES
    np.testing.assert_allclose(Adjacency(EDGES).page_rank(tf.constant(FEATURES), 3, 0.2), expected, atol=1e-6)


def test_the_layers_train_in_a_functional_keras_model():
    features, edges = keras.Input((2,)), keras.Input((None,), sparse=True)
    hidden = GraphConvolution(8)((features, edges))
    model = keras.Model([features, edges], GraphConvolution(2, "mean", None)((hidden, edges)))
    model.compile(keras.optimizers.Adam(0.1), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    inputs, labels = [tf.constant(FEATURES), EDGES], np.array([0, 0, 0, 1])
    for _ in range(40):
        model.train_on_batch(inputs, labels)
    assert len(model.trainable_weights) == 4
    assert np.argmax(model(inputs), axis=1).tolist() == labels.tolist()


def test_an_unknown_aggregation_lists_the_choices():
    with pytest.raises(InputError, match="sum, self-loop, mean, gcn"):
        GraphConvolution(2, "max")


@pytest.mark.parametrize(
    ("pooling", "expected"), [("sum", [[0, 1], [4, 2]]), ("mean", [[0, 1], [4 / 3, 2 / 3]])]
)
def test_a_readout_pools_each_graphs_nodes_in_any_order(pooling, expected):
    np.testing.assert_allclose(Readout(pooling)((FEATURES, np.array([1, 0, 1, 1]))), expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.skipif(not MUTAG.is_dir(), reason="needs TUDataset's MUTAG under NSL_NODENET_DATA/tu")
@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_a_readout_classifies_held_out_molecules(pooling, tmp_path):
    ends, graphs, atoms, labels = (
        np.loadtxt(MUTAG / f"MUTAG_{name}.txt", int, delimiter=",")
        for name in ("A", "graph_indicator", "node_labels", "graph_labels")
    )
    adjacency = sparse.csr_array((np.ones(len(ends)), (ends - 1).T))
    inputs, labels = (
        (to_tensor(np.eye(7)[atoms]), to_tensor(adjacency), tf.constant(graphs - 1)),
        (labels > 0) * 1,
    )
    trains = np.arange(len(labels)) % 3 > 0

    keras.utils.set_random_seed(0)
    features, edges, owners = (
        keras.Input((7,)),
        keras.Input((None,), sparse=True),
        keras.Input((), dtype="int32"),
    )
    hidden = features
    for depth in range(2):
        hidden = GraphConvolution(32, "self-loop", seed=depth)((hidden, edges))
    model = keras.Model((features, edges, owners), keras.layers.Dense(2)(Readout(pooling)((hidden, owners))))
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(
        tf.data.Dataset.from_tensors((inputs, labels, trains * 1.0)).repeat(300), shuffle=False, verbose=0
    )

    model.save(tmp_path / "gnn.keras")
    predicted = np.argmax(keras.saving.load_model(tmp_path / "gnn.keras")(inputs), axis=1)
    accuracy, majority = (predicted == labels)[~trains].mean(), labels[~trains].mean()
    print(f"MUTAG, {pooling}: {accuracy:.3f} against {majority:.3f} for the larger class")
    assert accuracy > majority + 0.05
