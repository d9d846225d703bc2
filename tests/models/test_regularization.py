"""The graph term, against NSL's own layers and by hand."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet.graph import build_adjacency
from nsl_nodenet.models.custom import CustomNetwork
from nsl_nodenet.models.mlp import MLP
from nsl_nodenet.models.objective import Batch, cross_entropy
from nsl_nodenet.models.regularization import GraphRegularization, edge_weights, graph_config
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.nsl_import import nsl
from nsl_nodenet.records.example_packing import pack_nbrs
from nsl_nodenet.tf_import import keras, tf

NODES, WIDTH, CLASSES, ALPHA = 10, 7, 3, 0.7
RNG = np.random.default_rng(0)
WORDS = (RNG.random((NODES, WIDTH)) * (RNG.random((NODES, WIDTH)) < 0.6)).astype(np.float32)
CODES = np.arange(NODES) % CLASSES
LABELLED = np.arange(NODES) < 6
# The last node has no edges.
ADJACENCY, _ = build_adjacency(NODES, *RNG.integers(0, NODES - 1, (2, 20)), RNG.integers(1, 5, 20) / 4)


def batch_of(edges, features=WORDS):
    arrays = (features, edges, np.eye(CLASSES)[CODES], LABELLED / LABELLED.sum(), np.zeros((NODES, 0)), 1.0)
    return Batch._make(map(to_tensor, arrays))


@pytest.fixture(scope="module")
def network():
    network = MLP(WIDTH, CLASSES, (16, 12))
    network.latent_and_logits(tf.constant(WORDS), training=True)  # moves the batch statistics
    return network


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """Every node with all its neighbours, parsed as NSL's tutorial parses them."""
    folder = tmp_path_factory.mktemp("packed")
    with tf.io.TFRecordWriter(str(folder / "nodes.tfr")) as writer:
        for node in range(NODES):
            example = tf.train.Example()
            example.features.feature["id"].bytes_list.value.append(b"%d" % node)
            example.features.feature["words"].float_list.value.extend(WORDS[node])
            writer.write(example.SerializeToString())
    (folder / "graph.tsv").write_text("".join(f"{s}\t{t}\t{w}\n" for (s, t), w in ADJACENCY.todok().items()))
    pack_nbrs(folder / "nodes.tfr", "", folder / "graph.tsv", folder / "out.tfr")
    words = tf.io.FixedLenFeature([WIDTH], tf.float32, [0.0] * WIDTH)
    spec = {"id": tf.io.FixedLenFeature([], tf.string), "words": words}
    for slot in range(NODES):
        spec[f"NL_nbr_{slot}_words"] = words
        spec[f"NL_nbr_{slot}_weight"] = tf.io.FixedLenFeature([1], tf.float32, [0.0])
    parsed = tf.io.parse_example(list(tf.data.TFRecordDataset(str(folder / "out.tfr"))), spec)
    order = np.argsort(parsed.pop("id").numpy().astype(int))
    return {name: tf.gather(values, order) for name, values in parsed.items()}


def nsl_loss_terms(network, packed, distance, layer):
    summed = tf.compat.v1.losses.Reduction.SUM
    config = nsl.configs.DistanceConfig(distance, summed, sum_over_axis=-1)
    unpack = nsl.keras.layers.NeighborFeatures(nsl.configs.GraphNeighborConfig(max_neighbors=NODES))
    own, neighbors, weights = unpack.call(packed)
    # Our scaling: each node's weights add up to 1, and the term is a mean over nodes.
    weights = tf.reshape(weights, [NODES, NODES])
    weights = tf.reshape(tf.math.divide_no_nan(weights, tf.reduce_sum(weights, 1, True)), [-1, 1]) / NODES
    sources, targets = (network.latent_and_logits(each["words"]) for each in (own, neighbors))
    chosen = ("latent", "logits").index(layer)
    distances = nsl.keras.layers.PairwiseDistance(config).call([sources[chosen], targets[chosen], weights])
    supervised = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return {"supervised": supervised(CODES[LABELLED], sources[1][LABELLED]), "graph": ALPHA * distances}


