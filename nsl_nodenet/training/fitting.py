"""From a source, a split and settings to a trained model."""

import gc
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Role, Split
from nsl_nodenet.progress import log
from nsl_nodenet.serving.links import LinkTable
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.checkpoints import Checkpoints, digest, fingerprint, spelled
from nsl_nodenet.training.data import TrainingData, encode, fit_encoder, scalings_for, training_data
from nsl_nodenet.training.distribution import default_strategy, describe_devices, is_chief
from nsl_nodenet.training.link_tables import reads_outside_ids
from nsl_nodenet.training.plan import plan
from nsl_nodenet.training.recipes import ALPHA, GraphAnswer, PlainRecipe, Selection, TaughtRecipe
from nsl_nodenet.training.settings import Settings
from nsl_nodenet.training.sources import Features, NodeSource
from nsl_nodenet.training.student import Student
from nsl_nodenet.training.teachers import best_encoder, teach, with_lighter_extras
from nsl_nodenet.training.trainer import Run, Trainer

# Streamed features are too many to read once more for a fingerprint, so these stand for them.
_STREAMED_SAMPLE = 20_000


@contextmanager
def _unhindered() -> Iterator[None]:
    """Keeps two things from slowing a fit, by up to half on a small graph.

    BLAS's idle threads spin on the cores that TensorFlow needs, and the garbage collector would search
    all of TensorFlow's modules.
    """
    was_frozen = gc.get_freeze_count()
    gc.freeze()
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        if not was_frozen:
            gc.unfreeze()


class Trained:
    """A fit that has learnt what its split allows.

    Attributes:
        model: Without its decisions, known documents and card.
        in_graph: The graph's probabilities, float16 [nodes, classes], if the recipe reads the graph.
        validation: By situation, (rows, probabilities) from before those nodes were learnt.
        chosen: What the recipe settled on, for the model card.
    """

    def __init__(
        self,
        source: NodeSource,
        split: Split,
        settings: Settings,
        data: TrainingData,
        recipe: PlainRecipe | TaughtRecipe,
        selection: Selection,
        checkpoints: Checkpoints,
    ) -> None:
        self._source, self._split, self._settings = source, split, settings
        self._data, self._recipe, self._selection = data, recipe, selection
        self.discard_checkpoint = checkpoints.discard
        student = selection.student
        self.features: Features = student.features
        self.runs: list[Run] = student.trainer.runs
        self.validation = {
            name: (student.validation.rows, to_probabilities(logits, data.multi))
            for name, logits in selection.logits.items()
            if len(logits)
        }
        network = student.plan.network
        self.chosen: dict[str, Any] = {
            "scaling": student.features.encoder.scaling,
            "alpha": selection.alpha,
            "hidden": student.plan.hidden,
            "dropout": student.plan.dropout,
            **{name: getattr(network, name) for name in ("steps", "learning_rate", "weight_decay")},
            **selection.chosen,
            "plan": asdict(student.plan),
        }
        self._learn("with validation labels", data, data.train)

    @_unhindered()
    def finished(self) -> "Trained":
        """Goes on briefly with every node and label. This object then holds the result, and is returned."""
        roles = np.where(self._source.graph.labels.known, Role.TRAIN, Role.UNLABELLED).astype(np.int8)
        if ((self._split.roles == Role.TEST) | (self._split.roles == Role.NEW)).any():
            everything = training_data(self._source.graph, replace(self._split, roles=roles))
            del self.model  # its table of links is as large as the one to come
            self._learn("with all labels", everything, self._data.learnable)
        return self

    def _learn(self, name: str, data: TrainingData, learnt: np.ndarray) -> None:
        selection = self._selection
        self.in_graph: np.ndarray | None = None
        answer = self._recipe.learn_more(name, selection, data, learnt)
        links = self._link_table(answer, data) if answer and self._settings.links else None
        if answer is not None:
            self.in_graph = answer.probabilities
        encoder, network = self.features.encoder, selection.student.network()
        self.model = Model(
            self._source.schema, encoder, network, data.classes, data.multi, selection.temperature, links
        )

    def _link_table(self, answer: GraphAnswer, data: TrainingData) -> LinkTable:
        graph, tables, network = self._source.graph, answer.tables, self._selection.links
        assert network is not None
        present = slice(None) if data.present.all() else data.present
        rows, outside = tables.rows[present], []
        if graph.references is not None and reads_outside_ids(network):
            rows = np.concatenate([rows, tables.outside_rows])
            outside = graph.references.ids.take(tables.links.outside_columns)
        aliases = None if graph.link_ids is None else graph.link_ids[present]
        return LinkTable.of(graph.ids[present], outside, rows, network, aliases)


