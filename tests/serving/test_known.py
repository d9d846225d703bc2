import pickle

import numpy as np
import pytest

from nsl_nodenet.graph import Column, Kind, Role, edgeless
from nsl_nodenet.graph.copies import Contents
from nsl_nodenet.serving.known import KnownDocuments

TITLES = [f"A title that is long enough to identify paper {n}" for n in range(40)]
NAMES = [f"p{n}" for n in range(40)]


def documents(ids, titles, years=2020):
    columns = (
        Column("title", Kind.TEXT, np.array(titles, object)),
        Column("year", Kind.NUMBER, np.full(len(titles), years, "f4")),
    )
    return edgeless(np.array(list(map(str, ids)), object), columns)


def record(graph, **fields):
    """The first 30 are learnt, and each document's stored answer is its row number."""
    rows = np.arange(graph.node_count)
    roles = np.where(rows < 30, Role.TRAIN, Role.UNLABELLED)
    known = KnownDocuments.of(
        graph.ids, Contents.of(graph.columns), roles, rows < 30, rows[:, None], **fields
    )
    assert b"paper" not in b"".join(values.tobytes() for values in vars(known).values())
    return pickle.loads(pickle.dumps(known))


def recognised(known, graph):
    rows, answers = known.answers(graph)
    return dict(zip(rows.tolist(), answers[:, 0].tolist(), strict=True))


def learnt(known, graph):
    return known.learnt(graph.ids, Contents.of(graph.columns)).tolist()


@pytest.mark.parametrize("ids", [NAMES, range(40)])
def test_documents_are_known_by_content_in_any_order_and_without_their_ids(ids):
    known, reordered = record(documents(ids, TITLES)), documents(range(40), TITLES[::-1])
    assert recognised(known, reordered) == {row: 39 - row for row in range(40)}
    assert learnt(known, reordered) == [False] * 10 + [True] * 30


def test_a_new_document_that_shares_an_id_or_some_values_is_not_taken_for_a_known_one():
    known = record(documents(NAMES, TITLES))
    batch = documents(
        ["p1", "p2", "other", "p4"], ["Quite another text", *TITLES[2:5]], [2020, 2021, 2020, 2020]
    )
    assert recognised(known, batch) == {3: 4}
    assert learnt(known, batch) == [False, True, True, True]  # a copy is still no fair test


def test_known_documents_with_equal_content_keep_their_own_answers():
    known = record(documents(NAMES, [TITLES[0], *TITLES[:39]]))
    assert recognised(known, documents(["p1", "p0", "7"], [TITLES[0]] * 3)) == {0: 1, 1: 0}


@pytest.mark.parametrize("ids", [NAMES, range(40)])
def test_content_of_few_values_is_known_only_where_the_ids_hold(ids):
    rng = np.random.default_rng(0)
    own, fresh = (documents(ids, rng.choice(["red", "blue"], 40).tolist()) for _ in range(2))
    known = record(own)
    assert recognised(known, own) == {row: row for row in range(40)} and sum(learnt(known, own)) == 30
    assert recognised(known, fresh) == {} and not any(learnt(known, fresh))


def test_a_document_that_was_not_in_the_graph_has_no_stored_answer():
    graph = documents(NAMES, TITLES)
    assert set(recognised(record(graph, answered=np.arange(40) < 35), graph)) == set(range(35))


def test_a_continued_model_remembers_what_the_earlier_one_learnt():
    first = documents(NAMES, TITLES)
    second = record(documents(NAMES, [f"{title} again" for title in TITLES]), earlier=record(first))
    assert sum(learnt(second, first)) == 30 and recognised(second, first) == {}
