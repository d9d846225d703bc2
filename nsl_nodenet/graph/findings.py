"""The findings about a graph, and how they are put to the user."""

import textwrap
from dataclasses import asdict, dataclass
from html import escape
from typing import Any

from nsl_nodenet.errors import option
from nsl_nodenet.graph.edges import EdgeCounts
from nsl_nodenet.progress import printable

_SHOWN_ROWS = 15
_CELL_WIDTH = 60
_FEW_EXAMPLES = 5
_ENOUGH_EDGES = 20


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    kind: str
    empty: int
    detail: str


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `diagnose` found. It prints as a report, in a terminal or a notebook.

    Attributes:
        classes: Labelled nodes per class, the largest first.
        outside_links: Links between a node and a work that is not in the source.
        duplicate_documents: Nodes whose features equal those of an earlier node.
        same_class: The share of the `labelled_edges` whose ends have a class in common.
        same_class_by_chance: That share if the same ends were paired at random.
        problems: Why `train` would refuse the graph.
    """

    name: str
    nodes: int
    labelled: int
    multi_label: bool
    classes: dict[str, int]
    columns: tuple[ColumnSummary, ...]
    edges: int
    directed: bool
    edge_rows: EdgeCounts
    outside_links: int
    median_degree: float
    mean_degree: float
    max_degree: int
    isolated: int
    components: int
    largest_component: int
    duplicate_documents: int
    labelled_edges: int
    same_class: float | None
    same_class_by_chance: float | None
    notes: tuple[str, ...]
    problems: tuple[str, ...]

    @property
    def homophily(self) -> float | None:
        """0 if links follow classes no more than chance would, 1 if they always do."""
        if self.same_class is None or self.same_class_by_chance in (None, 1):
            return None
        return (self.same_class - self.same_class_by_chance) / (1 - self.same_class_by_chance)

    @property
    def advice(self) -> list[str]:
        """What the findings mean for training."""
        if self.problems:
            return [f"Not ready to train. {self.problems[0]}", *self.problems[1:]]
        advice = [f"Ready to train. {self._verdict()}"]
        # An edge with one end outside is an ordinary reference. One with both is a sign of mismatched ids.
        if (stray := (self.edge_rows.unknown - self.outside_links) / max(self.edge_rows.rows, 1)) > 0.1:
            advice.append(f"{stray:.0%} of the edges name no known node. Compare the ids in both files.")
        if self.edges and not self.outside_links and self.isolated > 0.3 * self.nodes:
            advice.append(f"{self.isolated / self.nodes:.0%} of the nodes have no links to learn from.")
        sizes = [size for size in self.classes.values() if size]
        if sizes[0] >= 10 * sizes[-1]:
            advice.append("The classes are unbalanced, so judge a model by macro F1, not accuracy.")
        if rare := sum(size < _FEW_EXAMPLES for size in sizes):
            advice.append(
                f"Classes with fewer than {_FEW_EXAMPLES} examples ({rare:,} of {len(sizes):,}) can hardly "
                "be learnt or tested. Label more of them, or merge them."
            )
        return advice

    def _verdict(self) -> str:
        if self.outside_links and self.labelled_edges < _ENOUGH_EDGES:
            return "Few links join two labelled nodes. References to the same outside work may still help."
        if not self.edges:
            return f"No link joins two of the nodes. Give {option('edges')}, or make some with build-graph."
        if self.homophily is None or self.labelled_edges < _ENOUGH_EDGES:
            return "Too few edges join two labelled nodes to tell whether the graph will help."
        if self.homophily >= 0.4:
            return "Linked nodes share a class far more often than by chance, so the graph should help."
        if self.homophily >= 0.1:
            return "Linked nodes share a class somewhat more often than by chance. Run compare for a test."
        return (
            "Linked nodes share a class little more often than by chance, or less, so pulling them "
            f"together is unlikely to help. Run compare, or train with {option('recipe', 'mlp')}."
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"homophily": self.homophily, "advice": self.advice}

    def _tables(self) -> dict[str, list[tuple[str, ...]]]:
        several = ", some with several classes" * self.multi_label
        facts = [
            ("Nodes", f"{self.nodes:,}, of which {self.labelled:,} labelled{several}"),
            ("Duplicates", f"{self.duplicate_documents:,} with the features of another node"),
            ("Edges", f"{self.edges:,} {'' if self.directed else 'un'}directed, from {self.edge_rows}"),
        ]
        if self.outside_links:
            facts.append(("Outside", f"{self.outside_links:,} links with works that are not in the source"))
        if self.edges:
            degrees = f"median {self.median_degree:g}, mean {self.mean_degree:.1f}, max {self.max_degree:,}"
            facts += [
                ("Degree", degrees),
                ("Isolated", f"{self.isolated:,} nodes"),
                ("Components", f"{self.components:,}; the largest has {self.largest_component:,} nodes"),
            ]
        if self.same_class is not None:
            chance = f"{self.same_class_by_chance:.1%} by chance"
            facts.append(
                ("Same class", f"{self.same_class:.1%} of {self.labelled_edges:,} labelled edges; {chance}")
            )
        columns = [(c.name, c.kind, c.detail, f"{c.empty:,} empty" * bool(c.empty)) for c in self.columns]
        classes = [
            (name, f"{size:,}", f"{size / max(self.labelled, 1):.1%}") for name, size in self.classes.items()
        ]
        tables: dict[str, list[Any]] = {
            self.name: facts,
            "Feature columns": _shortened(columns),
            "Classes": _shortened(classes),
        }
        return {title: rows for title, rows in tables.items() if rows}

    def _lists(self) -> dict[str, list[str]]:
        lists = {"How it was read": list(self.notes), "What this means": self.advice}
        return {title: items for title, items in lists.items() if items}

    def __repr__(self) -> str:
        sections = []
        for title, rows in self._tables().items():
            cells = [list(map(printable, row)) for row in rows]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            sections.append(
                [title, *(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in cells)]
            )
        wrapper = textwrap.TextWrapper(100, "  - ", "    ", break_long_words=False, break_on_hyphens=False)
        for title, items in self._lists().items():
            sections.append([title, *map(wrapper.fill, items)])
        return "\n\n".join("\n".join(lines) for lines in sections)

    def _repr_html_(self) -> str:
        parts = []
        for title, rows in self._tables().items():
            cells = (
                "".join(f'<td style="text-align:left">{escape(cell)}</td>' for cell in row) for row in rows
            )
            parts.append(
                f"<h4>{escape(title)}</h4><table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
            )
        for title, items in self._lists().items():
            parts.append(f"<h4>{title}</h4><ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _shortened(rows: list[Any]) -> list[tuple[str, ...]]:
    shown = [
        tuple(cell if len(cell) <= _CELL_WIDTH else f"{cell[: _CELL_WIDTH - 3]}..." for cell in row)
        for row in rows[:_SHOWN_ROWS]
    ]
    if len(rows) <= _SHOWN_ROWS:
        return shown
    return [*shown, (f"and {len(rows) - _SHOWN_ROWS:,} more", *[""] * (len(rows[0]) - 1))]
