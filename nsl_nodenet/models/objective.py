"""What the training loop needs from a model: a batch in, named loss terms out."""

from typing import Any, NamedTuple, Protocol

from nsl_nodenet.tf_import import tf


class Batch(NamedTuple):
    """A set of nodes, each once, and weighted edges between them.

    Attributes:
        features: [nodes, width], a dense tensor or a tf.SparseTensor.
        edges: tf.SparseTensor [nodes, nodes] in row order, a row per source node.
        targets: [nodes, classes] labels or a teacher's probabilities.
        weights: [nodes], each node's weight in the supervised loss; 0 if it has no target.
        hints: [nodes, any], further facts about each node, for the models that want some.
        scale: Makes the batch's summed loss an estimate of the whole graph's.
    """

    features: Any
    edges: tf.SparseTensor
    targets: tf.Tensor
    weights: tf.Tensor
    hints: tf.Tensor
    scale: tf.Tensor


class Learner(Protocol):
    """A Keras model that the loop can train."""

    @property
    def variables(self) -> list[Any]: ...

    @property
    def trainable_variables(self) -> list[Any]: ...

    def loss_terms(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Scalars that add up to the loss. Each is a weighted sum, so batches can be added."""
        ...


def cross_entropy(logits: tf.Tensor, batch: Batch, multi: bool, class_weights: Any = None) -> tf.Tensor:
    """The weighted sum over nodes: softmax cross-entropy, or with `multi` one sigmoid per class."""
    positives = batch.targets if class_weights is None else batch.targets * class_weights
    if multi:
        losses = positives * tf.nn.softplus(-logits) + (1 - batch.targets) * tf.nn.softplus(logits)
    else:
        losses = -positives * tf.nn.log_softmax(logits)
    return tf.reduce_sum(losses * batch.weights[:, None])


def counted_once(loss: tf.Tensor, batch: Batch) -> tf.Tensor:
    """A term that is no sum over seeds, made to come out whole from the loop's scaling and summing."""
    return loss / (batch.scale * tf.distribute.get_strategy().num_replicas_in_sync)


def sharpened(probabilities: tf.Tensor, multi: bool) -> tf.Tensor:
    """The same ranking at half the temperature."""
    squares = tf.square(probabilities)
    return squares / (squares + tf.square(1 - probabilities) if multi else tf.reduce_sum(squares, 1, True))
