from dataclasses import replace

import numpy as np
import pytest

from nsl_nodenet import NodeNet, read_graph
from nsl_nodenet.graph import Labels, Role, Split
from nsl_nodenet.training.corpus import Corpus
from nsl_nodenet.training.problem import Problem

NODES = np.arange(200)


def ring(step):
    """Classes alternate, so an odd step links unlike nodes only and an even step like ones."""
    features = np.random.default_rng(0).normal(size=(200, 4)) + (NODES % 2)[:, None]
    return read_graph(features, np.column_stack([NODES, (NODES + step) % 200]), label=NODES % 2)


@pytest.mark.parametrize(("step", "teachers"), [(1, ["content", "hops"]), (2, ["content", "appnp", "hops"])])
def test_page_rank_teaches_only_where_links_agree(step, teachers):
    assert list(NodeNet(steps=10).fit(ring(step)).card_["settings"]["teachers"]) == teachers


def test_only_enough_training_edges_count():
    roles = np.where(NODES < 20, Role.TRAIN, Role.TEST).astype(np.int8)
    assert not Problem(Corpus(ring(1)), Split(roles, "given")).links_disagree

    roles[:50] = Role.TRAIN
    agreeing_tests = Labels.from_codes(np.where(NODES < 50, NODES % 2, NODES // 125), ["0", "1"])
    assert Problem(Corpus(replace(ring(1), labels=agreeing_tests)), Split(roles, "given")).links_disagree
