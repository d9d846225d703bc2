"""`predict` and `evaluate` on a model whose weights are set by hand: each word votes for one class."""

import csv
import io
import json
from contextlib import redirect_stdout
from dataclasses import replace
from math import e

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nsl_nodenet import load
from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Role, SplitOptions, make_split
from nsl_nodenet.graph.copies import Contents
from nsl_nodenet.records.packing import pack
from nsl_nodenet.serving.decisions import Decisions, PrecisionTable
from nsl_nodenet.serving.drift import Usual
from nsl_nodenet.serving.known import KnownDocuments
from nsl_nodenet.serving.writers import table_writer

CLASSES = ("-1", "=art", "biología")
IDS = ["007", "=1+1", "@home", "-5", 'a,"b"\nc']
TITLES = ["Algebra", "brush", "cells!", "unheard of", "brush, brush and cell"]
TOPICS = ["-1", "=art", "=art", "", "zoology"]
SURE = e**4 / (e**4 + 2)


@pytest.fixture(scope="module")
def model(voting, store, tmp_path_factory):
    return store(voting, tmp_path_factory.mktemp("voting"))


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


def test_stdout_may_be_a_stream_of_text_as_in_a_notebook(model, papers):
    with redirect_stdout(io.StringIO()) as stream:
        assert main(["predict", str(model), str(papers)]) == 0
    rows = list(csv.DictReader(io.StringIO(stream.getvalue())))
    assert len(rows) == len(IDS) and rows[2]["label"] == "biología"


def test_csv_on_stdout_with_every_option(model, papers, capsys):
    assert run("predict", model, papers, "--top-k", 2, "--threshold", 0.5, "--embeddings", "--explain") == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines(keepends=True)))
    ranked = ["label_1", "confidence_1", "label_2", "confidence_2"]
    assert list(rows[0])[3:] == [*ranked, "explanation", "embedding_0", "embedding_1", "embedding_2"]
    assert (rows[4]["label_1"], rows[4]["label_2"], rows[3]["label"]) == ("'=art", "biología", "")
    assert rows[1]["explanation"] == "Title: brush (+2.67)"


def test_several_labels_come_as_lists_or_joined(voting, frame, tmp_path):
    model = replace(voting, multi=True)
    assert model.predict(frame).tolist() == [["-1"], ["=art"], ["biología"], [], ["=art", "biología"]]
    model.write_predictions(frame, tmp_path / "out.csv")
    assert [row["label"] for row in csv_rows(tmp_path / "out.csv")][3:] == ["", "'=art|biología"]
    explained = model.explain(frame).explanation[4]
    assert [reason["feature"] for reason in explained] == ["Title: brush", "Title: cell"]


def test_several_labels_are_scored_together(voting):
    frame = pd.DataFrame({"Title": ["brush cell", "algebra", "cell"], "topic": ["=art|biología", "-1", "-1"]})
    assert replace(voting, multi=True).evaluate(frame).accuracy == pytest.approx(2 / 3)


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
        (["--precision", "95"], "below 1"),
        (["--precision", "0.9"], "--threshold 0.9"),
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
def test_a_wrong_source_or_order_is_named(command, model, frame, papers, capsys):
    frame.drop(columns="Title").to_csv(papers, index=False)
    for words, message in [
        ((model, papers), "Title"),
        ((model, "nowhere.csv"), "nowhere.csv"),
        ((papers, model), "the model comes before"),
    ]:
        assert run(command, *words) == 2
        assert message in capsys.readouterr().err


def test_an_output_never_replaces_a_file_of_the_model(voting, store, papers, tmp_path):
    folder = store(voting, tmp_path / "model")
    (kept := tmp_path / "model" / "1" / "notes.csv").write_text("kept")
    assert run("predict", folder, papers, "--out", kept) == 2 and kept.read_text() == "kept"


def test_what_the_reader_guessed_is_shown_once(voting, tmp_path, capsys):
    text = "Title\n" + "Théorie élémentaire des catégories à l'école\n" * 20
    (tmp_path / "old.csv").write_text(text, "cp1252")
    voting.predict(tmp_path / "old.csv")
    assert capsys.readouterr().err.count("old.csv") == 1


