"""A user's own Keras model in place of the MLP."""

import pickle

import numpy as np
import pytest

from nsl_nodenet import InputError, NodeNet, load
from nsl_nodenet.tf_import import keras

Dense = keras.layers.Dense


def functional(width, class_count):
    inputs = keras.Input((width,))
    hidden = Dense(24, "tanh", kernel_regularizer=keras.regularizers.L2(1e-4))(inputs)
    hidden = keras.layers.Dropout(0.2)(keras.layers.BatchNormalization(momentum=0.5)(hidden))
    return keras.Model(inputs, Dense(class_count)(hidden))


@pytest.mark.slow
def test_a_function_builds_the_student_and_the_export_gives_its_answers(papers, citations, tmp_path):
    model = NodeNet(base_model=functional).fit(papers, citations, label="topic")
    assert model.scores_["new"].accuracy > 0.9 and "penalty" in set(model.history_["term"])
    loaded = load(model.export(tmp_path))
    np.testing.assert_allclose(loaded.predict_proba(papers), model.predict_proba(papers), atol=1e-5)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).embed(papers), loaded.embed(papers), atol=1e-5
    )
    assert loaded.embed(papers).shape == (150, 24)
    with pytest.raises(InputError, match="custom Keras network"):
        NodeNet("mlp", continue_from=tmp_path).fit(papers, label="topic")


def test_an_instance_lends_its_weights_and_is_left_unchanged(graph, tmp_path):
    base = keras.Sequential([keras.Input((120,)), Dense(8, "relu"), Dense(6)])
    before, words = base.get_weights(), graph.columns[0].values.toarray()
    model = NodeNet("paper", base_model=base, scaling="none", steps=1, learning_rate=1e-3, refit=False)
    embedded = load(model.fit(graph).export(tmp_path)).embed(graph)
    assert 0 < abs(embedded - base.layers[0](words).numpy()).max() < 0.05
    assert all(map(np.array_equal, base.get_weights(), before))


def test_an_unbuilt_instance_is_built_from_the_seed(graph):
    base = keras.Sequential([Dense(8, "relu"), keras.layers.Dropout(0.5), Dense(6)])
    one, again = (NodeNet("paper", base_model=base, steps=3).fit(graph).predict_proba(graph) for _ in "12")
    np.testing.assert_array_equal(one, again)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: keras.Sequential([Dense(4)]), "output has shape"),
        (lambda: keras.Sequential([Dense(6, "softmax")]), "not probabilities"),
        (lambda: keras.Sequential([Dense(6), keras.layers.Softmax()]), "not probabilities"),
        (lambda: functional(7, 6), "120 features to 6 logits"),
        (lambda: "model.keras", "Sequential or functional"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(build, message, graph):
    with pytest.raises(InputError, match=message):
        NodeNet("mlp", base_model=build()).fit(graph)
