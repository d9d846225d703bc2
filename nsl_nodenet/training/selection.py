"""Judging predictions on validation nodes: calibrated loss, temperature and the teachers' blend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

_TEMPERATURES = np.geomspace(1 / 8, 8, 49)
_FLOOR = 1e-4  # no single wrong label may outweigh the rest of a small validation set

# How many validation nodes it takes to be half trusted with the temperature, against leaving it at 1.
_TEMPERATURE_PRIOR = 40
_BLEND_PRIOR = 10.0


def to_probabilities(logits: np.ndarray, multi: bool) -> np.ndarray:
    return special.expit(logits) if multi else special.softmax(logits, axis=-1)


def bounded(logits: np.ndarray, multi: bool) -> np.ndarray:
    """Logits of nearly the same probabilities, none of which is sure enough to veto another model."""
    if not multi:
        logits = special.log_softmax(logits, axis=1)
    return np.clip(logits, np.log(_FLOOR), -np.log(_FLOOR), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Judge:
    """The labels of some validation nodes.

    Attributes:
        truth: float32 [rows, classes] of 0 and 1.
        class_weights: [classes], as in the training loss.
    """

    rows: np.ndarray
    truth: np.ndarray
    multi: bool
    class_weights: np.ndarray | float = 1.0

    def loss(self, probabilities: np.ndarray) -> float:
        """The mean cross-entropy of probabilities [rows, classes]."""
        losses = -self.truth * self.class_weights * np.log(probabilities + _FLOOR)
        if self.multi:
            losses -= (1 - self.truth) * np.log(1 - probabilities + _FLOOR)
        return float(losses.sum() / max(len(self.rows), 1))

    def temperature(self, logits: np.ndarray) -> float:
        """The divisor of the logits that gives the lowest loss, by bisection: the loss has one minimum."""
        if not len(self.rows):
            return 1.0
        low, high = 0, len(_TEMPERATURES) - 1
        while low < high:
            middle = (low + high) // 2
            if self._loss_at(logits, _TEMPERATURES[middle]) <= self._loss_at(
                logits, _TEMPERATURES[middle + 1]
            ):
                high = middle
            else:
                low = middle + 1
        return float(_TEMPERATURES[low])

    def calibrated_loss(self, logits: np.ndarray) -> float:
        """The loss at the best temperature. Unlike the plain loss, it does not punish mere confidence."""
        return self._loss_at(logits, self.temperature(logits))

    def watching(self, logits: Callable[[], np.ndarray] | None) -> Callable[[], float] | None:
        """The check that stops a run early, from a function giving the model's current logits."""
        return None if logits is None else lambda: self.calibrated_loss(logits())

    def cautious_temperature(self, logits: np.ndarray) -> float:
        """Drawn towards 1, because a few nodes that are all right would ask for certainty."""
        return float(self.temperature(logits) ** (len(self.rows) / (len(self.rows) + _TEMPERATURE_PRIOR)))

    def blend(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        """Weights, none negative, for summing several models' calibrated logits. Few nodes give even ones."""
        stacked, even = np.stack(logits).astype(float), np.full(len(logits), 1 / len(logits))

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            summed = np.tensordot(weights, stacked, 1)
            normaliser = np.logaddexp(0, summed) if self.multi else special.logsumexp(summed, axis=1)
            loss = (
                normaliser.sum() - (self.truth * summed).sum() + _BLEND_PRIOR * ((weights - even) ** 2).sum()
            )
            errors = to_probabilities(summed, self.multi) - self.truth
            return loss, np.tensordot(stacked, errors, 2) + 2 * _BLEND_PRIOR * (weights - even)

        return optimize.minimize(loss_and_gradient, even, jac=True, bounds=[(0, None)] * len(even)).x

    def _loss_at(self, logits: np.ndarray, temperature: float) -> float:
        return self.loss(to_probabilities(logits / np.float32(temperature), self.multi))
