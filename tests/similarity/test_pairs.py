"""The search, against cosines worked out by hand or by brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity

from nsl_nodenet.errors import InputError
from nsl_nodenet.similarity import approximate, pairs
from nsl_nodenet.similarity.options import LinkOptions
from nsl_nodenet.similarity.pairs import similar_pairs


def edges(matrix, **options):
    found = similar_pairs(matrix, LinkOptions(**options))
    result = {(source, target): weight for source, target, weight in zip(*found, strict=True)}
    assert len(result) == len(found.weights)
    assert (found.sources < found.targets).all()
    return result


def clustered(count, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(30, 24))
    return (centres[rng.integers(30, size=count)] + 0.7 * rng.normal(size=(count, 24))).astype(np.float32)


def texts(count):
    rng = np.random.default_rng(0)
    words = (rng.zipf(1.3, (count, 20)) + 50 * rng.integers(40, size=(count, 1))) % 3000
    cells = (np.repeat(np.arange(count), 20), words.ravel())
    return sparse.csr_array((rng.random(words.size, np.float32), cells), shape=(count, 3000))


@pytest.fixture
def large_from_2000_rows(monkeypatch):
    monkeypatch.setattr(pairs, "EXACT_ROWS", 2000)
    monkeypatch.setattr(approximate, "SAMPLE_ROWS", 400)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_by_hand(layout):
    matrix = layout(np.array([[1, 0], [4, 3], [0, 2], [-1, 0], [0, 0]], np.float32))
    assert edges(matrix) == pytest.approx({(0, 1): 0.8, (1, 2): 0.6})
    assert edges(matrix, threshold=0.8) == pytest.approx({(0, 1): 0.8})
    assert edges(matrix, neighbors=1, threshold=0.7) == pytest.approx({(0, 1): 0.8})
    assert edges(matrix, threshold=-1)[0, 3] == -1


@given(st.integers(2, 600), st.integers(1, 12), st.booleans(), st.integers(0, 99))
def test_top_k_is_the_union_of_each_rows_best(count, neighbors, is_sparse, seed):
    matrix = clustered(count, seed)
    cosines = cosine_similarity(matrix.astype(float))
    np.fill_diagonal(cosines, -1)
    best = np.argsort(-cosines)[:, :neighbors]
    expected = {
        (min(row, other), max(row, other)): cosines[row, other]
        for row, others in enumerate(best)
        for other in others
        if cosines[row, other] > 0
    }
    found = edges(sparse.csr_array(matrix) if is_sparse else matrix, neighbors=neighbors)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e30])
def test_equal_directions_reach_a_threshold_of_one(scale):
    rows = clustered(50) * np.float32(scale)
    assert set(edges(np.vstack([rows, 2 * rows]), threshold=1)) == {(row, row + 50) for row in range(50)}


@pytest.mark.usefixtures("large_from_2000_rows")
@pytest.mark.parametrize(
    ("matrix", "options"),
    [
        (clustered(4000), {}),
        (clustered(4000)[:, :23], {}),
        (clustered(4000), {"threshold": 0.8}),
        (texts(4000), {}),
        (texts(4000), {"threshold": 0.8}),
    ],
)
def test_approximate_search_finds_nearly_every_edge(matrix, options, capsys):
    found, truth = edges(matrix, **options), edges(matrix, exact=True, **options)
    assert "Approximate search finds" in capsys.readouterr().err
    shared = found.keys() & truth.keys()
    assert len(shared) >= 0.95 * len(truth) > 1000
    assert all(found[pair] == truth[pair] for pair in shared)
    assert found == edges(matrix, **options)


@pytest.mark.usefixtures("large_from_2000_rows")
def test_texts_of_common_and_rare_words_are_compared_exactly_if_asked():
    matrix = texts(2500)
    cosines = np.triu(cosine_similarity(matrix.astype(float)), 1)
    expected = {pair: cosines[pair] for pair in zip(*np.nonzero(cosines >= 0.7), strict=True)}
    assert len(expected) > 1000 and edges(matrix, threshold=0.7, exact=True) == pytest.approx(expected)


@pytest.mark.usefixtures("large_from_2000_rows")
def test_rows_without_clusters_are_compared_in_full():
    noise = np.random.default_rng(0).normal(size=(2500, 100)).astype(np.float32)
    assert edges(noise) == edges(noise, exact=True)


@pytest.mark.usefixtures("large_from_2000_rows")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_large_input_of_copies_and_zeros(layout):
    matrix = layout(np.tile(np.diag(np.array([1, 1, 0], np.float32)), (900, 1)))
    found = edges(matrix, neighbors=3)
    assert all(source % 3 == target % 3 != 2 for source, target in found)
    assert len({row for pair in found for row in pair}) == 1800
    assert edges(matrix * 0) == {}


def test_hashed_features_need_no_memory_for_empty_columns():
    matrix = sparse.csr_array(([1.0, 1.0, 1.0], [5, 2**31 - 2, 5], [0, 2, 3]), shape=(2, 2**31 - 1))
    assert edges(matrix) == pytest.approx({(0, 1): 0.5**0.5})


def test_too_many_edges_are_refused_before_the_search():
    with pytest.raises(InputError, match="Raise threshold"):
        edges(np.ones((30_000, 2), np.float32), threshold=0.5)


@pytest.mark.parametrize("bad", [{"neighbors": 0}, {"threshold": 80}, {"threshold": np.nan}, {"seed": -1}])
def test_bad_options_name_their_keyword(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))} is"):
        LinkOptions(**bad)
