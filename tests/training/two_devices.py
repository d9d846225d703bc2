"""Trains on one device and on two logical ones, and prints what both did as JSON.

A process must split its CPU before TensorFlow's first op, so this cannot run inside pytest.
"""

import json
import sys

import numpy as np

from nsl_nodenet.api.nodenet import NodeNet
from nsl_nodenet.models.mlp import MLP
from nsl_nodenet.models.regularization import GraphRegularization, edge_weights, graph_config
from nsl_nodenet.readers.demo import demo_graph
from nsl_nodenet.serving.loading import load
from nsl_nodenet.tf_import import keras, tf
from nsl_nodenet.training.batches import Objective
from nsl_nodenet.training.optimizers import BETA_1
from nsl_nodenet.training.plan import Schedule
from nsl_nodenet.training.sources import Features
from nsl_nodenet.training.trainer import Learner, Trainer

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
ONE, TWO = tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
graph = demo_graph(120, word_count=120)


def first_step(strategy, batch_size):
    known, count = graph.labels.known, graph.node_count
    targets = graph.labels.membership.toarray().astype(np.float32)
    words, edges = graph.columns[0].values, edge_weights(graph.adjacency, known, (1, 2, 3))
    everyone = np.ones(count, bool)
    # With every neighbour sampled, two halves must add up to the whole exactly.
    features = Features(None, words, words)
    objective = Objective(features, edges, targets, known / known.sum(), everyone, everyone, (count,))
    with strategy.scope():
        network = MLP(words.shape[1], targets.shape[1], (8,), batch_norm=False, dropout=0.0)
        learner = Learner(GraphRegularization(network, graph_config()), "network")
    run = Trainer(0, strategy).run("step", learner, objective, Schedule(1, 0.01, batch_size=batch_size))
    means = learner.optimizer.slots[: len(network.trainable_variables)]
    return {
        "losses": {term: curve[0][1] for term, curve in run.curves.items()},
        "gradients": np.concatenate([mean.numpy().ravel() / (1 - BETA_1) for mean in means]).tolist(),
    }


def own_network(width, class_count):
    layers = keras.layers
    hidden = [layers.Dense(8, kernel_regularizer="l2"), layers.BatchNormalization(), layers.Dropout(0.2)]
    return keras.Sequential([*hidden, layers.Dense(class_count)])


def probabilities(strategy):
    return NodeNet("paper", steps=10, strategy=strategy).fit(graph).predict_proba(graph).tolist()


own = NodeNet("paper", steps=5, batch_size=32, base_model=own_network, strategy=TWO).fit(graph)
results = {
    "degrees": np.diff(graph.adjacency.indptr).tolist(),
    "one": first_step(ONE, None),
    "halves": first_step(TWO, graph.node_count),
    "whole": first_step(TWO, None),
    "fits": [probabilities(ONE), probabilities(TWO)],
    "auto": list(NodeNet(strategy=TWO).fit(demo_graph(600, word_count=200)).card_["accuracy"].values()),
    "own": [each.predict_proba(graph).tolist() for each in (own, load(own.export(sys.argv[1])))],
}
print(json.dumps(results))
