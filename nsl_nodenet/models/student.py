"""The loss of the default recipe: NodeNet's, on teachers' probabilities and on two views of each node."""

from typing import Any

from nsl_nodenet.models.mlp import Network
from nsl_nodenet.models.noise import Dropout
from nsl_nodenet.models.objective import Batch, cross_entropy, sharpened
from nsl_nodenet.models.regularization import NodeNetRegularization, graph_config
from nsl_nodenet.tf_import import tf


class Student(NodeNetRegularization):
    """The clean view carries the cosine term and learns the teachers' answer for the graph's own nodes.
    The view with words dropped learns what also holds for documents like them.

    A batch's one hint is each node's share of the clean view.
    """

    def __init__(self, base_model: Network, noise: Dropout, config: Any = None, **options: Any) -> None:
        super().__init__(base_model, config or graph_config(), **options)
        self.noise = noise

    def loss_terms(self, batch: Batch, training: bool = True) -> dict[str, tf.Tensor]:
        clean = batch._replace(
            targets=sharpened(batch.targets, self.multi), weights=batch.weights * batch.hints[:, 0]
        )
        logits, graph_loss = self._logits_and_graph_loss(batch, training)
        terms = self._loss_terms(clean, logits, graph_loss)
        if self.noise.rate:  # without words to drop, one pass serves both views
            _, logits = self.base_model.latent_and_logits(self.noise.call(batch.features), training)
        return terms | {"noisy": cross_entropy(logits, batch, self.multi, self.class_weights)}
