"""No split may test a model on what it, or a model that it continues, has learnt."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from nsl_nodenet.api import lineage
from nsl_nodenet.graph import Column, Kind, Labels, Role, SplitOptions, edgeless, make_split
from nsl_nodenet.serving.model import Model
from nsl_nodenet.training.sources import InMemory

TESTED = Role.TEST, Role.NEW


def papers(numbers, named=False):
    titles = np.array([f"A title that is long enough to identify paper {n}" for n in numbers], object)
    ids = np.array([f"p{n}" if named else str(row) for row, n in enumerate(numbers)], object)
    labels = Labels.from_codes(np.array(numbers) % 3, "abc")
    return edgeless(ids, (Column("title", Kind.TEXT, titles),), labels, id_column="id" if named else None)


def model_of(graph, split, finished, earlier=None):
    known = lineage.known_documents(InMemory(graph), split, None, finished, earlier)
    return Model(graph.schema, None, None, graph.labels.classes, False, known=known)


def continued(graph, earlier, method=None):
    options = SplitOptions(method, seed=1)
    return lineage.keep_earlier_roles(make_split(graph, options), InMemory(graph), options, earlier)


@pytest.mark.parametrize("method", ["random", "nsl", "time"])
@pytest.mark.parametrize("finished", [False, True])
def test_learnt_documents_neither_test_nor_validate_after_a_re_sort(method, finished):
    first, order = papers(range(300)), np.random.default_rng(0).permutation(400)
    before = make_split(first, SplitOptions())
    learnt = range(300) if finished else before.rows(Role.TRAIN, Role.VALIDATION)
    graph = replace(papers(order), times=np.arange(400.0))
    split = continued(graph, model_of(first, before, finished), method)
    assert not set(order[split.rows(*TESTED, Role.VALIDATION)]) & set(learnt)
    assert len(split.rows(*TESTED)) >= 10 and split.counts["validation"]
    if method == "nsl":  # and a benchmark's test labels are still not learnt
        assert not set(split.rows(Role.TRAIN)) & set(make_split(graph, SplitOptions("nsl")).rows(Role.TEST))
    elif method == "random" and not finished:
        assert set(order[split.rows(Role.NEW)]) & set(range(300)) == set(before.rows(Role.NEW))


def test_what_was_learnt_two_versions_ago_or_has_been_edited_since_is_not_tested():
    first, second = papers(range(100), named=True), papers(range(100, 200), named=True)
    model = model_of(first, make_split(first, SplitOptions()), True)
    edited = replace(first, columns=second.columns)
    assert not len(continued(edited, model).rows(*TESTED))
    model = model_of(second, continued(second, model), True, model)
    assert continued(papers(range(300)), model).rows(*TESTED).min() >= 200


@pytest.mark.parametrize(("named", "moved"), [(True, True), (False, False), (False, True)])
def test_format_1_knows_ids_and_row_numbers_that_have_not_moved(named, moved, tmp_path):
    first = papers(range(300), named)
    before = make_split(first, SplitOptions())
    table = np.empty(300, [("digest", "<u8"), ("role", "i1")])
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in first.ids)
    table["digest"], table["role"] = np.frombuffer(b"".join(digests), "<u8"), before.roles
    np.save(tmp_path / "node_roles.npy", np.sort(table))
    order = np.random.default_rng(0).permutation(400) if moved else np.arange(400)
    split = continued(papers(order, named), Model(first.schema, None, None, (), False, path=str(tmp_path)))
    tested = set(order[split.rows(*TESTED)])
    assert not tested & set(before.rows(Role.TRAIN, Role.VALIDATION))
    assert bool(tested) == (named or not moved)


def test_a_fresh_model_learns_all_that_the_earlier_one_has_if_enough_is_left_to_compare_on():
    first = papers(range(300))
    earlier = model_of(first, make_split(first, SplitOptions()), True)
    grown, barely = papers(range(600)), papers(range(310))
    fair = lineage.for_comparison(make_split(grown, SplitOptions()), InMemory(grown), earlier)
    assert fair.rows(*TESTED).min() >= 300
    split = make_split(barely, SplitOptions())
    assert lineage.for_comparison(split, InMemory(barely), earlier) is split
