"""Plots for notebooks, drawn like those of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nsl_nodenet.api.report.charts import Axis, Chart, Series, colour
from nsl_nodenet.api.report.curves import loss_chart
from nsl_nodenet.api.report.held_out import TITLES
from nsl_nodenet.api.report.rendering import render

if TYPE_CHECKING:
    from nsl_nodenet.api.comparison_table import Comparison
    from nsl_nodenet.api.nodenet import NodeNet


@dataclass(frozen=True, repr=False)
class Plot:
    charts: Sequence[Chart]

    def _repr_html_(self) -> str:
        return render("plot.html", charts=self.charts)

    def __repr__(self) -> str:
        return f"<plot for a notebook: {', '.join(chart.title for chart in self.charts)}>"


def plot_losses(models: Mapping[str, "NodeNet"]) -> Plot:
    """A chart for each loss term, with a line for each named model that has that term."""
    terms: dict[str, dict] = {}
    for name, model in models.items():
        for term, points in model.curves_.groupby("term", sort=False):
            terms.setdefault(f"{term} loss".capitalize(), {})[name] = points
    return Plot([loss_chart(title, curves, []) for title, curves in terms.items()])


def plot_comparison(comparison: "Comparison") -> Plot:
    """A dot for each method, seed and kind of node."""
    methods, series = comparison.methods, []
    for position, (nodes, title) in enumerate(TITLES.items()):
        accuracies = [comparison.accuracies(method, nodes) for method in methods]
        if len(ys := np.concatenate(accuracies)):
            xs = np.repeat(np.arange(len(methods)), list(map(len, accuracies))) + 0.16 * (position - 0.5)
            series.append(Series(title, colour(position), xs, ys, np.full(len(xs), 4), joined=False))
    x, y = Axis.of_names("method", methods), Axis.of_shares("accuracy")
    return Plot([Chart("Accuracy by method", x, y, series, width=max(420, 75 * len(methods)))])
