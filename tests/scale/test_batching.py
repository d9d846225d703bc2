from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet.api.nodenet import NodeNet
from nsl_nodenet.api.sources import open_corpus
from nsl_nodenet.graph import Column, Kind, Role, SplitOptions, matrix_column
from nsl_nodenet.models.mlp import MLP
from nsl_nodenet.models.regularization import NodeNetRegularization, graph_config
from nsl_nodenet.readers.demo import demo_graph
from nsl_nodenet.records.stream import PackedGraph
from nsl_nodenet.training.batches import Task
from nsl_nodenet.training.corpus import Corpus, StreamedCorpus
from nsl_nodenet.training.loop import Runtime, Schedule, Trainer
from nsl_nodenet.training.nodes import Draw, NodesInMemory


def as_kind(graph, kind):
    """The same documents as bags of words, dense vectors or text."""
    words = graph.columns[0].values
    if kind == "dense":
        rotation = np.random.default_rng(0).standard_normal((words.shape[1],) * 2, np.float32)
        return replace(graph, columns=(matrix_column(words @ rotation),))
    if kind == "text":
        texts = [" ".join(f"w{word}" for word in row) for row in sparse.lil_array(words).rows]
        return replace(graph, columns=(Column("text", Kind.TEXT, np.array(texts, object)),))
    return graph


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


@pytest.fixture(scope="module", params=["sparse", "dense", "text"])
def both(request, small_graph, packed_copy):
    """The same nodes, streamed and as an array."""
    graph = as_kind(small_graph, request.param)
    packed = PackedGraph(packed_copy(graph))
    visible = np.flatnonzero(packed.structure.roles != Role.NEW)
    encoder, streamed = StreamedCorpus(packed).encode(visible, "tfidf")
    return streamed, dense(Corpus(graph).encode(visible, encoder)[1].take(np.arange(len(visible))))


def test_streamed_features_are_those_in_memory(both):
    streamed, expected = both
    rows = np.array([200, 3, 77, 3])
    np.testing.assert_allclose(dense(streamed.take(rows)), expected[rows], atol=1e-6)
    rows, features = zip(*streamed.chunks(), strict=True)
    assert sorted(np.concatenate(rows)) == list(range(len(expected)))
    np.testing.assert_allclose(
        np.concatenate([*map(dense, features)]), expected[np.concatenate(rows)], atol=1e-6
    )


def test_workers_divide_each_pass_into_even_pools(both):
    streamed, expected = both
    active = np.arange(streamed.count) % 3 > 0
    size = round(active.sum() / 2 / 4)
    pools = [pool for part in range(2) for pool in islice(streamed.pools(Draw(active, size, 5, part, 2)), 4)]
    assert sorted(np.concatenate([pool.seeds for pool in pools])) == list(np.flatnonzero(active))
    for pool in pools:
        assert len(pool.rows) > len(pool.seeds) > size / 2
        np.testing.assert_array_equal(pool.rows[: len(pool.seeds)], pool.seeds)
        np.testing.assert_allclose(dense(pool.features), expected[pool.rows], atol=1e-6)


def test_a_streamed_pass_holds_the_seeds_drawn_and_unasked_no_neighbours(both):
    streamed, expected = both
    draw = Draw(np.full(streamed.count, 0.25), streamed.count, 5, neighbors=False)
    for epoch, pool in zip(range(2), streamed.pools(draw), strict=False):
        assert sorted(pool.rows) == sorted(pool.seeds) == sorted(draw.seeds(epoch))
        np.testing.assert_allclose(dense(pool.features), expected[pool.rows], atol=1e-6)


def test_a_worker_whose_share_has_no_label_still_gets_batches(both):
    streamed, _ = both
    active = np.arange(streamed.count) == 9
    for part in range(2):
        assert next(streamed.pools(Draw(active, 16, 0, part, 2))).seeds.tolist() == [9]


@pytest.mark.parametrize(
    ("recipe", "kind"), [("paper", "sparse"), ("paper", "dense"), ("paper", "text"), ("auto", "dense")]
)
def test_batches_and_streaming_come_close_to_the_full_graph(packed_copy, recipe, kind):
    graph = as_kind(demo_graph(1000, word_count=200), kind)
    folder = packed_copy(graph)
    full = NodeNet(recipe).fit(folder)
    for stream in (False, True):
        fit = NodeNet(recipe, batch_size=256).fit(folder, stream=stream)
        assert fit.scores_["in_graph"].accuracy > max(0.7, full.scores_["in_graph"].accuracy - 0.08)
        # Test nodes are few, so agreement on all nodes is the finer measure.
        assert np.mean(fit.predict(graph) == full.predict(graph)) > 0.92


@pytest.mark.parametrize(("limit", "streams"), [("max\n", False), (f"{2**30}\n", True)])
def test_a_containers_memory_limit_decides_on_streaming(small_packed, tmp_path, monkeypatch, limit, streams):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(
        "nsl_nodenet.training.memory._LIMIT_FILES", [tmp_path / "memory.max", tmp_path / "none"]
    )
    assert open_corpus(small_packed, None, None, SplitOptions(), None).streams == streams


def test_wide_records_are_read_in_smaller_blocks(both, monkeypatch):
    monkeypatch.setattr("nsl_nodenet.training.corpus._BLOCK_BYTES", 4096)
    streamed, expected = both
    assert max(len(rows) for rows, _ in streamed.chunks()) < streamed.count / 2
    rows = np.arange(streamed.count)[::-5]
    np.testing.assert_allclose(dense(streamed.take(rows)), expected[rows], atol=1e-6)


def test_one_trainer_takes_dense_and_sparse_features(small_graph):
    words, targets = small_graph.columns[0].values, small_graph.labels.membership.toarray()
    network = MLP(words.shape[1], targets.shape[1], (4,), batch_norm=False, dropout=0.0)
    trainer, known = Trainer(NodeNetRegularization(network, graph_config()), Runtime()), targets.any(axis=1)
    initial, losses = trainer.get_weights(), []
    for features in (words, words.toarray()):
        trainer.set_weights(initial)
        task = Task(NodesInMemory(features), small_graph.adjacency, targets, known * 1.0, known, ())
        losses.append(trainer.run("step", task, Schedule(1, 0.01)).curves["supervised"])
    np.testing.assert_allclose(*losses, rtol=1e-5)
