import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from nsl_nodenet import InputError, compare
from nsl_nodenet.api.comparison_table import Comparison, Trial
from nsl_nodenet.api.methods import GNNS, METHODS
from nsl_nodenet.cli.main import main

UNMEASURED = {"new_linked": None, "new": None}


def comparison_of(**accuracies):
    """From in-graph accuracies in percent, one for each seed."""
    trials = (
        Trial(
            method.replace("_", "-"), seed, 2.0, UNMEASURED | {"in_graph": SimpleNamespace(micro_f1=a / 100)}
        )
        for method, values in accuracies.items()
        for seed, a in enumerate(values)
    )
    return Comparison("made up", tuple(trials))


@pytest.mark.parametrize(
    ("accuracies", "verdict"),
    [
        ({"auto": [75, 86, 67]}, "the graph helps"),
        ({"auto": [75, 78, 61]}, "no gain beyond chance"),
        ({"auto": [65, 74, 55]}, "worse than without the graph"),
        ({"auto": [75, 86, 67], "auto_shuffled": [76, 85, 66]}, "no gain from the graph"),
        ({"auto": [75, 86, 67], "logistic": [76, 85, 68]}, "no gain beyond chance"),
        ({"auto": [99], "mlp": [50]}, "too few seeds"),
    ],
)
def test_the_verdict_rests_on_paired_seeds_and_the_best_rival(accuracies, verdict):
    comparison = comparison_of(**{"mlp": [70, 80, 60]} | accuracies)
    assert f"On in-graph nodes: {verdict}" in repr(comparison) and verdict in comparison._repr_html_()
    assert list(comparison.to_json()["verdicts"]) == ["in_graph"]


def test_the_table_and_the_interval_by_hand():
    comparison = comparison_of(mlp=[70, 80, 60], auto=[75, 86, 67], gcn=[1, 1, 1])
    margin = 4.3027 * 0.01 / 3**0.5
    assert comparison.gain("auto", "mlp", "in_graph") == pytest.approx(
        (0.06, 0.06 - margin, 0.06 + margin), abs=1e-5
    )
    lines = [" ".join(line.split()) for line in repr(comparison).splitlines()]
    assert lines[1] == "mlp 70.0% ± 10.0 - - 2.0 s no" and lines[3].endswith("needed")
    assert json.loads(json.dumps(comparison.to_json(), allow_nan=False))["methods"]["mlp"]["new"] is None


def test_a_seed_whose_model_takes_no_links_is_paired_by_its_content_alone():
    def trial(method, seed, **accuracies):
        scores = {name: SimpleNamespace(micro_f1=each) for name, each in accuracies.items()}
        return Trial(method, seed, 1.0, UNMEASURED | {"in_graph": None} | scores)

    rivals = trial("mlp", 0, new=0.5), trial("mlp", 1, new=0.7)
    comparison = Comparison("", (*rivals, trial("auto", 0, new=0.6), trial("auto", 1, new=0, new_linked=0.9)))
    assert comparison.gain("auto", "mlp", "new_linked").mean == pytest.approx(0.15)


def test_linear_methods_need_no_tensorflow():
    code = "import sys; sys.modules['tensorflow'] = None; from nsl_nodenet.cli.main import main; main()"
    words = ["compare", "demo", "--methods=linear-svm", "--seeds=1", "--json"]
    printed = subprocess.check_output([sys.executable, "-c", code, *words])
    assert json.loads(printed)["methods"]["linear-svm"]["new"] > 0.3


@pytest.mark.slow
def test_every_method_runs_and_learns(papers, citations, tmp_path, capsys):
    papers.to_csv(nodes := tmp_path / "papers.csv", index=False)
    citations.to_csv(edges := tmp_path / "citations.csv", index=False)
    assert main(["compare", str(nodes), f"--edges={edges}", "--label=topic", "--seeds=1", "--json"]) == 0
    methods = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["methods"]
    assert tuple(methods) == METHODS
    for method, row in methods.items():
        measured = {name: row[name] for name in ("in_graph", "new_linked", "new") if row[name] is not None}
        assert min(measured.values()) > 0.7 and len(measured) >= 2, method
        assert "new_linked" in measured or method not in (*GNNS, "auto", "linear-svm-links")
        assert row["needs_graph"] == (method in GNNS) and row["fit_seconds"] > 0


def test_a_seed_means_the_same_split_in_any_company(graph):
    both = compare(graph, methods=["logistic"], seeds=2).accuracies("logistic", "new")
    assert both[0] != both[1] == compare(graph, methods="logistic", seeds=1, seed=1).table()["new"].item()


def test_several_labels_without_edges_or_validation_nodes(papers):
    papers["topic"] = [["alive"], ["far", "old"], ["old"]] * 50
    comparison = compare(papers, label="topic", methods=["logistic", "gcn"], seeds=1, validation_size=0)
    assert (comparison.table()["in_graph"] > 0.8).all() and "micro-F1" in repr(comparison)


@pytest.mark.parametrize(("name", "value"), [("methods", ["gat"]), ("seeds", 0), ("test_size", 0)])
def test_a_bad_argument_names_its_keyword(name, value, graph):
    with pytest.raises(InputError, match=f"(?<!-){name}"):
        compare(graph, **{name: value})
