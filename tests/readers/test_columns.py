from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Role, SplitOptions, make_split
from nsl_nodenet.readers import read_graph


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1,5", "1.234,5", "", "n/a"], "number", [1.5, 1234.5, None, None]),
        (["1,234.5", "(2)", "3-", "−4", "$5", "50%", "1 000"], "number", [1234.5, -2, -3, -4, 5, 0.5, 1000]),
        (["Yes", "no", "NO", ""], "boolean", [1, 0, 0, None]),
        (["02134", "02134", "10001", "10001"], "category", ["02134", "02134", "10001", "10001"]),
        (["NA", " EU", "EU", "NA"], "category", ["NA", "EU", "EU", "NA"]),
        (["31/01/2024", "1/2/2024", ""], "date", ["2024-01-31", "2024-02-01", ""]),
        (["1/31/24 2:30 PM", "1/2/24"], "date", ["2024-01-31T14:30:00", "2024-01-02"]),
        (["01.02.2024", "03.02.2024"], "date", ["2024-02-01", "2024-02-03"]),
        (["2024-01-31 09:30 GMT+2", ""], "date", ["2024-01-31T07:30:00", ""]),
        ([date(2024, 1, 2), datetime(2024, 1, 3, 9, 30)], "date", ["2024-01-02", "2024-01-03T09:30:00"]),
        (["31 Jan 2024", "March 2, 1665"], "date", ["2024-01-31", "1665-03-02"]),
        (
            ["2024-01-31T09:30:00+02:00", "2024-02-01T00:00:00Z"],
            "date",
            ["2024-01-31T07:30:00", "2024-02-01"],
        ),
        (["图神经网络的综述", "数据库系统的查询优化"], "text", ["图神经网络的综述", "数据库系统的查询优化"]),
        ([[0.5, 1], [2, 3], None], "matrix", [[0.5, 1], [2, 3], [0, 0]]),
        (["[0.5, 1]", "[2.  3.]", ""], "matrix", [[0.5, 1], [2, 3], [0, 0]]),
        (["2019 2020", "5 1234"], "tokens", ["2019;2020", "5;1234"]),
        ([[[1, 2], [3]], [[5, 6], [7, 8]]], "tokens", ["1, 2;3", "5, 6;7, 8"]),
        ([[4, 17], [9], []], "tokens", ["4;17", "9", ""]),
        ([[4000, 17], [9, 0]], "tokens", ["4000;17", "9;0"]),
        (["['deep nets', 'x']", '["a, b"]'], "tokens", ["deep nets;x", "a, b"]),
        (["a;b", "b", "c; a"], "tokens", ["a;b", "b", "c;a"]),
        (
            ["Hull, J.;Drake, S.", "Drake, S.", "Ng, A."],
            "tokens",
            ["Hull, J.;Drake, S.", "Drake, S.", "Ng, A."],
        ),
        ([[900, 0, 3], [0, 7, 0]], "matrix", [[900, 0, 3], [0, 7, 0]]),
        (
            [["Query plans on flash storage"], [], ["On the theory of joins"]],
            "text",
            ["Query plans on flash storage", "", "On the theory of joins"],
        ),
        ([["ai"], ["db"], []], "tokens", ["ai", "db", ""]),
        (
            ["2024-01-31 20:00 EST", "Wed, 31 Jan 2024 20:00:00 JST", "2024-01-31 20:00 CET"],
            "date",
            ["2024-02-01T01:00:00", "2024-01-31T11:00:00", "2024-01-31T19:00:00"],
        ),
    ],
)
def test_kinds_and_values(cells, kind, values, contents):
    assert contents(read_graph({"x": cells}))["columns"] == {"x": (kind, values)}


