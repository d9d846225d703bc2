"""A trained model in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Schema
from nsl_nodenet.models.mlp import Network
from nsl_nodenet.serving.forward import Forward
from nsl_nodenet.serving.predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Predictor):
    """Probabilities are the softmax, or with `multi` the sigmoid, of the logits over `temperature`.

    The network must not be trained further: its weights are read once, at first use.
    """

    schema: Schema
    encoder: Encoder
    network: Network
    classes: tuple[str, ...]
    multi: bool
    temperature: float = 1.0
    card: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def forward(self) -> Forward:
        return Forward(self.encoder, self.network, self.multi, self.temperature)

    def embeddings(self, columns: Sequence[Column]) -> np.ndarray:
        return np.concatenate([self.forward(raws)[0] for _, raws in self.encoder.chunks(columns)])

    def probabilities(self, columns: Sequence[Column]) -> np.ndarray:
        return np.concatenate([self.forward(raws)[1] for _, raws in self.encoder.chunks(columns)])

    @property
    def _differentiable(self) -> Forward:
        return self.forward
