"""Small networks beside the exported one: the GNNs of `compare`, and the default recipe's content teacher."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nsl_nodenet.models.aggregation import Adjacency, GraphConvolution
from nsl_nodenet.models.noise import Dropout
from nsl_nodenet.models.objective import Batch, cross_entropy
from nsl_nodenet.models.sparse import SparseDense
from nsl_nodenet.tf_import import keras, tf

_UNITS, _DROPOUT = 64, 0.5
_PAGE_RANK_STEPS, _RESTART = 8, 0.1


class GNN(keras.Model):
    """Two `GraphConvolution` layers; with the "gcn" aggregation, Kipf and Welling's GCN.

    With "appnp" the layers read no neighbours, and their logits are spread by personalised PageRank
    (Gasteiger et al. 2019).
    """

    def __init__(
        self, input_width: int, class_count: int, kind: str, multi: bool, word_dropout: float, seed: int
    ) -> None:
        super().__init__()
        self.multi, self.spreads = multi, kind == "appnp"
        self.noise, self.dropout = Dropout(word_dropout, seed), Dropout(_DROPOUT, seed + 1)
        self.first = GraphConvolution(_UNITS, "gcn" if self.spreads else kind, "relu", seed)
        self.second = GraphConvolution(class_count, "gcn" if self.spreads else kind, None, seed + 1)
        self.first.build([(None, input_width)])
        self.second.build([(None, _UNITS)])
        self.built = True

    def logits(self, features: Any, edges: tf.SparseTensor, training: bool = False) -> tf.Tensor:
        features, adjacency = self.noise.call(features, training), Adjacency(edges)
        if self.spreads:
            hidden = self.dropout.call(tf.nn.relu(self.first.dense.call(features)), training)
            return adjacency.page_rank(self.second.dense.call(hidden), _PAGE_RANK_STEPS, _RESTART)
        hidden = self.dropout.call(self.first.mix(self.first.dense.project(features), adjacency), training)
        return self.second.mix(self.second.dense.project(hidden), adjacency)

    def loss_terms(self, batch: Batch) -> dict[str, tf.Tensor]:
        return {
            "supervised": cross_entropy(self.logits(batch.features, batch.edges, True), batch, self.multi)
        }


class FoldNetworks(keras.Model):
    """One MLP for each fold of the labels, side by side, so that they share their batches and one product."""

    def __init__(
        self,
        input_width: int,
        class_count: int,
        folds: int,
        units: int,
        dropout: float,
        multi: bool,
        seed: int,
        class_weights: np.ndarray,
    ) -> None:
        super().__init__()
        self.multi, self.shape, self.class_weights = multi, (-1, folds, class_count), class_weights
        self.hidden = SparseDense(input_width, folds * units, seed + 1)
        self.dropout = Dropout(dropout, seed)
        self.last = SparseDense(folds * units, folds * class_count, seed + 2)
        # Each network's outputs read only its own hidden units.
        self._own = np.kron(np.eye(folds), np.ones((units, class_count))).astype(np.float32)
        self.built = True

    def loss_terms(self, batch: Batch) -> dict[str, tf.Tensor]:
        hidden = self.dropout.call(tf.nn.relu(self.hidden.call(batch.features)))
        logits = tf.nn.bias_add(tf.matmul(hidden, self.last.kernel.value * self._own), self.last.bias.value)
        each = batch._replace(targets=batch.targets[:, None], weights=batch.weights[:, None] * batch.hints)
        return {
            "supervised": cross_entropy(tf.reshape(logits, self.shape), each, self.multi, self.class_weights)
        }

    def frozen(self) -> Callable[[Any], np.ndarray]:
        """From NumPy or SciPy features to logits [rows, folds, classes], with the weights as they are now."""
        (first, shift), (last, bias), shape = self.hidden.get_weights(), self.last.get_weights(), self.shape
        last *= self._own
        bias -= np.resize(np.log(self.class_weights), bias.shape)  # undoes their effect on the probabilities
        return lambda features: (np.maximum(features @ first + shift, 0) @ last + bias).reshape(shape)
