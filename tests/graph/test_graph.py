import json

import numpy as np
from scipy import sparse

from nsl_nodenet.graph import Column, Graph, Kind, Labels, Schema, build_adjacency, matrix_column


def test_classes_keep_their_spelling_and_numbers_sort_by_value():
    labels = Labels.from_names(["10", "", "02", "-1", "10"])
    assert labels.classes == ("-1", "02", "10")
    assert labels.codes.tolist() == [2, -1, 1, 0, 2]
    assert Labels.from_names(["b", "10", "2"]).classes == ("10", "2", "b")


def test_several_labels_can_be_hidden_node_by_node():
    labels = Labels.from_sets([["b", "a", "b"], [], ["b"]])
    hidden = labels.only(np.array([True, True, False]))
    assert hidden.multi and hidden.classes == ("a", "b")
    assert hidden.membership.toarray().tolist() == [[1, 1], [0, 0], [0, 0]]
    assert (hidden.known.tolist(), labels.known.tolist()) == ([1, 0, 0], [1, 0, 1])


def test_a_matrix_is_held_by_its_density_and_the_callers_is_left_alone():
    assert isinstance(matrix_column(sparse.csr_array(np.ones((3, 3)))).values, np.ndarray)
    repeated = sparse.csr_array((np.array([1, 2, 0], np.float32), [4, 4, 7], [0, 3]), shape=(1, 50))
    values = matrix_column(repeated).values
    assert (values.indices.tolist(), values.data.tolist()) == ([4], [3])
    assert repeated.data.tolist() == [1, 2, 0]


def test_taking_nodes_keeps_the_edges_among_them():
    adjacency, _ = build_adjacency(3, np.array([0, 1]), np.array([2, 2]), np.array([5, 7]), directed=True)
    years = Column("year", Kind.NUMBER, np.array([10, 11, 12], np.float32))
    graph = Graph(np.array(list("xyz"), object), (years,), Labels.from_names(["a", "b", ""]), adjacency, True)
    part = graph.take(np.array([2, 0]))
    assert (part.ids.tolist(), part.columns[0].values.tolist()) == (["z", "x"], [12, 10])
    assert part.adjacency.toarray().tolist() == [[0, 0], [5, 0]]
    assert repr(part) == "graph: 2 nodes (1 labelled, 2 classes), 1 directed edges"
    assert "year" in part._repr_html_()


def test_a_schema_survives_json():
    schema = Schema((matrix_column(np.eye(2), parts=("a", "b")).spec,), "key", None)
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema
