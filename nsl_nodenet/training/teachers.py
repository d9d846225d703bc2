"""Training graph-reading models in the one loop, and asking them about every node."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.models.aggregation import AGGREGATIONS
from nsl_nodenet.models.gnn import APPNP, GNN, ContentNetwork, GraphModel, HopNetwork
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.training import budget
from nsl_nodenet.training.batches import Task
from nsl_nodenet.training.loop import Runtime, Schedule, Trainer
from nsl_nodenet.training.nodes import Nodes
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.selection import Judge, bounded
from nsl_nodenet.training.settings import Settings

# Word dropout and weight decay. Without like neighbours to make up for them, strong ones only underfit.
_STRONG, _MILD = (0.7, 0.035), (0.3, 0.01)
_STEPS = 80
_RATE = 0.025
_PATIENCE = 2
# With a larger share of nodes labelled, the consistency term is not worth its second pass.
_FEW_LABELS = 0.25


@dataclass(frozen=True, eq=False)
class View:
    """The edges a teacher may read, and the nodes (a bool mask) whose labels it may learn."""

    adjacency: sparse.csr_array
    known: np.ndarray


def label_hints(adjacency: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """The mean label one and two hops away. Paths back to the node are left out, so it can be trained on."""
    totals = adjacency.sum(axis=1)
    shares = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)[:, None]
    near = shares * (adjacency @ labels)
    returning = shares * (adjacency.multiply(adjacency.T) @ shares)
    return np.hstack([near, shares * (adjacency @ near) - returning * labels])


class Teacher:
    """One graph-reading model: "content", "appnp", "hops", or a GNN named for its aggregation."""

    def __init__(
        self, kind: str, problem: Problem, encoding: str | Encoder, settings: Settings, runtime: Runtime
    ) -> None:
        self.kind, self.encoding, self._problem = kind, encoding, problem
        self._word_dropout, decay_strength = _MILD if problem.links_disagree else _STRONG
        with runtime.strategy.scope():
            self._model = self._build(problem.encoded(encoding)[1].width, runtime.seed)
        self._trainer = Trainer(self._model, runtime)
        self._initial = self._trainer.get_weights()
        decay = budget.weight_decay(problem, decay_strength)
        full_graph = Schedule(_STEPS, _RATE, decay, check_every=10, patience=_PATIENCE)
        self._schedule = budget.supervised_schedule(
            problem, settings, full_graph, budget.FULL_GRAPH_NODES_GNN
        )
        self._temperature = 1.0
        self._best_step = 0

    def fit(self, view: View, judge: Judge, encodings: tuple[str | Encoder, ...] = ()) -> None:
        """Trains under each of the encodings, by default its own, and keeps the best."""
        outcomes = []
        for encoding in encodings or (self.encoding,):
            self.encoding = encoding
            self._trainer.set_weights(self._initial)
            task = self._task(view)
            logits = self._validation_logits(task, judge)
            run = self._trainer.run(f"teacher: {self.kind}", task, self._schedule, judge.watching(logits))
            outcomes.append((run, encoding, judge.cautious_temperature(logits()) if logits else 1.0))
        run, self.encoding, self._temperature = min(outcomes, key=lambda outcome: outcome[0].best_loss)
        self._best_step = run.best_step
        self._trainer.set_weights(run.weights)

    def refit(self, view: View) -> None:
        onward = self._schedule.continued(budget.refit_steps(self._best_step))
        self._trainer.run(f"teacher: {self.kind}, final", self._task(view), onward)

    def logits(self, view: View) -> np.ndarray:
        """Calibrated, for every visible node."""
        task = self._task(view)
        return self.logits_on(task.nodes, task.edges, task.hints)

    def logits_on(
        self, nodes: Nodes, adjacency: sparse.csr_array, hints: np.ndarray | None = None
    ) -> np.ndarray:
        """Calibrated, for any graph. Neighbourhoods are whole, however training sampled them."""
        projected = np.zeros(0, np.float32)
        for rows, features in nodes.chunks():
            part = self._model.project(to_tensor(features)).numpy()
            if not projected.size:
                projected = np.empty((nodes.count, part.shape[1]), np.float32)
            projected[rows] = part
        logits = self._model.mix(to_tensor(projected), to_tensor(adjacency), hints).numpy()
        return bounded(logits / np.float32(self._temperature), self._problem.multi)

    def _build(self, width: int, seed: int) -> GraphModel:
        problem, class_count = self._problem, len(self._problem.classes)
        input_dropout = self._word_dropout * problem.word_share(self.encoding)
        options: dict[str, Any] = {
            "multi": problem.multi,
            "input_dropout": input_dropout,
            "seed": seed + 4 * len(self.kind),
        }
        if self.kind in AGGREGATIONS:
            return GNN(width, class_count, self.kind, **options)
        if self.kind == "appnp":
            # A little more than the usual distance between two nodes.
            reach = math.log(problem.node_count) / math.log(2 + problem.adjacency.nnz / problem.node_count)
            consistency = 0.5 if problem.train.mean() < _FEW_LABELS else 0.0
            return APPNP(width, class_count, min(8, math.ceil(1.6 * reach)), consistency, **options)
        return {"content": ContentNetwork, "hops": HopNetwork}[self.kind](width, class_count, **options)

    def _task(self, view: View) -> Task:
        targets, weights = self._problem.labels_of(view.known)
        edges = (
            view.adjacency if self._model.hops else sparse.csr_array(view.adjacency.shape, dtype=np.float32)
        )
        hints = label_hints(edges, targets) if self.kind == "hops" else None
        nodes = self._problem.encoded(self.encoding)[1]
        return Task(nodes, edges, targets, weights, view.known, budget.GNN_FANOUTS[: self._model.hops], hints)

    def _validation_logits(self, task: Task, judge: Judge) -> Callable[[], np.ndarray] | None:
        if not len(judge.rows):
            return None
        if self._model.hops and self._schedule.batch_size is None:
            return lambda: self._model.call(task.whole).numpy()[judge.rows]
        batch = task.around(judge.rows)
        return lambda: self._model.call(batch).numpy()[: len(judge.rows)]
