"""NSL's GraphRegularization on Keras 3, with NodeNet's additions to its loss.

It takes a graph in two forms. Keras's `fit` gives it NSL's dicts, with a copy of every neighbour, and
NSL's own layers compute the term. Our loop gives it a `Batch`, where the network runs once per node and
the cosine and L2 terms are one sparse product each.
"""

import copy
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.models.custom import OUTPUT_LAYERS, input_names, model_input, with_latent
from nsl_nodenet.models.mlp import Network
from nsl_nodenet.models.objective import Batch, counted_once, cross_entropy
from nsl_nodenet.models.sparse import SparseOperator
from nsl_nodenet.nsl_import import nsl
from nsl_nodenet.progress import log
from nsl_nodenet.records.options import DEFAULT_MAX_NEIGHBORS, UNLABELLED_ENDS
from nsl_nodenet.tf_import import keras, tf

GRAPH_METRIC = "scaled_graph_loss"  # NSL's name


def graph_config(
    distance: str = "cosine", multiplier: float = 1.0, max_neighbors: int = DEFAULT_MAX_NEIGHBORS
) -> Any:
    """An NSL config for the mean weighted distance between linked nodes."""
    return nsl.configs.make_graph_reg_config(
        max_neighbors=max_neighbors, multiplier=multiplier, distance_type=distance, sum_over_axis=-1
    )


