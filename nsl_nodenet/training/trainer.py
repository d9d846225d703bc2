"""The one training loop: a step function over an iterator of batches, under a tf.distribute strategy."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.models.objective import Batch
from nsl_nodenet.progress import progress_bar
from nsl_nodenet.tf_import import tf
from nsl_nodenet.training.batches import Objective
from nsl_nodenet.training.checkpoints import Checkpoints, RunState
from nsl_nodenet.training.distribution import check_in_step, from_all_workers, reporting_lost_workers
from nsl_nodenet.training.optimizers import Adam, RowAdagrad
from nsl_nodenet.training.plan import Schedule


@dataclass
class Run:
    """What one run of the loop leaves for the history.

    Attributes:
        role: "teacher", or "network" for the one that is exported.
        curves: For each loss term, and for "validation", its [step, value] pairs.
        best_step: That of the lowest validation loss, or 0 without validation.
        kept: False for a trial that lost.
    """

    name: str
    number: int
    role: str
    curves: dict[str, list[list[float]]]
    best_step: int
    best_loss: float
    kept: bool = True


class Learner:
    """A Keras model with `loss_terms(batch)`, its optimiser, and its step, which is traced only once.

    Make both in the strategy's scope.

    Args:
        sample: Some nodes' features, if the first kernel is to be trained by `RowAdagrad`.
    """

    def __init__(self, model: Any, role: str, sample: Any = None) -> None:
        self.model, self.role = model, role
        self._strategy = tf.distribute.get_strategy()
        self._trainable = [variable.value for variable in model.trainable_variables]
        self._variables = [variable.value for variable in model.variables]
        self.optimizer = Adam(self._trainable) if sample is None else RowAdagrad(self._trainable, sample)
        self._term_names: list[str] = []
        self._traced: dict[type, Any] = {}

    def get_weights(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._variables]

    def set_weights(self, weights: list[np.ndarray]) -> None:
        _assign(self._variables, weights)

    def step(self, batches: tuple[Batch, ...], number: int, rate: float, decay: float) -> dict[str, float]:
        """One update from a batch per local replica. Returns the loss terms, summed over all replicas."""
        kind = type(batches[0].features)  # one scaling of a matrix may be sparse, and another dense
        if kind not in self._traced:
            traced = tf.function(self._distributed_step, autograph=False)
            self._traced[kind] = traced.get_concrete_function(
                tuple(map(_any_size, batches)), tf.TensorSpec([3])
            )
        losses = self._traced[kind](batches, tf.constant([number, rate, decay], tf.float32))
        return dict(zip(self._term_names, losses.numpy().tolist(), strict=True))

    def _distributed_step(self, batches: tuple[Batch, ...], settings: tf.Tensor) -> tf.Tensor:
        spread = self._strategy.experimental_distribute_values_from_function(
            lambda each: batches[each.replica_id_in_sync_group % len(batches)]
        )
        step = tf.autograph.experimental.do_not_convert(self._replica_step)
        return self._strategy.experimental_local_results(self._strategy.run(step, (spread, settings)))[0]

    def _replica_step(self, batch: Batch, settings: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            terms = self.model.loss_terms(batch)
            losses = tf.stack(list(terms.values())) * batch.scale
        self._term_names = list(terms)
        gradients = tape.gradient(losses, self._trainable, unconnected_gradients="zero")
        replicas = tf.distribute.get_replica_context()
        if replicas.num_replicas_in_sync > 1:
            losses, *gradients = replicas.all_reduce("SUM", [losses, *map(tf.convert_to_tensor, gradients)])
            # Replicas whose moving statistics differed would also validate, and so stop, differently.
            for variable in self._variables:
                if not variable.trainable and variable.dtype.is_floating:
                    variable.assign(replicas.all_reduce("MEAN", tf.identity(variable)))
        self.optimizer.apply(gradients, *tf.unstack(settings))
        return losses


@dataclass
class Trainer:
    """Drives all the runs of one fit, whether of a teacher or of the exported network."""

    seed: int = 0
    strategy: tf.distribute.Strategy = field(default_factory=tf.distribute.get_strategy)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    runs: list[Run] = field(default_factory=list)

    def __post_init__(self) -> None:
        stored = [run.step for run in self.checkpoints.runs]
        self.agree(repr((self.seed, self.checkpoints.fingerprint, stored)))

    def agree(self, position: str) -> None:
        with reporting_lost_workers(self.strategy):
            check_in_step(self.strategy, position)

    def first_workers(self, value: float) -> float:
        """Workers on unlike hardware round differently, yet all must take the same decisions."""
        with reporting_lost_workers(self.strategy):
            return float(from_all_workers(self.strategy, value)[0])

    def run(
        self,
        name: str,
        learner: Learner,
        objective: Objective,
        schedule: Schedule,
        validate: Callable[[], float] | None = None,
    ) -> Run:
        """Trains on from the current weights. With `validate`, stops early and keeps the best weights."""
        state = self.checkpoints.next_run(
            name, _described(schedule, learner) if self.checkpoints.path else ""
        )
        self.agree(f"{name} {schedule}")
        if state.weights:
            learner.set_weights(state.weights)
        if not state.finished:
            with reporting_lost_workers(self.strategy):
                self._finish(state, learner, objective, schedule, validate)
        self.runs.append(
            Run(name, len(self.runs), learner.role, state.curves, state.best_step, state.best_loss)
        )
        return self.runs[-1]

    def _finish(
        self,
        state: RunState,
        learner: Learner,
        objective: Objective,
        schedule: Schedule,
        validate: Callable[[], float] | None,
    ) -> None:
        checkpoints, slots = self.checkpoints, learner.optimizer.slots
        _assign(slots, state.slots or [np.zeros(slot.shape, "f4") for slot in slots])
        with progress_bar(state.name, schedule.steps, "step") as bar, _without_graph_rewrites():
            bar.update(state.step)
            for batches in self._batches(objective, schedule, state):
                self._advance(state, learner, batches, schedule)
                if validate and (state.step % schedule.check_every == 0 or state.step == schedule.steps):
                    state.record_check(self.first_workers(validate()), learner.get_weights)
                bar.set_postfix({term: curve[-1][1] for term, curve in state.curves.items()}, refresh=False)
                bar.update()
                if state.step >= schedule.steps or state.checks_since_best >= schedule.patience:
                    break
                if checkpoints.is_due():
                    state.weights, state.slots = learner.get_weights(), [slot.numpy() for slot in slots]
                    checkpoints.save()
        if state.best_weights:
            learner.set_weights(state.best_weights)
        state.finish(learner.get_weights() if checkpoints.path else [])
        if checkpoints.is_due():
            checkpoints.save()

    def _batches(
        self, objective: Objective, schedule: Schedule, state: RunState
    ) -> Iterator[tuple[Batch, ...]]:
        """For each step, a batch for each of this worker's replicas."""
        strategy, size = self.strategy, schedule.batch_size
        parts = strategy.num_replicas_in_sync
        local = strategy.experimental_local_results(
            strategy.experimental_distribute_values_from_function(lambda each: each.replica_id_in_sync_group)
        )
        if size is None:
            # A share of a small graph has nearly all of it for neighbours, so dividing it would gain nothing.
            return repeat((objective.whole(1 / parts),) * len(local))
        draw = state.number if schedule.seed is None else schedule.seed
        seed = int(np.random.default_rng([self.seed, draw]).integers(2**31))
        return zip(
            *(objective.batches(size, seed, state.step, int(part), parts) for part in local), strict=True
        )

    def _advance(
        self, state: RunState, learner: Learner, batches: tuple[Batch, ...], schedule: Schedule
    ) -> None:
        rate = schedule.learning_rate * (1 - (1 - schedule.final_rate) * state.step / schedule.steps)
        state.step += 1
        rate *= min(1, state.step / schedule.warm_up)
        terms = learner.step(batches, state.step, rate, schedule.weight_decay)
        if not np.isfinite(sum(terms.values())):
            # Resuming would only fail again, and the corrected command would be refused.
            self.checkpoints.discard()
            raise InputError(
                f"The loss stopped being finite at step {state.step} of {state.name}. Try a lower "
                f"{option('learning_rate')}, or {option('scaling', 'standard')} for very large features."
            )
        state.record(terms)


def _described(schedule: Schedule, learner: Learner) -> str:
    checksum = 0
    for weights in learner.get_weights():
        checksum = zlib.crc32(np.ascontiguousarray(weights).data, checksum)
    return f"{schedule} from weights {checksum:08x}"


@contextmanager
def _without_graph_rewrites() -> Iterator[None]:
    """Grappler takes time of its own, and measured, it leaves a step of a few products no faster."""
    option = "disable_meta_optimizer"
    before = tf.config.optimizer.get_experimental_options().get(option, False)
    tf.config.optimizer.set_experimental_options({option: True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({option: before})


def _assign(variables: list[Any], values: list[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _any_size(batch: Batch) -> Batch:
    """The batch's signature, for any number of nodes."""

    def spec(tensor: Any) -> Any:
        kind = tf.SparseTensorSpec if isinstance(tensor, tf.SparseTensor) else tf.TensorSpec
        return kind([None, *tensor.shape[1:]] if tensor.shape.rank else [], tensor.dtype)

    return Batch._make(map(spec, batch))._replace(edges=tf.SparseTensorSpec([None, None]))
