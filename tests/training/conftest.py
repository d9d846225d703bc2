import pytest

from nsl_nodenet.graph import SplitOptions, make_split
from nsl_nodenet.readers.demo import demo_graph
from nsl_nodenet.records.packing import pack


@pytest.fixture(scope="session")
def small_graph():
    return demo_graph(300, word_count=200)


@pytest.fixture(scope="session")
def packed_copy(tmp_path_factory):
    """Packs a graph with the split that `fit` would deal, and returns the folder."""

    def packed(graph):
        folder = tmp_path_factory.mktemp("packed")
        pack(graph, make_split(graph, SplitOptions()), folder)
        return str(folder)

    return packed


@pytest.fixture(scope="session")
def small_packed(small_graph, packed_copy):
    return packed_copy(small_graph)


@pytest.fixture(scope="session")
def exported_bytes():
    """The weights of an exported model, for comparing bit by bit."""
    from nsl_nodenet.serving.loading import load

    return lambda folder: [array.tobytes() for layer in load(folder).network.layers for array in layer]
