"""What the held-out nodes show: confusions, calibration and accuracy by degree."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.api.report.charts import Axis, Chart, Series, colour
from nsl_nodenet.api.results import HeldOut
from nsl_nodenet.metrics import decide, reliability

TITLES = {"new": "new nodes", "in_graph": "in-graph nodes"}
_COLOURS = {name: colour(position) for position, name in enumerate(TITLES)}
_DEGREE_BANDS = {0: "0", 1: "1", 2: "2", 3: "3–4", 5: "5–9", 10: "10–29", 30: "30+"}
_MOST_IN_MATRIX = 12
_FEWEST_PER_DOT = 5


class Confusion(NamedTuple):
    """counts[true, predicted]. If `folded`, the last row and column stand for all further classes."""

    names: list[str]
    counts: np.ndarray
    folded: bool


def confusion(test: HeldOut, classes: tuple[str, ...], by_size: np.ndarray) -> Confusion:
    """For one label per node. `by_size` lists the classes' positions, largest class first."""
    places = np.minimum(np.argsort(by_size), _MOST_IN_MATRIX)
    names = [classes[code] for code in by_size]
    if folded := len(classes) > _MOST_IN_MATRIX + 1:
        names[_MOST_IN_MATRIX:] = [f"{len(classes) - _MOST_IN_MATRIX:,} others"]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (places[test.truth.argmax(axis=1)], places[test.probabilities.argmax(axis=1)]), 1)
    return Confusion(names, counts, folded)


def decision_counts(test: HeldOut) -> np.ndarray:
    """For several labels per node, [classes, 3]: found, missed and wrongly given."""
    decided = decide(test.probabilities, multi=True)
    kinds = decided & test.truth, ~decided & test.truth, decided & ~test.truth
    return np.stack([kind.sum(axis=0) for kind in kinds], axis=1)


def _accuracies(nodes: str, xs: np.ndarray, accuracies: np.ndarray, sizes: np.ndarray) -> Series:
    """Larger dots for more nodes, and none for a handful, whose accuracy is mostly chance."""
    kept = sizes >= min(_FEWEST_PER_DOT, sizes.max())
    radii = np.round(2 + 5 * np.sqrt(sizes[kept] / sizes.max()), 1)
    return Series(TITLES[nodes], _COLOURS[nodes], xs[kept], accuracies[kept], radii)


def calibration_chart(tests: Mapping[str, HeldOut], multi: bool) -> Chart:
    series = []
    for name, test in tests.items():
        sizes, confidence, accuracy = reliability(test.probabilities, test.truth, multi)
        series.append(_accuracies(name, confidence, accuracy, sizes))
    return Chart(
        "Calibration", Axis.of_shares("confidence"), Axis.of_shares("accuracy"), series, diagonal=True
    )


def degree_chart(tests: Mapping[str, HeldOut], adjacency: sparse.csr_array, multi: bool) -> Chart:
    series = []
    for name, test in tests.items():
        degrees = adjacency.indptr[test.rows + 1] - adjacency.indptr[test.rows]
        bands = np.digitize(degrees, list(_DEGREE_BANDS)) - 1
        right = (decide(test.probabilities, multi) == test.truth).all(axis=1)
        filled, sizes = np.unique(bands, return_counts=True)
        accuracy = np.bincount(bands, right)[filled] / sizes
        series.append(_accuracies(name, filled, accuracy, sizes))
    shown = np.concatenate([each.xs for each in series])
    links = Axis.of_names("links from the node", list(_DEGREE_BANDS.values())[shown.min() : shown.max() + 1])
    series = [each._replace(xs=each.xs - shown.min()) for each in series]
    return Chart("Accuracy by degree", links, Axis.of_shares("accuracy"), series)
