"""Scores of predicted probabilities against known labels."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

CALIBRATION_BINS = 10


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

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def class_table(self) -> str:
        width = max(len("class"), *(len(row.name) for row in self.per_class))
        rows = (
            f"{row.name:<{width}}  {row.precision:9.3f}  {row.recall:6.3f}  {row.f1:5.3f}  {row.support:8,}"
            for row in self.per_class
        )
        return "\n".join([f"{'class':<{width}}  precision  recall     F1     nodes", *rows])

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.per_class).to_html(index=False, float_format="{:.3f}".format)
        return f"<p>{self}</p>{table}"

    def __str__(self) -> str:
        low, high = self.interval
        auc = "" if self.roc_auc is None else f", ROC AUC {self.roc_auc:.3f}"
        return (
            f"{self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}, {self.count:,} nodes); "
            f"macro-F1 {self.macro_f1:.3f}{auc}, calibration error {self.calibration_error:.3f}"
        )


def decide(probabilities: np.ndarray, multi: bool) -> np.ndarray:
    """bool [nodes, classes]: the likeliest class, or with `multi` each class that is likelier than not."""
    if multi:
        return probabilities >= 0.5
    return np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]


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


def score(probabilities: np.ndarray, truth: np.ndarray, classes: tuple[str, ...], multi: bool) -> Scores:
    """Scores probabilities [nodes, classes] against bool `truth` of that shape, for at least one node."""
    # Slow to import, and predicting needs neither.
    from scipy import stats
    from sklearn import metrics

    decided = decide(probabilities, multi)
    right = int((decided == truth).all(axis=1).sum())
    interval = stats.binomtest(right, len(truth)).proportion_ci(method="wilson")
    precision, recall, f1, support = metrics.precision_recall_fscore_support(truth, decided, zero_division=0)
    sizes, confidence, accuracy = reliability(probabilities, truth, multi)
    ranks = not multi and len(classes) == 2 and support.all()
    return Scores(
        count=len(truth),
        accuracy=right / len(truth),
        interval=(float(interval.low), float(interval.high)),
        balanced_accuracy=float(recall[support > 0].mean()),
        macro_f1=float(f1[(truth | decided).any(axis=0)].mean()),
        micro_f1=float(metrics.f1_score(truth, decided, average="micro", zero_division=0)),
        calibration_error=float(np.average(abs(confidence - accuracy), weights=sizes)),
        roc_auc=float(metrics.roc_auc_score(truth[:, 1], probabilities[:, 1])) if ranks else None,
        per_class=tuple(
            ClassScores(name, float(precision[i]), float(recall[i]), float(f1[i]), int(support[i]))
            for i, name in enumerate(classes)
        ),
    )
