"""The default recipe's ways with large graphs, brought on by lowering the limits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet import NodeNet, read_graph
from nsl_nodenet.graph import Labels, Role, SplitOptions, make_split
from nsl_nodenet.training import budget
from nsl_nodenet.training.corpus import Corpus
from nsl_nodenet.training.problem import Problem

COUNT, CLASSES = 2000, 4


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(budget, "PLENTY", 400)
    monkeypatch.setattr(budget, "FULL_GRAPH_NODES_MLP", 400)
    monkeypatch.setattr(budget, "BATCH_SIZE", 128)


@pytest.fixture(scope="module")
def cliques():
    """Groups of ten share a class and all their links. Features tell the class about half of the time."""
    rng, nodes = np.random.default_rng(0), np.arange(COUNT)
    classes = nodes // 10 % CLASSES
    features = rng.normal(size=(COUNT, 64)) + np.eye(CLASSES, 64)[classes]
    edges = np.column_stack([nodes.repeat(10), (nodes // 10 * 10)[:, None].repeat(10, 1).ravel()])
    edges[:, 1] += np.tile(np.arange(10), COUNT)
    graph = read_graph(features, edges, label=classes)
    return replace(graph, roles=make_split(graph, SplitOptions()).roles, roles_are_default=True)


def test_unlabelled_nodes_get_the_graphs_answer_and_test_labels_no_say(cliques):
    held_out = np.isin(cliques.roles, [Role.TEST, Role.NEW])
    wrong = Labels.from_codes((cliques.labels.codes + held_out) % CLASSES, cliques.labels.classes)
    model, misled = (NodeNet().fit(graph) for graph in (cliques, replace(cliques, labels=wrong)))
    assert list(model.card_["settings"]["teachers"]) == ["content", "hops"]
    assert model.scores_["in_graph"].accuracy > 0.9
    assert 0.4 < model.scores_["new"].accuracy < 0.7
    np.testing.assert_array_equal(model.predict_proba(cliques), misled.predict_proba(cliques))


def test_several_labels_per_node(cliques):
    classes = cliques.labels.codes
    membership = sparse.csr_array(np.column_stack([classes % 2 == 0, classes < 2, classes == 3]))
    model = NodeNet().fit(replace(cliques, labels=Labels(("even", "low", "last"), membership, True)))
    assert model.scores_["in_graph"].micro_f1 > 0.85


@pytest.mark.parametrize(
    ("options", "teachers", "chance"),
    [
        ({}, ("hops",), 400 / 1600),
        ({"test_size": 0}, ("hops",), 400 / 2000),
        ({"labelled": 0.1}, ("appnp", "hops"), 1),
    ],
)
def test_the_share_of_labels_sets_the_teachers_and_the_students_diet(cliques, options, teachers, chance):
    problem = Problem(Corpus(cliques), make_split(cliques, SplitOptions("random", **options)))
    assert budget.graph_teachers(problem) == teachers
    assert budget.labelled_chance(problem) == pytest.approx(chance)
