"""The rows that links are read from, by hand and against the table that an export holds."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet import read_graph
from nsl_nodenet.graph import Role, Split
from nsl_nodenet.graph.references import References
from nsl_nodenet.serving.link_network import CITED_BY, CITES, OUTSIDE, LinkNetwork
from nsl_nodenet.serving.links import LinkTable
from nsl_nodenet.training.data import links_to, training_data
from nsl_nodenet.training.link_tables import Links
from nsl_nodenet.training.page_rank import PageRank
from nsl_nodenet.training.teachers import FOLDS, Opinions


def links_of(labels, edges, cited=None):
    """The graph, its links, and teachers that have no opinion."""
    graph = read_graph(np.eye(len(labels)), np.array(edges).reshape(-1, 2), label=np.array(labels))
    if cited is not None:
        cited = sparse.csr_array(np.array(cited, bool))
        ids = pa.array([f"outside-{number}" for number in range(cited.shape[1])])
        graph = replace(graph, references=References(ids, cited, sparse.csr_array(cited.shape, dtype=bool)))
    roles = np.where(graph.labels.known, Role.TRAIN, Role.UNLABELLED).astype(np.int8)
    data = training_data(graph, Split(roles, "given"))
    even = np.zeros((len(labels), FOLDS, len(data.classes)), np.float16)
    return graph, Links(data), Opinions(np.arange(len(labels)), even, None, {})


def test_a_path_by_hand():
    _, links, opinions = links_of([0, -1, 1, 1], [(0, 1), (1, 2), (2, 3)])
    tables = links.tables(opinions, links.data.train)
    np.testing.assert_allclose(tables.rows[:, 0], [[1, 0], [0.5, 0.5], [0, 1], [0, 1]])
    np.testing.assert_allclose(tables.rows[:, 1], [[0.5, 0.5], [0.5, 0.5], [0.25, 0.75], [0, 1]])
    found = tables.examples(np.array([1]), np.zeros((1, 2)))
    np.testing.assert_allclose(found.means[0, [CITES, CITED_BY], 0], [[0, 1], [1, 0]])
    assert found.counts.tolist() == [[1, 1, 0]]


def test_an_outside_id_speaks_for_the_others_that_cite_it():
    cited = [[1, 0], [1, 0], [1, 1], [0, 0]]
    _, links, opinions = links_of([0, 0, 1, 1], [(0, 3), (1, 3), (2, 3)], cited)
    tables = links.tables(opinions, links.data.train)
    np.testing.assert_allclose(tables.outside_rows[:, 0], [[2 / 3.5, 1 / 3.5], [0, 1 / 1.5]], atol=1e-3)
    found = tables.examples(np.array([2]), np.zeros((1, 2)))
    np.testing.assert_allclose(found.means[0, OUTSIDE, 0], [2 / 2.5, 0], atol=1e-6)
    assert found.counts[0, OUTSIDE] == 1


def random_graph(seed, labels):
    rng = np.random.default_rng(seed)
    return links_of(labels, rng.integers(0, len(labels), (30, 2)), rng.random((len(labels), 5)) < 0.3)


@given(seed=st.integers(0, 999))
def test_a_nodes_own_label_never_reaches_its_example(seed):
    # Each node is a class of its own, so its column shows where its label went.
    _, links, opinions = random_graph(seed, range(10))
    silent = replace(opinions, logits=np.full_like(opinions.logits, -100))
    links = Links(replace(links.data, multi=True))
    labels, examples = links.hidden_examples(silent)
    assert sorted(labels.rows) == list(range(10)) and examples.means.any()
    np.testing.assert_allclose(examples.means[np.arange(10), :, :, labels.rows], 0, atol=1e-6)


@given(seed=st.integers(0, 999))
def test_validation_reads_links_as_the_exported_table_will(seed):
    rng, new, kept = np.random.default_rng(seed), np.arange(3), np.arange(3, 12)
    graph, links, opinions = links_of(np.arange(12) % 3, rng.integers(0, 12, (30, 2)))
    shapes = {"trust": (4, 13), "offsets": (4, 3), "pairs": (6, 3), "own": ()}
    weights = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    network = LinkNetwork(weights | {"mix": np.array([[1, 1, 0], [1, -1, 0]], np.float32)}, False)
    tables, logits = links.tables(opinions, links.data.train, without=new), rng.random((3, 3), np.float32)
    examples = tables.examples(new, logits)
    table = LinkTable.of(graph.ids[kept], [], tables.rows[kept], network)
    served = table.logits(logits, table.match(links_to(graph, new, kept)))
    linked = examples.counts.any(axis=1)
    np.testing.assert_allclose(served[linked], network(*examples)[linked], atol=1e-4)


def test_page_rank_is_its_formula_and_backwards_its_transpose():
    adjacency = sparse.random_array((7, 7), density=0.4, rng=0, format="csr", dtype=np.float32)
    scales = np.diag((adjacency.sum(axis=1) + 1) ** -0.5)
    step, expected = scales @ (adjacency.toarray() + np.eye(7)) @ scales, np.eye(7)
    for _ in range(7):
        expected = 0.9 * step @ expected + 0.1 * np.eye(7)
    spread, values = PageRank(adjacency), np.eye(7, dtype=np.float32)
    np.testing.assert_allclose(spread(values), expected, atol=1e-5)
    np.testing.assert_allclose(spread(values, backwards=True), expected.T, atol=1e-5)
