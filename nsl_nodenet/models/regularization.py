"""NodeNet's loss, as a subclass of NSL's GraphRegularization that runs on Keras 3.

NSL runs the network again on a dense copy of every neighbour. Here it runs once per node, and the
cosine and L2 terms are one sparse product each.
"""

from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.models.mlp import Network
from nsl_nodenet.models.objective import Batch, counted_once, cross_entropy
from nsl_nodenet.models.sparse import SparseOperator
from nsl_nodenet.nsl_import import nsl
from nsl_nodenet.tf_import import tf


def graph_config(distance: str = "cosine", multiplier: float = 1.0) -> Any:
    """An NSL config that sums weighted distances; `edge_weights` does the averaging."""
    return nsl.configs.make_graph_reg_config(
        multiplier=multiplier,
        distance_type=distance,
        sum_over_axis=-1,
        reduction=tf.compat.v1.losses.Reduction.SUM,
    )


def edge_weights(
    adjacency: sparse.csr_array, labelled: np.ndarray, alphas: tuple[float, ...]
) -> sparse.csr_array:
    """Each edge's weight in the graph term: α · w / (its source's total weight · the node count).

    Args:
        labelled: bool [nodes], the nodes whose labels training may use.
        alphas: For labelled–labelled, labelled–unlabelled and unlabelled–unlabelled edges.
    """
    degrees = np.diff(adjacency.indptr)
    unlabelled = (~labelled).astype(np.int8)
    kinds = np.repeat(unlabelled, degrees) + unlabelled[adjacency.indices]
    data = adjacency.data / np.repeat(adjacency.sum(axis=1), degrees)
    data *= (np.array(alphas, np.float32) / len(labelled))[kinds]
    if not data.any():
        return sparse.csr_array(adjacency.shape, dtype=np.float32)
    return sparse.csr_array((data, adjacency.indices, adjacency.indptr), adjacency.shape)


class NodeNetRegularization(nsl.keras.GraphRegularization):
    """Cross-entropy plus multiplier · Σ w_uv · d(h(x_u), h(x_v)), with d from the NSL config.

    Args:
        base_model: The network to train, and all that is exported.
        graph_reg_config: See `graph_config`. As in NSL, L2 is the squared distance.
        layer: Whether h is the "latent" layer or the "logits".
        multi: Whether a node may have several labels.
        class_weights: [classes], multiplying each class's share of the cross-entropy.
    """

    def __init__(
        self,
        base_model: Network,
        graph_reg_config: Any,
        *,
        layer: str = "latent",
        multi: bool = False,
        class_weights: np.ndarray | None = None,
    ) -> None:
        super().__init__(base_model, graph_reg_config)
        self.layer = layer
        self.multi = multi
        self.class_weights = class_weights
        self.built = True

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """The logits. As in NSL, the scaled graph term is added to `losses`."""
        logits, graph_loss = self._logits_and_graph_loss(batch, training)
        self.add_loss(graph_loss)
        return logits

    def loss_terms(self, batch: Batch, training: bool = True) -> dict[str, tf.Tensor]:
        return self._loss_terms(batch, *self._logits_and_graph_loss(batch, training))

    def _loss_terms(self, batch: Batch, logits: tf.Tensor, graph_loss: tf.Tensor) -> dict[str, tf.Tensor]:
        supervised = cross_entropy(logits, batch, self.multi, self.class_weights)
        terms = {"supervised": supervised, "graph": graph_loss}
        if penalties := self.base_model.losses:
            terms["penalty"] = counted_once(tf.add_n(penalties), batch)
        return terms

    def _logits_and_graph_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        latent, logits = self.base_model.latent_and_logits(batch.features, training)
        multiplier = self.graph_reg_config.multiplier
        if not multiplier:
            return logits, tf.zeros(())
        return logits, multiplier * self._distances(latent if self.layer == "latent" else logits, batch.edges)

    def _distances(self, points: tf.Tensor, edges: tf.SparseTensor) -> tf.Tensor:
        distance = self.graph_reg_config.distance_config.distance_type
        if distance is nsl.configs.DistanceType.COSINE:
            units = tf.nn.l2_normalize(points, axis=1)
            return tf.reduce_sum(edges.values) - tf.reduce_sum(units * (SparseOperator(edges) @ units))
        sources, targets = tf.unstack(edges.indices, num=2, axis=1)
        if distance is nsl.configs.DistanceType.L2:
            squares = tf.reduce_sum(tf.square(points), axis=1)
            ends = tf.reduce_sum(edges.values * (tf.gather(squares, sources) + tf.gather(squares, targets)))
            return ends - 2 * tf.reduce_sum(points * (SparseOperator(edges) @ points))
        return nsl.lib.pairwise_distance_wrapper(
            tf.gather(points, sources),
            tf.gather(points, targets),
            edges.values[:, None],
            self.graph_reg_config.distance_config,
        )