@pytest.mark.parametrize("layer", ["latent", "logits"])
@pytest.mark.parametrize("distance", ["cosine", "l1", "l2"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_loss_and_gradients_equal_those_of_nsls_layers(layout, distance, layer, network, packed):
    model = GraphRegularization(network, graph_config(distance), layer=layer)
    batch = batch_of(edge_weights(ADJACENCY, LABELLED, (ALPHA,) * 3), layout(WORDS))
    with tf.GradientTape(persistent=True) as tape:
        ours = model.loss_terms(batch, training=False)
        theirs = nsl_loss_terms(network, packed, distance, layer)
    assert ours.keys() == theirs.keys()
    variables = [variable.value for variable in network.trainable_variables]
    for name in ours:
        assert float(ours[name]) == pytest.approx(float(theirs[name]), rel=1e-4) and ours[name] > 1e-3
        gradients = (tape.gradient(t[name], variables, unconnected_gradients="zero") for t in (ours, theirs))
        for found, expected in zip(*gradients, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("unlabelled_ends", [0, 1, 2])
def test_each_alpha_touches_only_its_kind_of_edge(unlabelled_ends, network):
    points = network.latent_and_logits(tf.constant(WORDS))[0].numpy()
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    expected = sum(
        weight / ADJACENCY[[source]].sum() * (1 - points[source] @ points[target]) / NODES
        for (source, target), weight in ADJACENCY.todok().items()
        if np.sum(~LABELLED[[source, target]]) == unlabelled_ends
    )
    edges = edge_weights(ADJACENCY, LABELLED, tuple(2 * np.eye(3)[unlabelled_ends]))
    terms = GraphRegularization(network, graph_config()).loss_terms(batch_of(edges), training=False)
    assert expected > 0 and float(terms["graph"]) == pytest.approx(2 * expected, rel=1e-4)


def test_it_is_nsls_wrapper_and_adds_the_graph_term_to_its_losses(network):
    model = GraphRegularization(network, graph_config(multiplier=3))
    batch = batch_of(ADJACENCY)
    assert isinstance(model, nsl.keras.GraphRegularization)
    np.testing.assert_allclose(model(batch), network(WORDS), atol=1e-6)
    once = GraphRegularization(network, graph_config()).loss_terms(batch, training=False)["graph"]
    assert float(model.losses[0]) == pytest.approx(3 * float(once), rel=1e-5)


@pytest.mark.parametrize(("multi", "expected"), [(False, [4, 4]), (True, [2, 2, 4])])
def test_class_weights_multiply_the_loss_of_the_true_class(multi, expected):
    """The first class has probability 1/4 under softmax and 1/2 under the sigmoid, and weighs 2."""
    logits = tf.constant([[0, np.log(3)]], tf.float32)
    batch = Batch(None, None, tf.constant([[1.0, 0]]), tf.constant([0.5]), None, None)
    loss = cross_entropy(logits, batch, multi, np.array([2, 9], np.float32))
    assert float(loss) == pytest.approx(0.5 * np.log(expected).sum())


def test_folded_layers_give_the_same_logits(network):
    rebuilt = MLP.from_folded(network.folded_layers(), dropout=0.5, seed=1)
    np.testing.assert_allclose(rebuilt(WORDS), network(WORDS), atol=1e-5)


def test_the_mlp_saves_loads_and_pickles(network, tmp_path):
    network.save(tmp_path / "mlp.keras")
    for copy in (keras.saving.load_model(tmp_path / "mlp.keras"), pickle.loads(pickle.dumps(network))):
        assert type(copy) is MLP and copy.get_config() == network.get_config()
        np.testing.assert_array_equal(copy(WORDS), network(WORDS))


def test_a_users_network_pickles_with_its_latent_layer():
    layers = [keras.layers.Dense(5, "tanh"), keras.layers.BatchNormalization(), keras.layers.Dense(CLASSES)]
    network = CustomNetwork(keras.Sequential(layers), WIDTH, CLASSES)
    network.latent_and_logits(tf.constant(WORDS), training=True)
    copy = pickle.loads(pickle.dumps(network))
    for found, expected in zip(copy.latent_and_logits(WORDS), network.latent_and_logits(WORDS), strict=True):
        np.testing.assert_array_equal(found, expected)
