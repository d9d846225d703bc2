"""The one training loop: a step function over an iterator of batches, under a tf.distribute strategy."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.objective import Batch, Learner
from nsl_nodenet.progress import progress_bar
from nsl_nodenet.tf_import import tf
from nsl_nodenet.training.adam import Adam
from nsl_nodenet.training.batches import Task
from nsl_nodenet.training.checkpoints import Checkpoints
from nsl_nodenet.training.distribution import check_in_step, from_all_workers, reporting_lost_workers
from nsl_nodenet.training.history import RunState


@dataclass(frozen=True)
class Schedule:
    """One run of the loop.

    Attributes:
        batch_size: Seeds per step over all replicas; None is the full graph.
        warm_up: Steps over which the learning rate rises, so that a fresh Adam does not undo earlier runs.
        final_rate: The learning rate moves linearly to this share of itself.
        patience: Checks in a row without a better validation loss before stopping.
        seed: Runs that share one draw the same batches. By default each run draws its own.
    """

    steps: int
    learning_rate: float
    weight_decay: float = 0.0
    batch_size: int | None = None
    warm_up: int = 1
    final_rate: float = 1.0
    check_every: int = 5
    patience: int = 6
    seed: int | None = None

    def continued(self, steps: int) -> "Schedule":
        """A short run after this one, which starts gently and winds down."""
        return replace(self, steps=steps, learning_rate=self.learning_rate / 2, warm_up=5, final_rate=0.1)


@dataclass
class Runtime:
    """What all the runs of one fit share."""

    seed: int = 0
    strategy: tf.distribute.Strategy = field(default_factory=tf.distribute.get_strategy)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    runs: list[RunState] = field(default_factory=list)

    def __post_init__(self) -> None:
        stored = [run.step for run in self.checkpoints.runs]
        check_in_step(self.strategy, repr((self.seed, self.checkpoints.fingerprint, stored)))


class Trainer:
    """Trains one model. Its step is traced once, however many tasks and schedules follow.

    Make the model in `runtime.strategy.scope()`.
    """

    def __init__(self, model: Learner, runtime: Runtime) -> None:
        self.model = model
        self._runtime = runtime
        self._trainable = [variable.value for variable in model.trainable_variables]
        self._variables = [variable.value for variable in model.variables]
        with runtime.strategy.scope():
            self._adam = Adam(self._trainable)
        self._term_names: list[str] = []
        self._traced: dict[type, Any] = {}

    def get_weights(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._variables]

    def set_weights(self, weights: list[np.ndarray]) -> None:
        _assign(self._variables, weights)

    def run(
        self, name: str, task: Task, schedule: Schedule, validate: Callable[[], float] | None = None
    ) -> RunState:
        """Trains on from the current weights. With `validate`, stops early and keeps the best weights."""
        strategy, checkpoints = self._runtime.strategy, self._runtime.checkpoints
        state = checkpoints.next_run(name, self._plan(schedule) if checkpoints.path else "")
        with reporting_lost_workers(strategy):
            check_in_step(strategy, f"{name} {schedule}")
            if not state.finished:
                self._finish(state, task, schedule, validate)
        self.set_weights(state.weights)
        self._runtime.runs.append(replace(state, weights=[]))
        return state

    def _plan(self, schedule: Schedule) -> str:
        checksum = 0
        for weights in self.get_weights():
            checksum = zlib.crc32(weights.tobytes(), checksum)
        return f"{schedule} from weights {checksum:08x}"

    def _finish(
        self, state: RunState, task: Task, schedule: Schedule, validate: Callable[[], float] | None
    ) -> None:
        checkpoints, slots = self._runtime.checkpoints, self._adam.slots
        if state.step:
            self.set_weights(state.weights)
        _assign(slots, state.slots or [np.zeros(slot.shape, "f4") for slot in slots])
        with progress_bar(state.name, schedule.steps, "step") as bar, _without_graph_rewrites():
            bar.update(state.step)
            for batches in self._batches(task, schedule, state):
                self._advance(state, batches, schedule, validate)
                bar.set_postfix({term: curve[-1][1] for term, curve in state.curves.items()}, refresh=False)
                bar.update()
                if state.step >= schedule.steps or state.checks_since_best >= schedule.patience:
                    break
                if checkpoints.is_due():
                    state.weights, state.slots = self.get_weights(), [slot.numpy() for slot in slots]
                    checkpoints.save()
        state.finish(state.best_weights or self.get_weights())
        if checkpoints.is_due():
            checkpoints.save()

    def _batches(self, task: Task, schedule: Schedule, state: RunState) -> Iterator[tuple[Batch, ...]]:
        """For each step, a batch for each of this worker's replicas."""
        strategy = self._runtime.strategy
        parts = strategy.num_replicas_in_sync
        local = strategy.experimental_local_results(
            strategy.experimental_distribute_values_from_function(lambda each: each.replica_id_in_sync_group)
        )
        if schedule.batch_size is None:
            # A share of a small graph has nearly all of it for neighbours, so dividing it would gain nothing.
            return repeat((task.whole._replace(scale=tf.constant(1 / parts)),) * len(local))
        draw = state.number if schedule.seed is None else schedule.seed
        seed = int(np.random.default_rng([self._runtime.seed, draw]).integers(2**31))
        shares = (task.batches(schedule.batch_size, seed, state.step, int(part), parts) for part in local)
        return zip(*shares, strict=True)

    def _advance(
        self,
        state: RunState,
        batches: tuple[Batch, ...],
        schedule: Schedule,
        validate: Callable[[], float] | None,
    ) -> None:
        rate = schedule.learning_rate * (1 - (1 - schedule.final_rate) * state.step / schedule.steps)
        state.step += 1
        rate *= min(1, state.step / schedule.warm_up)
        terms = self.step(batches, state.step, rate, schedule.weight_decay)
        if not np.isfinite(sum(terms.values())):
            # Resuming would only fail again, and the corrected command would be refused.
            self._runtime.checkpoints.discard()
            raise InputError(
                f"The loss stopped being finite at step {state.step} of {state.name}. "
                "Try a lower --learning-rate, or --scaling standard for features of very large size."
            )
        state.record(terms)
        if validate and (state.step % schedule.check_every == 0 or state.step == schedule.steps):
            # Workers on unlike hardware round differently, yet all must stop at the same step.
            loss = from_all_workers(self._runtime.strategy, validate())[0]
            state.record_check(float(loss), self.get_weights)

    def step(self, batches: tuple[Batch, ...], number: int, rate: float, decay: float) -> dict[str, float]:
        """One update from a batch per local replica. Returns the loss terms, summed over all replicas."""
        arguments = (batches, tf.constant([number, rate, decay], tf.float32))
        kind = type(batches[0].features)  # one scaling of a matrix may be sparse, and another dense
        if kind not in self._traced:
            signature = (tuple(map(_any_size, batches)), tf.TensorSpec([3]))
            self._traced[kind] = tf.function(self._distributed_step, autograph=False).get_concrete_function(
                *signature
            )
        return dict(zip(self._term_names, self._traced[kind](*arguments).numpy().tolist(), strict=True))

    def _distributed_step(self, batches: tuple[Batch, ...], settings: tf.Tensor) -> tf.Tensor:
        strategy = self._runtime.strategy
        spread = strategy.experimental_distribute_values_from_function(
            lambda each: batches[each.replica_id_in_sync_group % len(batches)]
        )
        step = tf.autograph.experimental.do_not_convert(self._replica_step)
        return strategy.experimental_local_results(strategy.run(step, (spread, settings)))[0]

    def _replica_step(self, batch: Batch, settings: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            terms = self.model.loss_terms(batch)
            losses = tf.stack(list(terms.values())) * batch.scale
        self._term_names = list(terms)
        gradients = tape.gradient(losses, self._trainable, unconnected_gradients="zero")
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        replicas = tf.distribute.get_replica_context()
        if replicas.num_replicas_in_sync > 1:
            losses, *gradients = replicas.all_reduce("SUM", [losses, *gradients])
            # Replicas whose moving statistics differed would also validate, and so stop, differently.
            for variable in self._variables:
                if not variable.trainable and variable.dtype.is_floating:
                    variable.assign(replicas.all_reduce("MEAN", tf.identity(variable)))
        self._adam.apply(gradients, *tf.unstack(settings))
        return losses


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
