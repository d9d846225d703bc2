"""What the training loop gives a model: a batch, from which `loss_terms(batch)` makes named scalars.

Each term is a weighted sum over nodes or edges, so batches and replicas simply add up.
"""

from typing import Any, NamedTuple

from nsl_nodenet.tf_import import tf


class Batch(NamedTuple):
    """A set of nodes, each once, and weighted edges between them.

    Attributes:
        features: [nodes, width], a dense tensor or a tf.SparseTensor.
        edges: tf.SparseTensor [nodes, nodes] in row order, a row per source node.
        targets: [nodes, classes] labels or a teacher's probabilities.
        weights: [nodes], each node's weight in the supervised loss; 0 if it has no target.
        hints: [nodes, networks]: in a model of several networks, which of them learn each node.
        scale: Makes the batch's summed loss an estimate of the whole graph's.
    """

    features: Any
    edges: tf.SparseTensor
    targets: tf.Tensor
    weights: tf.Tensor
    hints: tf.Tensor
    scale: tf.Tensor


def cross_entropy(logits: tf.Tensor, batch: Batch, multi: bool, class_weights: Any = None) -> tf.Tensor:
    """The weighted sum over nodes: softmax cross-entropy, or with `multi` one sigmoid per class."""
    positives = batch.targets if class_weights is None else batch.targets * class_weights
    if multi:
        losses = positives * tf.nn.softplus(-logits) + (1 - batch.targets) * tf.nn.softplus(logits)
    else:
        losses = -positives * tf.nn.log_softmax(logits)
    return tf.reduce_sum(losses * tf.expand_dims(batch.weights, -1))


def counted_once(loss: tf.Tensor, batch: Batch) -> tf.Tensor:
    """A term that is no sum over seeds, made to come out whole from the loop's scaling and summing."""
    return loss / (batch.scale * tf.distribute.get_strategy().num_replicas_in_sync)
