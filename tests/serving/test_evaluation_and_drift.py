"""A model made by hand, which names the class whose words a title has most of."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Kind, Labels, Role, SplitOptions, build_adjacency, edgeless, make_split
from nsl_nodenet.graph.arrow import from_strings
from nsl_nodenet.graph.copies import Contents
from nsl_nodenet.graph.references import References
from nsl_nodenet.serving.drift import Drift, Usual
from nsl_nodenet.serving.evaluation import compare_models, evaluate
from nsl_nodenet.serving.known import KnownDocuments
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.network import Network

CLASSES = ("birds", "rocks", "stars")


def papers(count, seed, classes=CLASSES):
    rng = np.random.default_rng(seed)
    topics = rng.choice(classes, count)
    # Rare words, as in real text, so that a new title has some that the vocabulary lacks.
    titles = [" ".join(f"{topic}{number}" for number in rng.zipf(1.3, 12)) for topic in topics]
    columns = (
        Column("title", Kind.TEXT, np.array(titles, object)),
        Column("pages", Kind.NUMBER, rng.choice([4, 8, 12, np.nan], count).astype("f4")),
    )
    ids = np.array([f"p{row}" for row in range(count)], object)
    return edgeless(ids, columns, Labels.from_names(topics.tolist()), id_column="id")


def trained(graph, rows=slice(None)):
    part = graph.take(np.arange(graph.node_count)[rows])
    encoder, features = Encoder.fit_transform(part.columns, "tfidf")
    kernel = features.T @ (part.labels.membership.toarray() / (part.labels.sizes + 1)).astype("f4")
    network = Network(((10 * kernel, np.zeros(kernel.shape[1], "f4")),))
    learnt = np.ones(part.node_count, bool)
    known = KnownDocuments.of(part.ids, Contents.of(part.columns), learnt * Role.TRAIN, learnt)
    return Model(graph.schema, encoder, network, part.labels.classes, False, known=known)


def test_learnt_documents_are_counted_and_not_scored(capsys):
    graph = papers(300, 0)
    chunks = [graph.take(np.arange(299, 149, -1)), graph.take(np.arange(150))]
    scores = evaluate(trained(graph, slice(200)), chunks)
    assert (scores.count, scores.left_out, scores.from_training) == (100, 200, False)
    assert "Left out 200 of 300" in capsys.readouterr().err
    assert evaluate(trained(graph), [papers(300, 1)]).count == 300  # the same ids, other documents


def test_if_all_were_learnt_the_training_reports_figures_are_given(capsys):
    graph = papers(100, 0)
    model = trained(graph)
    held_out = evaluate(model, [papers(40, 1)])
    scores = evaluate(replace(model, card={"scores": {"in_graph": None, "new": held_out.to_json()}}), [graph])
    assert scores == replace(held_out, left_out=100, from_training=True)
    assert "learnt all 100" in capsys.readouterr().err
    linked = evaluate(model, [papers(30, 2)])
    card = {"scores": {"new": held_out.to_json(), "new_linked": linked.to_json()}}
    assert evaluate(replace(model, card=card), [graph]) == scores
    notes = capsys.readouterr().err
    assert f"with their links got {linked}" in notes and notes.endswith("from content alone.\n")
    with pytest.raises(InputError, match="held out none either"):
        evaluate(model, [graph])


def test_two_models_with_other_classes_are_compared_on_what_neither_has_learnt():
    graph = papers(400, 0)
    two_classes = np.flatnonzero(graph.labels.codes[:150] > 0)
    full, partial = trained(graph, slice(100)), trained(graph, two_classes)
    contrast = compare_models(full, [graph], partial, [graph])
    assert contrast.difference.count == contrast.against.count == 300 - (two_classes >= 100).sum()
    assert contrast.difference.mean == pytest.approx(contrast.scores.accuracy - contrast.against.accuracy)
    assert contrast.difference.verdict == "better"
    with pytest.raises(InputError, match="none is left"):
        compare_models(trained(graph), [graph], partial, [graph])


@pytest.fixture(scope="module", params=[0.2, 0])
def watching(request):
    graph = papers(1000, 0)
    graph = replace(graph, adjacency=build_adjacency(1000, np.arange(999), np.arange(1, 1000))[0])
    split = make_split(graph, SplitOptions(test_size=request.param))
    model = trained(graph, split.roles != Role.NEW)
    usual = Usual.fit(model, graph, lambda rows: [(rows, graph.take(rows).columns)], split)
    return replace(model, usual=Usual(**json.loads(json.dumps(asdict(usual)))))


def notes(model, batch, situation="new"):
    drift = Drift(model, model.usual)
    drift.add(batch, model.probabilities(batch.columns), np.full(batch.node_count, situation, object))
    return " ".join(drift.notes())


@pytest.mark.parametrize("size", [1, 5, 50, 1000])
def test_more_of_the_same_documents_seldom_raise_a_note(watching, size):
    seeds = range(1, 41 if size < 1000 else 3)
    assert np.mean([bool(notes(watching, papers(size, seed))) for seed in seeds]) < 0.05


def test_each_kind_of_drift_is_named(watching):
    batch, foreign = papers(60, 1), papers(60, 1, ("Vogel", "Stein"))
    blank = replace(batch, columns=(Column("title", Kind.TEXT, np.full(60, "", object)), batch.columns[1]))
    assert "100% have many words that the model does not know" in notes(watching, foreign)
    assert "100% are empty in column 'title'" in notes(watching, blank)
    assert "are most likely 'stars'" in notes(watching, papers(60, 1, ("stars",)))
    assert notes(watching, foreign, "in_graph") == ""

    cites = sparse.csr_array(np.ones((60, 1), bool))
    linked = replace(batch, references=References(from_strings(["elsewhere"]), cites, cites))
    with_links = replace(watching, links=object())
    drift = Drift(with_links, watching.usual)
    drift.add(linked, watching.probabilities(batch.columns), np.full(60, "new", object))
    assert "100% of those with links have none" in drift.notes()[0]


def test_only_documents_of_unknown_words_are_foreign(watching):
    assert watching.usual.foreign(watching, papers(200, 1, ("Vogel",)).columns).all()
    assert watching.usual.foreign(watching, papers(200, 1).columns).mean() < 0.03
