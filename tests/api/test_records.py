"""Training from records."""

import numpy as np
import pytest

from nsl_nodenet import NodeNet, nsl
from nsl_nodenet.graph import SplitOptions, make_split
from nsl_nodenet.records.packing import pack
from nsl_nodenet.tf_import import tf


@pytest.mark.parametrize("recipe", ["paper", "auto"])
def test_a_packed_folder_gives_the_model_that_its_graph_gives(recipe, graph, tmp_path):
    pack(graph, make_split(graph, SplitOptions()), tmp_path / "packed", max_neighbors=1)
    direct, packed = (
        NodeNet(recipe, steps=16, refit=False).fit(source) for source in (graph, tmp_path / "packed")
    )
    np.testing.assert_allclose(packed.predict_proba(graph), direct.predict_proba(graph), atol=1e-5)
    assert packed.card_["accuracy"] == direct.card_["accuracy"]


def test_train_on_what_nsls_cora_example_packs(graph, train, tmp_path):
    graph = graph.take(np.flatnonzero(graph.labels.known))
    words, folder = graph.columns[0].values.toarray().astype(int), tmp_path / "cora"
    folder.mkdir()
    seeds, tests, links = tmp_path / "train.tfr", folder / "test_examples.tfr", tmp_path / "graph.tsv"
    for path, rows in ((seeds, range(40, graph.node_count)), (tests, range(40))):
        with tf.io.TFRecordWriter(str(path)) as writer:
            for row in rows:
                example = tf.train.Example()
                example.features.feature["id"].bytes_list.value.append(b"%d" % row)
                example.features.feature["words"].int64_list.value.extend(words[row])
                example.features.feature["label"].int64_list.value.append(graph.labels.codes[row])
                writer.write(example.SerializeToString())
    links.write_text("".join(f"{s}\t{t}\n" for s, t in zip(*graph.adjacency.nonzero(), strict=True)))
    nsl.tools.pack_nbrs(*map(str, (seeds, tests, links, folder / "train_merged_examples.tfr")), True)

    result = train(folder, "--recipe", "paper")
    assert result["data"]["edges"] == graph.edge_count - graph.take(np.arange(40)).edge_count
    assert result["scores"]["in_graph"]["count"] == 40 and result["accuracy"]["new"] is None
    assert result["accuracy"]["in_graph"] > 0.5
