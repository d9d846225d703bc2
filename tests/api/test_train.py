"""`train` and `NodeNet.fit` on the kinds of data that users bring."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nsl_nodenet import InputError, NodeNet, load
from nsl_nodenet.cli.main import main
from nsl_nodenet.graph import Role


def test_raw_text_and_mixed_columns_in_one_command(papers, citations, train, tmp_path):
    result = train(papers, "--edges", citations, "--label", "topic")
    assert Path(result["model"]) == tmp_path / "model" / "1" and result["fit_seconds"] > 0
    assert list(result["accuracy"]) == ["in_graph", "new_linked", "new"]
    assert min(result["accuracy"].values()) > 0.9
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["1"]
    unseen = {"pages": [None], "open": [True], "venue": ["blog"], "abstract": ["A comet, in orbit; naïve!"]}
    assert load(tmp_path / "model").predict(pd.DataFrame(unseen)).tolist() == ["stars"]


def test_train_says_which_accuracy_to_expect_and_writes_under_saved_models(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", "demo", "--recipe", "ngl", "--steps", "5"]) == 0
    printed = capsys.readouterr().out
    for part in ("In-graph accuracy", "New-node accuracy", "95% interval", "In production", "docker run"):
        assert part in printed
    assert (tmp_path / "saved_models/demo/1/saved_model.pb").is_file()


def test_two_classes_have_a_graph_term_even_on_the_logits(papers, citations):
    papers["topic"] = np.where(papers.index % 3, 7, 10)
    model = NodeNet("paper", layer="logits", steps=30).fit(papers, citations, label="topic")
    assert model.classes_.tolist() == [7, 10] and model.scores_["new"].roc_auc > 0.9
    assert model.history_.query("term == 'graph'")["loss"].iloc[0] > 0.01


@pytest.mark.parametrize("recipe", ["paper", "auto"])
def test_several_labels_per_node(recipe, papers, citations):
    papers["topic"] = np.array(["alive", "far;old", "old"])[papers.index % 3]
    model = NodeNet(recipe).fit(papers, citations, label="topic", label_separator=";")
    assert [sorted(names) for names in model.predict(papers[:3])] == [["alive"], ["far", "old"], ["old"]]
    assert model.scores_["new"].micro_f1 > 0.9 and repr(model).split()[2] == "micro-F1"


@pytest.mark.parametrize("recipe", ["mlp", "auto"])
def test_class_weights_raise_the_recall_of_a_rare_class(recipe):
    rng = np.random.default_rng(0)
    rare = np.arange(1500) % 15 == 0
    table = pd.DataFrame(rng.normal(size=(1500, 2)) + rare[:, None], columns=["x", "y"])
    table["label"] = np.where(rare, "rare", "usual")
    plain, balanced = (
        (NodeNet(recipe, class_weight=kind, hidden=16).fit(table).predict(table[rare]) == "rare").mean()
        for kind in ("none", "balanced")
    )
    assert balanced > plain + 0.25


def test_classes_of_one_or_two_examples_and_no_edges(papers):
    papers.loc[[1, 2, 4], "topic"] = ["one", "two", "two"]
    model = NodeNet().fit(papers, label="topic")
    assert list(model.classes_) == ["birds", "one", "rocks", "stars", "two"]
    assert model.card_["data"]["edges"] == 0 and model.scores_["new"].accuracy > 0.8


def test_four_documents_and_a_directed_graph(papers, citations):
    model = NodeNet().fit(papers.iloc[[1, 2, 4, 5]], citations[1:3], label="topic", directed=True)
    assert model.card_["data"]["directed"] and model.card_["data"]["edges"] == 2
    assert model.predict(papers[1:3]).tolist() == ["rocks", "stars"]


def test_a_directed_edge_pulls_less_than_its_mirrored_pair(papers, citations):
    star = citations.assign(target="0001")
    directed, mirrored = (
        NodeNet("paper", steps=1).fit(papers, star.rename(columns=swap), label="topic", directed=flag)
        for swap, flag in (({"source": "target", "target": "source"}, True), ({}, False))
    )
    pulls = [model.history_.query("term == 'graph'")["loss"].iloc[0] for model in (directed, mirrored)]
    assert 0 < 10 * pulls[0] < pulls[1]


def test_a_split_column_with_a_class_that_only_test_nodes_have(papers, citations, train):
    papers = papers[papers["topic"] != ""].assign(part=["train"] * 90 + ["val"] * 15 + ["test"] * 30)
    papers.loc[papers.index[-3:], "topic"] = "fish"
    result = train(papers, "--edges", citations, "--label=topic", "--split-column=part", "--recipe=paper")
    counts = result["data"]["split"]
    assert (counts["train"], counts["validation"], counts["test"]) == (90, 15, 30)
    assert result["accuracy"] == {"in_graph": pytest.approx(0.9), "new_linked": None, "new": None}
    assert "part" not in [column.name for column in load(result["model"]).schema.columns]


def test_a_time_split_tests_on_the_newest_papers(papers, citations):
    papers["published"] = pd.date_range("2020-01-01", periods=150)[::-1].astype(str)
    model = NodeNet("paper", steps=30).fit(papers, citations, label="topic", split_column="published")
    new, test, train = (model.split_.rows(role) for role in (Role.NEW, Role.TEST, Role.TRAIN))
    assert new.max() < test.min() and test.max() < train.min()
    assert model.scores_["new"].accuracy > 0.8


def test_dated_papers_are_split_by_time_and_a_class_that_has_just_begun_is_not_counted(papers, capsys):
    papers["year"] = 2000 + papers.index // 15
    papers.loc[[141, 142], "topic"] = "fish"
    model = NodeNet("paper", steps=30).fit(papers, label="topic")
    assert set(papers["year"][model.split_.rows(Role.NEW)]) == {2009}
    assert "14 test as new documents" in capsys.readouterr().err  # the 15th has no label
    assert model.scores_["new"].count == 12 and "split was by time" in repr(model)
    assert "classes that no older document has (2)" in repr(model)
    assert "Accuracy by year" in model.report().html and "fish" in model.classes_


def test_links_answer_where_content_cannot_unless_they_are_left_out(tmp_path):
    """Nodes have noise for content, and link to others of their class."""
    rng, rows = np.random.default_rng(0), np.arange(600)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("xyz"))
    table = table.assign(id=[f"node-{row}" for row in rows], label=np.array(["a", "b", "c"])[rows % 3])
    links = [(f"node-{row}", f"node-{(row + 3 * step) % 600}") for row in rows for step in (1, 7, 31)]
    model = NodeNet().fit(table, links)
    accuracy = model.card_["accuracy"]
    assert min(accuracy["in_graph"], accuracy["new_linked"]) > 0.9 and accuracy["new"] < 0.55
    assert model.scores_["in_graph_mlp"].accuracy < accuracy["in_graph"] and "The MLP alone" in repr(model)

    table.loc[::50, "label"] = "b"
    bare = NodeNet(steps=16).fit(table, links, links=False)
    assert bare.scores_["new_linked"] is None and len(bare.doubtful_labels())
    exported = [path.read_bytes() for path in Path(bare.export(tmp_path)).rglob("*") if path.is_file()]
    assert not any(b"node-" in content for content in exported)


def test_what_the_reader_guessed_is_logged_and_kept(papers, tmp_path, capsys):
    papers.assign(shelf="Bibliothèque générale").to_csv(tmp_path / "papers.csv", index=False)
    model = NodeNet("mlp", steps=2).fit(tmp_path / "papers.csv", label="topic")
    (note,) = (note for note in model.card_["data"]["notes"] if "shelf" in note)
    assert capsys.readouterr().err.count(note) == 1 and "shelf" in model.report().html


def test_a_test_size_of_zero_measures_nothing(papers, citations, train):
    result = train(papers, "--edges", citations, "--label=topic", "--test-size=0", "--recipe=mlp")
    assert result["accuracy"] == {"in_graph": None, "new_linked": None, "new": None}
    assert result["data"]["split"]["train"] + result["data"]["split"]["validation"] == 135


@pytest.mark.parametrize("recipe", ["paper", "auto"])
def test_a_validation_size_of_zero(recipe, papers, citations):
    model = NodeNet(recipe, validation_size=0).fit(papers, citations, label="topic")
    assert model.split_.counts["validation"] == 0 and model.scores_["new"].accuracy > 0.9


def test_mistakes_in_python_are_named(papers):
    with pytest.raises(InputError, match=r"^dropout is 2"):
        NodeNet(dropout=2).fit(papers)
    papers["part"] = np.where(papers["topic"] == "birds", "train", "val")
    with pytest.raises(InputError, match="in 1 of the classes"):
        NodeNet().fit(papers, label="topic", split_column="part")


@pytest.mark.parametrize(
    ("pattern", "flags"),
    [
        ("cora_*", []),
        ("political-books-*.csv", ["--label", "political_ideology"]),
        ("air-routes-latest-*", []),
        ("air-routes-small-latest.graphml", []),
        ("test_examples.tfr", []),
    ],
)
def test_the_exports_of_other_tools_train(pattern, flags, public_data, train):
    result = train(public_data / "exports" / pattern, *flags, "--recipe=paper", "--steps=10")
    scores = result["scores"]["in_graph"]
    assert scores["accuracy"] > 1 / len(scores["per_class"])
