from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy import sparse

from nsl_nodenet.api.held_out import HeldOut
from nsl_nodenet.api.history import exported_curves, history_of
from nsl_nodenet.api.report import accuracy
from nsl_nodenet.api.report.charts import Axis
from nsl_nodenet.api.report.doubts import doubtful_labels
from nsl_nodenet.graph import Labels
from nsl_nodenet.metrics import score
from nsl_nodenet.readers.demo import demo_graph

PROBABILITIES, TRUTH = np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7]]), np.eye(2, dtype=bool)[[0, 0, 1]]
TEST = HeldOut(
    np.arange(3), PROBABILITIES, PROBABILITIES > 0.5, TRUTH, score(PROBABILITIES, TRUTH, "ab", False)
)


def test_confusion_has_true_classes_in_rows_largest_first():
    found = accuracy.confusion(TEST, ("a", "b"), by_size=np.array([1, 0]))
    assert found.names == ["b", "a"]
    assert found.counts.tolist() == [[1, 0], [1, 1]]


def test_decisions_are_found_missed_and_wrongly_given():
    assert accuracy.decision_counts(TEST).tolist() == [[1, 1, 0], [1, 0, 1]]


def test_accuracy_by_degree():
    adjacency = sparse.csr_array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    chart = accuracy.degree_chart({"new": TEST}, adjacency)
    (series,) = chart.series
    assert (chart.x.ticks, series.xs.tolist(), series.ys.tolist()) == ([(1, "1")], [1], [0.5])


def test_accuracy_by_year_is_for_calendar_years_only():
    chart = accuracy.year_chart({"new": TEST}, np.array([2001.2, 2001.9, np.nan]))
    assert (chart.x.ticks, chart.series[0].ys.tolist()) == ([(0, "2001")], [0.5])
    assert accuracy.year_chart({"new": TEST}, np.array([1.0, 2, 3])) is None


def test_an_axis_ends_on_a_round_number():
    assert [name for _, name in Axis.from_zero("loss", 0.33).ticks] == ["0", "0.1", "0.2", "0.3", "0.4"]
    assert Axis.from_zero("loss", 0).high > 0


def test_curves_follow_the_exported_network():
    kinds = [("teacher", True), ("network", True), ("network", False), ("network", True), ("network", True)]
    runs = [
        SimpleNamespace(name="", number=at, role=role, kept=kept, curves={"graph": [[1, at], [2, at]]})
        for at, (role, kept) in enumerate(kinds)
    ]
    curves = exported_curves(history_of(runs))
    assert curves["step"].tolist() == [1, 2, 3, 4, 5, 6]
    assert curves["loss"].tolist() == [1, 1, 3, 3, 4, 4]


def test_a_rare_second_label_is_not_doubted_for_being_rare():
    graph = demo_graph()
    rows = np.flatnonzero(graph.labels.known)
    tags = [[f"c{code}", f"rare{row % 100}"] * bool(code >= 0) for row, code in enumerate(graph.labels.codes)]
    tagged = replace(graph, labels=Labels.from_sets(tags))
    assert len(doubtful_labels(tagged, rows, graph.columns[0].values[rows])) < len(rows) / 20


def test_doubts_are_mostly_the_labels_that_were_changed():
    graph = demo_graph()
    rows, codes = np.flatnonzero(graph.labels.known), graph.labels.codes.copy()
    changed = rows[::30]
    codes[changed] = (codes[changed] + 1) % 6
    graph = replace(graph, labels=Labels.from_codes(codes, graph.labels.classes))
    doubts = doubtful_labels(graph, rows, graph.columns[0].values[rows])
    right = np.isin(list(map(int, doubts["id"].to_pylist())), changed)
    assert right.mean() > 0.9
    assert right.sum() > len(changed) / 3
