import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nsl_nodenet
from nsl_nodenet import NodeNet
from nsl_nodenet.cli.main import main
from nsl_nodenet.graph import Labels, SplitOptions, make_split
from nsl_nodenet.readers.demo import demo_graph
from nsl_nodenet.records.packing import pack

SECTIONS = {
    "New documents, with links",
    "New documents, content alone",
    "Documents in the graph",
    "Accept or refer",
    "Class by class",
    "Confusion matrix",
    "Map of the embeddings",
    "Top words and features",
    "Calibration",
    "Accuracy by degree",
    "Supervised loss",
    "Graph loss",
    "Labels that look wrong",
    "Data",
    "Settings",
}
HOSTILE = '"><script src=x>{{7*7}}</script>'


def sections(page):
    """Each section's HTML by its heading, once no number on the page has proved broken."""
    assert not re.search(r"\b(nan|inf)\b", page)
    return dict(re.findall(r"<h2>(.*?)</h2>(.*?)</section>", page, re.DOTALL))


def quick(source, edges=None, *, test_size=0.2, **reading):
    return NodeNet("paper", steps=15, hidden=16, test_size=test_size).fit(source, edges, **reading)


def test_train_leaves_a_report_that_a_loaded_model_shows(tmp_path, capsys):
    main(["train", "demo", "--steps", "8", "--out", str(tmp_path / "model")])
    path = tmp_path / "model" / "1" / "report.html"
    assert f"Report: {path}" in capsys.readouterr().out
    model = nsl_nodenet.load(tmp_path / "model")
    assert model.report().html == path.read_text(encoding="utf-8")
    found = sections(model.report().html)
    assert set(found) == SECTIONS
    titles = "Documents in the graph", "New documents, with links", "New documents, content alone"
    for situation, title in zip(("in_graph", "new_linked", "new"), titles, strict=True):
        figure, linear, majority = (float(each) for each in re.findall(r">([\d.]+)%", found[title])[:3])
        scores = model.card["scores"][situation]
        assert (figure, majority) == pytest.approx(
            (100 * scores["accuracy"], 100 * scores["majority"]), abs=0.06
        )
        assert linear > majority + 20
    assert found["Accept or refer"].count("<polyline") == 3
    listed = pd.read_csv(path.with_name("doubtful_labels.csv"))
    assert f"For {len(listed)} of the 1,494 labelled" in found["Labels that look wrong"]
    cells = re.findall(r">(\d+)</td>", found["Confusion matrix"])
    assert sum(map(int, cells)) == model.card["scores"]["new"]["count"]


def test_tensorboard_logs_are_written_on_request(tmp_path, capsys):
    from nsl_nodenet.tf_import import tf

    flags = ["--recipe", "paper", "--steps", "6", "--json", "--tensorboard", str(tmp_path / "logs")]
    main(["train", "demo", "--out", str(tmp_path / "model"), *flags])
    assert Path(json.loads(capsys.readouterr().out)["report"]).is_file()
    (file,) = (tmp_path / "logs").glob("00-paper/events.out.tfevents.*")
    events = [tf.compat.v1.Event.FromString(record.numpy()) for record in tf.data.TFRecordDataset(str(file))]
    losses = {
        event.step: value.simple_value
        for event in events
        for value in event.summary.value
        if value.tag == "loss/supervised"
    }
    assert list(losses) == [1, 2, 3, 4, 5, 6]
    assert losses[6] < losses[1]


@pytest.fixture(scope="module")
def two_classes():
    """Text in two classes, each a ring of links. The first document has the wrong label."""
    ids = [HOSTILE, *(f"p{number}" for number in range(1, 120))]
    texts = [f"{('apple', 'engine')[row % 2]} common filler{row % 7} secret{row}" for row in range(120)]
    labels = [HOSTILE, *(("fruit", HOSTILE)[row % 2] for row in range(1, 120))]
    edges = pd.DataFrame({"source": ids, "target": np.roll(ids, 2)})
    graph = nsl_nodenet.read_graph(pd.DataFrame({"id": ids, "text": texts}), edges, label=labels)
    return NodeNet("paper", steps=60, hidden=64).fit(replace(graph, name=HOSTILE))