@pytest.mark.parametrize(
    ("label_type", "labels"), [("int64", [-1, 7, 30]), ("float64", [0.5, 1.0, 2.0]), ("bool", [False, True])]
)
def test_labels_come_back_in_the_type_they_went_in(voting, store, tmp_path, label_type, labels):
    (hidden, (kernel, bias)), titles = voting.network.layers, TITLES[: len(labels)]
    network = replace(voting.network, layers=[hidden, (kernel[:, : len(labels)], bias[: len(labels)])])
    schema = replace(voting.schema, label_type=label_type)
    model = replace(voting, schema=schema, network=network, classes=tuple(map(str, labels)))
    predicted = load(store(model, tmp_path)).predict(titles)
    assert predicted.dtype == label_type and (predicted == labels).all()
    assert model.predictions(titles, top_k=1).label_1.tolist() == labels
    assert model.predict([titles[1], "?"], threshold=0.9).tolist() == [labels[1], None]
    assert replace(model, multi=True).predict(titles).tolist() == [[label] for label in labels]
    replace(model, multi=True).write_predictions(titles, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").label.tolist() == labels


def test_a_threshold_replaces_the_cutoffs_of_several_labels(voting):
    model = replace(voting, multi=True, decisions=Decisions({"new": [0.2, 0.5, 0.5]}))
    # The probabilities are 0.27, 0.95 and 0.27.
    assert model.predict(["brush"]).tolist() == [["-1", "=art"]]
    assert model.predict(["brush"], threshold=0.25).tolist() == [list(CLASSES)]
    assert model.predict(["brush"], threshold=0.9).tolist() == [["=art"]]
    assert model.predict(["brush"], threshold=0.99).tolist() == [[]]
    assert model.predictions(["brush"]).confidence[0] == pytest.approx(1 / (1 + e))


def test_precision_leaves_doubtful_and_foreign_documents_to_a_person(voting, store, tmp_path, capsys):
    decisions = Decisions(tables={"new": PrecisionTable([0.9, 0.3], [0.96, 0.7], [0.5, 1.0])})
    ranges = {"words": [[0, 0.1]], "links": [[0, 1]], "columns": [[0, 0.1]], "classes": [[0, 1]] * 3}
    model = load(store(replace(voting, decisions=decisions, usual=Usual(1.0, ranges)), tmp_path))
    titles = ["brush", "brush cell", "ein ganz anderer Text über brush"]
    assert model.predict(titles, precision=0.95).tolist() == ["=art", None, None]
    notes = capsys.readouterr().err
    assert "labelled 1 of 3" in notes and "almost nothing about 1" in notes
    assert model.predict(titles, precision=0.6).tolist() == ["=art", "=art", None]
    assert model.predict(titles, precision=0.99).tolist() == [None] * 3
    assert "out of reach" in capsys.readouterr().err

    model.predict_proba(titles[:2] * 20)
    assert not capsys.readouterr().err
    model.predict_proba(titles[2:] * 40)
    assert "unlike the training data" in capsys.readouterr().err


def test_the_graphs_own_documents_get_the_graphs_answer(voting, store, tmp_path, capsys):
    titles = [f"A long note on the brush, number {number} of a series" for number in range(3)]
    frame = pd.DataFrame({"key": ["a", "b", "c"], "Title": titles})
    (chunk,) = voting.documents(frame)
    said = np.array([[0.75, 0.25, 0], [0, 0.25, 0.75], [1, 0, 0]])
    roles = np.full(3, Role.TEST)
    known = KnownDocuments.of(chunk.ids, Contents.of(chunk.columns), roles, np.zeros(3, bool), said)
    model = load(store(replace(voting, known=known), tmp_path))
    frame.loc[2] = ["new", "brush"]
    assert model.predict(frame).tolist() == ["-1", "biología", "=art"]
    assert "Recognised 2 of 3" in capsys.readouterr().err
    np.testing.assert_array_equal(model.predict_proba(frame)[:2], said[:2])
    assert model.probabilities(chunk.columns).argmax(axis=1).tolist() == [1, 1, 1]


def test_a_source_of_many_chunks_gives_one_row_for_each_in_order(voting, tmp_path):
    frame = pd.DataFrame({"Title": ["algebra", "brush", "cell"] * 50_000})
    assert len(list(voting.documents(frame))) > 2
    assert voting.write_predictions(frame, tmp_path / "out.parquet") == len(frame)
    assert pd.read_parquet(tmp_path / "out.parquet").label.tolist() == list(CLASSES) * 50_000


def test_empty_documents_are_counted(voting, frame, table, matrix, capsys):
    voting.predict(frame.assign(Title=["", "brush", "", "cell", "cell"]))
    assert "reads: 2 of 5 documents" in capsys.readouterr().err
    matrix.model.predict(matrix.graph.take(np.array([4, 5])))
    assert "reads: 1 of 2 documents" in capsys.readouterr().err
    table.model.predict(table.graph)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("name", ["matrix", "table", "multi"])
def test_explanations_are_the_largest_gradients_times_inputs(name, request):
    from nsl_nodenet.tf_import import tf

    model, graph = (example := request.getfixturevalue(name)).model, example.graph
    terms = model.encoder.terms(graph.columns)
    values = tf.constant(terms.values.toarray())
    with tf.GradientTape() as tape:
        tape.watch(values)
        logits = values @ terms.parts.toarray()
        for depth, (kernel, bias) in enumerate(model.network.layers):
            logits = (tf.nn.relu(logits) if depth else logits) @ kernel + bias
        predicted = (logits == tf.reduce_max(logits, axis=1, keepdims=True)) | (model.multi & (logits >= 0))
        margins = logits if model.multi else logits - tf.reduce_mean(logits, axis=1, keepdims=True)
        total = tf.reduce_sum(margins[predicted])
    shares = (tape.gradient(total, values) * values).numpy()
    for at, (row, reasons) in enumerate(zip(shares, model.explain(graph).explanation, strict=True)):
        expected = {terms.spelled(i, at): row[i] for i in np.argsort(-row)[:5] if row[i] > 0}
        assert [reason["feature"] for reason in reasons] == list(expected)
        assert [reason["weight"] for reason in reasons] == pytest.approx(list(expected.values()), abs=1e-4)


@pytest.mark.parametrize("names", [["pakced"], ["pakced", "other"]])
def test_a_mistyped_path_in_a_command_is_not_classified_as_a_text(model, names, capsys):
    assert run("predict", model, *names) == 2
    shown = capsys.readouterr()
    assert "pakced" in shown.err and not shown.out


def test_several_files_and_globs_in_a_command_are_read_in_order(model, papers, tmp_path):
    assert run("predict", model, papers, tmp_path / "pap*.csv", "--out", tmp_path / "out.csv") == 0
    assert [row["label"] for row in csv_rows(tmp_path / "out.csv")][:2] == ["-1", "'=art"]


def test_an_explanation_spells_each_word_as_its_own_document_does(voting):
    titles = ["Cells, and more cells", "a cell", "CÉLLS!"]
    found = voting.explain([{"Title": title} for title in titles]).explanation
    assert [reason["feature"] for (reason,) in found] == ["Title: Cells", "Title: cell", "Title: CÉLLS"]


def test_evaluate_skips_unlabelled_rows_and_counts_unknown_labels_as_errors(model, papers, capsys):
    assert run("evaluate", model, papers, "--json") == 0
    captured = capsys.readouterr()
    scores = json.loads(captured.out)
    assert (scores["count"], scores["accuracy"]) == (4, 0.5)
    assert "zoology" in captured.err
    assert run("evaluate", model, papers) == 0
    assert "Accuracy 50.0%" in capsys.readouterr().out


def test_evaluate_compares_with_another_model(model, voting, store, papers, tmp_path, capsys):
    other = store(replace(voting, classes=CLASSES[::-1]), tmp_path / "other")
    assert run("evaluate", model, papers, "--against", other, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["accuracy"], result["against"]["accuracy"], result["difference"]["mean"]) == (
        0.5,
        0.25,
        0.25,
    )
    assert run("evaluate", model, papers, "--against", other) == 0
    assert "Difference" in capsys.readouterr().out


def test_evaluate_needs_a_label(voting, frame):
    with pytest.raises(InputError, match="label"):
        voting.evaluate(frame.assign(topic=""))


def test_evaluate_scores_only_the_held_out_nodes_of_packed_records(matrix, tmp_path, capsys):
    split = make_split(matrix.graph, SplitOptions(test_size=0.3))
    pack(matrix.graph, split, tmp_path / "packed")
    scores = matrix.model.evaluate(tmp_path / "packed")
    assert "12 held-out" in capsys.readouterr().err
    expected = matrix.model.evaluate(matrix.graph.take(split.rows(Role.TEST, Role.NEW)))
    assert (scores.count, scores.per_class) == (12, expected.per_class)
    assert matrix.model.evaluate(replace(matrix.graph, roles=split.roles)).count == 40


def test_evaluate_scores_only_the_test_rows_of_a_table_with_a_split_column(voting, frame):
    scores = voting.evaluate(frame.assign(split=["test", "train", "train", "train", "validation"]))
    assert (scores.count, scores.accuracy) == (1, 1)
