"""What is held out cannot reach the weights, and nothing but the seed is random."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet import NodeNet, read_graph
from nsl_nodenet.graph import Labels, Role, SplitOptions, make_split, matrix_column


def weights_of(model):
    return [array for layer in model.model_.network.layers for array in layer]


def same(one, other):
    return one.model_.temperature == other.model_.temperature and all(
        map(np.array_equal, weights_of(one), weights_of(other))
    )


def with_fixed_split(graph):
    return replace(graph, roles=make_split(graph, SplitOptions()).roles, roles_are_default=True)


def relabelled(graph, chosen):
    """Every chosen node gets another class, which for some is one that no other node has."""
    codes = np.where(chosen, graph.labels.codes + 1, graph.labels.codes)
    return replace(graph, labels=Labels.from_codes(codes, (*graph.labels.classes, "unheard of")))


@pytest.mark.parametrize("settings", [{"recipe": "paper", "scaling": "modified-tfidf"}, {"recipe": "auto"}])
def test_test_labels_and_new_nodes_do_not_change_the_weights(settings, graph):
    graph = with_fixed_split(graph)
    is_new, rng = graph.roles == Role.NEW, np.random.default_rng(0)
    words = graph.columns[0].values.toarray()
    words[is_new] = 9 * rng.permuted(words[is_new], axis=1)
    links = graph.adjacency.toarray()
    links[is_new], links[:, is_new] = 1, 1
    np.fill_diagonal(links, 0)
    changed = replace(
        relabelled(graph, is_new | (graph.roles == Role.TEST)),
        columns=(matrix_column(words),),
        adjacency=sparse.csr_array(links),
    )
    one, other = (NodeNet(steps=24, **settings).fit(each) for each in (graph, changed))
    assert same(one, other) and list(one.classes_) == list(other.classes_)
    assert one.scores_["in_graph"].accuracy > other.scores_["in_graph"].accuracy + 0.2


def test_the_words_of_new_nodes_stay_out_of_the_vocabulary(papers):
    papers["part"] = ["train"] * 100 + ["test"] * 25 + ["new"] * 25
    papers["abstract"] += [""] * 100 + [" ingraph"] * 25 + [" newcomer"] * 25
    model = NodeNet("mlp", steps=1).fit(read_graph(papers, label="topic", split_column="part"))
    names = " ".join(model.model_.encoder.feature_names)
    assert "ingraph" in names and "newcomer" not in names


def test_scores_and_decisions_come_from_before_the_held_out_labels_are_learnt():
    rng = np.random.default_rng(0)
    features, noise = rng.random((300, 200)) < 0.1, rng.integers(3, size=300)
    shipped, scored = (NodeNet("mlp", steps=60, refit=refit).fit(features, noise) for refit in (True, False))
    assert shipped.scores_["new"].accuracy < 0.6 and "no better than" in repr(shipped).splitlines()[0]
    assert max(shipped.model_.decisions.tables["new"].precision) < 0.8
    assert shipped.card_["learnt_held_out"] and not scored.card_["learnt_held_out"]
    assert shipped.evaluate(shipped.graph_).from_training
    assert scored.evaluate(scored.graph_).left_out == 300 - len(scored.split_.rows(Role.TEST, Role.NEW))


def test_the_seed_fixes_the_weights(graph):
    graph = with_fixed_split(graph)
    one, again, other = (NodeNet("paper", steps=5, batch_size=32, seed=s).fit(graph) for s in (1, 1, 2))
    assert same(one, again) and not same(one, other)


@pytest.mark.parametrize("recipe", ["paper", "auto"])
def test_the_public_split_never_trains_on_validation_labels(recipe, graph):
    """Validation nodes get a class of their own, which a model can only learn by training on them."""
    graph = with_fixed_split(graph)
    chosen, classes = graph.roles == Role.VALIDATION, graph.labels.classes
    graph = replace(
        graph,
        labels=Labels.from_codes(np.where(chosen, len(classes), graph.labels.codes), (*classes, "secret")),
        columns=(matrix_column(np.hstack([graph.columns[0].values.toarray(), np.tile(chosen, (5, 1)).T])),),
    )
    public, refitted = (NodeNet(recipe, split=split).fit(graph).model_ for split in ("public", None))
    never, learnt = (
        model.probabilities(graph.columns)[chosen, model.classes.index("secret")].mean()
        for model in (public, refitted)
    )
    assert "secret" not in public.predict(graph) and learnt > 3 * never


def test_early_stopping_keeps_the_best_weights(graph):
    settings = {"recipe": "mlp", "refit": False, "dropout": 0, "weight_decay": 0, "learning_rate": 0.05}
    long = NodeNet(steps=2000, **settings).fit(graph)
    checks = long.history_.query("term == 'validation'").set_index("step")["loss"]
    assert checks.idxmin() < checks.index.max() < 2000
    assert same(long, NodeNet(steps=checks.idxmin(), **settings).fit(graph))
