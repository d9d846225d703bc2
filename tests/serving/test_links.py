"""Links at prediction, with a stand-in for the link network: each link adds its row to the logits."""

import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nsl_nodenet.cli.main import main
from nsl_nodenet.graph.arrow import from_strings
from nsl_nodenet.graph.references import References
from nsl_nodenet.serving.decisions import Decisions, PrecisionTable
from nsl_nodenet.serving.link_network import CITED_BY, CITES, OUTSIDE
from nsl_nodenet.serving.links import LinkTable

ROWS = np.array([[2, 0, 0], [0, 4, 0], [0, 0, 6], [0, 1, 0]])[:, None]


def adding(logits, means, counts):
    return logits + (means[:, :, 0] * counts[:, :, None]).sum(axis=1)


@pytest.fixture
def links():
    return LinkTable.of(["a", "W2", "c"], ["10.5555/Out"], ROWS, adding, aliases=["10.5555/A", "", ""])


@pytest.fixture
def model(voting, links):
    return replace(voting, links=links)


@pytest.fixture
def papers():
    return pd.DataFrame({"key": ["x", "y", "z"], "Title": ["algebra", "algebra", "algebra"], "topic": "=art"})


@pytest.fixture
def edges():
    return pd.DataFrame({"source": ["x", "x", "c", "z"], "target": ["W2", "10.5555/out", "y", "nowhere"]})


def references(ids, cites, cited_by):
    return References(
        from_strings(ids), *(sparse.csr_array(np.array(each, bool)) for each in (cites, cited_by))
    )


def test_ids_are_found_however_they_are_spelled(links):
    spellings = ["a", "https://doi.org/10.5555/a", "https://openalex.org/W2", "DOI:10.5555/OUT", "", "A", "b"]
    assert links.find(spellings).tolist() == [0, 0, 1, 3, -1, -1, -1]


def test_the_network_reads_the_mean_row_and_the_count_of_each_kind(links):
    seen = []
    links = replace(links, network=lambda logits, *read: seen.extend(read) or logits)
    given = references(
        ["a", "10.5555/a", "W2", "c", "10.5555/out", "b"], [[1, 1, 1, 0, 1, 1]], [[0, 1, 0, 1, 1, 1]]
    )
    links.logits(np.zeros((1, 3), np.float32), links.match(given))
    (means,), (counts,) = seen
    assert counts[[CITES, CITED_BY, OUTSIDE]].tolist() == [2, 1, 1]
    assert means[[CITES, CITED_BY, OUTSIDE], 0].tolist() == [[1, 2, 0], [0, 0, 6], [0, 1, 0]]


def test_a_document_is_no_evidence_about_itself(links):
    given = links.cited_in(["a c", "a c"])
    matches = links.match(given, own_ids=["10.5555/a", "x"])
    assert list(zip(matches.documents, matches.rows, strict=True)) == [(0, 2), (1, 0), (1, 2)]


def test_many_documents_get_what_each_gets_alone():
    rng = np.random.default_rng(0)
    links = LinkTable.of(list("abcdef"), list("gh"), rng.normal(size=(8, 4, 5_000)), adding)
    cells = [" ".join(rng.choice(list("abcdefghij"), rng.integers(4))) for _ in range(100)]
    content = rng.normal(size=(100, 5_000)).astype(np.float32)
    alone = [
        links.logits(row[None], links.match(links.cited_in([c])))
        for row, c in zip(content, cells, strict=True)
    ]
    np.testing.assert_array_equal(links.logits(content, links.match(links.cited_in(cells))), np.vstack(alone))


def test_ids_that_hold_spaces_are_not_split_at_them():
    links = LinkTable.of(["graph theory", "graph", "Smith, J."], [], ROWS[:3], adding)
    assert links.match(links.cited_in(["graph theory; Smith, J."])).rows.tolist() == [0, 2]


