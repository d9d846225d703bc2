"""Scores of predicted probabilities against known labels, and the difference between two models."""

from dataclasses import asdict, dataclass, replace
from html import escape
from typing import Any, Self

import numpy as np

from nsl_nodenet.progress import printable

CALIBRATION_BINS = 10
Z_95 = 1.959964
# The smaller of two classes is rare below this share, and accuracy then says little.
_RARE_SHARE = 0.2


@dataclass(frozen=True)
class ClassScores:
    name: str
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Scores:
    """How well `count` labelled nodes were classified.

    Attributes:
        accuracy: With several labels per node, the share of nodes with every label right.
        interval: The accuracy's 95% Wilson interval.
        balanced_accuracy: The mean recall of the classes present.
        calibration_error: The mean gap between confidence and accuracy over equal-width bins.
        roc_auc: For two classes, when both are present.
        micro_f1_interval: A 95% interval. With one label per node, micro-F1 is the accuracy.
        majority: The accuracy of always naming the largest class. With `multi`, the micro-F1 of the
            best fixed set of labels.
        average_precision: Of the smaller of two classes, if it is rare.
        left_out: Labelled documents that were not scored, because the model has learnt them.
        from_training: Whether that was all of them, so that these are the training report's figures.
    """

    count: int
    accuracy: float
    interval: tuple[float, float]
    balanced_accuracy: float
    macro_f1: float
    micro_f1: float
    calibration_error: float
    roc_auc: float | None
    per_class: tuple[ClassScores, ...]
    multi: bool
    micro_f1_interval: tuple[float, float]
    majority: float
    average_precision: float | None
    left_out: int = 0
    from_training: bool = False

    @property
    def beats_majority(self) -> bool:
        """Whether the model is better than naming the largest class, by more than chance."""
        return self.micro_f1_interval[0] > self.majority

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        intervals: dict[str, Any] = {name: tuple(stored[name]) for name in ("interval", "micro_f1_interval")}
        per_class = tuple(ClassScores(**row) for row in stored["per_class"])
        return replace(cls(**stored | intervals), per_class=per_class)

    def class_table(self) -> str:
        names = [printable(row.name) for row in self.per_class]
        width = max(map(len, ["class", *names]))
        rows = (
            f"{name:<{width}}  {row.precision:9.3f}  {row.recall:6.3f}  {row.f1:5.3f}  {row.support:8,}"
            for name, row in zip(names, self.per_class, strict=True)
        )
        return "\n".join([f"{'class':<{width}}  precision  recall     F1     nodes", *rows])

    def _repr_html_(self) -> str:
        return f"<p>{self}</p><pre>{escape(self.class_table())}</pre>"

    def __str__(self) -> str:
        low, high = self.micro_f1_interval
        if self.multi:
            return (
                f"micro-F1 {self.micro_f1:.3f} (95% interval {low:.3f} to {high:.3f}, {self.count:,} nodes), "
                f"macro-F1 {self.macro_f1:.3f}; every label right for {self.accuracy:.1%}"
            )
        ranking = "" if self.roc_auc is None else f", ROC AUC {self.roc_auc:.3f}"
        if self.average_precision is not None:
            ranking += f", average precision {self.average_precision:.3f}"
        return (
            f"{self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}, {self.count:,} nodes); "
            f"largest class {self.majority:.1%}, macro-F1 {self.macro_f1:.3f}{ranking}, "
            f"calibration error {self.calibration_error:.3f}"
        )


@dataclass(frozen=True)
class Difference:
    """One model's accuracy (with `multi`, micro-F1) less another's, with a 95% interval."""

    mean: float
    low: float
    high: float
    count: int
    multi: bool

    @property
    def verdict(self) -> str:
        return "worse" if self.high < 0 else "better" if self.low > 0 else "no clear difference"

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict}

    def __str__(self) -> str:
        return (
            f"{100 * self.mean:+.1f} points of {'micro-F1' if self.multi else 'accuracy'} (95% interval "
            f"{100 * self.low:+.1f} to {100 * self.high:+.1f}, {self.count:,} documents): {self.verdict}"
        )


def decide(probabilities: np.ndarray, multi: bool, cutoffs: np.ndarray | float = 0.5) -> np.ndarray:
    """bool [nodes, classes]: the likeliest class, or with `multi` each class that reaches its cut-off."""
    if multi:
        return probabilities >= cutoffs
    return np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]


def wilson_interval(hits: Any, count: Any, z: float = Z_95) -> tuple[Any, Any]:
    """Bounds on the share behind `hits` of `count`, `z` standard errors wide. Takes arrays too."""
    middle, reach = hits + z * z / 2, z * np.sqrt(hits * (count - hits) / count + z * z / 4)
    return np.maximum(middle - reach, 0) / (count + z * z), np.minimum((middle + reach) / (count + z * z), 1)