@_unhindered()
def train(
    source: NodeSource,
    split: Split,
    settings: Settings,
    *,
    seed: int = 0,
    base_model: Any = None,
    warm_start: Model | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    strategy: Any = None,
) -> Trained:
    """Trains on what the split allows.

    Args:
        base_model: A Keras model, or a function of (input_width, class_count) that builds one.
        warm_start: An earlier model, whose encoder and weights are carried on.
        checkpoint: A file in which a long fit keeps its progress, and from which it resumes.
    """
    strategy = strategy or default_strategy()
    if devices := describe_devices(strategy):
        log.info(devices)
    data, resolved = training_data(source.graph, split, settings.refit), settings.resolved()
    if settings.tune and (not data.validation.any() or strategy.cluster_resolver is not None):
        raise InputError(
            f"{option('tune')} needs validation nodes and one worker. Tune first, then pass its settings."
        )
    checkpoints = Checkpoints()
    if checkpoint is not None:
        found = _fingerprint(source, data, settings, seed, warm_start, strategy.num_replicas_in_sync)
        checkpoints = Checkpoints(os.fspath(checkpoint), found, writes=is_chief(strategy))
        if checkpoints.runs:
            log.info(f"Resuming from {checkpoint}")
    trainer = Trainer(seed, strategy, checkpoints)

    if warm_start is None:
        scalings = [resolved.scaling] if resolved.scaling else scalings_for(source, data)
        tried = scalings if settings.recipe == "auto" else scalings[:1]
        encoders = [fit_encoder(source, data, scaling, settings.text_model) for scaling in tried]
        if settings.recipe == "auto":
            encoders = [each for encoder in encoders for each in with_lighter_extras(encoder)]
    else:
        encoders = [warm_start.encoder.for_training()]
    features = encode(source, data, best_encoder(encoders, source, data, trainer))
    statistics = data.statistics(features, source.streams)
    recipe: PlainRecipe | TaughtRecipe = PlainRecipe(settings.recipe, data)
    if settings.recipe == "auto":
        opinions = teach(features, data, plan(statistics, resolved), trainer)
        recipe = TaughtRecipe(data, opinions, data.class_weights(settings.class_weight))

    def select(tried: Settings, trainer: Trainer) -> Selection:
        tried = tried.resolved()
        student = Student(features, data, plan(statistics, tried), tried, trainer, base_model, warm_start)
        return recipe.select(student, tried.alpha)

    began = time.monotonic()
    selection = select(settings, trainer)
    if settings.tune:
        selection = _tuned(select, settings, selection, time.monotonic() - began)
    cites_outside = settings.links and data.outside is not None and data.outside.nnz
    if cites_outside and selection.links and not reads_outside_ids(selection.links):
        log.info("Works outside the file did not help on the validation nodes, so the model ignores them.")
    trained = Trained(source, split, settings, data, recipe, selection, checkpoints)
    if warm_start is not None or base_model is not None:
        trained.chosen |= {"hidden": None, "batch_norm": None}  # the recipe's layers were never built
    return trained


def _fingerprint(
    source: NodeSource,
    data: TrainingData,
    settings: Settings,
    seed: int,
    earlier: Model | None,
    replicas: int,
) -> dict[str, str]:
    graph, rows = source.graph, np.flatnonzero(data.present)
    given = asdict(settings) | {"seed": seed, "stream": source.streams}
    given |= {
        "links": None,
        "continue_from": earlier and digest(*(bias for _, bias in earlier.network.layers)),
    }
    adjacency = graph.adjacency if data.present.all() else graph.adjacency[rows][:, rows]
    parts = [column.values for column in graph.columns or source.sample(rows, _STREAMED_SAMPLE)]
    parts += [rows, adjacency, data.truth[rows].astype(np.float32), data.train[rows], data.validation[rows]]
    if settings.recipe == "auto":
        parts += [links for links in (data.citations, data.outside) if links is not None]
    return fingerprint(given, replicas, digest(spelled(source.schema, data.classes), *parts))


def _tuned(
    select: Callable[[Settings, Trainer], Selection], given: Settings, best: Selection, trial_seconds: float
) -> Selection:
    """Tries other values of what the user left open, while another trial is likely to fit in the budget."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    deadline, first, trainer = time.monotonic() + given.tune, best.student.plan, best.student.trainer
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=trainer.seed, n_startup_trials=5))
    teachers = [run for run in trainer.runs if run.role == "teacher"]
    while (began := time.monotonic()) + trial_seconds <= deadline:
        trial = study.ask()

        def around(name: str, centre: float, factor: float, trial: Any = trial) -> float:
            return float(centre * trial.suggest_float(name, 1 / factor, factor, log=True))

        widening = trial.suggest_categorical("width", (0.5, 1, 2))
        tried: dict[str, Any] = {
            "hidden": tuple(max(1, int(width * widening)) for width in first.hidden),
            "dropout": trial.suggest_float("dropout", 0, 0.7),
            "learning_rate": around("learning_rate", first.network.learning_rate, 3),
            "weight_decay": around("weight_decay", first.network.weight_decay, 10),
            "alpha": (around("alpha", (given.resolved().alpha or ALPHA)[0], 10),) * 3,
        }
        tried = {name: value for name, value in tried.items() if getattr(given, name) is None}
        # A clock decides which trials run, so they cannot be replayed from a checkpoint.
        selection = select(replace(given, **tried), Trainer(trainer.seed, trainer.strategy))
        study.tell(trial, selection.loss)
        best = min(best, selection, key=lambda each: each.loss)
        trial_seconds = max(trial_seconds, time.monotonic() - began)
    log.info(f"Tried {len(study.trials)} further settings; a trial takes up to {trial_seconds:.0f} s.")
    runs = teachers + [run for run in best.student.trainer.runs if run.role != "teacher"]
    best.student.trainer = Trainer(trainer.seed, trainer.strategy, runs=runs)
    return replace(best, chosen=best.chosen | {"trials": len(study.trials)})
