"""Scoring logits against known labels: calibrated loss, temperature, and the blend of several models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from nsl_nodenet.serving.network import to_probabilities

_FLOOR = 1e-4  # no single wrong label may outweigh the rest of a small validation set
_LOG_TEMPERATURES = (-np.log(8), np.log(8))
# How many nodes it takes to be half trusted with the temperature, against leaving it at 1.
_TEMPERATURE_PRIOR = 40


def bounded(logits: np.ndarray, multi: bool) -> np.ndarray:
    """Logits of nearly the same probabilities, none of which is sure enough to veto another model."""
    if multi:
        return np.clip(logits, np.log(_FLOOR), -np.log(_FLOOR), dtype=np.float32)
    return np.maximum(logits - logits.max(axis=-1, keepdims=True), np.log(_FLOOR), dtype=np.float32)


def to_logits(probabilities: np.ndarray, multi: bool) -> np.ndarray:
    """Bounded ones that give those probabilities."""
    logits = np.log(probabilities + _FLOOR)
    return logits - np.log(1 - probabilities + _FLOOR) if multi else logits


def cross_entropy(logits: np.ndarray, truth: np.ndarray, multi: bool) -> tuple[float, np.ndarray]:
    """Summed over rows, with its gradient."""
    probabilities = to_probabilities(logits, multi)
    if multi:
        normalisers = np.maximum(logits, 0) + np.log1p(np.exp(-abs(logits)))
    else:
        normalisers = logits.max(axis=1) - np.log(probabilities.max(axis=1))
    return normalisers.sum(dtype=float) - (truth * logits).sum(dtype=float), probabilities - truth


@dataclass(frozen=True, eq=False)
class Validation:
    """The labels of some nodes that the models in question have not learnt.

    Attributes:
        truth: float32 [rows, classes] of 0 and 1.
        class_weights: [classes], as in the training loss.
    """

    rows: np.ndarray
    truth: np.ndarray
    multi: bool
    class_weights: np.ndarray | float = 1.0

    def take(self, kept: np.ndarray) -> "Validation":
        return Validation(self.rows[kept], self.truth[kept], self.multi, self.class_weights)

    def losses(self, logits: np.ndarray) -> np.ndarray:
        """The cross-entropy of each row."""
        probabilities = to_probabilities(logits, self.multi)
        losses = -self.truth * self.class_weights * np.log(probabilities + _FLOOR)
        if self.multi:
            losses -= (1 - self.truth) * np.log(1 - probabilities + _FLOOR)
        return losses.sum(axis=1)

    def temperature(self, logits: np.ndarray) -> float:
        """The divisor of the logits that gives the lowest loss."""
        if not len(self.rows):
            return 1.0
        best = optimize.minimize_scalar(
            lambda log: self.losses(logits * np.float32(np.exp(-log))).sum(dtype=float),
            bounds=_LOG_TEMPERATURES,
            options={"xatol": 0.03},
        )
        return float(np.exp(best.x))

    def cautious_temperature(self, logits: np.ndarray) -> float:
        """Drawn towards 1, because a few nodes that are all right would ask for certainty."""
        return float(self.temperature(logits) ** (len(self.rows) / (len(self.rows) + _TEMPERATURE_PRIOR)))

    def calibrated_losses(self, logits: np.ndarray) -> np.ndarray:
        """At the best temperature. Unlike the plain losses, they do not punish mere confidence."""
        return self.losses(logits / np.float32(self.temperature(logits)))

    def calibrated_loss(self, logits: np.ndarray) -> float:
        return float(self.calibrated_losses(logits).sum(dtype=float) / max(len(self.rows), 1))

    def is_better(self, logits: np.ndarray, than: np.ndarray, errors: float) -> bool:
        """Whether the calibrated loss is lower, by more than that many standard errors of the difference."""
        gains = self.calibrated_losses(than) - self.calibrated_losses(logits)
        return len(gains) > 1 and bool(gains.mean() > errors * gains.std(ddof=1) / np.sqrt(len(gains)))

    def blend(self, logits: Sequence[np.ndarray], usual: Sequence[float], caution: float = 10) -> np.ndarray:
        """Weights, none negative, for summing several logits. Few nodes leave them near the `usual` ones."""
        stacked, start = np.stack(logits), np.array(usual, float)
        counts = 1.0 if self.multi else (self.truth * self.class_weights).sum(axis=1, keepdims=True)

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            summed = np.tensordot(weights.astype(np.float32), stacked, 1)
            probabilities = to_probabilities(summed, self.multi)
            wanted = self.truth * self.class_weights
            errors = probabilities * (wanted + 1 - self.truth if self.multi else counts) - wanted
            loss = self.losses(summed).sum(dtype=float) + caution * ((weights - start) ** 2).sum()
            return loss, np.tensordot(stacked, errors, 2) + 2 * caution * (weights - start)

        best = optimize.minimize(
            loss_and_gradient, start, jac=True, bounds=[(0, None)] * len(start), tol=1e-5
        )
        return best.x.astype(np.float32)
