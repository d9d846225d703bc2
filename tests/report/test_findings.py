from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from nsl_nodenet.api.report import held_out
from nsl_nodenet.api.report.charts import Axis
from nsl_nodenet.api.report.curves import exported_curves
from nsl_nodenet.api.report.doubts import doubtful_labels
from nsl_nodenet.api.report.sample import Sample
from nsl_nodenet.api.results import HeldOut
from nsl_nodenet.graph import Labels
from nsl_nodenet.readers.demo import demo_graph

TEST = HeldOut(
    np.arange(3), np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7]]), np.eye(2, dtype=bool)[[0, 0, 1]], None
)


def test_confusion_has_true_classes_in_rows_largest_first():
    found = held_out.confusion(TEST, ("a", "b"), by_size=np.array([1, 0]))
    assert found.names == ["b", "a"]
    assert found.counts.tolist() == [[1, 0], [1, 1]]


def test_decisions_are_found_missed_and_wrongly_given():
    assert held_out.decision_counts(TEST).tolist() == [[1, 1, 0], [1, 0, 1]]


def test_accuracy_by_degree():
    adjacency = sparse.csr_array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    chart = held_out.degree_chart({"new": TEST}, adjacency, multi=False)
    (series,) = chart.series
    assert (chart.x.ticks, series.xs.tolist(), series.ys.tolist()) == ([(0, "1")], [0], [0.5])


def test_an_axis_ends_on_a_round_number():
    assert [name for _, name in Axis.from_zero("loss", 0.33).ticks] == ["0", "0.1", "0.2", "0.3", "0.4"]
    assert Axis.from_zero("loss", 0).high > 0


def test_curves_follow_the_exported_network():
    runs = ["teacher: content", "student", "student, alpha 0", "student, alpha 0.3", "student, final"]
    points = [(run, number, "graph", step, number) for number, run in enumerate(runs) for step in (1, 2)]
    curves = exported_curves(pd.DataFrame(points, columns=["run", "number", "term", "step", "loss"]), 0.3)
    assert curves["step"].tolist() == [1, 2, 3, 4, 5, 6]
    assert curves["loss"].tolist() == [1, 1, 3, 3, 4, 4]


def test_doubts_are_mostly_the_labels_that_were_changed():
    graph = demo_graph()
    rows, codes = np.flatnonzero(graph.labels.known), graph.labels.codes.copy()
    changed = rows[::30]
    codes[changed] = (codes[changed] + 1) % 6
    graph = replace(graph, labels=Labels.from_codes(codes, graph.labels.classes))
    sample = Sample(rows, (), graph.columns[0].values[rows], graph.labels.membership[rows].toarray())
    right = np.isin([int(doubt.id) for doubt in doubtful_labels(sample, graph)], changed)
    assert right.mean() > 0.9
    assert right.sum() > len(changed) / 3