def test_edges_count_in_both_directions_and_unknown_ones_change_nothing(model, papers, edges, capsys):
    assert model.predict(papers, edges=edges).tolist() == ["=art", "biología", "-1"]
    assert "Of 3 new documents with links, 2 link to an id" in capsys.readouterr().err
    probabilities = model.predict_proba(papers, edges=edges)
    np.testing.assert_allclose(probabilities[0], np.exp([3, 4, -1]) / np.exp([3, 4, -1]).sum(), rtol=1e-5)
    np.testing.assert_array_equal(probabilities[2], model.predict_proba(papers)[2])
    assert model.evaluate(papers, edges=edges).accuracy == pytest.approx(1 / 3)


def test_a_column_of_references_can_be_named_or_switched_off(model, papers):
    papers["refs"] = ["W2; 10.5555/out", "c", ""]
    assert model.predict(papers, links="refs").tolist() == ["=art", "biología", "-1"]
    assert model.predict(papers, links=False).tolist() == ["-1"] * 3


def test_a_row_number_is_not_taken_for_an_id(voting, papers):
    model = replace(voting, links=LinkTable.of(["0", "1", "2"], [], ROWS[:3], adding))
    numbered = papers.drop(columns="key").assign(refs=["2"] * 3)
    assert model.predict(numbered, links="refs").tolist() == ["biología"] * 3


def test_explanations_name_the_references_that_spoke_for_the_label(model, papers, edges):
    edges.loc[4] = ["x", "a"]
    edges.loc[5] = ["c", "x"]
    model = replace(model, links=replace(model.links, rows=model.links.rows * np.float16([0.1, 1, 0.5])))
    explained = model.explain(papers, edges=edges).explanation
    # A link that adds 4 to one logit adds 8/3 more to it than to the mean logit.
    expected = [("cites: W2", pytest.approx(8 / 3)), ("cites: 10.5555/out", pytest.approx(2 / 3))]
    assert [(reason["feature"], reason["weight"]) for reason in explained[0]] == expected
    assert [reason["feature"] for reason in explained[2]] == ["Title: algebra"]


def test_a_reference_gets_no_credit_for_what_the_content_says(model, papers, edges):
    doubling = replace(model.links, network=lambda logits, means, counts: 2 * logits)
    explained = replace(model, links=doubling).explain(papers, edges=edges).explanation
    assert [reason["feature"] for reason in explained[0]] == ["Title: algebra"]


def test_each_row_is_held_to_the_precision_table_of_its_situation(model, papers, edges):
    tables = {
        "new": PrecisionTable([0.99], [0.95], [0.1]),
        "new_linked": PrecisionTable([0.6], [0.95], [0.9]),
    }
    model = replace(model, decisions=Decisions(tables=tables))
    assert model.predict(papers, edges=edges, precision=0.9).tolist() == ["=art", "biología", None]


def test_a_model_without_links_says_that_it_ignores_them(voting, papers, edges, capsys):
    assert voting.predict(papers, edges=edges).tolist() == ["-1"] * 3
    assert "keeps nothing about links" in capsys.readouterr().err


def test_the_commands_take_links(voting, make_links, papers, store, tmp_path, capsys):
    model = replace(voting, links=make_links(["a", "W2", "c"], ["10.5555/Out"]))
    folder, new, table = store(model, tmp_path / "m"), tmp_path / "new.csv", tmp_path / "edges.csv"
    papers.assign(refs=["W2;a", "", ""]).to_csv(new, index=False)
    table.write_text("source,target\nx,W2\nx,a\n")
    expected = model.predict_proba(papers.assign(refs=["W2;a", "", ""]), links="refs").max(axis=1)
    assert expected[0] != expected[1]
    for flags in (["--edges", str(table)], ["--links", "refs"]):
        assert main(["predict", folder, str(new), *flags]) == 0
        rows = csv.DictReader(capsys.readouterr().out.splitlines())
        assert [float(row["confidence"]) for row in rows] == pytest.approx(expected)
        assert main(["evaluate", folder, str(new), *flags]) == 0
        assert "Accuracy" in capsys.readouterr().out
    assert main(["predict", folder, str(new), "--edges", str(table), "--out", str(table)]) == 2
    assert table.read_text().startswith("source")
