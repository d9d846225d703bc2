"""`predict` and `evaluate` on a model whose weights are set by hand: each word votes for one class."""

import csv
import json
import sys
from dataclasses import replace
from math import e

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from nsl_nodenet.serving.classifier import Classifier
from scipy import sparse

from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.export.version_folder import export
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Kind, Role, Schema, SplitOptions, make_split
from nsl_nodenet.models.mlp import MLP
from nsl_nodenet.records.packing import pack
from nsl_nodenet.serving.writers import table_writer
from nsl_nodenet.tf_import import tf

CLASSES = ("-1", "=art", "biología")
IDS = ["007", "=1+1", "@home", "-5", 'a,"b"\nc']
TITLES = ["Algebra", "brush", "cells!", "unheard of", "brush, brush and cell"]
TOPICS = ["-1", "=art", "=art", "", "zoology"]
SURE = e**4 / (e**4 + 2)


def voting(multi=False):
    column = Column("Title", Kind.TEXT, np.array(["algebra", "brush", "cell"], object))
    encoder, _ = Encoder.fit_transform([column], "tfidf")
    network = MLP(3, 3, (3,), batch_norm=False)
    network.dense[0].set_weights([np.eye(3), np.zeros(3)])
    network.dense[1].set_weights([4 * np.eye(3), np.full(3, -1.0)])
    return Classifier(Schema((column.spec,), "key", "topic"), encoder, network, CLASSES, multi)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sample = [Column("Title", Kind.TEXT, np.array(TITLES, object))]
    return export(voting(), tmp_path_factory.mktemp("voting"), sample)


@pytest.fixture
def frame():
    return pd.DataFrame({"extra": 1, "topic": TOPICS, "Title": TITLES, "key": IDS})


@pytest.fixture
def papers(frame, tmp_path):
    frame.to_csv(tmp_path / "papers.csv", index=False)
    return tmp_path / "papers.csv"


def run(*arguments):
    return main(list(map(str, arguments)))


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_csv_has_the_promised_columns_and_no_formula(model, papers, tmp_path):
    assert run("predict", model, papers, "--out", tmp_path / "out.csv") == 0
    rows = csv_rows(tmp_path / "out.csv")
    assert list(rows[0]) == ["id", "label", "confidence", "p_-1", "p_=art", "p_biología"]
    assert [row["id"] for row in rows] == ["007", "'=1+1", "'@home", "-5", IDS[4]]
    assert [row["label"] for row in rows[:3]] == ["-1", "'=art", "biología"]
    assert [float(row["confidence"]) for row in rows[:4]] == pytest.approx([SURE, SURE, SURE, 1 / 3])


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl"])
def test_parquet_and_json_lines_keep_text_as_it_is(model, papers, tmp_path, name):
    out = tmp_path / name
    assert run("predict", model, papers, "--out", out, "--threshold", 0.5, "--embeddings", "--explain") == 0
    is_parquet = out.suffix == ".parquet"
    rows = (
        pq.read_table(out).to_pylist() if is_parquet else list(map(json.loads, out.read_bytes().splitlines()))
    )
    assert [row["id"] for row in rows] == IDS
    assert [row["label"] for row in rows] == [*CLASSES, None, "=art"]
    assert rows[1]["embedding"] == pytest.approx([0, 1, 0])
    # The word adds 4 to its own logit, which is 8/3 more than it adds to the mean logit.
    assert rows[1]["explanation"] == [{"feature": "Title: brush", "weight": pytest.approx(8 / 3)}]
    assert rows[3]["explanation"] == []


def test_csv_on_stdout_with_every_option(model, papers, capsys):
    assert run("predict", model, papers, "--top-k", 2, "--threshold", 0.5, "--embeddings", "--explain") == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines(keepends=True)))
    ranked = ["label_1", "confidence_1", "label_2", "confidence_2"]
    assert list(rows[0])[3:] == [*ranked, "explanation", "embedding_0", "embedding_1", "embedding_2"]
    assert (rows[4]["label_1"], rows[4]["label_2"], rows[3]["label"]) == ("'=art", "biología", "")
    assert rows[1]["explanation"] == "Title: brush (+2.67)"


def test_several_labels_come_as_lists_or_joined(frame, tmp_path):
    classifier = voting(multi=True)
    assert classifier.predict(frame).tolist() == [["-1"], ["=art"], ["biología"], [], ["=art", "biología"]]
    assert classifier.predict(frame, threshold=0.9).tolist() == [None] * 5
    classifier.write_predictions(frame, tmp_path / "out.csv")
    assert [row["label"] for row in csv_rows(tmp_path / "out.csv")][3:] == ["", "'=art|biología"]
    explained = classifier.explain(frame).explanation[4]
    assert [reason["feature"] for reason in explained] == ["Title: brush", "Title: cell"]