def test_an_ambiguous_cell_asks_unless_a_flag_or_another_column_tells(contents):
    for cells, flag, other, given, expected in [
        (["1,234", "5"], "decimal=", ["0,5", "2"], {"decimal": ","}, pytest.approx([1.234, 5])),
        (
            ["01/02/2024", "03/02/2024"],
            "date_order=",
            ["1/31/2024", ""],
            {"date_order": "mdy"},
            ["2024-01-02", "2024-03-02"],
        ),
    ]:
        with pytest.raises(InputError, match=f"row 0, column 'x'.*{flag}"):
            read_graph({"x": cells})
        assert contents(read_graph({"x": cells, "z": other}))["columns"]["x"][1] == expected
        assert contents(read_graph({"x": cells}, **given))["columns"]["x"][1] == expected


def test_a_point_groups_thousands_only_beside_decimal_commas():
    assert read_graph({"x": ["1.500", "35"]}).columns[0].values.tolist() == [1.5, 35]
    assert read_graph({"x": ["1.500", "35"], "z": ["0,5", "2"]}).columns[0].values.tolist() == [1500, 35]


def test_a_point_may_group_thousands_in_a_semicolon_file(write):
    path = write("a.csv", "id;x\na;1.200\nb;35\n")
    with pytest.raises(InputError, match="decimal=','"):
        read_graph(path)
    assert read_graph(path, decimal=",").columns[0].values.tolist() == [1200, 35]


def test_ids_constants_and_copies_of_the_label_are_not_features():
    codes = np.arange(30) % 3
    table = pd.DataFrame(
        {
            "id": np.arange(30) + 100,
            "label": np.array(["ai", "db", "hci"])[codes],
            "doi": [f"10.1/{n}" for n in range(30)],
            "Unnamed: 0": range(30),
            "source": "arxiv",
            "nothing": None,
            "shouted": np.array(["AI", "DB", "HCI"])[codes],
            "code": codes * 10,
            "is_db": codes == 1,
            "pages": np.arange(30) % 7,
            "venue_id": np.arange(30) % 4,
        }
    )
    table.loc[:3, "label"] = None
    kinds = {column.name: column.kind for column in read_graph(table).columns}
    assert kinds == {"pages": "number", "venue_id": "category"}
    chosen = read_graph(table, types={"DOI": "text"}, ignore=["pages,venue_id"])
    assert [(column.name, column.kind) for column in chosen.columns] == [("doi", "text")]


def test_labels_given_as_values_leave_no_copy_among_the_features():
    table = pd.DataFrame({"pages": np.arange(30) % 7, "topic": ["ai", "db", "hci"] * 10})
    for label in table["topic"], pd.get_dummies(table["topic"]):
        graph = read_graph(table, label=label)
        assert [column.name for column in graph.columns] == ["pages"]
        assert graph.labels.classes == ("ai", "db", "hci")


def test_copies_of_the_label_are_found_in_sorted_and_partly_labelled_rows():
    codes = np.arange(12_000) // 6000
    table = pd.DataFrame({"label": np.array(["ai", "db"])[codes], "code": codes + 5, "is_db": codes * 1.0})
    table.loc[:3, ["label", "is_db"]] = None
    assert read_graph(table).columns == ()


@pytest.mark.parametrize("density", [0.05, 1])
def test_a_wide_table_loses_a_coded_copy_of_the_label(density):
    codes = np.arange(60) % 3
    table = pd.DataFrame(sparse.random_array((60, 100), density=density, rng=0).toarray()).add_prefix("w")
    table = table.assign(code=codes, label=np.array(["ai", "db", "hci"])[codes])
    assert read_graph(table).columns[0].parts == tuple(f"w{n}" for n in range(100))
    assert read_graph(table, types={"code": "number"}).columns[0].parts[-1] == "code"


def test_eight_digits_in_a_column_of_dates_are_a_date():
    assert read_graph({"date": [20240131, 20231201]}).columns[0].values.tolist() == [
        "2024-01-31",
        "2023-12-01",
    ]


