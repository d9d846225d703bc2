"""One small graph, saved in every way, must always read the same."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import date

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers import read_graph

LONG_ID = "1234567890123456789012"
NODES = [
    ["id", "title", "score", "published", "open", "topic"],
    ["007", "Graphs, trees and naïve Bayes", 0.25, "2020-01-31", True, "theory"],
    ["NA", "Müller's method; a survey", 1234.5, "2021-03-02", False, "systems"],
    [LONG_ID, 'A "quoted" café', -2.75, "2019-12-01", True, "theory"],
    ["é", "Flash storage", None, "2022-07-04", False, None],
]
EDGES = [["source", "target", "weight"], ["007", "NA", 0.5], [LONG_ID, "é", 2.0]]
EXPECTED = {
    "ids": ["007", "NA", LONG_ID, "é"],
    "labels": [["theory"], ["systems"], ["theory"], []],
    "columns": {
        "title": ("text", [row[1] for row in NODES[1:]]),
        "score": ("number", [0.25, 1234.5, -2.75, None]),
        "published": ("date", [row[3] for row in NODES[1:]]),
        "open": ("boolean", [1, 0, 1, 0]),
    },
    "edges": {("007", "NA"): 0.5, (LONG_ID, "é"): 2.0},
}


def text(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def commas(rows):
    return [
        [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows
    ]


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


SAVED = {
    "plain.csv": text,
    "tabs.tsv": lambda rows: text(rows, delimiter="\t"),
    "pipes.txt": lambda rows: text(rows, delimiter="|"),
    "quoted.CSV": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "windows.csv": lambda rows: text(rows, lineterminator="\r\n").encode("cp1252"),
    "old-mac.csv": lambda rows: text(rows, lineterminator="\r"),
    "bom.csv": lambda rows: text(rows).encode("utf-8-sig"),
    "unicode.txt": lambda rows: text(rows, delimiter="\t").encode("utf-16"),
    "no-bom.txt": lambda rows: text(rows).encode("utf-16-le"),
    "german.csv": lambda rows: "sep=;\n" + text(commas(rows), delimiter=";"),
    "title.csv": lambda rows: "Export of May, final\n\n" + text(rows),
    "padded-title.csv": lambda rows: text(
        [["Export"] + [""] * (len(rows[0]) - 1), [""] * len(rows[0]), *rows]
    ),
    "gaps.csv": lambda rows: text([*rows[:2], [], ["  "], *rows[2:], [""] * len(rows[0])]),
    "run-together.csv": lambda rows: text([*rows[:2], rows[0], *rows[2:]]),
    "capitals.csv": lambda rows: text([[f"{name.upper()} " for name in rows[0]], *rows[1:]]),
    "reversed.csv": lambda rows: text([row[::-1] for row in rows]),
    "pandas.csv": lambda rows: frame(rows).to_csv(),
    "units.csv": lambda rows: text([rows[0], ["", "", "(kg)", *[""] * (len(rows[0]) - 3)], *rows[1:]]),
    "no-units.csv": lambda rows: text([rows[0], ["", "", "-", *[""] * (len(rows[0]) - 3)], *rows[1:]]),
    "totals.csv": lambda rows: text(
        [*rows, ["Total", None, sum(row[2] or 0 for row in rows[1:]), *[None] * (len(rows[0]) - 3)]]
    ),
    "trailing-tabs.tsv": lambda rows: text([rows[0], *([*row, ""] for row in rows[1:])], delimiter="\t"),
    "a.csv.gz": lambda rows: gzip.compress(text(rows).encode()),
    "a.csv.bz2": lambda rows: bz2.compress(text(rows).encode()),
    "a.csv.xz": lambda rows: lzma.compress(text(rows).encode()),
    "a.csv.zst": lambda rows: pa.compress(text(rows).encode(), "zstd", asbytes=True),
    "a.jsonl": lambda rows: "\n".join(map(json.dumps, records(rows))),
    "a.json": lambda rows: json.dumps(records(rows), indent=2),
    "a.parquet": lambda rows: frame(rows).to_parquet(),
    "a.xlsx": lambda rows: workbook(Sheet=[["A title"], [], *rows]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_graph(name, write, contents):
    nodes, edges = write(f"n/{name}", SAVED[name](NODES)), write(f"e/{name}", SAVED[name](EDGES))
    graph = read_graph(nodes, edges, directed=True)
    assert contents(graph) == EXPECTED
    assert graph.edge_counts.rows == 2


@pytest.mark.parametrize(
    "convert",
    [
        frame,
        records,
        lambda rows: frame(rows).convert_dtypes(),
        lambda rows: pa.Table.from_pylist(records(rows)),
    ],
)
def test_tables_in_memory(convert, contents):
    assert contents(read_graph(convert(NODES), convert(EDGES), directed=True)) == EXPECTED


def test_an_index_holds_ids_and_edges_may_be_tuples(contents):
    nodes = frame(NODES).set_index("id").rename_axis(None).astype({"topic": "category"})
    assert contents(read_graph(nodes, list(map(tuple, EDGES[1:])), directed=True)) == EXPECTED


def test_networkx_and_graphml(tmp_path, contents):
    network = nx.DiGraph()
    for node in records(NODES):
        network.add_node(node.pop("id"), **{key: value for key, value in node.items() if value is not None})
    network.add_weighted_edges_from(EDGES[1:])
    nx.write_graphml(network, tmp_path / "a.graphml")
    assert contents(read_graph(network, directed=True)) == EXPECTED
    assert contents(read_graph(tmp_path / "a.graphml", directed=True)) == EXPECTED


def test_a_folder_a_glob_and_an_archive_of_parts(write, tmp_path, contents):
    parts = {
        "part-10.csv": text([row[::-1] for row in NODES[:1] + NODES[3:]]),
        "part-2.csv": text(NODES[:3]),
        "who-cites-whom.csv": text(EDGES),
        "README.txt": "Not a table.",
    }
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in parts.items():
            archive.write(write(f"data/{name}", content), name)
    for source in ("data", "data/*.csv", "all.zip"):
        assert contents(read_graph(tmp_path / source, directed=True)) == EXPECTED


def test_a_workbook_holds_both_tables_and_real_dates(write, contents):
    nodes = [NODES[0], *([*row[:3], date.fromisoformat(row[3]), *row[4:]] for row in NODES[1:])]
    path = write("a.xlsx", workbook(About=[["Hello"], ["World"]], Links=EDGES, Data=nodes))
    assert contents(read_graph(path, directed=True)) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("cp1252", "São Paulo – “señor” Müller"),
        ("cp1252", "Un modèle très élevé à côté"),
        ("cp1252", "It’s £5 a month"),
        ("cp1252", "Kept at 20 °C for 5 €"),
        ("cp1251", "A study of the papers of Иван Петров in large networks"),
        ("cp1250", "Zażółć gęślą jaźń w sieci"),
        ("cp1251", "Статья о графах и нейронных сетях"),
        ("cp932", "グラフと機械学習についての論文です"),
    ],
)
def test_windows_encodings_are_recognised_and_reported(encoding, title, write):
    graph = read_graph(write("a.csv", f"id,title\n1,{title}\n2,plain words\n", encoding))
    assert graph.columns[0].values[0] == title
    assert any(encoding in note for note in graph.notes)


@pytest.mark.parametrize("shift", ["", "x"])
def test_a_long_file_of_two_byte_characters(shift, write):
    title = "グラフと機械学習についての論文です" * 20
    assert (
        read_graph(
            write("a.csv", f"title,n\n{shift}" + f"{title},1\n" * 40, "cp932"), types={"title": "text"}
        )
        .columns[0]
        .values[-1]
        == title
    )


@pytest.mark.parametrize(
    "content",
    [
        "#,title,topic\n1,a b,x\n2,c d,y\n3,e f,x\n",
        "title,topic,\na b,x,1\nc d,y,2\ne f,x,3\n",
        "first,last,topic\na,b,x\nstart,end,y\na,b,x\n",
    ],
)
def test_an_unusual_header_is_not_taken_for_a_title(content, write):
    assert read_graph(write("a.csv", content)).labels.codes.tolist() == [0, 1, 0]


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_row_names_as_r_writes_them(delimiter, write):
    rows = ['"id" "size" "label"', '"1" "a" 3 "x"', '"2" "b" 5 "y"', '"3" "c" 4 "x"']
    graph = read_graph(write("nodes.csv", "\n".join(rows).replace(" ", delimiter)))
    assert graph.ids.tolist() == ["a", "b", "c"] and graph.labels.codes.tolist() == [0, 1, 0]
    assert [(column.name, column.values.tolist()) for column in graph.columns] == [("size", [3, 5, 4])]


def test_the_first_accent_may_come_late_in_a_large_file(write):
    rows = "".join(f"{number},some plain words\n" for number in range(120_000))
    graph = read_graph(write("a.csv", f"id,title\n{rows}x,Müller\n", "cp1252"))
    assert (graph.node_count, graph.columns[0].values[-1]) == (120_001, "Müller")


def test_rows_after_an_irregular_one_are_read_once(write):
    rows = [f"{number},some plain words\n" for number in range(120_000)]
    rows.insert(110_000, "   \n")
    assert read_graph(write("a.csv", "id,title\n" + "".join(rows))).ids.tolist() == list(
        map(str, range(120_000))
    )


def test_a_last_row_called_total_is_data_unless_it_is_the_sum(write):
    rows = "id,staff,sector\nBrick,90,1\nClay,150,2\n"
    assert read_graph(write("a.csv", rows + "Total,100,\n")).ids.tolist() == ["Brick", "Clay", "Total"]
    assert read_graph(write("b.csv", rows + "Total,240,\n")).ids.tolist() == ["Brick", "Clay"]


def test_quotation_marks_in_a_tsv_that_quotes_nothing_are_text(write):
    titles = ['"Echo" in caves', '"Never closed', 'A 5" disk', "Plain words", '"Two" and "three"']
    rows = "".join(f"p{number}\t{title}\tx\t\r\n" for number, title in enumerate(titles))
    assert read_graph(write("a.tsv", "id\ttitle\tlabel\r\n" + rows)).columns[0].values.tolist() == titles


@pytest.mark.parametrize("ids", [['"a"', '"b', "c"], ["a", "b", "c"]])
def test_quotation_marks_in_an_edge_list_belong_to_the_ids_that_have_them(ids, write):
    edges = '"a"\t"b\n"b\tc\n' if ids[0] != "a" else '"a"\t"b"\n"b"\t"c"\n'
    assert read_graph({"id": ids}, write("e.tsv", edges)).edge_count == 2


def test_cells_of_many_lines_are_whole_throughout_a_large_file(write):
    rows = [(f"p{number}", f'One, "two"\n{number}\n' * 40) for number in range(7000)]
    graph = read_graph(write("a.csv", text([("id", "text"), *rows])))
    assert list(zip(graph.ids, graph.columns[0].values, strict=True)) == rows


def test_tabs_win_over_many_commas(write):
    rows = "".join(f"{number}\t{'0,1,' * 1500}{number % 2}\t{number % 3}\n" for number in range(6))
    nodes, edges = (
        write("n.txt", "node_id\tfeature\tlabel\n" + rows),
        write("e.txt", "node_id\tnode_id\n3\t1\n"),
    )
    graph = read_graph(nodes, edges)
    assert (graph.columns[0].values.shape, graph.edge_count) == ((6, 3001), 1)


def test_columns_beyond_the_header_are_left_out_of_a_tsv_and_stop_a_csv(write):
    rows = [["id", "title", "label"], ["a", "x y", "p", 1, 1], ["b", "y z", "q", 2, 2]]
    graph = read_graph(write("a.tsv", text(rows, delimiter="\t")), label="label")
    assert graph.labels.classes == ("p", "q") and any("last 2 columns" in note for note in graph.notes)
    with pytest.raises(InputError, match="row 2: 5 cells, where 3"):
        read_graph(write("a.csv", text(rows)))


@pytest.mark.parametrize("ids", [[31336, 1061, 35, 40], ["p0", "p1", "p2", "p10"]])
@pytest.mark.parametrize("labels", ["abab", "1010"])
def test_a_list_of_labels_needs_no_header(ids, labels, write):
    graph = read_graph(write("a.csv", text(zip(ids, labels, strict=True))))
    assert graph.ids.tolist() == list(map(str, ids))
    assert "".join(graph.labels.classes[code] for code in graph.labels.codes) == labels


def test_any_other_table_without_a_header_is_refused(write):
    rows = [[f"p{number}", f"A title of six words {'x' * number}", "ab"[number % 2]] for number in range(5)]
    with pytest.raises(InputError, match="seems to have no header: its first row, 'p0'"):
        read_graph(write("a.csv", text(rows)))


@pytest.mark.parametrize("header", ["land,2019,2020", ",0,1", "land,w1,w2", "land,2021,2020"])
def test_years_and_positions_are_names(header, write):
    assert read_graph(write("a.csv", f"{header}\nx,5,1\ny,7,2\nz,3,1\n")).node_count == 3


def test_json_ids_keep_their_spelling(write):
    assert read_graph(write("a.jsonl", f'{{"id": {LONG_ID}}}\n{{"id": 7}}\n')).ids.tolist() == [LONG_ID, "7"]
    assert read_graph(write("b.jsonl", '{"id": "2020-01-31"}\n')).ids.tolist() == ["2020-01-31"]


words = st.text(st.sampled_from("ab07 ,;|\t\n\"'é字#"), min_size=1, max_size=12).filter(str.strip)


@given(
    st.lists(st.tuples(words, words), min_size=1, max_size=6, unique_by=lambda row: row[0]),
    st.sampled_from(",;\t"),
)
def test_any_ids_and_texts_survive_a_csv(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.mktemp("any") / "a.csv"
    path.write_bytes(text([("id", "text"), *rows], delimiter=delimiter).encode())
    graph = read_graph(path, types={"text": "text"})
    assert list(zip(graph.ids, graph.columns[0].values, strict=True)) == rows


def test_a_title_as_wide_as_the_table_is_not_its_header(write):
    graph = read_graph(write("a.csv", "Export of May, final\n\nid,text\na,some words\nb,other words\n"))
    assert (graph.ids.tolist(), graph.columns[0].name) == (["a", "b"], "text")


def test_spaces_after_the_delimiter_go_and_those_inside_quotes_stay(write):
    graph = read_graph(write("a.csv", 'id, text\na, "She said, ""no"" twice"\nb,  "x, y z"\n'))
    assert graph.columns[0].values.tolist() == ['She said, "no" twice', "x, y z"]


@pytest.mark.parametrize("delimiter", [",", ", "])
def test_digits_in_a_wide_file_keep_their_rows_and_labels_stay_strings(delimiter, write):
    rows = [[*(f"w{n}" for n in range(100)), "topic"]]
    rows += [["0"] * 99 + [cell, label] for cell, label in [("", "0"), ("12", "1"), ("3", "0")]]
    graph = read_graph(write("a.csv", "\n".join(map(delimiter.join, rows))))
    assert graph.columns[0].values.toarray()[1:, 99].tolist() == [12, 3]
    assert graph.schema.typed(graph.labels.classes).tolist() == ["0", "1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.content", "a\t0\t1\tthéorie générale\nb\t1\t0\tsystèmes\n"),
        ("a.gml", 'graph [\nnode [ id 0 label "théorie générale" ]\nnode [ id 1 label "systèmes" ]\n]\n'),
    ],
)
def test_a_guessed_encoding_is_reported_in_any_format(name, content, write):
    assert any("as cp1252" in note for note in read_graph(write(name, content, "cp1252")).notes)


def test_a_column_called_numpy_does_not_make_a_table_a_tensor():
    graph = read_graph(pd.DataFrame({"numpy": [1, 0, 1], "title": ["a b", "c d", "e f"]}))
    assert [column.name for column in graph.columns] == ["numpy", "title"]


def test_edges_may_be_a_list_of_arrays():
    assert read_graph({"id": ["a", "b", "c"]}, list(np.array([["a", "b"], ["b", "c"]]))).edge_count == 2