def test_top_words_and_the_wrong_label_are_found(two_classes):
    found = sections(two_classes.report().html)
    assert "ROC AUC" in found["New documents, content alone"]
    assert "↓" not in found["Top words and features"] and "30+" not in found["Accuracy by degree"]
    rows = found["Top words and features"].split("<tr>")[1:]
    words = {"fruit" in row: re.findall("<bdi>(.*?)</bdi>", row) for row in rows}
    assert "apple" in words[True] and "apple" not in words[False] and "engine" in words[False]
    (doubt,) = found["Labels that look wrong"].split("<tr>")[2:]
    assert "script" in doubt and ">fruit<" in doubt and "2 of 2" in doubt
    assert two_classes.doubtful_labels()[["id", "label", "suggested"]].to_numpy().tolist() == [
        [HOSTILE, HOSTILE, "fruit"]
    ]


def test_top_words_are_spelled_as_the_documents_spell_them():
    texts = [f"{('sandboxes', 'libraries')[row % 2]} and filler{row % 7} are here" for row in range(120)]
    page = quick(pd.DataFrame({"text": texts, "label": ["a", "b"] * 60})).report().html
    assert "<bdi>sandboxes</bdi>" in page and "<bdi>libraries</bdi>" in page


def test_text_stays_text_and_documents_stay_out(two_classes):
    tags, attributes, texts = set(), set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: (tags.add(tag), attributes.update(dict(pairs)))
    parser.handle_data = texts.append
    page = two_classes.report().html
    parser.feed(page + two_classes._repr_html_())
    assert HOSTILE in texts
    assert not tags & {"script", "link", "img", "iframe"} and not attributes & {"src", "href"}
    assert "url(" not in page and "secret" not in page


def test_several_labels_per_node():
    graph = demo_graph(300)
    names = [[f"c{code}", f"half{code % 2}"] if code >= 0 else [] for code in graph.labels.codes]
    found = sections(quick(replace(graph, labels=Labels.from_sets(names))).report().html)
    assert set(found) == SECTIONS
    assert (
        "Wrongly given" in found["Confusion matrix"] and "micro-F1" in found["New documents, content alone"]
    )


def test_a_table_of_numbers_without_edges_or_test_nodes():
    sizes = np.random.default_rng(0).normal(size=80)
    table = pd.DataFrame({"size": sizes, "label": np.where(sizes > 0, "large", "small")})
    found = sections(quick(table, test_size=0).report().html)
    assert "Not measured" in found["New documents, content alone"] and "Calibration" not in found
    assert "no edges" in found["Graph loss"]
    assert re.search("small.*size</bdi> ↓", found["Top words and features"], re.DOTALL)
    assert "training nodes included" in found["Map of the embeddings"]


def test_hundreds_of_classes_and_many_nodes_give_a_bounded_page():
    graph = demo_graph(6000, word_count=100)
    labels = Labels.from_names([f"c{row % 300}" for row in range(6000)])
    page = NodeNet("mlp", steps=2, hidden=8).fit(replace(graph, labels=labels)).report().html
    found = sections(page)
    assert (
        re.search(r"2\d\d others", found["Confusion matrix"])
        and "20 largest of 300" in found["Class by class"]
    )
    assert "6,000 labelled nodes checked" in found["Labels that look wrong"]
    assert len(page) < 250_000


@pytest.mark.parametrize("test_size", [0.4, 0])
def test_a_streamed_graph_is_checked_too(tmp_path, test_size):
    graph = demo_graph(300)
    pack(graph, make_split(graph, SplitOptions(test_size=test_size)), tmp_path)
    found = sections(quick(tmp_path, stream=True).report().html)
    assert f"{graph.labels.known.sum()} labelled nodes checked" in found["Labels that look wrong"]


def test_a_tiny_graph():
    table = pd.DataFrame({"text": ["red fruit", "fast car", "old boat"] * 3, "label": list("abcabcbca")})
    page = quick(table, test_size=0.6).report().html
    assert set(sections(page)) == SECTIONS - {"Accuracy by degree"}
    assert "expect anything from" in page and "expect about" not in page