def test_several_labels_are_scored_together():
    frame = pd.DataFrame({"Title": ["brush cell", "algebra", "cell"], "topic": ["=art|biología", "-1", "-1"]})
    assert voting(multi=True).evaluate(frame).accuracy == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv.gz", pd.read_csv),
        ("out.TSV", lambda path: pd.read_csv(path, sep="\t")),
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_chunks_are_appended_in_order(tmp_path, name, read):
    with table_writer(tmp_path / name, None) as write:
        assert write(pa.table({"id": [id], "label": ["x"]}) for id in "cab") == 3
    assert read(tmp_path / name).id.tolist() == list("cab")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "out.xlsx"], ".parquet"),
        (["--out", "papers.csv"], "is the input"),
        (["--out", "out.parquet.gz"], ".parquet"),
        (["--threshold", "80"], "from 0 to 1"),
        (["--top-k", "0"], "from 1 up"),
    ],
)
def test_a_wrong_flag_gets_one_message(model, papers, flags, message, capsys, monkeypatch):
    monkeypatch.chdir(papers.parent)
    assert run("predict", model, papers, *flags) == 2
    assert message in capsys.readouterr().err
    assert list(papers.parent.iterdir()) == [papers]


def test_a_missing_column_is_named_and_the_earlier_output_survives(model, frame, papers, tmp_path, capsys):
    frame.drop(columns="Title").to_csv(papers, index=False)
    (tmp_path / "out.csv").write_text("earlier")
    assert run("predict", model, papers, "--out", tmp_path / "out.csv") == 2
    assert "Title" in capsys.readouterr().err
    assert (tmp_path / "out.csv").read_text() == "earlier"


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_bad_source_is_found_before_the_model_loads(command, model, frame, papers, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "nsl_nodenet.serving.loading", None)
    frame.drop(columns="Title").to_csv(papers, index=False)
    for words, message in [
        ((model, papers), "Title"),
        ((model, "nowhere.csv"), "nowhere.csv"),
        ((papers, model), "the model comes before"),
    ]:
        assert run(command, *words) == 2
        assert message in capsys.readouterr().err


def test_empty_documents_are_counted(frame, table, matrix, capsys):
    voting().predict(frame.assign(Title=["", "brush", "", "cell", "cell"]))
    assert "reads: 2 of 5 documents" in capsys.readouterr().err
    matrix.classifier.predict(matrix.graph.take(np.array([4, 5])))
    assert "reads: 1 of 2 documents" in capsys.readouterr().err
    table.classifier.predict(table.graph)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("name", ["matrix", "table", "multi"])
def test_explanations_are_the_largest_gradients_times_inputs(name, request):
    exported = request.getfixturevalue(name)
    classifier, graph = exported.classifier, exported.graph
    features = tf.constant(sparse.csr_array(classifier.encoder.transform(graph.columns)).toarray())
    with tf.GradientTape() as tape:
        tape.watch(features)
        logits = classifier.network.latent_and_logits(features)[1]
        top = tf.reduce_max(logits, axis=1, keepdims=True)
        predicted = (logits == top) | (classifier.multi & (logits >= 0))
        margins = logits if classifier.multi else logits - tf.reduce_mean(logits, axis=1, keepdims=True)
        total = tf.reduce_sum(margins[predicted])
    shares = (tape.gradient(total, features) * features).numpy()
    for row, reasons in zip(shares, exported.model.explain(graph).explanation, strict=True):
        expected = {classifier.encoder.feature_names[i]: row[i] for i in np.argsort(-row)[:5] if row[i] > 0}
        assert [reason["feature"] for reason in reasons] == list(expected)
        assert [reason["weight"] for reason in reasons] == pytest.approx(list(expected.values()), abs=1e-4)


def test_evaluate_skips_unlabelled_rows_and_counts_unknown_labels_as_errors(model, papers, capsys):
    assert run("evaluate", model, papers, "--json") == 0
    captured = capsys.readouterr()
    scores = json.loads(captured.out)
    assert (scores["count"], scores["accuracy"]) == (4, 0.5)
    assert "zoology" in captured.err
    assert run("evaluate", model, papers) == 0
    assert "Accuracy 50.0%" in capsys.readouterr().out


def test_evaluate_needs_a_label(frame):
    with pytest.raises(InputError, match="label"):
        voting().evaluate(frame.assign(topic=""))


def test_evaluate_scores_only_the_held_out_nodes_of_packed_records(matrix, tmp_path, capsys):
    split = make_split(matrix.graph, SplitOptions(test_size=0.3))
    pack(matrix.graph, split, tmp_path / "packed")
    scores = matrix.model.evaluate(tmp_path / "packed")
    assert "12 held-out" in capsys.readouterr().err
    expected = matrix.model.evaluate(matrix.graph.take(split.rows(Role.TEST, Role.NEW)))
    assert (scores.count, scores.per_class) == (12, expected.per_class)
    assert matrix.model.evaluate(replace(matrix.graph, roles=split.roles)).count == 40


def test_evaluate_scores_only_the_test_rows_of_a_table_with_a_split_column(frame):
    scores = voting().evaluate(frame.assign(split=["test", "train", "train", "train", "validation"]))
    assert (scores.count, scores.accuracy) == (1, 1)
