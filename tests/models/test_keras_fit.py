"""GraphRegularization as NSL's users write it: `dataset`, `compile` and `fit`."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet import MLP, GraphRegularization, InputError, dataset, graph_config, nsl, pack
from nsl_nodenet.graph import Column, Graph, Kind, Labels, Role, SplitOptions, build_adjacency, make_split
from nsl_nodenet.models.objective import Batch
from nsl_nodenet.models.regularization import edge_weights
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.tf_import import keras, tf

NODES, WIDTH, CLASSES, SLOTS = 90, 24, 3, 12
RNG = np.random.default_rng(0)
CODES = np.arange(NODES) % CLASSES
WORDS = np.float32(RNG.random((NODES, WIDTH)) < np.where(np.arange(WIDTH) % 3 == CODES[:, None], 0.6, 0.03))
SOURCES = RNG.integers(0, NODES, 120)
ADJACENCY, _ = build_adjacency(
    NODES, SOURCES, (SOURCES + 3 * RNG.integers(1, 20, 120)) % NODES, RNG.integers(1, 5, 120) / 4
)
GRAPH = Graph(
    np.arange(NODES).astype(str).astype(object),
    (
        Column("words", Kind.MATRIX, sparse.csr_array(WORDS)),
        Column("title", Kind.TEXT, np.array(["on graphs", "on images", "on speech"], object)[CODES]),
    ),
    Labels.from_codes(np.where(np.arange(NODES) < 66, CODES, -1), "abc"),
    ADJACENCY,
)
SPLIT = make_split(GRAPH, SplitOptions(test_size=0.3))
LOGITS_LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    pack(GRAPH, SPLIT, folder, max_neighbors=None)
    return folder


@pytest.fixture(scope="module")
def whole(folder):
    """All training records as one batch."""
    return next(iter(dataset(folder, columns=["words"], batch_size=NODES)))


def functional():
    words = keras.Input((WIDTH,), name="words")
    hidden = keras.layers.Dense(8, "tanh", name="hidden")(words)
    return keras.Model(words, keras.layers.Dense(CLASSES)(hidden))


def sequential():
    return keras.Sequential([keras.layers.Dense(8, "tanh"), keras.layers.Dropout(0.1), keras.layers.Dense(3)])


def on_text_and_words():
    inputs = {
        "title": keras.Input((), dtype="string", name="title"),
        "words": keras.Input((WIDTH,), name="words"),
    }
    terms = keras.layers.TextVectorization(output_mode="multi_hot", vocabulary=["graphs", "images", "speech"])
    joined = keras.layers.Concatenate()([terms(inputs["title"]), inputs["words"]])
    return keras.Model(inputs, keras.layers.Dense(CLASSES)(joined))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(CLASSES)

    def call(self, inputs):
        return self.dense(inputs["words"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "columns", "layer"),
    [
        (functional, None, "hidden"),
        (sequential, ["words"], "latent"),
        (on_text_and_words, None, None),
        (Subclassed, None, None),
        (lambda: MLP(WIDTH, CLASSES, (16,), dropout=0), ["words"], None),
    ],
)
def test_fit_trains_the_model_that_was_passed(build, columns, layer, folder):
    keras.utils.set_random_seed(0)
    base = build()
    model = GraphRegularization(base, graph_config("cosine", 0.1, 2), layer=layer, alphas=(1, 1, 0.5))
    model.compile(keras.optimizers.Adam(0.05), LOGITS_LOSS, metrics=["accuracy"])
    train, validation, test = (
        dataset(folder, files, columns=columns, batch_size=32) for files in ("train", "validation", "test")
    )
    stop = keras.callbacks.EarlyStopping(patience=20, restore_best_weights=True)
    curves = model.fit(train, validation_data=validation, epochs=8, callbacks=[stop], verbose=0).history
    assert curves.keys() == {"loss", "accuracy", "scaled_graph_loss", "val_loss", "val_accuracy"}
    assert min(curves["scaled_graph_loss"]) > 0 and curves["accuracy"][-1] > 0.9
    loss, accuracy = model.evaluate(test, verbose=0)
    assert type(loss) is type(curves["val_loss"][0]) is float
    features, labels = next(iter(test))
    alone = base(features["words"] if columns or build is functional else features)
    assert accuracy > 0.8 and loss == pytest.approx(float(LOGITS_LOSS(labels, alone)), rel=1e-4)
    np.testing.assert_allclose(model.predict(test, verbose=0), alone, atol=1e-5)


@pytest.mark.parametrize("distance", ["cosine", "l1", "l2"])
def test_keras_and_our_loop_compute_one_loss(distance, whole):
    alphas, rows = (0.5, 2, 0), np.flatnonzero(SPLIT.roles != Role.NEW)
    config = graph_config(distance, 0.7, SLOTS)
    model = GraphRegularization(
        MLP(WIDTH, CLASSES, (16,), batch_norm=False, dropout=0), config, alphas=alphas
    )
    model.compile(keras.optimizers.SGD(0.0), LOGITS_LOSS, run_eagerly=True)
    logs = model.train_on_batch(*whole, return_dict=True)

    links, trains = ADJACENCY[rows][:, rows], SPLIT.roles[rows] == Role.TRAIN
    # Our loop's weights average over nodes, and this config's over edges.
    edges = edge_weights(links, trains, alphas) * (links.sum(axis=1)[:, None] * len(rows) / links.nnz)
    parts = (
        WORDS[rows],
        edges,
        np.eye(CLASSES)[CODES[rows]],
        trains / trains.sum(),
        np.zeros((len(rows), 0)),
        1.0,
    )
    terms = model.loss_terms(Batch(*map(to_tensor, parts)))
    assert terms["graph"] > 0.01
    assert logs["scaled_graph_loss"] == pytest.approx(float(terms["graph"]), rel=1e-4)
    assert logs["loss"] == pytest.approx(float(terms["graph"] + terms["supervised"]), rel=1e-4)


def test_an_nsl_config_gives_what_nsls_layers_give(whole):
    base, config = functional(), nsl.configs.make_graph_reg_config(max_neighbors=2, multiplier=3)
    own, neighbors, weights = nsl.keras.layers.NeighborFeatures(config.neighbor_config).call(whole[0])
    expected = nsl.keras.layers.PairwiseDistance().call(
        [base(own["words"]), base(neighbors["words"]), weights]
    )
    model = GraphRegularization(base, config)
    model(whole[0])
    assert float(sum(model.losses)) == pytest.approx(3 * float(expected), rel=1e-5)


def test_an_own_loss_and_the_metrics_see_only_labelled_nodes(whole):
    def own_loss(labels, logits):
        return tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(labels, "int32"), logits)
        )

    (features, labels), base = whole, functional()
    model = GraphRegularization(base, graph_config(multiplier=0))
    model.compile(keras.optimizers.SGD(0.0), own_loss, metrics=["accuracy"])
    known = labels.numpy() >= 0
    logits, truth = base(features["words"]).numpy()[known], labels.numpy()[known]
    logs = model.train_on_batch(features, labels, return_dict=True)
    assert not known.all() and logs["loss"] == pytest.approx(float(own_loss(truth, logits)), rel=1e-5)
    assert logs["accuracy"] == pytest.approx((logits.argmax(axis=1) == truth).mean())
    model.reset_metrics()
    assert model.train_on_batch(features, tf.fill(labels.shape, tf.constant(-1, "int64")))[0] == 0


@pytest.mark.parametrize("form", ["integers", "floats", "one-hot"])
def test_class_weights_work_beside_unlabelled_nodes(form, whole):
    (features, labels), base = whole, functional()
    model = GraphRegularization(base, graph_config(multiplier=0))
    y, loss = labels if form == "integers" else tf.cast(labels, tf.float32), LOGITS_LOSS
    if form == "one-hot":
        y = tf.where(labels[:, None] >= 0, tf.one_hot(labels, CLASSES), -1.0)
        loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.0), loss)
    history = model.fit(tf.data.Dataset.from_tensors((features, y)), class_weight={0: 5}, verbose=0).history
    known = labels >= 0
    expected = LOGITS_LOSS(labels[known], base(features["words"])[known], tf.where(labels[known] == 0, 5, 1))
    assert history["loss"][0] == pytest.approx(float(expected), rel=1e-5)


def test_saving_writes_the_base_model(whole, tmp_path):
    model = GraphRegularization(MLP(WIDTH, CLASSES, (8,)))
    model.compile("adam", LOGITS_LOSS, run_eagerly=True)
    model.train_on_batch(*whole)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded(whole[0]), model.base_model(whole[0]), atol=1e-6)


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (functional, {"alphas": (1, 2)}, "three numbers"),
        (functional, {"layer": "deep"}, "no layer 'deep'.*hidden"),
        (Subclassed, {"layer": "latent"}, "Sequential or functional"),
        (sequential, {}, r"columns=\[NAME\]"),
    ],
)
def test_mistakes_are_explained(build, options, message, folder):
    with pytest.raises(InputError, match=message):
        GraphRegularization(build(), **options)(next(iter(dataset(folder, "test")))[0])


@pytest.mark.slow
def test_the_examples_of_the_nsl_page_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "nsl.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    variables = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, variables)
    assert variables["accuracy"] > 0.4 and Path("base.keras").is_file()
    assert variables["model"].history.history["scaled_graph_loss"][-1] > 0
