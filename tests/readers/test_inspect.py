import json
import subprocess
import sys

import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph.diagnostics import check_trainable, diagnose
from nsl_nodenet.readers import read_graph

NODES = {"id": list("abcde"), "x": [1, 2, 3, 3, None], "label": ["p", "p", "<q>", "<q>", ""]}


def test_findings_by_hand():
    found = diagnose(read_graph(NODES, [("a", "b"), ("b", "c"), ("c", "d"), ("d", "z")]))
    assert (found.nodes, found.labelled, found.edges, found.isolated, found.components) == (5, 4, 3, 1, 2)
    assert (found.duplicate_documents, found.columns[0].empty, found.edge_rows.unknown) == (1, 1, 1)
    assert (found.same_class, found.same_class_by_chance) == (pytest.approx(2 / 3), 0.5)
    assert str(found).split("\n\n")[-1].startswith("What this means")
    assert "&lt;q&gt;" in found._repr_html_()
    assert "<q>" not in found._repr_html_()


@pytest.mark.parametrize(("step", "verdict"), [(2, "should help"), (1, "unlikely to help")])
def test_the_verdict_follows_the_links(step, verdict):
    nodes = {"x": [n % 7 for n in range(60)], "label": list("ab") * 30}
    assert verdict in diagnose(read_graph(nodes, [(n, n + step) for n in range(50)])).advice[0]


def test_several_labels_agree_if_they_overlap():
    graph = read_graph({"x": [1, 2, 3], "label": ["a;b", "b", "a"]}, [(0, 1), (1, 2)])
    assert diagnose(graph).same_class == 0.5


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES | {"label": [""] * 5}, None, "column 'label' has no labels"),
        (NODES | {"label": ["p"] * 5}, None, "column 'label' has only one class, 'p'"),
        (
            {"Label": ["A b", "C d", "E f", "G h"], "side": list("llrr")},
            None,
            r"title.*label='COL', perhaps 'side'",
        ),
        (NODES | {"x": [1] * 5}, None, "has no features"),
        (NODES | {"split": ["test"] * 5}, None, "no training nodes"),
        (
            NODES,
            [("A1", "B1")],
            r"None of the 1 edges.*100%.*'A1', 'B1'.*column 'id' look like 'a', 'b', 'c'.*edge_source",
        ),
        (NODES, [("a", "a")], r"1 self-loop\)"),
    ],
)
def test_what_cannot_be_trained_is_explained(nodes, edges, message):
    with pytest.raises(InputError, match=message):
        check_trainable(read_graph(nodes, edges))


def test_inspect_prints_json_without_tensorflow(write):
    nodes, edges = write("n.csv", "key,zip,c\na,1,p\nb,2,q\n"), write("e.tsv", "a\tb\n")
    script = (
        "import sys; from nsl_nodenet.cli.main import main; status = main(sys.argv[1:]); "
        "sys.exit(status or 'tensorflow' in sys.modules)"
    )
    flags = ["--edges", edges, "--label", "c", "--type", "zip=category", "--json"]
    done = subprocess.run(
        [sys.executable, "-c", script, "inspect", nodes, *flags], capture_output=True, check=True
    )
    found = json.loads(done.stdout)
    assert (found["edges"], found["classes"], found["columns"][0]["kind"]) == (
        1,
        {"p": 1, "q": 1},
        "category",
    )