@pytest.mark.parametrize("dtype", [int, float, bool])
def test_many_numeric_columns_become_one_sparse_matrix(dtype, tmp_path):
    words = (np.random.default_rng(0).random((40, 120)) < 0.05).astype(dtype)
    table = pd.DataFrame(words).add_prefix("w").assign(label=["a", "b"] * 20, is_a=[1, 0] * 20)
    table.to_csv(tmp_path / "wide.csv")
    (column,) = read_graph(tmp_path / "wide.csv").columns
    assert column.parts == tuple(f"w{n}" for n in range(120))
    assert np.array_equal(column.values.toarray(), words)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([10, 2, None, -1], [["10"], ["2"], [], ["-1"]]),
        (["01", "2", ""], [["01"], ["2"], []]),
        (["Theory", " Theory", "theory.", "a", "A"], [["Theory"]] * 3 + [["a"], ["A"]]),
        (["a;b", "b", ""], [["a", "b"], ["b"], []]),
        (["a, b", "b", "a"], [["a", "b"], ["b"], ["a"]]),
        (["Physics, Applied", "Physics, Nuclear"], [["Physics, Applied"], ["Physics, Nuclear"]]),
        (
            ["A, Old", "B, Old", "A, New", "B, New", "A"],
            [["A, Old"], ["B, Old"], ["A, New"], ["B, New"], ["A"]],
        ),
        (["A, Old; B", "B", "A, Old"], [["A, Old", "B"], ["B"], ["A, Old"]]),
        (["a,b", "b,c", "a,c"], [["a", "b"], ["b", "c"], ["a", "c"]]),
        (["[0, 10]", "[10, 20]", "[20, 30]"], [["[0, 10]"], ["[10, 20]"], ["[20, 30]"]]),
        (["[0, 10]", "(10, 20]", "more"], [["[0, 10]"], ["(10, 20]"], ["more"]]),
        (["[Nice, France]", "[Bath, England]"], [["[Nice, France]"], ["[Bath, England]"]]),
        (["[1, 3]", "[2, 3]", "[1, 2]"], [["1", "3"], ["2", "3"], ["1", "2"]]),
        (["mPa", "mPa", "mPa", "MPa"], [["mPa"], ["mPa"], ["mPa"], ["MPa"]]),
        (["Polish", "polish"], [["Polish"], ["polish"]]),
        (["1", "1.0", "1", "2"], [["1"], ["1"], ["1"], ["2"]]),
        ([["a", "b"], [], ["b"]], [["a", "b"], [], ["b"]]),
        ([[0, 1, 0], [1, 0, 0], None], [["1"], ["0"], []]),
        (["[0. 1. 1.]", "[1. 0. 0.]"], [["1", "2"], ["0"]]),
        ([[0, 1], [1], [0]], [["0", "1"], ["1"], ["0"]]),
        (["[removed]", "kept"], [["[removed]"], ["kept"]]),
        (["[a]", "[b]", ""], [["a"], ["b"], []]),
        (["a", pd.NA, 1], [["a"], [], ["1"]]),
        (["['a', 'b']", "[]", "['b']"], [["a", "b"], [], ["b"]]),
    ],
)
def test_labels(cells, labels, contents):
    graph = read_graph({"c": cells}, label="c")
    assert contents(graph)["labels"] == labels
    assert graph.labels.multi == any(len(names) > 1 for names in labels)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([10, 2, 10]),
        np.array([0.5, 10.0, 2.0]),
        np.array([True, False, True]),
        np.array(["07", "7", "7"]),
    ],
)
def test_labels_come_back_in_their_own_type(labels):
    sources = [(np.eye(3), labels), (np.eye(3), labels.tolist()), (pd.DataFrame({"y": labels}), "y")]
    for graph in (read_graph(source, label=label) for source, label in sources):
        classes = graph.schema.typed(graph.labels.classes)
        assert classes.tolist() == sorted(set(labels.tolist()), key=lambda one: (float(one), str(one)))
        assert list(map(repr, classes[graph.labels.codes].tolist())) == list(map(repr, labels.tolist()))


