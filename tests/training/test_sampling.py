import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet.graph import build_adjacency
from nsl_nodenet.training.batches import Objective, sample_neighborhood, without_some
from nsl_nodenet.training.sources import Features, Sampler


def random_edges(rng, node_count, rows, directed=False):
    ends = rng.integers(0, node_count, (2, rows))
    return build_adjacency(node_count, *ends, rng.integers(1, 4, rows), directed=directed)[0]


@given(
    seed=st.integers(0, 999),
    rows=st.integers(0, 150),
    seed_count=st.integers(1, 20),
    fanouts=st.lists(st.sampled_from([1.0, 2.0, 5.0]), max_size=3),
    directed=st.booleans(),
)
def test_a_neighbourhood_has_each_node_once_real_edges_and_true_degrees(
    seed, rows, seed_count, fanouts, directed
):
    rng = np.random.default_rng(seed)
    edges = random_edges(rng, 20, rows, directed)
    totals, seeds = edges.sum(axis=1), rng.permutation(20)[:seed_count]
    nodes, sampled = sample_neighborhood(edges, totals, seeds, fanouts, rng)

    assert nodes[:seed_count].tolist() == seeds.tolist() and len(set(nodes)) == len(nodes)
    np.testing.assert_allclose(sampled.sum(axis=1), totals[nodes], rtol=1e-5)
    links = (sampled.toarray() > 0) & ~np.eye(len(nodes), dtype=bool)
    assert edges.toarray()[np.ix_(nodes, nodes)][links].all()
    assert links[:, seed_count:].any(axis=0).all()
    wanted = np.minimum(np.diff(edges.indptr)[seeds], fanouts[0] if fanouts else 0)
    np.testing.assert_array_equal(links[:seed_count].sum(axis=1), wanted)


@pytest.mark.parametrize("fanout", [0.5, 2.0])
def test_each_neighbour_gets_its_weight_on_average(fanout):
    star = sparse.csr_array((np.ones(5, np.float32), ([0] * 5, range(1, 6))), shape=(6, 6))
    rng, mean = np.random.default_rng(0), np.zeros(6)
    for _ in range(1500):
        nodes, sampled = sample_neighborhood(star, star.sum(axis=1), np.array([0]), [fanout], rng)
        mean[nodes] += sampled.toarray()[0] / 1500
    np.testing.assert_allclose(mean[1:], 1, atol=0.25)


def test_the_replicas_batches_of_one_pass_add_up_to_the_whole_loss():
    rng, active = np.random.default_rng(0), np.arange(30) < 24
    weights = (rng.random(30) * active).astype(np.float32)
    nodes = Features(None, np.eye(30, dtype=np.float32), None)
    objective = Objective(
        nodes, random_edges(rng, 30, 90), np.ones((30, 2), np.float32), weights, active, active, (2.0,)
    )
    counted = np.zeros(30)
    for part in range(2):
        for _, batch in zip(range(3), objective.batches(8, 0, 0, part, 2), strict=False):
            counted += (batch.weights * batch.scale).numpy() @ batch.features.numpy() / 3
    np.testing.assert_allclose(counted, weights, rtol=1e-5)


def test_a_node_is_a_seed_as_often_as_its_chance_says():
    chances = np.array([0, 0.1, 0.5, 1, 1])
    passes = [Sampler(chances, 2, seed=0).seeds(epoch) for epoch in range(2000)]
    assert all(len(set(seeds)) == len(seeds) for seeds in passes)
    np.testing.assert_allclose(np.bincount(np.concatenate(passes)) / 2000, chances, atol=0.03)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_word_dropout_keeps_each_feature_on_average(layout):
    rng, row = np.random.default_rng(0), np.array([[0, 1, 2, 0, 3]], np.float32)
    dropped = without_some(layout(row.repeat(4000, axis=0)), 0.25, rng)
    np.testing.assert_allclose(dropped.mean(axis=0), row[0], atol=0.1)
    assert (dropped != 0).sum() == pytest.approx(0.75 * 3 * 4000, rel=0.03)
