"""What the held-out nodes show: confusions, precision against coverage, calibration, and who is got right."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.api.held_out import SITUATIONS, HeldOut
from nsl_nodenet.api.report.charts import Axis, Chart, Series, colour
from nsl_nodenet.metrics import reliability
from nsl_nodenet.serving.decisions import Decisions

COLOURS = {"new": colour(0), "in_graph": colour(1), "new_linked": colour(2)}
_DEGREE_BANDS = {0: "0", 1: "1", 2: "2", 3: "3–4", 5: "5–9", 10: "10–29", 30: "30+"}
_MOST_IN_MATRIX = 12
_FEWEST_PER_DOT = 5
_MOST_YEARS, _MOST_TICKS = 30, 8


class Confusion(NamedTuple):
    """counts[true, predicted]. If `folded`, the last row and column stand for all further classes."""

    names: list[str]
    counts: np.ndarray
    folded: bool


def confusion(test: HeldOut, classes: tuple[str, ...], by_size: np.ndarray) -> Confusion:
    """For one label per node. `by_size` lists the classes' positions, largest class first."""
    met = by_size[(test.truth | test.decided).any(axis=0)[by_size]]
    places = np.zeros(len(classes), int)
    places[met] = np.minimum(np.arange(len(met)), _MOST_IN_MATRIX)
    names = [classes[code] for code in met]
    if folded := len(met) > _MOST_IN_MATRIX + 1:
        names[_MOST_IN_MATRIX:] = [f"{len(met) - _MOST_IN_MATRIX:,} others"]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (places[test.truth.argmax(axis=1)], places[test.decided.argmax(axis=1)]), 1)
    return Confusion(names, counts, folded)


def decision_counts(test: HeldOut) -> np.ndarray:
    """For several labels per node, [classes, 3]: found, missed and wrongly given."""
    kinds = test.decided & test.truth, ~test.decided & test.truth, test.decided & ~test.truth
    return np.stack([kind.sum(axis=0) for kind in kinds], axis=1)


def precision_chart(decisions: Decisions) -> Chart | None:
    """The tables that a precision target is looked up in."""
    series = [
        Series(title, COLOURS[name], np.array(table.coverage), np.array(table.precision))
        for name, title in SITUATIONS.items()
        if (table := decisions.tables.get(name)) and table.coverage
    ]
    if not series:
        return None
    precision = Axis.of_shares("precision", min(each.ys.min() for each in series))
    return Chart("Precision against coverage", Axis.of_shares("documents labelled"), precision, series)


def calibration_chart(tests: Mapping[str, HeldOut]) -> Chart:
    series = []
    for name, test in tests.items():
        sizes, confidence, accuracy = reliability(test.probabilities, test.truth, test.scores.multi)
        series.append(_dots(name, confidence, accuracy, sizes))
    x, y = Axis.of_shares("confidence"), Axis.of_shares("accuracy")
    return Chart("Calibration", x, y, series, diagonal=True)


def degree_chart(tests: Mapping[str, HeldOut], adjacency: sparse.csr_array) -> Chart:
    bands = np.digitize(np.diff(adjacency.indptr), list(_DEGREE_BANDS)) - 1
    return _chart_by_group(tests, bands, list(_DEGREE_BANDS.values()), "links of the node")


def year_chart(tests: Mapping[str, HeldOut], times: np.ndarray | None) -> Chart | None:
    """None unless held-out documents have a calendar year. Other numbers only put nodes in order."""
    if times is None:
        return None
    years = np.floor(times)
    tested = np.concatenate([years[test.rows] for test in tests.values()])
    if not len(tested := tested[~np.isnan(tested)]) or not 1000 <= tested.min() <= tested.max() < 3000:
        return None
    first = int(max(tested.min(), tested.max() - _MOST_YEARS))
    names = [str(year) for year in range(first, int(tested.max()) + 1)]
    names[0] = f"≤{first}" if first > tested.min() else names[0]
    groups = np.where(np.isnan(years), -1, np.maximum(years - first, 0)).astype(int)
    return _chart_by_group(tests, groups, names, "year")


def _chart_by_group(
    tests: Mapping[str, HeldOut], groups: np.ndarray, names: Sequence[str], title: str
) -> Chart:
    """`groups` has each node's position in `names`, or -1. With one label per node, F1 is the accuracy."""
    series = []
    for name, test in tests.items():
        if (grouped := groups[test.rows] >= 0).any():
            decided, truth = test.decided[grouped], test.truth[grouped]
            filled, members, sizes = np.unique(
                groups[test.rows][grouped], return_inverse=True, return_counts=True
            )
            hits = np.bincount(members, (decided & truth).sum(axis=1))
            f1 = 2 * hits / np.bincount(members, decided.sum(axis=1) + truth.sum(axis=1))
            series.append(_dots(name, filled, f1, sizes))
    shown = np.concatenate([each.xs for each in series])
    low, high = shown.min(), shown.max()
    ticks = [(place, names[place]) for place in range(high, low - 1, -((high - low) // _MOST_TICKS + 1))]
    measure = "micro-F1" if next(iter(tests.values())).scores.multi else "accuracy"
    return Chart(
        f"Accuracy by {title}", Axis(title, low - 0.5, high + 0.5, ticks), Axis.of_shares(measure), series
    )


def _dots(situation: str, xs: np.ndarray, accuracies: np.ndarray, sizes: np.ndarray) -> Series:
    """Larger dots for more nodes, and none for a handful, whose accuracy is mostly chance."""
    kept = sizes >= min(_FEWEST_PER_DOT, sizes.max())
    radii = np.round(2 + 4 * np.sqrt(sizes[kept] / sizes.max()), 1)
    return Series(SITUATIONS[situation], COLOURS[situation], xs[kept], accuracies[kept], radii)
