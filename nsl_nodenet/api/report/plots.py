"""Loss curves for the report, and plots in the same style for notebooks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nsl_nodenet.api.held_out import SITUATIONS
from nsl_nodenet.api.report.accuracy import COLOURS
from nsl_nodenet.api.report.charts import Axis, Chart, Series, colour, render

if TYPE_CHECKING:
    from nsl_nodenet.api.comparison_table import Comparison
    from nsl_nodenet.api.nodenet import NodeNet

_MOST_POINTS = 300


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
    return Plot([_loss_chart(title, curves, []) for title, curves in terms.items()])


def plot_comparison(comparison: "Comparison") -> Plot:
    """A dot for each method, seed and situation."""
    methods, series = comparison.methods, []
    for position, (name, title) in enumerate(SITUATIONS.items()):
        accuracies = [comparison.accuracies(method, name) for method in methods]
        if len(ys := np.concatenate(accuracies)):
            xs = np.repeat(np.arange(len(methods)), list(map(len, accuracies))) + 0.16 * (position - 1)
            series.append(Series(title, COLOURS[name], xs, ys, np.full(len(xs), 4), joined=False))
    x, y = (
        Axis("method", -0.5, len(methods) - 0.5, list(enumerate(methods))),
        Axis.of_shares(comparison.measure),
    )
    return Plot([Chart("Accuracy by method", x, y, series, width=max(420, 90 * len(methods)))])


def loss_charts(curves: pd.DataFrame) -> list[Chart]:
    """The supervised terms, and the graph term unless it was off."""
    terms = {str(term): points for term, points in curves.groupby("term", sort=False)}
    graph = terms.pop("graph", None)
    breaks = curves.groupby("number")["step"].max().tolist()[:-1]
    charts = [_loss_chart("Supervised loss", terms, breaks)]
    if graph is not None and graph["loss"].any():
        charts.append(_loss_chart("Graph loss", {"graph": graph}, breaks))
    return charts


def _loss_chart(title: str, curves: Mapping[str, pd.DataFrame], breaks: list[int]) -> Chart:
    series = []
    for position, (name, points) in enumerate(curves.items()):
        stretches = np.arange(len(points)) // -(-len(points) // _MOST_POINTS)
        steps, losses = points[["step", "loss"]].groupby(stretches).mean().to_numpy().T
        series.append(Series(name, colour(position), steps, losses))
    x = Axis.from_zero("step", max(each.xs.max() for each in series), least_step=1)
    y = Axis.from_zero("loss", max(each.ys.max() for each in series))
    return Chart(title, x, y, series, breaks=breaks)