def reliability(probabilities: np.ndarray, truth: np.ndarray, multi: bool) -> tuple[np.ndarray, ...]:
    """For each non-empty confidence bin: its size, mean confidence and accuracy."""
    decided = decide(probabilities, multi)
    if multi:
        confidence, right = np.maximum(probabilities, 1 - probabilities).ravel(), (decided == truth).ravel()
    else:
        confidence, right = probabilities[decided], truth[decided]
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    sizes, confidences, rights = (np.bincount(bins, values) for values in (None, confidence, right))
    filled = sizes > 0
    return sizes[filled], confidences[filled] / sizes[filled], rights[filled] / sizes[filled]


def score(
    probabilities: np.ndarray,
    truth: np.ndarray,
    classes: tuple[str, ...],
    multi: bool,
    decided: np.ndarray | None = None,
) -> Scores:
    """Scores probabilities [nodes, classes] against bool `truth` of that shape, for at least one node.

    Args:
        decided: The labels given, if they come from fitted cut-offs.
    """
    decided = decide(probabilities, multi) if decided is None else decided
    count, right = len(truth), int((decided == truth).all(axis=1).sum())
    hits, given, support = (decided & truth).sum(axis=0), decided.sum(axis=0), truth.sum(axis=0)
    precision, recall = hits / np.maximum(given, 1), hits / np.maximum(support, 1)
    f1 = 2 * hits / np.maximum(given + support, 1)
    micro_f1, influence = _micro_f1(decided, truth)
    interval = f1_interval = np.array(wilson_interval(right, count))
    majority = support.max() / count
    if multi:
        f1_interval = np.clip(_interval(micro_f1, influence), 0, 1)
        commonest = np.sort(support)[::-1].cumsum()
        majority = (2 * commonest / (np.arange(1, len(classes) + 1) * count + support.sum())).max()
    sizes, confidence, accuracy = reliability(probabilities, truth, multi)
    roc_auc = average_precision = None
    if not multi and len(classes) == 2 and support.all():
        roc_auc, average_precision = _ranking(probabilities[:, support.argmin()], truth[:, support.argmin()])
    return Scores(
        count=count,
        accuracy=right / count,
        interval=tuple(interval.tolist()),
        balanced_accuracy=float(recall[support > 0].mean()),
        macro_f1=float(f1[given + support > 0].mean()),
        micro_f1=micro_f1,
        calibration_error=float(np.average(abs(confidence - accuracy), weights=sizes)),
        roc_auc=roc_auc,
        per_class=tuple(
            ClassScores(name, float(precision[i]), float(recall[i]), float(f1[i]), int(support[i]))
            for i, name in enumerate(classes)
        ),
        multi=multi,
        micro_f1_interval=tuple(f1_interval.tolist()),
        majority=float(majority),
        average_precision=average_precision if support.min() < _RARE_SHARE * count else None,
    )


def paired_difference(decided: np.ndarray, other: np.ndarray, truth: np.ndarray, multi: bool) -> Difference:
    """How much better `decided` is than `other` on the same documents. All are bool [documents, classes]."""
    (ours, influence), (theirs, other_influence) = _micro_f1(decided, truth), _micro_f1(other, truth)
    low, high = np.clip(_interval(ours - theirs, influence - other_influence), -1, 1).tolist()
    return Difference(ours - theirs, low, high, len(truth), multi)


def unpaired_difference(scores: Scores, other: Scores) -> Difference:
    """The same for scores on different documents, by Newcombe's rule for joining two intervals."""
    below, above = np.subtract(scores.micro_f1_interval, scores.micro_f1)
    other_below, other_above = np.subtract(other.micro_f1_interval, other.micro_f1)
    mean = scores.micro_f1 - other.micro_f1
    low, high = mean - np.hypot(below, other_above), mean + np.hypot(above, other_below)
    return Difference(mean, float(low), float(high), scores.count, scores.multi)


def _micro_f1(decided: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """Also each node's influence on it, whose spread gives the standard error (the delta method)."""
    hits, labels = 2 * (decided & truth).sum(axis=1), decided.sum(axis=1) + truth.sum(axis=1)
    f1 = hits.sum() / labels.sum()
    return float(f1), (hits - f1 * labels) / labels.mean()


def _interval(mean: float, influence: np.ndarray) -> np.ndarray:
    # Two made-up nodes, one either way, keep a few nodes that agree from giving an interval of no width.
    error = np.sqrt(influence @ influence + 2) / len(influence)
    return mean + Z_95 * error * np.array([-1, 1])


def _ranking(probability: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """ROC AUC and average precision, from how many nodes of each class rank below each positive one."""
    own, others = np.sort(probability[positive]), np.sort(probability[~positive])
    below, not_above = others.searchsorted(own), others.searchsorted(own, "right")
    found = len(own) - own.searchsorted(own)
    roc_auc = (below + not_above).mean() / (2 * len(others))
    return float(roc_auc), float((found / (found + len(others) - below)).mean())