@pytest.mark.parametrize(
    ("usual", "odd"),
    [(["1", "2"], "3-4"), (["1", "2"], "82,148"), (["2024-01-31", "2023-05-06"], "in press")],
)
def test_an_odd_cell_counts_as_empty_and_is_named(usual, odd, contents):
    graph = read_graph({"x": [*usual * 15, odd]})
    *values, last = contents(graph)["columns"]["x"][1]
    assert all(values) and not last
    assert any(f"{odd!r} (the node table, row 30)" in note for note in graph.notes)


def test_a_time_zone_with_several_meanings_stops():
    with pytest.raises(InputError, match=r"row 1, column 'x': IST does not name one time zone"):
        read_graph({"x": ["2024-01-31 20:00 EST", "2024-01-31 20:00 IST"]})


def test_two_rows_of_three_whole_numbers_are_not_taken_for_weighted_edges():
    with pytest.raises(InputError, match="three edges, or two edges with weights"):
        read_graph({"id": [0, 1, 2, 3]}, np.array([[0, 1, 2], [1, 2, 3]]))
    assert read_graph({"id": [0, 1, 2, 3]}, np.array([[0, 1, 0.5], [1, 2, 3]])).edge_count == 2


def test_a_column_per_class(contents):
    graph = read_graph({"a": [1, 1, 0], "b": [1, 0, 0], "x": [1, 2, 3]}, label="a,b")
    assert contents(graph)["labels"] == [["a", "b"], ["a"], []]
    assert [column.name for column in graph.columns] == ["x"]


def test_a_split_column_of_words():
    table = {"split": ["Train", "training", "dev", "TEST", "new", ""], "label": list("ababab")}
    graph = read_graph(table)
    expected = [Role.TRAIN, Role.TRAIN, Role.VALIDATION, Role.TEST, Role.NEW, Role.UNLABELLED]
    assert make_split(graph, SplitOptions()).roles.tolist() == expected
    assert graph.columns == ()
    with pytest.raises(InputError, match=r"row 1, column 'part': 'trian'"):
        read_graph({"part": ["train", "trian"]}, split_column="part")


@pytest.mark.parametrize(
    "times", [[f"{day}/01/2024" for day in range(20, 10, -1)], list(range(2020, 2010, -1))]
)
def test_a_split_by_time_holds_out_the_newest(times):
    graph = read_graph({"when": times, "label": list("ab") * 5}, split_column="when")
    roles = make_split(graph, SplitOptions(validation_size=0)).roles
    assert roles.tolist() == [Role.NEW, Role.TEST] + [Role.TRAIN] * 8
    assert graph.columns == ()


@pytest.mark.parametrize(
    ("label", "classes"),
    [
        (pd.Categorical([7, None, 2]), [2, 7]),
        (pd.Series([7, None, 2], dtype="Int64"), [2, 7]),
        (sparse.csr_array([[7], [-1], [2]]), [2, 7]),
        ([True, -1, False], [False, True]),
    ],
)
def test_labels_with_gaps_keep_their_type(label, classes):
    graph = read_graph(np.eye(3), label=label)
    assert repr(graph.schema.typed(graph.labels.classes).tolist()) == repr(classes)
    assert graph.labels.codes.tolist() == [1, -1, 0]


@pytest.mark.parametrize("label", [{"a": "x", "b": "y"}, {"x", "y"}])
def test_labels_without_an_order_of_rows_are_refused(label):
    with pytest.raises(InputError, match="in the order of the rows"):
        read_graph({"id": ["a", "b"]}, label=label)


def test_nobody_is_invited_to_make_the_references_a_feature():
    table = {"id": ["a", "b", "c"], "n": [1, 2, 3], "references": ["b;c", "c", ""]}
    assert "Not features: 'references' (links)." in read_graph(table).notes
