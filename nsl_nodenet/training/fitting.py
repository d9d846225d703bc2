"""From a source, a split and settings to a trained model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nsl_nodenet.graph import Role, Split
from nsl_nodenet.training.checkpoints import Checkpoints
from nsl_nodenet.training.distribution import is_chief
from nsl_nodenet.training.fingerprint import fingerprint
from nsl_nodenet.training.history import RunState
from nsl_nodenet.training.loop import Runtime
from nsl_nodenet.training.networks import Start
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.recipes import fit_recipe
from nsl_nodenet.training.settings import Settings
from nsl_nodenet.training.sources import NodeSource


@dataclass(frozen=True, eq=False)
class Trained:
    model: Any
    in_graph: np.ndarray | None
    validation: dict[str, tuple[np.ndarray, np.ndarray]]
    chosen: dict[str, Any]
    runs: list[RunState]
    checkpoints: Checkpoints

    def finished(self) -> "Trained":
        return self

    def discard_checkpoint(self) -> None:
        self.checkpoints.discard()


def train(
    source: NodeSource,
    split: Split,
    settings: Settings,
    *,
    seed: int = 0,
    base_model: Any = None,
    warm_start: Any = None,
    checkpoint: str | None = None,
    strategy: Any,
) -> Trained:
    problem, start = Problem(source, split), Start(base_model, warm_start)
    digests = fingerprint(problem, settings, start, seed, strategy.num_replicas_in_sync)
    runtime = Runtime(seed, strategy, Checkpoints(checkpoint, digests, writes=is_chief(strategy)))
    fitted = fit_recipe(problem, settings, start, runtime)
    model, rows = fitted.classifier(problem), split.rows(Role.VALIDATION)
    parts = [(chunk, model.probabilities(columns)) for chunk, columns in source.chunks(rows)]
    validation = {"new": tuple(map(np.concatenate, zip(*parts, strict=True)))} if parts else {}
    return Trained(model, None, validation, fitted.chosen, runtime.runs, runtime.checkpoints)
