"""Two-layer networks that read the graph: baselines, and the default recipe's teachers.

Each splits into a part per node, which can run on a chunk of nodes at a time, and a part that mixes
the few numbers per node that come out of it over the graph.
"""

from typing import Any

from nsl_nodenet.models.aggregation import Adjacency, GraphConvolution
from nsl_nodenet.models.noise import Dropout
from nsl_nodenet.models.objective import Batch, counted_once, cross_entropy, sharpened
from nsl_nodenet.models.sparse import SparseDense
from nsl_nodenet.tf_import import keras, tf

UNITS = 64


class GraphModel(keras.Model):
    """Call it on a `Batch` for logits [nodes, classes].

    Attributes:
        hops: How far it looks, which sets how mini-batches are sampled.
    """

    hops = 2

    def __init__(
        self, *, multi: bool = False, input_dropout: float = 0.0, dropout: float = 0.5, seed: int = 0
    ) -> None:
        super().__init__()
        self.multi = multi
        self.noise = Dropout(input_dropout, seed)
        self.dropout = Dropout(dropout, seed + 1)

    def project(self, features: Any, training: bool = False) -> tf.Tensor:
        raise NotImplementedError

    def mix(
        self, projected: tf.Tensor, edges: tf.SparseTensor, hints: Any, training: bool = False
    ) -> tf.Tensor:
        raise NotImplementedError

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        features = self.noise.call(batch.features, training)
        return self.mix(self.project(features, training), batch.edges, batch.hints, training)

    def loss_terms(self, batch: Batch) -> dict[str, tf.Tensor]:
        return {"supervised": cross_entropy(self.call(batch, training=True), batch, self.multi)}


