import numpy as np
import pandas as pd
import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import ColumnSpec, Kind, Role, Schema
from nsl_nodenet.readers import read_documents, read_graph

SCHEMA = Schema(
    (ColumnSpec("title", Kind.TEXT), ColumnSpec("zip", Kind.CATEGORY), ColumnSpec("score", Kind.NUMBER)),
    "doi",
    "topic",
)
TEXT = Schema((ColumnSpec("body", Kind.TEXT),))
MATRIX = Schema((ColumnSpec("features", Kind.MATRIX, 3),))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Score,extra,ZIP,title,doi\n,x,10001,1984,007\n"),
        ("a.csv", "New papers\n\ndoi;title;zip;score\n007;1984;10001;NA\n"),
        ("a.jsonl", '{"doi": "007", "title": 1984, "zip": 10001.0, "score": null}\n'),
        ("a.jsonl", '{"doi": "007", "title": "1984", "zip": "10001", "score": ""}'),
    ],
)
def test_one_row_takes_its_types_from_the_schema(name, content, write, contents):
    (chunk,) = read_documents(write(name, content), SCHEMA)
    assert chunk.schema.columns == SCHEMA.columns
    assert contents(chunk)["ids"] == ["007"]
    assert [values for _, values in contents(chunk)["columns"].values()] == [["1984"], ["10001"], [None]]


def test_a_missing_column_is_named(write):
    with pytest.raises(InputError, match=r"a\.csv lacks 'zip'"):
        list(read_documents(write("a.csv", "title,score\nx,1\n"), SCHEMA))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_large_file_comes_in_chunks_in_order(suffix, tmp_path):
    table = pd.DataFrame({"body": [f"{'word ' * 25}{number}" for number in range(70_000)]})
    path = tmp_path / f"a.{suffix}"
    save = {"csv": table.to_csv, "parquet": table.to_parquet}
    save[suffix](path, index=False) if suffix in save else table.to_json(path, orient="records", lines=True)
    chunks = list(read_documents(path, TEXT))
    assert len(chunks) > 1
    assert np.concatenate([chunk.ids for chunk in chunks]).tolist() == list(map(str, range(70_000)))
    assert np.concatenate([chunk.columns[0].values for chunk in chunks]).tolist() == table["body"].tolist()


def test_json_may_omit_an_empty_value_for_a_long_stretch(write):
    lines = '{"title": "a", "zip": "b", "score": 1}\n' + f'{{"title": "{"a" * 1000}", "zip": "b"}}\n' * 9000
    scores = np.concatenate(
        [chunk.columns[2].values for chunk in read_documents(write("a.jsonl", lines), SCHEMA)]
    )
    assert (len(scores), np.isnan(scores).sum()) == (9001, 9000)


def test_texts_need_no_table(write):
    texts = ["Graphs, trees; and more", "b|c"]
    lines = write("a.csv", "body\n" + "\n".join(texts))
    for source in (texts, pd.Series(texts), {"body": texts}, [{"body": text} for text in texts], lines):
        assert next(read_documents(source, TEXT)).columns[0].values.tolist() == texts


def test_a_matrix_model_takes_any_form_of_its_features(write):
    sources = [
        np.array([[0, 1, 1]]),
        [[0, 1, 1]],
        {"features": [[0, 1, 1]]},
        write("a.csv", "id,a,b,c\nx,0,1,1\n"),
        write("labelled.content", "x\t0\t1\t1\tp\n"),
        write("unlabelled.content", "x\t0\t1\t1\n"),
    ]
    for source in sources:
        assert next(read_documents(source, MATRIX)).columns[0].values.tolist() == [[0, 1, 1]]
    with pytest.raises(InputError, match=r"has 2 values per row .* trained on 3"):
        list(read_documents(np.ones((1, 2)), MATRIX))


def test_a_wide_table_matches_by_name():
    table = pd.DataFrame(np.random.default_rng(0).random((3, 100))).add_prefix("w")
    graph = read_graph(table)
    (chunk,) = read_documents(table[table.columns[::-1]], graph.schema)
    assert np.array_equal(chunk.columns[0].values, graph.columns[0].values)


def test_labels_and_the_split_are_read_only_if_asked(contents):
    table = {"body": ["x", "y"], "label": ["theory;db", "a;b"], "split": ["test", "test"]}
    assert not next(read_documents(table, TEXT)).labels.known.any()
    (chunk,) = read_documents(table, TEXT, labels=True, classes=["Theory", "db", "a;b"])
    assert contents(chunk)["labels"] == [["Theory", "db"], ["a;b"]]
    assert chunk.roles.tolist() == [Role.TEST] * 2


@pytest.mark.parametrize(
    "text", ["graph neural networks", "graphs", "图神经网络", "TCP/IP (a survey).", "word " * 500, ""]
)
def test_texts_for_a_model_of_several_columns_are_not_taken_for_paths(text):
    with pytest.raises(InputError, match="takes the columns 'title', 'zip', 'score'"):
        list(read_documents([text, None], SCHEMA))


@pytest.mark.parametrize("path", ["my papers.csv", "papers.cvs", "new/pages", "my pages/*"])
def test_a_mistyped_path_is_not_taken_for_a_text(path):
    with pytest.raises(InputError, match="no such file"):
        list(read_documents([path], SCHEMA))


def test_a_glob_is_not_a_text(write):
    folder = write("new/a.csv", "body\nsome words\n").parent
    assert next(read_documents([f"{folder}/*"], TEXT)).columns[0].values.tolist() == ["some words"]


def test_a_missing_text_is_an_empty_document():
    assert next(read_documents(["a b", None, np.nan], TEXT)).columns[0].values.tolist() == ["a b", "", ""]
