"""How far one run of the loop has come, and what it has seen."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class RunState:
    """Everything needed to carry a run on.

    Attributes:
        number: Its place among the runs of one fit.
        plan: What it was asked to do, and from which weights. Only a run of the same plan resumes.
        curves: For each loss term, and for "validation", its [step, value] pairs.
        weights: The model's variables when last saved; once finished, the result.
        slots: The optimiser's variables when last saved.
    """

    name: str
    number: int
    plan: str = ""
    role: str = "network"
    kept: bool = True
    step: int = 0
    finished: bool = False
    best_step: int = 0
    best_loss: float = float("inf")
    checks_since_best: int = 0
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    weights: list[np.ndarray] = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)
    slots: list[np.ndarray] = field(default_factory=list)

    def record(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.setdefault(name, []).append([self.step, value])

    def record_check(self, loss: float, get_weights: Callable[[], list[np.ndarray]]) -> None:
        self.record({"validation": loss})
        self.checks_since_best += 1
        if loss < self.best_loss:
            self.best_step, self.best_loss, self.best_weights = self.step, loss, get_weights()
            self.checks_since_best = 0

    def finish(self, weights: list[np.ndarray]) -> None:
        self.finished, self.weights, self.best_weights, self.slots = True, weights, [], []
