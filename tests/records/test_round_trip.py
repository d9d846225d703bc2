import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Kind, Labels, Role, Split, SplitOptions, make_split
from nsl_nodenet.graph.columns import LinkColumns
from nsl_nodenet.graph.references import References
from nsl_nodenet.readers import read_documents, read_graph
from nsl_nodenet.records.packing import pack
from nsl_nodenet.records.reading import is_packed_folder, is_records
from nsl_nodenet.records.stream import PackedGraph


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({}, {}),
        ({"directed": True}, {"max_neighbors": 1, "compress": True}),
        ({"multi": True}, {"max_neighbors": 0}),
        ({"weighted": False, "node_count": 90}, {"max_neighbors": None}),
        ({"node_count": 1}, {}),
    ],
)
def test_a_packed_graph_reads_back_whole(
    shape, options, make_graph, assert_same_columns, tmp_path, small_shards
):
    graph = make_graph(**shape)
    split = make_split(graph, SplitOptions(test_size=0.3))
    pack(graph, split, tmp_path, **options)

    assert is_records(tmp_path) and is_packed_folder(tmp_path)
    back = read_graph(tmp_path)
    assert back.ids.tolist() == graph.ids.tolist()
    assert_same_columns(back.columns, graph.columns)
    assert (back.labels.classes, back.labels.multi) == (graph.labels.classes, graph.labels.multi)
    assert (back.labels.membership != graph.labels.membership).nnz == 0
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(back.adjacency, part), getattr(graph.adjacency, part))
    assert back.adjacency.dtype == np.float32
    assert (back.schema, back.directed, back.edge_counts) == (graph.schema, graph.directed, graph.edge_counts)
    np.testing.assert_array_equal(make_split(back, SplitOptions(seed=9)).roles, split.roles)


def test_a_public_split_keeps_its_rules(graph, split, tmp_path):
    pack(graph, Split(split.roles, "public"), tmp_path)
    assert make_split(read_graph(tmp_path), SplitOptions()).validation_only_selects


def test_labels_that_the_split_withholds_are_not_stored(graph, tmp_path):
    split = make_split(graph, SplitOptions(labelled=0.3))
    pack(graph, split, tmp_path)
    shown = graph.labels.known & (split.roles != Role.UNLABELLED)
    assert shown.sum() < graph.labels.known.sum()
    np.testing.assert_array_equal(read_graph(tmp_path).labels.known, shown)


def test_a_graph_without_labels_edges_or_columns_packs(graph, tmp_path):
    empty = sparse.csr_array(graph.adjacency.shape, dtype=np.float32)
    bare = replace(graph, columns=(), labels=Labels.unknown(graph.node_count), adjacency=empty)
    pack(bare, make_split(bare, SplitOptions()), tmp_path)
    back = read_graph(tmp_path)
    assert (back.ids.tolist(), back.edge_count, back.columns) == (graph.ids.tolist(), 0, ())


def test_columns_with_reserved_names_corrupt_nothing(graph, split, assert_same_columns, tmp_path):
    names = ["weight", "id", "label", "NL_row", "NL_nbr_0_weight", "column_id", "words_values", ""]
    extra = [Column(name, Kind.NUMBER, np.full(60, 70 + n, np.float32)) for n, name in enumerate(names)]
    graph = replace(graph, columns=(*graph.columns, *extra))
    pack(graph, split, tmp_path)
    back = read_graph(tmp_path)
    assert_same_columns(back.columns, graph.columns)
    assert (back.adjacency != graph.adjacency).nnz == 0
    np.testing.assert_array_equal(back.labels.codes, graph.labels.codes)


def test_the_test_shards_alone_give_the_test_nodes(graph, split, packed, assert_same_columns):
    expected = graph.take(split.rows(Role.TEST, Role.NEW))
    for back in (
        read_graph(packed / "test-*"),
        *read_documents(packed / "test-*", graph.schema, labels=True),
    ):
        assert back.roles is None
        assert back.ids.tolist() == expected.ids.tolist()
        assert_same_columns(back.columns, expected.columns)
        np.testing.assert_array_equal(back.labels.codes, expected.labels.codes)


def test_chunks_keep_the_order_and_split_of_the_source(graph, split, packed):
    chunks = list(read_documents(packed, graph.schema, labels=True))
    assert [name for chunk in chunks for name in chunk.ids] == graph.ids.tolist()
    assert [role for chunk in chunks for role in chunk.roles] == split.roles.tolist()
    assert all(chunk.roles_are_default and not chunk.edge_count for chunk in chunks)


def test_chunks_of_a_huge_folder_hold_each_node_once_with_its_label(graph, split, packed, monkeypatch):
    monkeypatch.setattr("nsl_nodenet.records.folder._LARGEST_REORDERED_BYTES", 0)
    chunks = list(read_documents(packed, graph.schema, labels=True))
    found = [
        pair for chunk in chunks for pair in zip(chunk.ids, chunk.labels.codes, chunk.roles, strict=True)
    ]
    assert len(chunks) > 3
    assert sorted(found) == sorted(zip(graph.ids, graph.labels.codes, split.roles, strict=True))


