import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nsl_nodenet.graph import EdgeCounts, build_adjacency

NODES = st.integers(-1, 5)
ROWS = st.lists(st.tuples(NODES, NODES, st.sampled_from([0.0, 0.5, 1.0, 3.0])), max_size=40)


@given(rows=ROWS, directed=st.booleans(), weighted=st.booleans())
def test_it_agrees_with_a_plain_loop(rows, directed, weighted):
    expected = np.zeros((6, 6))
    for source, target, weight in rows:
        if min(source, target) >= 0 and source != target:
            expected[source, target] = max(expected[source, target], weight if weighted else 1)
    if not directed:
        expected = np.maximum(expected, expected.T)

    sources, targets, weights = np.array(rows).reshape(-1, 3).T
    adjacency, counts = build_adjacency(
        6, sources.astype(int), targets.astype(int), weights if weighted else None, directed=directed
    )

    np.testing.assert_array_equal(adjacency.toarray(), expected)
    assert adjacency.dtype == np.float32 and adjacency.has_canonical_format and adjacency.data.all()
    left_out = counts.unknown + counts.self_loops + counts.duplicates + counts.zero_weight
    assert counts.rows == len(rows) == left_out + adjacency.nnz // (1 if directed else 2)


def test_each_row_that_is_left_out_is_counted_under_its_reason():
    sources, targets = np.array([0, 1, 2, -1, -1, 0]), np.array([1, 0, 2, 0, -1, 2])
    _, counts = build_adjacency(3, sources, targets, np.array([1, 2, 1, 1, 1, 0]))
    assert counts == EdgeCounts(6, unknown=2, self_loops=1, duplicates=1, zero_weight=1)
    assert str(counts).startswith("6 edge rows; left out: 2 to unknown nodes")


def test_node_numbers_whose_product_overflows_32_bits():
    ends = np.array([99_998], np.int32), np.array([99_999], np.int32)
    adjacency, _ = build_adjacency(100_000, *ends, directed=True)
    assert dict(adjacency.todok()) == {(99_998, 99_999): 1}
