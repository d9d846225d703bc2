"""Programs that follow the docs of release 0.2.0 keep working."""

import importlib
import logging
import re
import shlex
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from nsl_nodenet import NodeNet, pack, read_graph
from nsl_nodenet.cli.main import main
from nsl_nodenet.graph import SplitOptions, make_split
from nsl_nodenet.readers.demo import demo_graph

TEXT = Path(__file__).with_name("examples.txt").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"^=== (\S+)\n(.*?)(?=^===|\Z)", TEXT, re.DOTALL | re.MULTILINE))
IMPORTS = re.findall(r"^from (nsl_nodenet\S*) import ([\w, ]+)", TEXT, re.MULTILINE)
WORDS = {"birds": ["wing", "nest", "beak", "feather"], "fish": ["fin", "gill", "reef", "roe"]}


def test_each_import_path_is_still_the_home_of_its_names():
    for module, names in [*IMPORTS, ("nsl_nodenet.similarity.nsl_form", "build_nsl_graph")]:
        for name in names.strip().split(", "):
            value = getattr(importlib.import_module(module), name)
            if module != "nsl_nodenet" and callable(value):
                assert value.__module__.startswith(module) or name in ("Role", "SplitOptions"), (module, name)


@pytest.fixture
def given(tmp_path, monkeypatch):
    """Writes the files that the examples take for granted, and returns such variables."""
    from nsl_nodenet.tf_import import tf

    monkeypatch.chdir(tmp_path)
    rng, topics = np.random.default_rng(0), list(WORDS) * 60
    titles = [" ".join(rng.choice([*WORDS[topic], "study", "field"], 8)) for topic in topics]
    ids = [f"p{row}" for row in range(len(topics))]
    papers = pd.DataFrame({"id": ids, "title": titles, "topic": topics})
    citations = pd.DataFrame({"source": ids[2:], "target": ids[:-2]})
    frame = pd.DataFrame({"id": ["a", "b"], "title": ["Gill and fin", "A nest"], "topic": ["fish", "birds"]})
    for name, table in {"papers": papers, "citations": citations, "new": frame, "labelled": frame}.items():
        table.to_csv(f"{name}.csv", index=False)
    small = demo_graph(200, word_count=200)
    features, classes = small.columns[0].values.toarray(), small.labels.codes
    np.savez(
        "small.npz",
        node_features=features,
        node_labels=classes,
        edges=np.transpose(small.adjacency.nonzero()),
    )
    network = nx.karate_club_graph()
    nx.set_node_attributes(network, dict(network.degree), "friends")
    level = logging.getLogger("nsl_nodenet").level
    yield {
        "papers": papers.assign(zip=["0123", "0456", "0789"] * 40),
        "citations": citations,
        "frame": frame,
        "features": features,
        "adjacency": small.adjacency,
        "classes": classes,
        "network": network,
        "tf": tf,
        "NodeNet": NodeNet,
    }
    logging.getLogger("nsl_nodenet").setLevel(level)


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, given):
    if page in ("docs/records.md", "docs/scale.md"):
        graph = read_graph("small.npz")
        pack(graph, make_split(graph, SplitOptions()), "packed")
    if page in ("docs/serving.md", "docs/similarity.md"):
        NodeNet("mlp", steps=20).fit("papers.csv", label="topic").export("saved_models/papers")
    code = EXAMPLES[page].replace('"/shared/', '"')
    exec(re.sub(r"^!(.*)", r"assert run('''\1 ''') == 0", code, flags=re.MULTILINE), given | {"run": run})


def run(command):
    return main(shlex.split(command)[1:])
