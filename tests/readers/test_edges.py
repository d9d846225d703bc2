import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers import read_graph

NODES = {"id": ["a", "b", "c"]}
PLAIN = {("a", "b"): 1, ("b", "c"): 1}


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("a\tb\t0.5\nb\tc\n", {("a", "b"): 0.5, ("b", "c"): 1}),
        ("a\tb\nb\tc\t0.5\nc\ta\t2\n", {("a", "b"): 1, ("b", "c"): 0.5, ("c", "a"): 2}),
        ("a,b\nb,c\n", PLAIN),
        (",0,1\n0,a,b\n1,b,c\n", PLAIN),
        ("# Directed graph, small\n# Nodes: 3\na b\nb   c\n", PLAIN),
        ("# FromNodeId\tToNodeId\na\tb\nb\tc\n", PLAIN),
        (":START_ID(Paper),:TYPE,:END_ID(Paper)\na,CITES,b\nb,CITES,c\n", PLAIN),
        ("cited_paper_id,citing_paper_id\nb,a\nc,b\n", PLAIN),
        ("kind,first,second\nx,a,b\nx,b,c\n", PLAIN),
        ("source, target\na, b\nb, c\n", PLAIN),
        ("source,target\na ,b\nb,c \n", PLAIN),
    ],
)
def test_edge_lists(text, edges, write, contents):
    assert contents(read_graph(NODES, write("e.txt", text), directed=True))["edges"] == edges


def test_what_is_left_out_is_counted():
    graph = read_graph(NODES, [("a", "b"), ("b", "a"), ("c", "c"), ("a", "z")])
    counts = graph.edge_counts
    assert (graph.edge_count, counts.duplicates, counts.self_loops, counts.unknown) == (1, 1, 1, 1)
    assert "'z'" in graph.notes[-1]


def test_ids_that_sound_like_a_header(write):
    graph = read_graph({"id": ["a", "b", "start", "end"]}, write("e.csv", "a,b\nb,start\nstart,end\n"))
    assert graph.edge_count == 3


def test_pairs_may_come_from_any_iterator(contents):
    for edges in nx.DiGraph(list(PLAIN)).edges, zip("ab", "bc", strict=True), np.array(list(PLAIN)):
        assert contents(read_graph(NODES, edges, directed=True))["edges"] == PLAIN
    assert read_graph(NODES, np.zeros((0, 2), int)).edge_count == 0


def test_a_blank_row_does_not_shift_the_row_numbers_silently(write):
    with pytest.raises(InputError, match="row 2 is followed by a row without data"):
        read_graph(write("a.csv", "title,topic\na b,x\n,\nc d,y\ne f,x\n"), [(0, 2), (2, 3)])


def test_swapped_and_mistyped_files_are_pointed_out(write):
    nodes, edges = write("n.csv", "id,text,label\na,x y,p\n"), write("edges.csv", "source,target\na,b\n")
    with pytest.raises(InputError, match="swapped"):
        read_graph(edges, nodes)
    with pytest.raises(InputError, match=r"Did you mean .*edges\.csv"):
        read_graph(nodes, edges.with_name("edge.csv"))


def test_a_second_array_of_edges_is_not_passed_over(tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", [[0, 1]])
    with pytest.raises(InputError, match="not an edge table"):
        read_graph(np.eye(3), tmp_path)


def test_ids_are_opaque_but_survive_what_saving_adds(write, contents):
    nodes = {"id": ["7", "007", "12", "@bob", '"q']}
    edges = write("e.tsv", "007\t12.0\n'@bob\t7\n\"q\t7\n07\t12\n")
    graph = read_graph(nodes, edges, directed=True)
    assert set(contents(graph)["edges"]) == {("007", "12"), ("@bob", "7"), ('"q', "7")}


def test_the_edges_tell_which_column_holds_the_ids():
    nodes = {"Unnamed: 0": [0, 1, 2], "handle": ["x", "y", "z"], "n": [1, 2, 3]}
    assert read_graph(nodes, [("x", "y")]).id_column == "handle"
    assert read_graph(nodes, [(1, 3), (3, 2)]).id_column == "n"
    assert read_graph({"n": [5, 1, 2]}, [(0, 1), (1, 2)]).id_column is None


def test_unclear_ends_ask_for_the_flags(contents):
    edges = {"p": ["a"], "q": ["b"], "r": ["c"], "km": [4]}
    with pytest.raises(InputError, match="edge_source='COL' and edge_target='COL'"):
        read_graph(NODES, edges)
    graph = read_graph(NODES, edges, edge_source="r", edge_target="p", edge_weight="km", directed=True)
    assert contents(graph)["edges"] == {("c", "a"): 4}


PAIRS = np.array([[0, 1], [1, 2], [2, 3]])
ADJACENCY = sparse.csr_array((np.ones(3), tuple(PAIRS.T)), shape=(4, 4))


@pytest.mark.parametrize("edges", [PAIRS, PAIRS.T, PAIRS.tolist(), ADJACENCY, ADJACENCY.toarray()])
@pytest.mark.parametrize("convert", [np.asarray, sparse.coo_matrix])
def test_matrices(convert, edges, contents):
    graph = contents(read_graph(convert(np.eye(4)), edges, label=[3, -1, 1, 3], directed=True))
    assert graph["edges"] == {("0", "1"): 1, ("1", "2"): 1, ("2", "3"): 1}
    assert graph["labels"] == [["3"], [], ["1"], ["3"]]
    assert graph["columns"] == {"features": ("matrix", np.eye(4).tolist())}


@pytest.mark.parametrize("label", [[["0", "1"], ["1"], []], np.array([[1, 1], [0, 1], [0, 0]])])
def test_several_labels_per_row_of_a_matrix(label, contents):
    assert contents(read_graph(np.eye(3), label=label))["labels"] == [["0", "1"], ["1"], []]