def edge_weights(
    adjacency: sparse.csr_array, labelled: np.ndarray, alphas: tuple[float, ...]
) -> sparse.csr_array:
    """Each edge's weight in a `Batch`: α · w / (its source's total weight · the node count).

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


class GraphRegularization(nsl.keras.GraphRegularization):
    """Adds multiplier · Σ α · w_uv · d(h(x_u), h(x_v)) to a model's loss, with d from the NSL config.

        model = GraphRegularization(base_model, graph_config("cosine"))
        model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        model.fit(dataset("packed", "train"), validation_data=dataset("packed", "validation"))

    A node whose label is -1 counts in the graph term, and in no other loss or metric.

    Args:
        base_model: Any Keras model. It is trained in place, and is all that `save` writes.
        graph_reg_config: From `nsl.configs.make_graph_reg_config` or `graph_config`.
        alphas: For labelled–labelled, labelled–unlabelled and unlabelled–unlabelled edges.
        layer: What h is: the "output", the "latent" layer before it, or a layer of the model or its name.
            By default it is the latent layer of our MLP and, as in NSL, any other model's output.
        multi, class_weights: For the cross-entropy of `loss_terms`. `fit` uses the compiled loss.
    """

    def __init__(
        self,
        base_model: keras.Model,
        graph_reg_config: Any = None,
        *,
        alphas: Sequence[float] = (1.0, 1.0, 1.0),
        layer: Any = None,
        multi: bool = False,
        class_weights: np.ndarray | None = None,
    ) -> None:
        super().__init__(base_model, graph_reg_config or graph_config())
        self.alphas = np.asarray(alphas, np.float32)
        if self.alphas.shape != (3,) or not (self.alphas >= 0).all():
            raise InputError(f"alphas is {alphas!r}. Give three numbers that are not negative.")
        self.layer = getattr(layer, "name", layer) or (
            "latent" if isinstance(base_model, Network) else "output"
        )
        # A function, so that Keras does not take the second view of the weights for another layer.
        self._with_latent = cache(lambda: with_latent(base_model, self.layer))
        self.multi = multi
        self.class_weights = class_weights
        self._graph_metric = keras.metrics.Mean(name=GRAPH_METRIC)
        self.supports_jit = False  # XLA has no sparse tensors, and the number of rows varies
        self.built = self.nbr_features_layer.built = self.regularizer.built = True

    def call(self, inputs: Any, training: bool = False) -> Any:
        """The base model's output. As in NSL, the scaled graph term is added to `losses`."""
        if isinstance(inputs, Batch):
            outputs, graph_loss = self._logits_and_graph_loss(inputs, training)
        elif self._slots_in(inputs) and self.graph_reg_config.multiplier:
            outputs, graph_loss = self._outputs_and_packed_loss(inputs, training)
        else:
            outputs, graph_loss = self._forward(self._own(inputs), training)[1], tf.zeros(())
        self.add_loss(graph_loss)
        self._graph_metric.update_state(graph_loss)
        return outputs

    def _forward(self, features: Any, training: bool) -> tuple[tf.Tensor, Any]:
        """h, and the model's output."""
        model, features = self.base_model, model_input(self.base_model, features)
        if isinstance(model, Network) and self.layer in ("latent", *OUTPUT_LAYERS):
            latent, logits = model.latent_and_logits(features, training)
            return latent if self.layer == "latent" else logits, logits
        if self.layer in OUTPUT_LAYERS:
            return (model(features, training=training),) * 2
        if isinstance(model, keras.Sequential) and not model.built:
            model.build((None, *features.shape[1:]))
        latent, outputs = self._with_latent()(features, training=training)
        return latent, outputs

    # Keras's fit, on NSL's dicts.

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        self.base_model.optimizer = self.optimizer  # so that a saved base model can train on

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        if isinstance(x, tf.data.Dataset):
            kwargs.setdefault("shuffle", False)  # Keras only warns that it cannot
            if weights := kwargs.pop("class_weight", None):
                x = x.map(lambda own, y: (own, y, _class_weights(y, weights)))
        return super().fit(x, *args, **kwargs)

    # NSL hands these two to the base model, which Keras 3's `fit` cannot validate with.
    predict = keras.Model.predict

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        scores = keras.Model.evaluate(self, *args, **kwargs)
        # Keras 3.13 returns tensors when a step leaves out one of the metrics, as `test_step` does.
        return tf.nest.map_structure(lambda score: np.asarray(score).tolist(), scores)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        if self.graph_reg_config.multiplier and not self._slots_in(data[0]):
            log.warning(
                "The graph term is off: the config's max_neighbors is 0, or the batches hold no neighbours."
            )
        return super().train_step(data)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        """As in NSL, the base model alone is scored."""
        logs = super().test_step((self._own(data[0]), *data[1:]))
        return {name: value for name, value in logs.items() if name != GRAPH_METRIC}

    def predict_step(self, data: Any) -> Any:
        return self(self._own(keras.utils.unpack_x_y_sample_weight(data)[0]))

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        labelled = _labelled(y)
        weights = tf.cast(labelled, tf.float32)
        if sample_weight is not None:
            weights *= tf.reshape(tf.cast(sample_weight, tf.float32), [-1])
        # A loss need not be defined on no rows, so a batch without labels keeps one, of weight 0.
        kept = labelled | ((tf.range(tf.size(labelled)) == 0) & ~tf.reduce_any(labelled))
        y = tf.nest.map_structure(lambda part: part * tf.cast(tf.reduce_any(labelled), part.dtype), y)
        return super().compute_loss(x, *_rows((y, y_pred, weights), kept), training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, tf.Tensor]:
        return super().compute_metrics(x, *_rows((y, y_pred, sample_weight), _labelled(y)))

    def _slot(self, number: int) -> tuple[str, str]:
        """What a neighbour's features start with, and the name of its weight."""
        config = self.graph_reg_config.neighbor_config
        return f"{config.prefix}{number}_", f"{config.prefix}{number}{config.weight_suffix}"

    def _slots_in(self, inputs: Any) -> int:
        slots = range(self.graph_reg_config.neighbor_config.max_neighbors)
        return sum(self._slot(number)[1] in inputs for number in slots) if isinstance(inputs, Mapping) else 0

    def _own(self, inputs: Any) -> Any:
        """The nodes' own features, as far as the base model takes them."""
        if not isinstance(inputs, Mapping):
            return inputs
        own = nsl.lib.strip_neighbor_features(inputs, self.graph_reg_config.neighbor_config)
        names = input_names(self.base_model)
        return {name: own[name] for name in names} if names and own.keys() >= set(names) else own

    def _outputs_and_packed_loss(self, inputs: Mapping[str, Any], training: bool) -> tuple[Any, tf.Tensor]:
        own, neighbors, weights = self.nbr_features_layer.call(self._with_every_slot(inputs))
        count = tf.shape(next(iter(own.values())))[0]
        # One pass over the nodes and their real neighbours: padding would skew batch normalisation.
        real = tf.not_equal(weights[:, 0], 0)
        together = {name: _stacked(own[name], neighbors[name], real) for name in own}
        points, outputs = self._forward(together, training)
        seeds = tf.range(tf.size(real)) // self.graph_reg_config.neighbor_config.max_neighbors
        targets = tf.gather(points, tf.where(real, count - 1 + tf.cumsum(tf.cast(real, tf.int32)), seeds))
        distances = self.regularizer.call([points[:count], targets, weights * self._edge_alphas(inputs)])
        outputs = tf.nest.map_structure(lambda part: part[:count], outputs)
        return outputs, self.graph_reg_config.multiplier * distances

    def _with_every_slot(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """What NSL's layer needs. Slots that the batch lacks get a weight of 0."""
        own, filled = self._own(inputs), {}
        for number in range(self.graph_reg_config.neighbor_config.max_neighbors):
            prefix, weight = self._slot(number)
            filled[weight] = inputs.get(weight, tf.zeros_like(inputs[self._slot(0)[1]]))
            filled |= {
                prefix + name: inputs[prefix + name] if weight in inputs else own[name] for name in own
            }
        return own | filled

    def _edge_alphas(self, inputs: Mapping[str, Any]) -> Any:
        """[nodes · slots, 1], in the order of NSL's weights."""
        if len(set(self.alphas)) == 1:
            return float(self.alphas[0])
        first = inputs.get(self._slot(0)[0] + UNLABELLED_ENDS)
        if first is None:
            raise InputError(
                f"Unequal alphas need the feature {self._slot(0)[0]}{UNLABELLED_ENDS}, the number of an "
                "edge's ends that are unlabelled. Use batches from nsl_nodenet.dataset, or add it."
            )
        slots = range(self.graph_reg_config.neighbor_config.max_neighbors)
        ends = tf.concat([inputs.get(self._slot(number)[0] + UNLABELLED_ENDS, first) for number in slots], 1)
        # NSL divides by the number of weights that are not 0, which an α of 0 must not change.
        return tf.reshape(tf.gather(np.maximum(self.alphas, 1e-12), ends), [-1, 1])

    # Our loop, on a Batch. Its edge weights already hold the alphas and the averaging; see `edge_weights`.

    def loss_terms(self, batch: Batch, training: bool = True) -> dict[str, tf.Tensor]:
        logits, graph_loss = self._logits_and_graph_loss(batch, training)
        supervised = cross_entropy(logits, batch, self.multi, self.class_weights)
        terms = {"supervised": supervised, "graph": graph_loss}
        if penalties := self.base_model.losses:
            terms["penalty"] = counted_once(tf.add_n(penalties), batch)
        return terms

    def _logits_and_graph_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        points, logits = self._forward(batch.features, training)
        multiplier = self.graph_reg_config.multiplier
        return logits, multiplier * self._distances(points, batch.edges) if multiplier else tf.zeros(())

    def _distances(self, points: tf.Tensor, edges: tf.SparseTensor) -> tf.Tensor:
        config = copy.copy(self.graph_reg_config.distance_config)
        distance = config.distance_type if config.transform_fn is nsl.configs.TransformType.NONE else None
        if distance is nsl.configs.DistanceType.COSINE:
            units = tf.nn.l2_normalize(points, axis=1)
            return tf.reduce_sum(edges.values) - tf.reduce_sum(units * (SparseOperator(edges) @ units))
        sources, targets = tf.unstack(edges.indices, num=2, axis=1)
        if distance is nsl.configs.DistanceType.L2:  # squared, as in NSL
            squares = tf.reduce_sum(tf.square(points), axis=1)
            ends = tf.reduce_sum(edges.values * (tf.gather(squares, sources) + tf.gather(squares, targets)))
            return ends - 2 * tf.reduce_sum(points * (SparseOperator(edges) @ points))
        config.reduction = tf.compat.v1.losses.Reduction.SUM
        return nsl.lib.pairwise_distance_wrapper(
            tf.gather(points, sources), tf.gather(points, targets), edges.values[:, None], config
        )


NodeNetRegularization = GraphRegularization  # the paper's name for it


def _labelled(y: Any) -> tf.Tensor:
    """bool [nodes]: false where the label, or the whole row of labels, is -1."""
    first = tf.cast(tf.nest.flatten(y)[0], tf.float32)
    return tf.reduce_any(first != -1, axis=list(range(1, first.shape.rank)))


def _class_weights(y: tf.Tensor, weights: Mapping[int, float]) -> tf.Tensor:
    """Each node's weight, as Keras finds it. Keras's own table has no place for the label -1."""
    codes = tf.argmax(y, -1) if y.shape.rank > 1 and y.shape[-1] != 1 else tf.cast(y, tf.int64)
    table = [float(weights.get(code, 1)) for code in range(max(weights) + 2)]
    return tf.gather(table, tf.clip_by_value(codes, 0, len(table) - 1))


def _rows(parts: Any, kept: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda part: None if part is None else tf.boolean_mask(part, kept), parts)


def _stacked(own: Any, neighbors: Any, real: tf.Tensor) -> Any:
    """The rows of `own`, then those of `neighbors` that are real."""
    shape = [None, *own.shape[1:]]
    if not isinstance(own, tf.SparseTensor):
        return tf.ensure_shape(tf.concat([own, tf.boolean_mask(neighbors, real)], 0), shape)
    kept = tf.sparse.retain(neighbors, tf.gather(real, neighbors.indices[:, 0]))
    ends = own.dense_shape[0] + tf.cumsum(tf.cast(real, tf.int64))
    moved = tf.concat([tf.gather(ends - 1, kept.indices[:, :1]), kept.indices[:, 1:]], 1)
    stacked = tf.SparseTensor(
        tf.concat([own.indices, moved], 0),
        tf.concat([own.values, kept.values], 0),
        tf.stack([ends[-1], *tf.unstack(own.dense_shape, len(shape))[1:]]),
    )
    stacked.set_shape(shape)
    return stacked