def test_a_folder_in_format_1_still_opens():
    """The folder is never to be packed again: it stands for what users have stored."""
    graph = read_graph(Path(__file__).parent / "format_1")
    assert (graph.ids.tolist(), graph.roles.tolist()) == (list("abcde"), [1, 2, 3, 4, 0])
    assert [graph.labels.classes[code] for code in graph.labels.codes[:4]] == ["x", "y", "x", "y"]
    words, weight, title = graph.columns
    np.testing.assert_array_equal(words.values.toarray(), np.eye(5, 9))
    assert (weight.name, weight.values.tolist()) == ("weight", [0, 1, 2, 3, 4])
    assert title.values.tolist() == ["A", "B", "C", "D", ""]
    assert dict(graph.adjacency.todok().items()) == {(0, 1): 1, (0, 2): 2, (0, 3): 3, (3, 4): 4}


def test_a_glob_or_a_home_folder_names_records_too(packed, split, monkeypatch):
    tested = split.counts["test"] + split.counts["new"]
    assert read_graph(packed / "test-*").node_count == tested
    monkeypatch.setenv("HOME", str(packed.parent))
    assert read_graph(f"~/{packed.name}").node_count == len(split.roles)
    with pytest.raises(InputError, match="belongs to packed records"):
        read_graph(shutil.make_archive(str(packed), "zip", packed))


@pytest.fixture
def export(graph):
    """The graph with all that a literature export adds to it."""
    rng = np.random.default_rng(0)
    cites, cited_by = (sparse.csr_array(rng.random((60, 3)) < 0.3) for _ in range(2))
    return replace(
        graph,
        columns=tuple(
            replace(each, notation="," if each.kind is Kind.NUMBER else None) for each in graph.columns
        ),
        labels=replace(graph.labels, classes=("1", "2", "3"), value_type="int", separator="none"),
        citations=sparse.csr_array(sparse.tril(graph.adjacency) > 0),
        references=References(pa.array(["10.1/É", "W2", "W3"]), cites, cited_by),
        link_ids=np.array([f"10.5/é{row}" * (row % 9 > 0) for row in range(60)], object),
        times=np.where(np.arange(60) % 7, 2000 + rng.random(60) * 20, np.nan),
        time_column="year",
        link_columns=LinkColumns("references", ids="doi"),
        notes=("Read 'year' with a decimal comma.",),
    )


def test_links_times_and_reading_decisions_survive(export, split, tmp_path):
    pack(export, split, tmp_path)
    assert read_graph(tmp_path).schema == PackedGraph(tmp_path).schema == export.schema
    for back in (read_graph(tmp_path), PackedGraph(tmp_path).structure):
        assert (back.notes, back.time_column) == (export.notes, "year")
        assert back.link_ids.tolist() == export.link_ids.tolist()
        assert back.references.ids.to_pylist() == export.references.ids.to_pylist()
        np.testing.assert_array_equal(back.times, export.times)
        np.testing.assert_array_equal(back.citations.toarray(), export.citations.toarray())
        for name in ("cites", "cited_by"):
            assert (getattr(back.references, name) != getattr(export.references, name)).nnz == 0
    (tmp_path / "extras.npz").unlink()
    with pytest.raises(InputError, match=r"extras\.npz is missing or damaged"):
        read_graph(tmp_path)


@pytest.mark.parametrize("shards", ["", "test-*"])
def test_documents_bring_their_links(shards, export, split, tmp_path, small_shards):
    pack(export, split, tmp_path)
    names = np.concatenate([export.link_ids, export.references.ids.to_pylist()])
    cites = np.hstack([export.citations.toarray(), export.references.cites.toarray()])
    cited_by = np.hstack([export.citations.toarray().T, export.references.cited_by.toarray()])
    rows = []
    for chunk in read_documents(tmp_path / shards, export.schema):
        links, ids = chunk.references, np.array(chunk.references.ids.to_pylist())
        for place, row in enumerate(map(export.ids.tolist().index, chunk.ids)):
            assert chunk.link_ids[place] == export.link_ids[row]
            for found, expected in ((links.cites, cites), (links.cited_by, cited_by)):
                assert sorted(ids[found[[place]].indices]) == sorted(names[expected[row]])
            rows.append(row)
    assert rows == (split.rows(Role.TEST, Role.NEW).tolist() if shards else list(range(60)))
    assert all(
        chunk.references is None for chunk in read_documents(tmp_path / shards, export.schema, links=False)
    )


def test_a_folder_in_format_2_still_opens():
    """The folder is never to be packed again: it stands for what users have stored."""
    graph = read_graph(Path(__file__).parent / "format_2")
    assert (graph.ids.tolist(), graph.roles.tolist()) == (list("abcde"), [1, 2, 3, 4, 0])
    assert graph.labels.codes.tolist() == [0, 1, 0, 1, -1]
    columns = {column.name: column for column in graph.columns}
    assert columns["tags"].values[0] == "graph theory;trees"
    assert (columns["score"].notation, columns["score"].values[1]) == (",", 2.25)
    assert graph.link_ids[1] == "10.1000/b" and graph.schema.links.cites == "references"
    assert np.argwhere(graph.citations.toarray()).tolist() == [[1, 0], [2, 0], [2, 1], [3, 1], [4, 3]]
    outside = np.array(graph.references.ids.to_pylist())
    assert outside[graph.references.cites.indices].tolist() == ["10.1000/x", "10.1000/x", "10.1000/y"]
    assert graph.times.astype(int).tolist() == [2001, 2002, 2003, 2004, 2005]
