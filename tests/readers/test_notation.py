"""A model's schema keeps how its columns were read, so that a row's values depend on that row alone."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import ColumnSpec, Kind, Schema, edgeless
from nsl_nodenet.graph.arrow import from_strings, rewritten
from nsl_nodenet.readers import read_documents, read_graph
from nsl_nodenet.readers.tables.conform import conform

TITLES = Schema((ColumnSpec("title", Kind.TEXT),))


def trained(cells, **options):
    """The schema as a saved model gives it back."""
    schema = read_graph({"x": cells}, **options).schema
    return Schema.from_json(json.loads(json.dumps(schema.to_json())))


def values(source, schema, **options):
    chunks = read_documents(source, schema, **options)
    return [value for chunk in chunks for value in chunk.columns[0].values.tolist()]


@pytest.mark.parametrize(
    ("training", "options", "cell", "value"),
    [
        (["1.200", "3.400,5"], {}, "45.000", 45_000),
        (["224", "320"], {"decimal": ","}, "45.000", 45_000),
        ([224, 320], {"decimal": ","}, "45.000", 45_000),
        (["1,200", "3.5"], {}, "45,000", 45_000),
        (["224", "320"], {}, "45.000", 45),
        (["01.02.2024", "12.25.2023"], {}, "01.02.2024", "2024-01-02"),
        (["01/02/2024", "25/12/2023"], {}, "01/02/2024", "2024-02-01"),
    ],
)
def test_one_row_is_read_as_the_training_rows_were(training, options, cell, value):
    schema = trained(training, **options)
    assert values({"x": [cell]}, schema) == [value]
    assert values({"x": [*training, cell]}, schema)[-1] == value


def test_a_file_in_the_other_notation_is_read_if_it_is_clear_and_otherwise_stops():
    schema = trained(["0.5", "2"])
    assert values({"x": ["0,5", "1.250.000"]}, schema) == [0.5, 1_250_000]
    with pytest.raises(InputError, match=r"row 1.*'45.000'.*other cells show ','.*decimal=','"):
        values({"x": ["0,5", "45.000"]}, schema)
    with pytest.raises(InputError, match="other cells show ','"):
        values({"x": ["45.000"], "other": ["0,5"]}, schema)
    assert values({"x": ["0,5", "45.000"]}, schema, decimal=",") == [0.5, 45_000]


NUMBERS = st.from_regex(r"[1-9][0-9]{0,2}(\.[0-9]{3}){0,2}(,[0-9]{1,3})?|n/a|3-4|", fullmatch=True)
DATES = st.dates(pd.Timestamp("1990").date(), pd.Timestamp("2030").date()).map("{:%m/%d/%Y}".format)
LISTS = st.text("ab ,;|[]()'\"\\é", max_size=12)
SCHEMAS = [(trained(["1,5", "2"]), NUMBERS), (trained(["1/31/2024", "1/2/2024"]), DATES)]
SCHEMAS += [(trained(cells), LISTS) for cells in (["a, b;c", "c;d"], ["a;b", "b;c"])]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_a_row_reads_the_same_alone_and_among_others(data):
    schema, cells = data.draw(st.sampled_from(SCHEMAS))
    rows = data.draw(st.lists(cells, min_size=2, max_size=5))
    alone = [values({"x": [row]}, schema)[0] for row in rows]
    np.testing.assert_equal(values({"x": rows}, schema), alone)


@settings(deadline=None, derandomize=True)
@given(LISTS, st.sampled_from([";|", ";|,", ";| ", ";|, "]))
def test_the_rule_for_lists_is_what_readers_apply_and_changes_nothing_twice(cell, separators):
    spec = ColumnSpec("x", Kind.TOKENS, notation=separators)
    (read,) = values({"x": [cell]}, Schema((spec,)))
    assert rewritten(from_strings([cell, read]), spec.list_rewrites).to_pylist() == [read, read]


def spellings(tags):
    postgres = "{" + ",".join(f'"{tag}"' if " " in tag else tag for tag in tags) + "}"
    printed = [str(tags), str(tuple(tags)), str(np.array(tags)), json.dumps(tags), postgres]
    return [tags, ";".join(tags), "; ".join(tags), " | ".join(tags), *printed]


@pytest.mark.parametrize("tags", [["machine learning", "graphs", "C++"], ["Hull, J.", "O'Neil, Å.", "Anon"]])
def test_a_tag_is_the_same_token_in_every_spelling(tags):
    for training in spellings(tags):
        schema = trained([training] * 2, types={"x": "tokens"})
        assert {values({"x": [cell]}, schema)[0] for cell in spellings(tags)} == {";".join(tags)}


@pytest.mark.parametrize(
    ("cells", "tokens"),
    [
        (["deep nets, graphs", "ai"], "deep nets;graphs"),
        (["17 4003 9", "5"], "17;4003;9"),
        (["[17 9]", "[5]"], "17;9"),
    ],
)
def test_commas_and_spaces_separate_where_nothing_else_does(cells, tokens):
    assert values({"x": cells}, trained(cells, types={"x": "tokens"}))[0] == tokens


def test_format_1_keeps_its_tokens():
    stored = {"columns": [{"name": "x", "kind": "tokens", "width": 1, "parts": []}], "id_column": None}
    old = Schema.from_json(stored | {"label_column": None})
    assert values({"x": ["Hull, J.;deep nets"]}, old) == ["Hull J. deep nets"]
    assert values({"x": [["deep nets", "ai"]]}, old) == ["deep_nets ai"]
    new = read_graph({"x": [["deep nets", "ai"], []]})
    converted = conform(new, old)
    assert converted.columns[0].values.tolist() == ["deep_nets ai", ""]
    assert conform(edgeless(new.ids, converted.columns), new.schema).columns[0].values[0] == "deep nets;ai"


def test_labels_are_split_as_in_training_even_in_one_row(contents):
    for training, cell, labels in [
        (["a/b", "b"], "a/c", ["a", "c"]),
        (["[0, 5]", "[6, 9]"], "[10, 12]", ["[10, 12]"]),
    ]:
        separator = "/" if "/" in cell else None
        graph = read_graph({"x": [1, 2], "label": training}, label="label", label_separator=separator)
        row = {"x": [1], "label": [cell]}
        (chunk,) = read_documents(row, graph.schema, labels=True, classes=graph.labels.classes)
        assert contents(chunk)["labels"] == [labels]


@pytest.mark.parametrize("other", [{}, {"n": [1, None, 3]}])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_an_empty_row_is_a_document(other, suffix, tmp_path):
    table = pd.DataFrame({"title": ["first doc", "", "third doc"]} | other)
    getattr(table, "to_csv" if suffix == "csv" else "to_excel")(tmp_path / f"a.{suffix}", index=False)
    assert values(tmp_path / f"a.{suffix}", TITLES) == ["first doc", "", "third doc"]


def test_a_blank_line_is_a_document_only_in_a_single_column(write):
    assert values(write("a.csv", "title\na\n\nb\n\n"), TITLES) == ["a", "", "b"]
    assert values(write("b.csv", "title,n\n,\n\nb,2\n,-\n\n"), TITLES) == ["", "b", ""]


def test_a_pandas_row_is_one_document():
    table = pd.DataFrame({"title": ["first doc", None], "n": [1, 2]}, index=["p", "q"])
    (chunk,) = read_documents(table.iloc[0], TITLES)
    assert (chunk.ids.tolist(), chunk.columns[0].values.tolist()) == (["p"], ["first doc"])
    assert values(table.iloc[1], TITLES) == [""]
    assert values(next(table.itertuples()), TITLES) == ["first doc"]
    assert values(table["title"], TITLES) == ["first doc", ""]


@pytest.mark.parametrize("names", [("C", "C++"), ("C", "C#"), ("B", "B-"), ("x15", "x1.5"), ("ab", "A_B")])
def test_a_missing_column_is_never_filled_from_another(names):
    schema = Schema(tuple(ColumnSpec(name, Kind.NUMBER) for name in names))
    with pytest.raises(InputError, match="lacks"):
        values({names[0]: [1]}, schema)


def test_reading_documents_loads_no_slow_library(write):
    row = {"t": "a b", "n": "1,5", "d": "31/01/2024", "b": "yes", "k": "a;b", "c": "x", "m": "[0.5, 1]"}
    kinds = ["text", "number", "date", "boolean", "tokens", "category", "matrix"]
    schema = read_graph([row], types=dict(zip(row, kinds, strict=True))).schema
    out = io.StringIO()
    csv.writer(out).writerows([row, row.values(), [""] * len(row)])
    records = [row | {"n": 1.5, "b": True, "k": ["a", "b"], "m": [0.5, 1.0]}, dict.fromkeys(row)]
    program = f"""
import sys
from nsl_nodenet.graph import Schema
from nsl_nodenet.readers import read_documents
for source in {str(write("a.csv", out.getvalue()))!r}, {records!r}:
    (chunk,) = read_documents(source, Schema.from_json({json.loads(json.dumps(schema.to_json()))!r}))
    print(chunk.node_count, *sorted({{"pandas", "chardet", "dateutil"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["2", "2"]


@pytest.mark.parametrize("cells", [["n/a", "true", "0.5"], ["true", "0.5", "n/a"]])
def test_a_cell_of_a_wide_table_does_not_depend_on_the_first_row(cells):
    schema = Schema((ColumnSpec("features", Kind.MATRIX, 2, ("a", "b"), "."),))
    expected = {"n/a": np.nan, "true": 1, "0.5": 0.5}
    rows = values({"a": cells, "b": [1, 1, 1]}, schema)
    np.testing.assert_equal(rows, [[expected[cell], 1] for cell in cells])
