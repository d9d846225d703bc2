"""Keras layers that mix each node with its neighbours, and pool the nodes of each graph."""

from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.sparse import SparseDense, SparseOperator
from nsl_nodenet.tf_import import keras, tf

AGGREGATIONS = ("sum", "self-loop", "mean", "gcn")
READOUTS = ("sum", "mean")


class Adjacency:
    """A weighted adjacency matrix A, ready to aggregate. With Ã = A + I and D̃ its row sums:

    sum: AH;  self-loop: ÃH;  mean: D̃⁻¹ÃH;  gcn: D̃^-½ Ã D̃^-½ H.
    """

    def __init__(self, edges: tf.SparseTensor) -> None:
        self._matrix = SparseOperator(edges)
        degrees = tf.math.unsorted_segment_sum(edges.values, edges.indices[:, 0], edges.dense_shape[0])
        self._inverse_root = tf.math.rsqrt(degrees + 1)[:, None]

    def aggregate(self, values: tf.Tensor, aggregation: str) -> tf.Tensor:
        """Scales rows of `values` [nodes, units] rather than edges, which are more."""
        if aggregation == "sum":
            return self._matrix @ values
        if aggregation == "gcn":
            values = values * self._inverse_root
        total = self._matrix @ values + values
        if aggregation == "self-loop":
            return total
        return total * (self._inverse_root if aggregation == "gcn" else tf.square(self._inverse_root))

    def page_rank(self, values: tf.Tensor, steps: int, restart: float) -> tf.Tensor:
        """`steps` times Z ← (1 − restart) · gcn(Z) + restart · values, starting from the values."""
        # Working on D̃^-½ Z saves a scaling per step.
        scaled = values * self._inverse_root
        kept, onward = restart * scaled, (1 - restart) * tf.square(self._inverse_root)
        for _ in range(steps):
            scaled = (self._matrix @ scaled + scaled) * onward + kept
        return scaled / self._inverse_root


@keras.saving.register_keras_serializable("nsl_nodenet")
class GraphConvolution(keras.layers.Layer):
    """σ(aggregate(HW) + b), for one of the aggregations of `Adjacency`.

    Call it on (features [nodes, width], edges [nodes, nodes]). Features may be dense or sparse; edges
    are a tf.SparseTensor in row order, such as `to_tensor(graph.adjacency)`.

    Args:
        activation: "relu", "sigmoid" or None.
    """

    def __init__(
        self,
        units: int,
        aggregation: str = "gcn",
        activation: str | None = "relu",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if aggregation not in AGGREGATIONS:
            raise InputError(f"Unknown aggregation {aggregation!r}. Choose from {', '.join(AGGREGATIONS)}.")
        self.units = units
        self.aggregation = aggregation
        self.activation = keras.activations.get(activation)
        self.seed = seed

    def build(self, input_shape: Any) -> None:
        self.dense = SparseDense(input_shape[0][-1], self.units, self.seed)

    def call(self, inputs: tuple[Any, tf.SparseTensor]) -> tf.Tensor:
        features, edges = inputs
        return self.mix(self.dense.project(features), Adjacency(edges))

    def mix(self, projected: tf.Tensor, adjacency: Adjacency) -> tf.Tensor:
        """The part after HW, which is the part that needs the graph."""
        return self.activation(adjacency.aggregate(projected, self.aggregation) + self.dense.bias.value)


@keras.saving.register_keras_serializable("nsl_nodenet")
class Readout(keras.layers.Layer):
    """The sum or the mean of each graph's nodes, [graphs, units], for classifying whole graphs.

    Call it on (values [nodes, units], graphs [nodes]), where `graphs` numbers each node's graph from 0.
    To the layers before it, many graphs are one whose adjacency matrix is block-diagonal.
    """

    def __init__(self, pooling: str = "mean", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if pooling not in READOUTS:
            raise InputError(f"Unknown readout {pooling!r}. Choose from {', '.join(READOUTS)}.")
        self.pooling = pooling

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        values, graphs = inputs[0], tf.reshape(tf.cast(inputs[1], tf.int32), [-1])
        pool = tf.math.unsorted_segment_sum if self.pooling == "sum" else tf.math.unsorted_segment_mean
        return pool(values, graphs, tf.reduce_max(graphs) + 1)