class GNN(GraphModel):
    """Two `GraphConvolution` layers. With the "gcn" aggregation this is Kipf and Welling's GCN."""

    def __init__(
        self,
        input_width: int,
        class_count: int,
        aggregation: str = "gcn",
        activation: str = "relu",
        *,
        seed: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(seed=seed, **options)
        self.first = GraphConvolution(UNITS, aggregation, activation, seed)
        self.second = GraphConvolution(class_count, aggregation, None, seed + 1)
        self.first.build([(None, input_width)])
        self.second.build([(None, UNITS)])
        self.built = True

    def project(self, features: Any, training: bool = False) -> tf.Tensor:
        return self.first.dense.project(features)

    def mix(
        self, projected: tf.Tensor, edges: tf.SparseTensor, hints: Any, training: bool = False
    ) -> tf.Tensor:
        adjacency = Adjacency(edges)
        hidden = self.dropout.call(self.first.mix(projected, adjacency), training=training)
        return self.second.mix(self.second.dense.project(hidden), adjacency)


class ContentNetwork(GraphModel):
    """An MLP on the node's own features: the teacher for graphs that mislead, and the others' first part."""

    hops = 0

    def __init__(self, input_width: int, outputs: int, *, seed: int, **options: Any) -> None:
        super().__init__(seed=seed, **options)
        self.hidden = SparseDense(input_width, UNITS, seed)
        self.last = SparseDense(UNITS, outputs, seed + 1)
        self.built = True

    def project(self, features: Any, training: bool = False) -> tf.Tensor:
        return self.last.call(self.dropout.call(tf.nn.relu(self.hidden.call(features)), training=training))

    def mix(
        self, projected: tf.Tensor, edges: tf.SparseTensor, hints: Any, training: bool = False
    ) -> tf.Tensor:
        return projected


class APPNP(ContentNetwork):
    """An MLP's logits, spread by `steps` of personalised PageRank (Gasteiger et al. 2019).

    Args:
        consistency: The weight of a term that has every node, under dropout, agree with the
            network's own confident answer. It puts unlabelled nodes to use.
    """

    hops = 2
    _RESTART = 0.1

    def __init__(
        self, input_width: int, class_count: int, steps: int, consistency: float, **options: Any
    ) -> None:
        super().__init__(input_width, class_count, **options)
        self.steps = steps
        self.consistency = consistency

    def mix(
        self, projected: tf.Tensor, edges: tf.SparseTensor, hints: Any, training: bool = False
    ) -> tf.Tensor:
        return Adjacency(edges).page_rank(projected, self.steps, self._RESTART)

    def loss_terms(self, batch: Batch) -> dict[str, tf.Tensor]:
        if not self.consistency:
            return super().loss_terms(batch)
        logits = self.call(batch, training=True)
        squash = tf.sigmoid if self.multi else tf.nn.softmax
        answer = tf.stop_gradient(sharpened(squash(self.call(batch)), self.multi))
        disagreement = tf.reduce_mean(tf.reduce_sum(tf.square(squash(logits) - answer), axis=1))
        return {
            "supervised": cross_entropy(logits, batch, self.multi),
            "consistency": counted_once(self.consistency * disagreement, batch),
        }


class HopNetwork(ContentNetwork):
    """Reads a node, its first and second neighbours, and their labels, each in its own way.

    So it can also learn that linked nodes differ. Its hints are [nodes, 2 × classes]: the mean label
    at one and at two hops, the node's own left out.
    """

    hops = 2

    def __init__(self, input_width: int, class_count: int, *, seed: int, **options: Any) -> None:
        super().__init__(input_width, 3 * class_count, seed=seed, **options)
        units = max(32, 2 * class_count)
        self.joint = SparseDense(5 * class_count, units, seed + 2)
        self.correction = SparseDense(units, class_count, seed + 3)

    def mix(
        self, projected: tf.Tensor, edges: tf.SparseTensor, hints: Any, training: bool = False
    ) -> tf.Tensor:
        adjacency = Adjacency(edges)
        width = projected.shape[1] // 3
        own, others = tf.split(projected, [width, 2 * width], axis=1)
        near, far = tf.split(adjacency.aggregate(others, "gcn"), 2, axis=1)
        far = adjacency.aggregate(far, "gcn")
        joint = tf.nn.relu(self.joint.call(tf.concat([own, near, far, hints], axis=1)))
        return own + near + far + self.correction.call(joint)


class HintNetwork(ContentNetwork):
    """`HopNetwork`'s part in mini-batches, where sampled neighbourhoods are slow and lose most of the graph.

    All it knows of the graph is in its hints, [nodes, 2 × classes + 1]: the mean opinion at one and at two
    hops, and how many neighbours the node has, which sets how far those means are trusted.
    """

    # What a class that no neighbour has still counts for, over all classes together.
    _UNSEEN = 0.3

    def __init__(self, input_width: int, class_count: int, *, seed: int, **options: Any) -> None:
        super().__init__(input_width, class_count, seed=seed, **options)
        units = max(32, 2 * class_count)
        self.joint = SparseDense(3 * class_count + 1, units, seed + 2)
        self.correction = SparseDense(units, class_count, seed + 3)
        self.trust = SparseDense(1, 4, seed + 4)
        for layer in (self.correction, self.trust):
            layer.kernel.assign(tf.zeros_like(layer.kernel))

    def mix(
        self, projected: tf.Tensor, edges: tf.SparseTensor, hints: Any, training: bool = False
    ) -> tf.Tensor:
        width = projected.shape[1]
        means = tf.reshape(hints[:, :-1], [-1, 2, width])
        # Four weights serve every class. They must grow large in few steps, hence the factors.
        evidence = tf.concat([8 * means, 2 * tf.math.log(tf.nn.relu(means) + self._UNSEEN / width)], axis=1)
        trusted = tf.reduce_sum(self.trust.call(hints[:, -1:])[:, :, None] * evidence, axis=1)
        joint = tf.nn.relu(self.joint.call(tf.concat([projected, hints], axis=1)))
        return projected + trusted + self.correction.call(joint)
