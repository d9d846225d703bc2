"""A packed export against its source, from training to prediction."""

import numpy as np
import pytest

from nsl_nodenet import NodeNet, pack, read_graph


@pytest.mark.slow
def test_a_packed_export_trains_and_predicts_as_its_source_does(tmp_path):
    graph = read_graph("demo-export")
    graph = graph.take(np.arange(0, graph.node_count, 4))
    pack(graph, tmp_path, max_neighbors=None)
    direct, packed = (NodeNet(steps=16, refit=False).fit(source) for source in (graph, tmp_path))
    assert packed.card_["accuracy"] == direct.card_["accuracy"] and "new_linked" in packed.card_["accuracy"]
    linked = direct.predict_proba(graph)
    np.testing.assert_allclose(packed.predict_proba(tmp_path), linked, atol=1e-4)
    assert np.abs(packed.predict_proba(tmp_path, links=False) - linked).max() > 0.01

    streamed = NodeNet(steps=16).fit(tmp_path, stream=True)
    assert streamed.model_.schema == direct.model_.schema
    assert streamed.card_["accuracy"] == pytest.approx(direct.card_["accuracy"], abs=0.1)
