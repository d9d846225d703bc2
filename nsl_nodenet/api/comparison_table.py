"""The outcome of `compare`: a table, paired differences and a verdict."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from nsl_nodenet.api.held_out import SITUATIONS
from nsl_nodenet.api.methods import GNNS, WITHOUT_GRAPH
from nsl_nodenet.metrics import Scores

_NODES = {"in_graph": "in-graph nodes", "new_linked": "new nodes with links", "new": "new nodes"}


class Trial(NamedTuple):
    method: str
    seed: int
    fit_seconds: float
    scores: dict[str, Scores | None]


class Gain(NamedTuple):
    """A mean difference in accuracy over paired seeds, and its 95% interval if there are several."""

    mean: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        points = f"{100 * self.mean:+.1f} points"
        if self.low is None or self.high is None:
            return points
        return f"{points} (95% interval {100 * self.low:+.1f} to {100 * self.high:+.1f})"


@dataclass(frozen=True, repr=False)
class Comparison:
    """With `multi`, each "accuracy" here is a micro-F1."""

    name: str
    trials: tuple[Trial, ...]
    multi: bool = False

    @property
    def measure(self) -> str:
        return "micro-F1" if self.multi else "accuracy"

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(trial.method for trial in self.trials))

    def accuracies(self, method: str, nodes: str) -> np.ndarray:
        """One for each seed, on "in_graph", "new_linked" or "new" nodes; empty if the method has none."""
        scores = (trial.scores[nodes] for trial in self.trials if trial.method == method)
        return np.array([each.micro_f1 for each in scores if each])

    def _by_seed(self, method: str, nodes: str) -> pd.Series:
        """A model that takes no links answers a linked document from its content."""
        fallback = "new" if nodes == "new_linked" else nodes
        scores = {t.seed: t.scores[nodes] or t.scores[fallback] for t in self.trials if t.method == method}
        return pd.Series({seed: each.micro_f1 for seed, each in scores.items() if each}, dtype=float)

    def gain(self, method: str, over: str, nodes: str) -> Gain:
        differences = (self._by_seed(method, nodes) - self._by_seed(over, nodes)).dropna()
        mean = float(differences.mean())
        if len(differences) < 2:
            return Gain(mean, None, None)
        margin = float(stats.t.ppf(0.975, len(differences) - 1) * differences.sem())
        return Gain(mean, mean - margin, mean + margin)

    def table(self) -> pd.DataFrame:
        """A row per method. Accuracies are fractions, and spreads are standard deviations over seeds."""
        rows = {}
        for method in self.methods:
            row: dict[str, Any] = {}
            for nodes in SITUATIONS:
                accuracies = pd.Series(self.accuracies(method, nodes), dtype=float)
                row |= {nodes: accuracies.mean(), f"{nodes}_spread": accuracies.std()}
            seconds = np.mean([trial.fit_seconds for trial in self.trials if trial.method == method])
            rows[method] = row | {"fit_seconds": seconds, "needs_graph": method in GNNS}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def verdicts(self) -> dict[str, dict[str, Any]]:
        """For each kind of node, `auto` against the best method that never sees the graph."""
        rivals = [method for method in WITHOUT_GRAPH if method in self.methods]
        verdicts = {}
        for nodes in SITUATIONS:
            if rivals and len(self.accuracies("auto", nodes)):
                rival = max(rivals, key=lambda method: self._by_seed(method, nodes).mean())
                gain = self.gain("auto", rival, nodes)
                verdicts[nodes] = {"verdict": self._verdict(gain, nodes), "against": rival, "gain": gain}
        return verdicts

    def _verdict(self, gain: Gain, nodes: str) -> str:
        if gain.low is None or gain.high is None:
            return "too few seeds to tell"
        if gain.high < 0:
            return "worse than without the graph"
        if gain.low <= 0:
            return "no gain beyond chance"
        if "auto-shuffled" in self.methods and self.gain("auto", "auto-shuffled", nodes).mean < gain.mean / 4:
            return "no gain from the graph, as shuffled edges do as well"
        return "the graph helps"

    def to_json(self) -> dict[str, Any]:
        table = self.table().astype(object)
        methods = table.where(table.notna(), None).to_dict(orient="index")
        for method, row in methods.items():
            row["per_seed"] = {nodes: self.accuracies(method, nodes).tolist() for nodes in SITUATIONS}
        return {
            "name": self.name,
            "measure": self.measure,
            "seeds": sorted({trial.seed for trial in self.trials}),
            "methods": methods,
            "verdicts": {
                nodes: each | {"gain": each["gain"]._asdict()} for nodes, each in self.verdicts().items()
            },
        }

    def _readable(self) -> pd.DataFrame:
        def cell(mean: float, spread: float) -> str:
            if np.isnan(spread):
                return "-" if np.isnan(mean) else f"{mean:.1%}"
            return f"{mean:.1%} ± {100 * spread:.1f}"

        table = self.table()
        columns = {
            title: list(map(cell, table[nodes], table[f"{nodes}_spread"]))
            for nodes, title in SITUATIONS.items()
        }
        columns["fit"] = [f"{seconds:.1f} s" for seconds in table["fit_seconds"]]
        columns["graph at inference"] = ["needed" if needs else "no" for needs in table["needs_graph"]]
        return pd.DataFrame(columns, list(table.index))

    def _sentences(self) -> list[str]:
        return ["Each figure is a micro-F1."] * self.multi + [
            f"On {_NODES[nodes]}: {each['verdict']}. auto against {each['against']}: {each['gain']}."
            for nodes, each in self.verdicts().items()
        ]

    def __repr__(self) -> str:
        return "\n".join([self._readable().to_string(), "", *self._sentences()]).rstrip()

    def _repr_html_(self) -> str:
        return str(self._readable().to_html()) + "".join(f"<p>{line}</p>" for line in self._sentences())
