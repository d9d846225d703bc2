"""Making the network that a recipe will train, and reading its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.models.custom import CustomNetwork
from nsl_nodenet.models.mlp import MLP, Network
from nsl_nodenet.models.sparse import to_tensor
from nsl_nodenet.serving.loading import Model
from nsl_nodenet.tf_import import keras
from nsl_nodenet.training.nodes import Nodes
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.settings import Settings


@dataclass(frozen=True)
class Start:
    """Where training starts, if not from a fresh MLP.

    Attributes:
        base_model: A Keras model, or a function of (input_width, class_count) that builds one.
        exported: An export whose encoder and weights are carried on.
    """

    base_model: Any = None
    exported: Model | None = None

    def encodings(self, problem: Problem, settings: Settings) -> tuple[str | Encoder, ...]:
        """The scalings to choose from, or the export's encoder."""
        if self.exported is not None:
            return (self.exported.encoder,)
        return (settings.scaling,) if settings.scaling else problem.scalings

    def network(
        self, problem: Problem, settings: Settings, width: int, hidden: tuple[int, ...], seed: int
    ) -> Network:
        """Call it in the strategy's scope."""
        class_count, dropout = len(problem.classes), settings.dropout or 0.0
        if self.exported is not None:
            return MLP.from_folded(_with_classes(self.exported, problem), dropout, seed)
        if self.base_model is None:
            return MLP(
                width, class_count, hidden, batch_norm=bool(settings.batch_norm), dropout=dropout, seed=seed
            )
        keras.utils.set_random_seed(seed)  # a user's layers draw from the global generators
        builds = callable(self.base_model) and not isinstance(self.base_model, keras.Layer)
        return CustomNetwork(
            self.base_model(width, class_count) if builds else self.base_model, width, class_count
        )


def _with_classes(exported: Model, problem: Problem) -> list[tuple[np.ndarray, np.ndarray]]:
    """The export's layers, with its outputs in the problem's order and new classes starting at zero."""
    if lost := sorted(set(exported.classes) - set(problem.classes)):
        raise InputError(
            f"The data has no training node of {', '.join(map(repr, lost[:5]))}, so the model would forget "
            "that class. Train on the earlier labelled rows together with the new ones."
        )
    *hidden, (kernel, bias) = exported.network.layers
    columns = [exported.classes.index(name) if name in exported.classes else -1 for name in problem.classes]
    return [*hidden, (np.pad(kernel, [(0, 0), (0, 1)])[:, columns], np.pad(bias, (0, 1))[columns])]


def logits_reader(network: Network, nodes: Nodes, rows: np.ndarray) -> Callable[[], np.ndarray] | None:
    """A function giving the network's current logits for these nodes, or None if there are none."""
    if not len(rows):
        return None
    features = to_tensor(nodes.take(rows))
    return lambda: network.latent_and_logits(features)[1].numpy()
