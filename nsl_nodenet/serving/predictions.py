"""The table of predictions: which columns it has and how probabilities fill them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from nsl_nodenet.errors import InputError
from nsl_nodenet.metrics import decide


@dataclass(frozen=True)
class PredictOptions:
    """What to give for each document besides its id, label and confidence.

    Attributes:
        top_k: The likeliest classes with their probabilities, in place of a column for every class.
        threshold: The confidence below which the label is left empty.
        embeddings: The latent layer.
        explain: The words or columns behind the prediction.
    """

    top_k: int | None = None
    threshold: float = 0.0
    embeddings: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        if self.top_k is not None:
            check_top_k(self.top_k)
        if not 0 <= self.threshold <= 1:
            raise InputError(f"--threshold is {self.threshold}. Give a confidence from 0 to 1, such as 0.8.")


def check_top_k(top_k: int) -> None:
    if top_k < 1:
        raise InputError(f"--top-k is {top_k}. Give a whole number from 1 up.")


def prediction_columns(
    probabilities: np.ndarray, classes: Sequence[str], multi: bool, options: PredictOptions
) -> dict[str, Any]:
    """label, confidence and the probabilities. With `multi`, confidence is that of the least sure class."""
    names = pa.array(classes, pa.string())
    sureness = np.maximum(probabilities, 1 - probabilities)
    confidence = sureness.min(axis=1) if multi else probabilities.max(axis=1)
    abstains = confidence < options.threshold
    if multi:
        decided = decide(probabilities, multi) & ~abstains[:, None]
        starts = pa.array(np.r_[0, decided.sum(axis=1).cumsum()], pa.int32())
        label = pa.ListArray.from_arrays(starts, names.take(decided.nonzero()[1]), mask=pa.array(abstains))
    else:
        label = names.take(pa.array(probabilities.argmax(axis=1), mask=abstains))

    columns = {"label": label, "confidence": confidence}
    if options.top_k is None:
        return columns | {f"p_{name}": probabilities[:, index] for index, name in enumerate(classes)}
    ranking = np.argsort(-probabilities, axis=1, kind="stable")[:, : options.top_k]
    for rank, ranked in enumerate(ranking.T, start=1):
        columns[f"label_{rank}"] = names.take(ranked)
        columns[f"confidence_{rank}"] = probabilities[np.arange(len(ranked)), ranked]
    return columns
