"""From probabilities to labels: a cut-off for each tag, and the confidence that a precision takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.metrics import decide, wilson_interval

# Probabilities [documents, classes] and bool truth of the same shape, by situation.
Measured = Mapping[str, tuple[np.ndarray, np.ndarray]]

_DOCUMENTS = {
    "in_graph": "the training graph's documents",
    "new_linked": "new documents with links",
    "new": "new documents",
}
_CANDIDATE_LOGITS, _CANDIDATE_SLOPES = np.linspace(-7, 3, 101), np.linspace(0, 0.8, 5)
# A tag with this many validation examples gets a cut-off halfway between its own best and the shared one.
_HALF_TRUST = 20
_TABLE_ROWS = 200
_FEWEST_LABELS = 10


@dataclass(frozen=True)
class PrecisionTable:
    """What became of held-out documents when only labels of at least some confidence were given.

    Attributes:
        confidence: Falling.
        precision: The share of those labels that was right, less a margin for chance.
        coverage: The share of the documents that got a label.
    """

    confidence: list[float]
    precision: list[float]
    coverage: list[float]

    @classmethod
    def measure(cls, probabilities: np.ndarray, decided: np.ndarray, truth: np.ndarray) -> Self:
        order = np.argsort(-probabilities[decided])
        confidence, hits = probabilities[decided][order], truth[decided][order].cumsum()
        steps = np.unique(confidence[_FEWEST_LABELS - 1 :][:: -(len(order) // _TABLE_ROWS + 1)])[::-1]
        given = np.searchsorted(-confidence, -steps, "right")
        covered = np.sort(-(probabilities * decided).max(axis=1)).searchsorted(-steps, "right")
        # In standard errors. Choosing a row for its precision flatters it most when few were held out.
        caution = 0.25 + 6 / np.sqrt(len(truth))
        precision = wilson_interval(hits[given - 1], given, caution)[0]
        return cls(steps.tolist(), precision.round(4).tolist(), (covered / len(truth)).round(4).tolist())

    def row_for(self, precision: float) -> int | None:
        """The row with the widest coverage at that precision."""
        return max((row for row, reached in enumerate(self.precision) if reached >= precision), default=None)


@dataclass(frozen=True)
class Decisions:
    """Both fields are by situation. One that was not measured follows "new", which is the hardest."""

    cutoffs: dict[str, list[float]] = field(default_factory=dict)
    tables: dict[str, PrecisionTable] = field(default_factory=dict)

    @classmethod
    def fit(cls, validation: Measured, multi: bool, tests: Measured | None = None) -> Self:
        """Cut-offs come from `validation` alone, so `tests` can still be scored. The tables pool both."""
        cutoffs = {name: _fit_cutoffs(*pair) for name, pair in validation.items() if multi and pair[1].any()}
        tests, tables = tests or {}, {}
        for name in _DOCUMENTS:
            if pairs := [each[name] for each in (validation, tests) if name in each and len(each[name][1])]:
                probabilities, truth = map(np.concatenate, zip(*pairs, strict=True))
                decided = cls(cutoffs).decide(probabilities, multi, name)
                tables[name] = PrecisionTable.measure(probabilities, decided, truth)
        return cls(cutoffs, tables)

    def cutoffs_for(self, situation: str) -> np.ndarray:
        """float32 [classes], or one value for all."""
        return np.array(self.cutoffs.get(situation, self.cutoffs.get("new", 0.5)), np.float32)

    def decide(
        self,
        probabilities: np.ndarray,
        multi: bool,
        situations: np.ndarray | str = "new",
        threshold: float | None = None,
        precision: float | None = None,
    ) -> np.ndarray:
        """bool [documents, classes]. A document that is referred to a person has no class.

        Args:
            situations: One for all documents, or one each.
            threshold: The least probability of a label. With `multi` it replaces the cut-offs.
            precision: Gives only labels so confident that this share of them should be right.
        """
        decided = np.zeros(probabilities.shape, bool)
        for name in _DOCUMENTS:
            rows = np.broadcast_to(situations == name, len(probabilities))
            chosen = probabilities[rows]
            least = max(threshold or 0, 0 if precision is None else self._least_confidence(precision, name))
            cutoffs = self.cutoffs_for(name) if threshold is None else threshold
            decided[rows] = decide(chosen, multi, cutoffs) & (chosen >= least)
        return decided

    def describe(self, precision: float, situations: Iterable[str]) -> list[str]:
        """For each situation, what that precision takes and covers, or that it is out of reach."""
        sentences = []
        for name in filter(set(situations).__contains__, _DOCUMENTS):
            table, start = self._table(name), f"For {_DOCUMENTS[name]}, {100 * precision:g}% precision"
            if (row := table.row_for(precision)) is not None:
                sentences.append(
                    f"{start} takes a confidence of {table.confidence[row]:.3f}, which "
                    f"{table.coverage[row]:.0%} of the held-out ones had."
                )
                continue
            best = np.floor(100 * max(table.precision, default=0))
            reason = f"The held-out ones support {best:.0f}% at most" if best else "Too few were held out"
            sentences.append(f"{start} is out of reach, so none gets a label. {reason}.")
        return sentences

    def check_precision(self, precision: float) -> None:
        """Raises InputError unless this model can be asked for that precision."""
        if not 0 < precision < 1:
            raise InputError(f"{option('precision')} is {precision}. Give a share below 1, such as 0.95.")
        if not self.tables:
            raise InputError(
                "This model has no record of its precision: it held out no labels, or is older than that "
                f"feature. Train it again, or give {option('threshold', 0.9)} instead."
            )

    def _table(self, situation: str) -> PrecisionTable:
        return self.tables.get(situation, self.tables.get("new", PrecisionTable([], [], [])))

    def _least_confidence(self, precision: float, situation: str) -> float:
        table = self._table(situation)
        return np.inf if (row := table.row_for(precision)) is None else table.confidence[row]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            stored["cutoffs"], {name: PrecisionTable(**each) for name, each in stored["tables"].items()}
        )


def _fit_cutoffs(probabilities: np.ndarray, truth: np.ndarray) -> list[float]:
    """A rule shared by all tags, moved towards each tag's own best cut-off as far as it has examples."""
    support, candidates = truth.sum(axis=0), 1 / (1 + np.exp(-_CANDIDATE_LOGITS))
    given, hits = np.zeros((2, len(candidates), len(support)))
    for tag, (column, true) in enumerate(zip(probabilities.T, truth.T, strict=True)):
        given[:, tag], hits[:, tag] = (
            len(p) - np.sort(p).searchsorted(candidates) for p in (column, column[true])
        )
    own = _about_best(_CANDIDATE_LOGITS[:, None], 2 * hits / np.maximum(given + support, 1))

    # Models are shy of rare tags, so a rule is a level and how far below it a rarer tag's cut-off lies.
    rarity = np.log((support.max() + 1) / (support + 1))
    rules = np.concatenate([_CANDIDATE_LOGITS[:, None] - slope * rarity for slope in _CANDIDATE_SLOPES])
    cells = _CANDIDATE_LOGITS.searchsorted(rules), np.arange(len(support))
    right, labels = 2 * hits[cells], given[cells] + support
    micro_f1 = right.sum(axis=1) / labels.sum(axis=1)
    macro_f1 = (right / np.maximum(labels, 1)).sum(axis=1) / np.count_nonzero(labels, axis=1)
    shared = _about_best(rules, (micro_f1 + macro_f1)[:, None] / 2)

    trust = support / (support + _HALF_TRUST)
    return (1 / (1 + np.exp(-(shared + trust * (own - shared))))).round(5).tolist()


def _about_best(logits: np.ndarray, f1: np.ndarray) -> np.ndarray:
    """The middle of the candidate rows that are about best, which is steadier than the very best."""
    weights = np.exp((f1 - f1.max(axis=0)) / 0.01)
    return (logits * weights).sum(axis=0) / weights.sum(axis=0)
