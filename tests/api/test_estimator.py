"""scikit-learn's contract."""

import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nsl_nodenet import InputError, NodeNet
from nsl_nodenet.training.settings import Settings

CANNOT_APPLY = {
    "check_classifiers_classes": "-1 marks an unlabelled row, as in semi-supervised estimators",
    "check_class_weight_classifiers": "class_weight is 'none' or 'balanced', not a weight for each class",
}


def quick(**settings):
    plain = {"hidden": 16, "batch_norm": False, "dropout": 0, "steps": 30, "learning_rate": 0.05}
    return NodeNet("mlp", **plain | settings)


@pytest.fixture
def labelled(papers):
    return papers[papers["topic"] != ""]


@pytest.mark.slow
@parametrize_with_checks(
    [quick(refit=False, scaling="standard")], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_every_setting_is_a_parameter_with_the_same_default():
    parameters = NodeNet().get_params()
    assert {each.name: parameters[each.name] for each in fields(Settings)} == vars(Settings())


def test_an_unfitted_model_clones_pickles_and_says_that_it_is_unfitted(papers):
    model = pickle.loads(pickle.dumps(clone(NodeNet("paper", hidden=[4, 2], seed=3))))
    assert repr(model) == "NodeNet(hidden=[4, 2], recipe='paper', seed=3)"
    assert not hasattr(model, "classes_") and "paper" in model._repr_html_()
    for error in (InputError, NotFittedError):
        with pytest.raises(error, match="Call fit first"):
            model.predict(papers)


def test_a_fitted_model_pickles_whole(papers, citations, tmp_path):
    model = NodeNet(steps=16).fit(papers, citations, label="topic")
    again = pickle.loads(pickle.dumps(model))
    new = papers.assign(id="x" + papers["id"], abstract="a " + papers["abstract"])
    for documents in (papers, new):
        np.testing.assert_array_equal(again.predict_proba(documents), model.predict_proba(documents))
    assert repr(again) == repr(model) and again.report().html == model.report().html
    assert again.export(tmp_path).endswith("1")


def test_in_a_pipeline_under_cross_validation_and_a_grid_search(labelled):
    texts, topics = labelled["abstract"], labelled["topic"]
    assert cross_val_score(make_pipeline(TfidfVectorizer(), quick()), texts, topics, cv=2).min() > 0.9
    search = GridSearchCV(quick(), {"learning_rate": [1e-9, 0.05]}, cv=2, scoring="neg_log_loss")
    search.fit(list(texts), list(topics))
    assert search.best_params_ == {"learning_rate": 0.05}
    assert search.predict(["A comet in orbit"]).tolist() == ["stars"]


def test_cross_validation_with_edges_that_name_ids(labelled, citations):
    table, topics = labelled[["id", "abstract"]], labelled["topic"]
    assert cross_val_score(quick(), table, topics, cv=2, params={"edges": citations}).min() > 0.9


@pytest.mark.parametrize("classes", [[3, 20, 100], [0.0, 1.0, 2.0], ["a", "b", "c"], [False, True, True]])
def test_labels_come_back_in_their_own_type(classes):
    codes = np.arange(90) % 3
    features, y = (
        np.eye(3)[codes] + np.random.default_rng(0).normal(0, 0.1, (90, 3)),
        np.array(classes)[codes],
    )
    model = quick().fit(features, y)
    assert (model.predict(features) == y).all() and model.classes_.tolist() == sorted(set(classes))
    assert model.score(features, y) == 1 and model.score(features, np.roll(y, 1)) < 0.5


@pytest.mark.parametrize("columns", [["abstract"], ["id", "abstract"]])
def test_a_row_of_the_table_is_one_document(labelled, columns):
    table = labelled[columns]
    model = quick().fit(table, labelled["topic"])
    for row in (table.iloc[3], list(table.itertuples())[3]):
        np.testing.assert_allclose(model.predict_proba(row), model.predict_proba(table)[3:4], atol=1e-6)


def test_a_score_leaves_unlabelled_rows_out_and_takes_lists_of_labels(labelled):
    tags = [
        {"birds": ["alive"], "rocks": ["old"], "stars": ["far", "old"]}[each] for each in labelled["topic"]
    ]
    model = quick().fit(labelled[["abstract"]], tags)
    assert model.score(labelled[:4], [["old"], ["old", "far"], ["old"], None]) == pytest.approx(2 / 3)


RING = np.c_[np.arange(30), np.roll(np.arange(30), 1)]


@pytest.mark.parametrize(
    "edges",
    [
        RING,
        RING.T,
        RING.tolist(),
        [(*pair, 0.5) for pair in RING.tolist()],
        pd.DataFrame(RING, columns=["source", "target"]),
        sparse.coo_array((np.ones(30), RING.T)),
        sparse.coo_array((np.ones(30), RING.T)).toarray(),
        "ring.csv",
        ["ring.csv"],
    ],
)
def test_edges_stay_edges_even_if_there_is_one_for_each_row(edges, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(RING, columns=["source", "target"]).to_csv("ring.csv", index=False)
    table = pd.DataFrame({"id": range(30), "size": np.arange(30) ** 0.5, "label": ["a", "b"] * 15})
    source = table.drop(columns="label").to_numpy() if getattr(edges, "shape", 0) == (2, 30) else table
    model = quick(steps=1, refit=False).fit(source, edges, label=table["label"])
    assert model.graph_.edge_count == 30


def test_labels_given_twice_are_refused(labelled):
    with pytest.raises(InputError, match="given twice"):
        NodeNet().fit(labelled, labelled["topic"], label="topic")


@pytest.mark.parametrize("first", [None, np.nan, "notes"])
def test_the_first_text_may_be_missing_or_the_name_of_a_file(first, labelled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").touch()
    texts = pd.Series([first, *labelled["abstract"][1:]])
    model = quick().fit(texts, labelled["topic"])
    assert model.predict(texts)[1:].tolist() == labelled["topic"][1:].tolist()


def test_a_fit_that_fails_leaves_no_half_of_the_one_before(labelled):
    model = quick().fit(labelled[["abstract"]], labelled["topic"])
    model.report()
    with pytest.raises(InputError):
        model.fit("absent.csv")
    for call in (model.report, model.doubtful_labels, lambda: model.predict(labelled)):
        with pytest.raises(InputError, match="Call fit first"):
            call()
