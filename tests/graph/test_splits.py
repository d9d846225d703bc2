from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Graph, Kind, Labels, Role, SplitOptions, make_split


def graph_of(codes, **fields):
    codes = np.array(codes)
    labels = Labels.from_codes(codes, [f"c{code}" for code in range(codes.max() + 1)])
    ids = np.arange(len(codes)).astype(str).astype(object)
    return Graph(ids, (), labels, sparse.csr_array((len(codes), len(codes)), dtype="f4"), **fields)


def test_a_random_split_is_stratified_and_halves_the_test_nodes():
    graph = graph_of([0] * 500 + [1] * 100 + [-1] * 50)
    split = make_split(graph, SplitOptions(test_size=0.2, validation_size=0.25))
    sizes = {role: np.bincount(graph.labels.codes[split.rows(role)]).tolist() for role in Role if role}
    assert sizes == {
        Role.TRAIN: [300, 60],
        Role.VALIDATION: [100, 20],
        Role.TEST: [50, 10],
        Role.NEW: [50, 10],
    }
    assert split.rows(Role.UNLABELLED).tolist() == list(range(600, 650))


def test_the_seed_fixes_the_split():
    first, again, other = (make_split(graph_of([0, 1] * 50), SplitOptions(seed=s)).roles for s in (3, 3, 4))
    assert (first == again).all() and (first != other).any()


@given(
    codes=st.lists(st.integers(0, 12), min_size=1, max_size=40),
    shares=st.tuples(st.floats(0, 0.99), st.floats(0, 0.99), st.none() | st.floats(0.01, 1)),
)
def test_every_class_keeps_a_training_node(codes, shares):
    graph = graph_of(codes)
    split = make_split(graph, SplitOptions(None, *shares))
    assert set(graph.labels.codes[split.rows(Role.TRAIN)]) == set(codes)


def test_sizes_of_zero_hold_out_nothing():
    split = make_split(graph_of([0, 1] * 20), SplitOptions(test_size=0, validation_size=0))
    assert (split.roles == Role.TRAIN).all()


def test_fewer_labels_leave_the_test_nodes_as_they_were():
    graph = graph_of([0, 1] * 500)
    full, few = make_split(graph, SplitOptions()), make_split(graph, SplitOptions(labelled=0.1))
    assert len(few.rows(Role.TRAIN, Role.VALIDATION)) == 100
    np.testing.assert_array_equal(few.rows(Role.TEST, Role.NEW), full.rows(Role.TEST, Role.NEW))


@pytest.mark.parametrize(("nodes", "tests"), [(2708, 553), (3312, 678), (19_717, 3985)])
def test_the_nsl_split_has_the_sizes_of_nsls_example_for_any_seed(nodes, tests):
    one, other = (make_split(graph_of(np.arange(nodes) % 3), SplitOptions("nsl", seed=s)) for s in (0, 9))
    assert (one.counts["test"], one.counts["new"]) == (tests, 0)
    np.testing.assert_array_equal(one.rows(Role.TEST), other.rows(Role.TEST))


def test_a_test_size_that_cannot_apply_is_pointed_out(capsys):
    make_split(graph_of([0, 1] * 20), SplitOptions("nsl", test_size=0))
    assert "test_size has no effect" in capsys.readouterr().err


def test_a_published_split_applies_only_when_asked_for():
    roles = np.repeat(np.array([Role.TRAIN, Role.VALIDATION, Role.TEST, Role.UNLABELLED], np.int8), 10)
    graph = graph_of([0, 1] * 20, roles=roles)
    public = make_split(graph, SplitOptions("public"))
    assert (public.roles == roles).all() and public.validation_only_selects
    assert make_split(graph, SplitOptions()).method == "random"
    with pytest.raises(InputError, match="no public split"):
        make_split(replace(graph, roles=None), SplitOptions("public"))


def test_a_users_split_gets_validation_nodes_from_its_training_side():
    roles = np.repeat(np.array([Role.TRAIN, Role.TEST], np.int8), 20)
    graph = graph_of([0, 1] * 20, roles=roles, roles_are_default=True)
    split = make_split(graph, SplitOptions(validation_size=0.2))
    assert split.rows(Role.TEST).tolist() == list(range(20, 40))
    assert split.counts["validation"] == 4 and not split.validation_only_selects
    assert Role.VALIDATION not in graph.roles


def test_a_time_split_tests_on_the_newest_and_removes_late_unlabelled_nodes():
    times = np.array([*range(20), 3, 30, np.nan], float)
    split = make_split(
        graph_of([0, 1] * 10 + [-1, -1, 0], times=times, roles_method="time"), SplitOptions(validation_size=0)
    )
    assert split.rows(Role.TEST).tolist() == [16, 17]
    assert split.rows(Role.NEW).tolist() == [18, 19, 21]
    assert split.rows(Role.TRAIN).tolist() == [*range(16), 22]


