from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet import NodeNet
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Kind, Role, matrix_column
from nsl_nodenet.readers.demo import demo_graph
from nsl_nodenet.records.stream import PackedGraph
from nsl_nodenet.training import sources
from nsl_nodenet.training.sources import Packed, Sampler, fits_in_memory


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
    """The same nodes, streamed and as an array, and which of them are in the training graph."""
    graph = as_kind(small_graph, request.param)
    source = Packed(PackedGraph(packed_copy(graph)))
    encoder, matrix = Encoder.fit_transform(graph.columns, "tfidf")
    return source.encoded(encoder, graph.columns), dense(matrix), source.graph.roles != Role.NEW


def test_streamed_features_are_those_in_memory(both):
    streamed, expected, present = both
    rows = np.array([200, 3, 77, 3, np.argmin(present)])
    np.testing.assert_allclose(dense(streamed.take(rows)), expected[rows], atol=1e-6)
    rows, features = zip(*streamed.chunks(np.arange(len(expected))), strict=True)
    assert sorted(np.concatenate(rows)) == list(range(len(expected)))
    np.testing.assert_allclose(
        np.concatenate([*map(dense, features)]), expected[np.concatenate(rows)], atol=1e-6
    )


def test_workers_divide_each_pass_into_even_batches(both):
    streamed, expected, present = both
    active = present & (np.arange(len(present)) % 3 > 0)
    size = round(active.sum() / 2 / 4)
    batches = [
        each for part in range(2) for each in islice(streamed.passes(Sampler(active, size, 5, part, 2)), 4)
    ]
    assert sorted(np.concatenate([seeds.rows for seeds in batches])) == list(np.flatnonzero(active))
    for seeds in batches:
        assert len(seeds.at_hand) > len(seeds.rows) > size / 2
        np.testing.assert_array_equal(seeds.at_hand[: len(seeds.rows)], seeds.rows)
        np.testing.assert_allclose(dense(seeds.features), expected[seeds.at_hand], atol=1e-6)


def test_a_streamed_pass_holds_the_seeds_drawn_and_unasked_no_neighbours(both):
    streamed, expected, present = both
    sampler = Sampler(0.25 * present, len(present), 5, neighbors=False)
    for epoch, seeds in zip(range(2), streamed.passes(sampler), strict=False):
        assert sorted(seeds.at_hand) == sorted(seeds.rows) == sorted(sampler.seeds(epoch))
        np.testing.assert_allclose(dense(seeds.features), expected[seeds.at_hand], atol=1e-6)


def test_a_worker_whose_share_has_no_label_still_gets_batches(both):
    streamed, _, present = both
    only = np.flatnonzero(present)[9]
    for part in range(2):
        sampler = Sampler(np.arange(len(present)) == only, 16, 0, part, 2)
        assert next(streamed.passes(sampler)).rows.tolist() == [only]


@pytest.mark.slow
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


@pytest.mark.parametrize(("limit", "fits"), [("max\n", True), (f"{2**30}\n", False)])
def test_a_containers_memory_limit_decides_on_streaming(small_packed, tmp_path, monkeypatch, limit, fits):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(sources, "LIMIT_FILES", [tmp_path / "memory.max", tmp_path / "none"])
    assert fits_in_memory(PackedGraph(small_packed).manifest) == fits


def test_wide_records_are_read_in_smaller_blocks(small_packed, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 4096)
    sizes = [len(rows) for rows, _ in Packed(PackedGraph(small_packed)).chunks(np.arange(300))]
    assert sum(sizes) == 300 and max(sizes) < 100


def test_a_long_fit_of_a_packed_folder_needs_no_posix_calls(small_packed, tmp_path, monkeypatch):
    monkeypatch.setattr("nsl_nodenet.training.checkpoints.INTERVAL_SECONDS", 0)
    for name in ("sysconf", "pread", "fork"):
        monkeypatch.delattr(f"os.{name}")
    NodeNet("mlp", steps=3, checkpoint=tmp_path / "progress.npz").fit(small_packed)
    assert [path.name for path in tmp_path.iterdir()] == ["progress.npz"]
