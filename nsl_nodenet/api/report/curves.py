"""The loss curves of the network that is exported."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nsl_nodenet.api.report.charts import Axis, Chart, Series, colour

_MOST_POINTS = 300


def exported_curves(history: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Without the teachers and the strengths that lost, and with steps counted on from run to run."""
    runs = history["run"]
    lost = runs.str.contains(", alpha ") & ~runs.str.endswith(f", alpha {alpha:g}")
    kept = history[~runs.str.startswith("teacher") & ~lost]
    lengths = kept.groupby("number")["step"].max()
    return kept.assign(step=kept["step"] + kept["number"].map(lengths.cumsum() - lengths))


def loss_charts(curves: pd.DataFrame) -> list[Chart]:
    """The supervised terms, and the graph term unless it was off."""
    terms = {str(term): points for term, points in curves.groupby("term", sort=False)}
    graph = terms.pop("graph")
    breaks = curves.groupby("number")["step"].max().tolist()[:-1]
    charts = [loss_chart("Supervised loss", terms, breaks)]
    if graph["loss"].any():
        charts.append(loss_chart("Graph loss", {"graph": graph}, breaks))
    return charts


def loss_chart(title: str, curves: Mapping[str, pd.DataFrame], breaks: list[int]) -> Chart:
    series = []
    for position, (name, points) in enumerate(curves.items()):
        stretches = np.arange(len(points)) // -(-len(points) // _MOST_POINTS)
        steps, losses = points[["step", "loss"]].groupby(stretches).mean().to_numpy().T
        series.append(Series(name, colour(position), steps, losses))
    steps = Axis.from_zero("step", max(each.xs.max() for each in series), least_step=1)
    return Chart(
        title, steps, Axis.from_zero("loss", max(each.ys.max() for each in series)), series, breaks=breaks
    )
