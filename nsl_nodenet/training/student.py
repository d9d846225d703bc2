"""The network that is exported, inside `GraphRegularization`, as every recipe trains it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.custom import CustomNetwork
from nsl_nodenet.models.mlp import MLP
from nsl_nodenet.models.regularization import GraphRegularization, edge_weights, graph_config
from nsl_nodenet.serving.keras_network import KerasNetwork
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network
from nsl_nodenet.tf_import import keras
from nsl_nodenet.training.batches import Objective
from nsl_nodenet.training.data import TrainingData
from nsl_nodenet.training.plan import Plan, Schedule
from nsl_nodenet.training.settings import Settings
from nsl_nodenet.training.sources import Features
from nsl_nodenet.training.teachers import start_centred
from nsl_nodenet.training.trainer import Learner, Run, Trainer


@dataclass(frozen=True, eq=False)
class Lessons:
    """Targets [nodes, classes], and each node's chance of being learnt in a pass.

    Attributes:
        known: bool [nodes]: whose targets hold their labels.
    """

    data: TrainingData
    targets: np.ndarray
    chances: np.ndarray
    known: np.ndarray


class Student:
    """A fresh MLP, a user's `base_model`, or the network of an earlier model, with all that trains it."""

    def __init__(
        self,
        features: Features,
        data: TrainingData,
        plan: Plan,
        settings: Settings,
        trainer: Trainer,
        base_model: Any = None,
        warm_start: Model | None = None,
    ) -> None:
        self.features, self.plan, self.trainer = features, plan, trainer
        self._taught = settings.recipe == "auto"
        class_weights = data.class_weights(settings.class_weight)
        self.validation = data.labelled(data.validation, class_weights)
        self._validation_features = features.take(self.validation.rows) if len(self.validation.rows) else None
        # Emphasis on a rare tag must not make it look likelier, so `network` takes that out again.
        self._excess = np.zeros(len(data.classes), np.float32)
        if class_weights is None and self._taught and base_model is None:
            class_weights = data.emphasis
            self._excess += data.multi * np.log(class_weights)
        width, classes, seed = features.encoder.width, len(data.classes), trainer.seed
        with trainer.strategy.scope():
            self._keras: Any
            if warm_start is not None:
                self._keras = MLP.from_folded(_layers_of(warm_start, data.classes), plan.dropout, seed)
                self._keras.dense[0].by_rows = self._taught
                self._keras.dense[-1].bias.assign_add(self._excess)
            elif base_model is not None:
                keras.utils.set_random_seed(seed)  # a user's layers draw from the global generators
                builds = callable(base_model) and not isinstance(base_model, keras.Layer)
                self._keras = CustomNetwork(
                    base_model(width, classes) if builds else base_model, width, classes
                )
            else:
                batch_norm = bool(settings.batch_norm)
                self._keras = MLP(
                    width, classes, plan.hidden, batch_norm=batch_norm, dropout=plan.dropout, seed=seed
                )
                if self._taught:
                    start_centred(self._keras.dense[0], self._keras.dense[-1], features, data)
            self._uses_graph = any(settings.alpha or [1]) and data.adjacency.nnz > 0
            config = graph_config(str(settings.distance), multiplier=float(self._uses_graph))
            wrapped = GraphRegularization(
                self._keras, config, layer=settings.layer, multi=data.multi, class_weights=class_weights
            )
            by_rows = self._taught and base_model is None
            self.learner = Learner(wrapped, "network", features.sample if by_rows else None)

    def network(self) -> Network:
        """As it is now, for predicting. A user's own network goes on changing with further runs."""
        layers = self._keras.folded_layers()
        if not layers:
            return KerasNetwork((), self._keras)
        return Network((*layers[:-1], (layers[-1][0], layers[-1][1] - self._excess)))

    def validation_logits(self) -> np.ndarray:
        if self._validation_features is None:
            return np.zeros(self.validation.truth.shape, np.float32)
        return self.network().latent_and_logits(self._validation_features)[1]

    def validation_loss(self) -> float:
        return self.validation.calibrated_loss(self.validation_logits())

    def learn(
        self,
        name: str,
        lessons: Lessons,
        alpha: tuple[float, ...],
        schedule: Schedule,
        stops_early: bool = False,
    ) -> Run:
        data, chances = lessons.data, lessons.chances
        edges = edge_weights(data.adjacency, lessons.known, alpha)
        # The term is a mean over the nodes that are present.
        edges.data *= np.float32(data.node_count / data.present.sum())
        weights = (chances > 0) / chances.sum()
        fanouts: tuple[float, ...] = ()
        if self._uses_graph and self._taught:
            # The targets already hold the graph, so a neighbour for every fourth seed will do.
            fanouts = (0.25,)
        elif self._uses_graph:
            fanouts, chances = (2.0,), data.present  # unlabelled nodes have a graph term too
        objective = Objective(
            self.features,
            edges,
            lessons.targets,
            weights,
            data.present,
            chances,
            fanouts,
            word_dropout=self.plan.word_dropout,
        )
        validate = self.validation_loss if stops_early and len(self.validation.rows) else None
        return self.trainer.run(name, self.learner, objective, schedule, validate)


def _layers_of(earlier: Model, classes: tuple[str, ...]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Its layers, with its outputs in the order of `classes` and new classes starting at zero."""
    if not earlier.network.layers:
        raise InputError(
            f"{earlier.path} holds a custom Keras network, whose layers cannot be rebuilt from an export. "
            "Pass that Keras model to a new fit instead."
        )
    if lost := sorted(set(earlier.classes) - set(classes)):
        raise InputError(
            f"The data has no training node of {', '.join(map(repr, lost[:5]))}, so the model would forget "
            "that class. Train on the earlier labelled rows together with the new ones."
        )
    *hidden, (kernel, bias) = earlier.network.layers
    columns = [earlier.classes.index(name) if name in earlier.classes else -1 for name in classes]
    return [*hidden, (np.pad(kernel, [(0, 0), (0, 1)])[:, columns], np.pad(bias, (0, 1))[columns])]
