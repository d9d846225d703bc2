import numpy as np
import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Role
from nsl_nodenet.records.stream import PackedGraph


def seeds(blocks):
    return [row for block in blocks for row in block.rows[: block.seed_count].tolist()]


def test_the_structure_is_the_graph_without_its_columns(graph, split, packed):
    stream = PackedGraph(packed)
    assert (stream.structure.columns, stream.schema) == ((), graph.schema)
    assert stream.structure.ids.tolist() == graph.ids.tolist()
    assert (stream.structure.adjacency != graph.adjacency).nnz == 0
    np.testing.assert_array_equal(stream.structure.roles, split.roles)
    np.testing.assert_array_equal(stream.structure.labels.codes, graph.labels.codes)
    assert stream.feature_bytes > graph.columns[1].values.nbytes


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_blocks_hold_their_seeds_and_packed_neighbours_once(size, graph, packed, parse, assert_same_columns):
    records = parse(*packed.glob("train-*"))
    packed_rows = {record["NL_row"][0]: record.get("NL_packed_rows", []) for record in records}
    blocks = list(PackedGraph(packed).blocks(size, seed=3))
    assert sorted(seeds(blocks)) == sorted(packed_rows)
    assert all(block.seed_count == size for block in blocks[:-1])
    for block in blocks:
        own = seeds([block])
        assert sorted(block.rows) == sorted({*own, *(row for seed in own for row in packed_rows[seed])})
        assert_same_columns(block.columns, [column.take(block.rows) for column in graph.columns])


def test_a_seed_fixes_the_order(packed):
    first, again, other = (seeds(PackedGraph(packed).blocks(8, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("parts", [2, 3, 20])
def test_workers_get_equal_shares_of_every_record(parts, split, packed):
    shares = [
        seeds(PackedGraph(packed).blocks(4, seed=part, part=part, parts=parts)) for part in range(parts)
    ]
    assert (
        sorted(row for share in shares for row in share) == np.flatnonzero(split.roles != Role.NEW).tolist()
    )
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_more_workers_than_records_is_refused(packed):
    with pytest.raises(InputError, match="100 workers"):
        PackedGraph(packed).blocks(4, parts=100)


def test_blocks_without_neighbours(split, packed):
    stream = PackedGraph(packed)
    assert all(len(block.rows) == block.seed_count for block in stream.blocks(9, neighbors=False))
    assert seeds(stream.blocks(5, files="test")) == split.rows(Role.TEST, Role.NEW).tolist()


@pytest.mark.parametrize("count", [25, 1000])
def test_a_sample_is_of_nodes_that_training_sees(count, graph, packed, assert_same_columns):
    stream = PackedGraph(packed)
    rows = np.array(seeds(stream.blocks(10))[:count])
    assert_same_columns(stream.sample(count), [column.take(rows) for column in graph.columns])