@given(times=st.lists(st.integers(0, 4), min_size=5, max_size=30).filter(lambda t: len(set(t)) > 1))
def test_training_nodes_are_all_older_than_test_nodes(times):
    graph = graph_of(np.arange(len(times)) % 2, times=np.array(times, float), roles_method="time")
    split = make_split(graph, SplitOptions())
    fitted, tested = split.rows(Role.TRAIN, Role.VALIDATION), split.rows(Role.TEST, Role.NEW)
    assert graph.times[fitted].max() < graph.times[tested].min()


def test_one_time_for_all_nodes_is_refused():
    with pytest.raises(InputError, match="same time"):
        make_split(graph_of([0, 1] * 10, times=np.ones(20)), SplitOptions("time"))


@pytest.mark.parametrize(
    ("name", "value"),
    [("test_size", 20), ("test_size", None), ("validation_size", np.nan), ("labelled", 0), ("seed", None)],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(InputError, match=f"{name} is"):
        SplitOptions(**{name: value})


def with_titles(graph, documents):
    titles = np.array([f"A title that is long enough to identify paper {n}" for n in documents], object)
    return replace(graph, columns=(Column("title", Kind.TEXT, titles),))


@pytest.mark.parametrize("times", [None, np.random.default_rng(0).integers(2000, 2020, 600).astype(float)])
def test_copies_of_a_document_share_one_role(times):
    documents = np.arange(600) % 200
    split = make_split(with_titles(graph_of(documents % 4, times=times), documents), SplitOptions())
    assert (split.roles == split.roles[documents]).all()
    assert min(split.counts[role] for role in ("validation", "test", "new")) >= 50


def test_copies_do_not_validate_each_other_under_a_given_split():
    documents, roles = np.arange(300) % 100, np.repeat(np.array([Role.TEST, Role.TRAIN], np.int8), [100, 200])
    graph = with_titles(graph_of(documents % 2, roles=roles, roles_are_default=True), documents)
    split = make_split(graph, SplitOptions())
    assert (split.roles[:100] == Role.TEST).all() and (split.roles[100:200] == split.roles[200:]).all()
    assert split.counts["validation"] == 30


def test_an_unlabelled_copy_of_a_new_document_leaves_the_graph_too():
    split = make_split(with_titles(graph_of([-1] * 100 + [0, 1] * 50), [*range(100)] * 2), SplitOptions())
    expected = np.where(split.roles[100:] == Role.NEW, Role.NEW, Role.UNLABELLED)
    assert (split.roles[:100] == expected).all() and split.counts["new"] == 20


def test_dated_documents_are_split_by_time_unless_asked_otherwise(capsys):
    graph = graph_of([0, 1] * 500, times=2000.0 + np.arange(1000) // 50)
    split = make_split(graph, SplitOptions())
    assert "the newest are held out" in capsys.readouterr().err
    assert (split.method, split.counts["test"]) == ("time", 100)
    assert set(graph.times[split.rows(Role.NEW)]) == {2018, 2019}
    assert graph.times[split.rows(Role.TRAIN)].max() < graph.times[split.rows(Role.VALIDATION)].min()
    assert (make_split(graph, SplitOptions("time")).roles == split.roles).all()
    undated = make_split(replace(graph, times=None), SplitOptions())
    assert (make_split(graph, SplitOptions("random")).roles == undated.roles).all()
    with pytest.raises(InputError, match="no year or date"):
        make_split(replace(graph, times=None), SplitOptions("time"))


@pytest.mark.parametrize(
    ("codes", "times", "reason"),
    [
        ([0, 1] * 50, [2020] * 100, "share the newest date"),
        ([0, 1] * 50, [2020] * 30 + [2021] * 70, "share the newest date"),
        ([0, 1] * 50, [*range(30)] + [np.nan] * 70, "no date"),
        (np.arange(100) // 34, range(100), "of one class"),
        (np.arange(100) // 4, range(100), "older ones lack"),
    ],
)
def test_a_time_split_that_cannot_work_gives_way_to_a_random_one(codes, times, reason, capsys):
    split = make_split(graph_of(codes, times=np.array(times, float)), SplitOptions())
    assert (split.method, split.counts["new"]) == ("random", 10) and reason in capsys.readouterr().err


def test_only_test_nodes_of_our_own_choice_may_be_learnt_in_the_end():
    graph = graph_of([0, 1] * 20)
    own = replace(graph, roles=np.array([Role.TRAIN, Role.TEST] * 20, np.int8), roles_are_default=True)
    assert make_split(graph, SplitOptions()).dealt
    assert not make_split(graph, SplitOptions("nsl")).dealt
    assert not make_split(graph, SplitOptions(labelled=0.5)).dealt
    assert not make_split(own, SplitOptions()).dealt and not make_split(own, SplitOptions("random")).dealt
