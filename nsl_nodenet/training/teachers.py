"""Training graph-reading models in the one loop, and asking them about every node."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.models.aggregation import AGGREGATIONS
from nsl_nodenet.models.gnn import APPNP, GNN, ContentNetwork, GraphModel, HintNetwork, HopNetwork
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.training import budget
from nsl_nodenet.training.batches import Task
from nsl_nodenet.training.hints import label_hints, opinion_hints
from nsl_nodenet.training.loop import Runtime, Trainer
from nsl_nodenet.training.nodes import Nodes
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.selection import Judge, bounded, to_probabilities
from nsl_nodenet.training.settings import Settings


@dataclass(frozen=True, eq=False)
class View:
    """The edges a teacher may read, and the nodes (a bool mask) whose labels it may learn."""

    adjacency: sparse.csr_array
    known: np.ndarray


class Teacher:
    """One graph-reading model: "content", "appnp", "hops", or a GNN named for its aggregation.

    Args:
        guesses: For "hops", the content teacher's logits. In mini-batches they stand in for unknown labels.
    """

    def __init__(
        self,
        kind: str,
        problem: Problem,
        encoding: str | Encoder,
        settings: Settings,
        runtime: Runtime,
        guesses: np.ndarray | None = None,
    ) -> None:
        self.kind, self.encoding, self._problem, self._guesses = kind, encoding, problem, guesses
        self._schedule = budget.teacher_schedule(problem, settings, kind)
        with runtime.strategy.scope():
            self._model = self._build(problem.encoded(encoding)[1].width, runtime.seed)
        self._trainer = Trainer(self._model, runtime)
        self._initial = self._trainer.get_weights()
        self._latest: tuple[View, Task] | None = None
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
        self._latest = None
        return self.logits_on(task.nodes, task.edges, task.hints)

    def logits_on(
        self, nodes: Nodes, adjacency: sparse.csr_array, hints: np.ndarray | None = None
    ) -> np.ndarray:
        """Calibrated, for any graph. Neighbourhoods are whole, however training sampled them."""
        model, answers = self._model, np.zeros(0, np.float32)

        def mixed(projected: Any, edges: Any, hints: np.ndarray | None) -> np.ndarray:
            logits = model.mix(projected, edges, hints).numpy()
            return bounded(logits / np.float32(self._temperature), self._problem.multi)

        for rows, features in nodes.chunks():
            part = model.project(to_tensor(features))
            if not model.hops:
                part = mixed(part, None, None if hints is None else hints[rows])
            if not answers.size:
                answers = np.empty((nodes.count, part.shape[1]), np.float32)
            answers[rows] = part
        return mixed(to_tensor(answers), to_tensor(adjacency), hints) if model.hops else answers

    def _build(self, width: int, seed: int) -> GraphModel:
        problem, class_count = self._problem, len(self._problem.classes)
        restraints = budget.teacher_restraints(problem)
        options: dict[str, Any] = {
            "multi": problem.multi,
            "input_dropout": restraints.word_dropout * problem.word_share(self.encoding),
            "dropout": restraints.dropout,
            "seed": seed + 4 * len(self.kind),
        }
        if self.kind in AGGREGATIONS:
            return GNN(width, class_count, self.kind, **options)
        if self.kind == "appnp":
            # A little more than the usual distance between two nodes.
            reach = math.log(problem.node_count) / math.log(2 + problem.adjacency.nnz / problem.node_count)
            consistency = 0.5 if budget.has_few_labels(problem) else 0.0
            return APPNP(width, class_count, min(8, math.ceil(1.6 * reach)), consistency, **options)
        if self.kind == "content":
            return ContentNetwork(width, class_count, **options)
        return (HintNetwork if self._schedule.batch_size else HopNetwork)(width, class_count, **options)

    def _task(self, view: View) -> Task:
        """Kept from training on a view until its logits are asked for."""
        nodes = self._problem.encoded(self.encoding)[1]
        if self._latest and self._latest[0] is view and self._latest[1].nodes is nodes:
            return self._latest[1]
        self._latest, hops, hints = None, self._model.hops, self._hints(view)
        edges = view.adjacency if hops else sparse.csr_array(view.adjacency.shape, dtype=np.float32)
        task = Task(
            nodes, edges, *self._problem.labels_of(view.known), view.known, budget.GNN_FANOUTS[:hops], hints
        )
        self._latest = view, task
        return task

    def _hints(self, view: View) -> np.ndarray | None:
        problem = self._problem
        if self.kind != "hops":
            return None
        labels = problem.labels_of(view.known)[0]
        if isinstance(self._model, HopNetwork):
            return label_hints(view.adjacency, labels)
        if self._guesses is not None:
            labels[~view.known] = to_probabilities(self._guesses[~view.known], problem.multi)
        return opinion_hints(view.adjacency, labels, problem.adjacency.nnz / problem.node_count)

    def _validation_logits(self, task: Task, judge: Judge) -> Callable[[], np.ndarray] | None:
        if not len(judge.rows):
            return None
        if self._model.hops and self._schedule.batch_size is None:
            return lambda: self._model.call(task.whole).numpy()[judge.rows]
        batch = task.around(judge.rows)
        return lambda: self._model.call(batch).numpy()[: len(judge.rows)]
