"""What a recipe may know: the graph without its new nodes, and only training and validation labels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.scalings import candidate_scalings
from nsl_nodenet.graph import Labels, Role, Split
from nsl_nodenet.graph.diagnostics import agreement
from nsl_nodenet.models.mlp import Network
from nsl_nodenet.serving import network as served
from nsl_nodenet.serving.keras_network import KerasNetwork
from nsl_nodenet.serving.model import Model
from nsl_nodenet.training.corpus import Corpus
from nsl_nodenet.training.nodes import Nodes
from nsl_nodenet.training.selection import Judge

_SAMPLE = 2_000
_MOST_JUDGED = 5_000
_TELLING_EDGES = 30


class Problem:
    """Arrays run over the visible nodes.

    Attributes:
        visible: Their row numbers in the corpus.
        classes: Those that a training or validation node has. Test labels cannot even add a class.
        truth: float32 [nodes, classes]; all zero outside training and validation.
        train, validation: bool [nodes].
        may_refit: Whether validation labels may be trained on once they have selected.
    """

    def __init__(self, corpus: Corpus, split: Split) -> None:
        self.corpus = corpus
        graph = corpus.graph
        self.visible = np.flatnonzero(split.roles != Role.NEW)
        everyone = len(self.visible) == graph.node_count
        self.adjacency = graph.adjacency if everyone else graph.adjacency[self.visible][:, self.visible]
        roles = split.roles[self.visible]
        self.train, self.validation = roles == Role.TRAIN, roles == Role.VALIDATION
        membership = graph.labels.take(self.visible).only(self.train | self.validation).membership
        self.class_columns = np.unique(membership.indices)
        self.classes = tuple(graph.labels.classes[column] for column in self.class_columns)
        if (taught := len(np.unique(membership[self.train].indices))) < 2:
            raise InputError(
                f"The split leaves {self.train.sum():,} training nodes, in {taught} of the "
                "classes. Label more nodes, or hold out fewer with --test-size."
            )
        self.truth = membership[:, self.class_columns].astype(np.float32).toarray()
        self.multi = graph.labels.multi
        self.may_refit = bool(self.validation.any()) and not split.validation_only_selects
        self._encoded: dict[str | Encoder, tuple[Encoder, Nodes]] = {}

    @property
    def node_count(self) -> int:
        return len(self.visible)

    @cached_property
    def scalings(self) -> tuple[str, ...]:
        """The scalings worth trying, best guess first."""
        return candidate_scalings(self.corpus.sample(self.visible, _SAMPLE))

    @cached_property
    def links_disagree(self) -> bool:
        """Whether linked training nodes share a class less often than chance would have it."""
        labels = Labels(self.classes, sparse.csr_array(self.truth[self.train] > 0), self.multi)
        links = self.adjacency[self.train][:, self.train]
        count, same, chance = agreement(labels, links + links.T if self.corpus.graph.directed else links)
        return count >= _TELLING_EDGES and (same or 0) < (chance or 0)

    def encoded(self, how: str | Encoder) -> tuple[Encoder, Nodes]:
        if how not in self._encoded:
            self._encoded[how] = self.corpus.encode(self.visible, how)
        return self._encoded[how]

    def keep_encoding(self, how: str | Encoder) -> None:
        """Frees the others."""
        self._encoded = {how: self.encoded(how)}

    def word_share(self, how: str | Encoder) -> float:
        """From 0 to 1: how far nodes are bags of many words, of which any few can be spared."""
        encoder, _ = self.encoded(how)
        sample = sparse.csr_array(encoder.transform(self.corpus.sample(self.visible, _SAMPLE // 8)))
        filled = sample.nnz / sample.shape[0]
        return 0.0 if filled > sample.shape[1] / 2 else float(np.clip((filled - 4) / 12, 0, 1))

    def labels_of(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Targets and weights for the mean loss over the nodes of a bool mask."""
        return self.truth * known[:, None], (known / known.sum()).astype(np.float32)

    def judge(self, judged: np.ndarray, class_weights: np.ndarray | None = None) -> Judge:
        rows = np.flatnonzero(judged)
        rows = rows[:: max(1, -(-len(rows) // _MOST_JUDGED))]
        return Judge(rows, self.truth[rows], self.multi, 1.0 if class_weights is None else class_weights)

    def class_weights(self, kind: str) -> np.ndarray | None:
        """For "balanced": each class weighs the same, or with several labels, as much as its absence."""
        if kind == "none":
            return None
        sizes, total = np.maximum(self.truth[self.train].sum(axis=0), 1), self.train.sum()
        weights = np.maximum(total - sizes, 1) / sizes if self.multi else total / (len(sizes) * sizes)
        return weights.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a recipe returns.

    Attributes:
        validation_loss: Measured before any validation label was trained on.
        chosen: What the recipe settled on, for the model card.
    """

    encoder: Encoder
    network: Network
    temperature: float
    validation_loss: float
    chosen: dict[str, Any] = field(default_factory=dict)

    def classifier(self, problem: Problem) -> Model:
        schema, layers = problem.corpus.schema, self.network.folded_layers()
        network = served.Network(layers) if layers else KerasNetwork((), self.network)
        return Model(
            schema, self.encoder, network, problem.classes, problem.multi, self.temperature
        )
