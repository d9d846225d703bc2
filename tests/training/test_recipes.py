"""What the default recipe makes of links, on graphs whose content tells the class only some of the time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from nsl_nodenet import NodeNet, read_graph
from nsl_nodenet.graph import Labels, Role, SplitOptions, make_split, matrix_column
from nsl_nodenet.graph.references import References
from nsl_nodenet.training.baselines import baseline, shuffled
from nsl_nodenet.training.sources import InMemory

COUNT, CLASSES = 1600, 4
NODES = np.arange(COUNT)
LABELS = NODES % CLASSES


def cited(shift, seed=1, per_node=4):
    """Each node cites some of the class `shift` after its own."""
    others = CLASSES * np.random.default_rng(seed).integers(COUNT // CLASSES, size=COUNT * per_node)
    return np.column_stack([NODES.repeat(per_node), others + (LABELS.repeat(per_node) + shift) % CLASSES])


def graph_with(edges):
    """With a split of its own, so that its test labels are never learnt."""
    features = np.random.default_rng(0).normal(size=(COUNT, 16)) + np.eye(CLASSES, 16)[LABELS]
    graph = read_graph(features, edges, label=LABELS)
    return replace(graph, roles=make_split(graph, SplitOptions(test_size=0.4)).roles, roles_are_default=True)


def accuracy(graph, **settings):
    return NodeNet(**settings).fit(graph).card_["accuracy"]


@pytest.fixture(scope="module")
def agreeing():
    return graph_with(cited(0))


@pytest.fixture(scope="module")
def model(agreeing):
    return NodeNet().fit(agreeing)


def test_links_that_agree_answer_for_known_and_for_new_documents(model):
    found = model.card_["accuracy"]
    assert found["in_graph"] > 0.97 and found["new_linked"] > 0.97 and 0.45 < found["new"] < 0.65
    assert model.card_["settings"]["alpha"][0] > 0


def test_held_out_labels_and_new_documents_have_no_say(agreeing, model):
    held_out, new = np.isin(agreeing.roles, [Role.TEST, Role.NEW]), agreeing.roles == Role.NEW
    others = np.random.default_rng(2).permutation(np.flatnonzero(new))
    order = NODES.copy()
    order[new] = others
    changed = replace(
        agreeing,
        labels=Labels.from_codes((LABELS + held_out) % CLASSES, agreeing.labels.classes),
        columns=(matrix_column(agreeing.columns[0].values + 3 * new[:, None]),),
        adjacency=agreeing.adjacency[order][:, order].sorted_indices(),
        citations=agreeing.citations[order][:, order].sorted_indices(),
    )
    one, other = model.model_, NodeNet().fit(changed).model_
    np.testing.assert_array_equal(one.probabilities(agreeing.columns), other.probabilities(agreeing.columns))
    np.testing.assert_array_equal(one.links.rows, other.links.rows)


def test_links_that_say_nothing_do_no_harm(agreeing):
    found = accuracy(shuffled(agreeing, 0))
    assert found["new_linked"] > found["new"] - 0.02 and found["in_graph"] > 0.45


def test_links_to_another_class_are_read_as_such():
    found = accuracy(graph_with(cited(2)))
    assert found["in_graph"] > 0.95 and found["new_linked"] > 0.95


def test_direction_is_used_where_it_tells():
    # Without direction a node's links are the classes before and after it, as are those of its opposite.
    graph = graph_with(cited(1))
    assert (
        accuracy(graph)["new_linked"] > 0.95 > 0.85 > accuracy(replace(graph, citations=None))["new_linked"]
    )


@pytest.mark.parametrize("telling", [True, False])
def test_outside_ids_count_only_where_they_tell(telling, capsys):
    ends = cited(0) if telling else np.column_stack([cited(0)[:, 0], cited(0)[::-1, 1] // 3])
    cites = sparse.csr_array((np.ones(len(ends), bool), tuple(ends.T)), (COUNT, COUNT))
    ids = pa.array([f"work-{number}" for number in NODES])
    graph = replace(
        graph_with(None), references=References(ids, cites, sparse.csr_array(cites.shape, dtype=bool))
    )
    found = accuracy(graph)
    assert found["new_linked"] > (0.95 if telling else found["new"] - 0.02)
    assert not (telling and "the model ignores them" in capsys.readouterr().err)


def test_outside_ids_that_are_not_used_are_reported(capsys):
    each_once = sparse.eye_array(COUNT, dtype=bool, format="csr")
    ids = pa.array([f"work-{number}" for number in NODES])
    accuracy(replace(graph_with(None), references=References(ids, each_once, each_once > each_once)))
    assert "the model ignores them" in capsys.readouterr().err


def test_several_labels_per_node(agreeing):
    membership = sparse.csr_array(np.column_stack([LABELS % 2 == 0, LABELS < 2, LABELS == 3]))
    scores = (
        NodeNet().fit(replace(agreeing, labels=Labels(("even", "low", "last"), membership, True))).scores_
    )
    assert min(scores["in_graph"].micro_f1, scores["new_linked"].micro_f1) > 0.95 > scores["new"].micro_f1


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_unit_of_the_weights_does_not_matter(agreeing, model, unit):
    scaled = NodeNet().fit(replace(agreeing, adjacency=agreeing.adjacency * np.float32(unit)))
    probabilities = (each.model_.probabilities(agreeing.columns) for each in (model, scaled))
    np.testing.assert_allclose(*probabilities, atol=0.01)


def test_with_few_labels_the_page_rank_teacher_leads():
    fitted = NodeNet(labelled=0.05).fit("demo")
    teachers = fitted.card_["settings"]["teachers"]
    assert teachers["page_rank"] > teachers["content"]
    assert fitted.card_["accuracy"]["new"] > accuracy("demo", recipe="mlp", labelled=0.05)["new"] + 0.05


def test_the_last_pass_learns_a_class_that_only_the_newest_documents_have():
    labels = np.where(NODES > 0.95 * COUNT, CLASSES, LABELS)
    features = np.random.default_rng(0).normal(size=(COUNT, 16)) + 4 * np.eye(CLASSES + 1, 16)[labels]
    graph = replace(read_graph(features, label=labels), times=2000.0 + NODES // 160)
    newest = 4 * np.eye(CLASSES + 1, 16)[[CLASSES]]
    assert NodeNet().fit(graph).predict(newest) == [CLASSES]
    assert NodeNet(refit=False).fit(graph).predict(newest) != [CLASSES]


@pytest.mark.parametrize(
    ("method", "situation", "low", "high"),
    [
        ("logistic", "new", 0.45, 0.65),
        ("linear-svm", "new", 0.45, 0.65),
        ("linear-svm-links", "new_linked", 0.97, 1),
        ("gcn", "new_linked", 0.9, 1),
    ],
)
@pytest.mark.filterwarnings("error::FutureWarning")
def test_the_peers(agreeing, method, situation, low, high):
    answers = baseline(method, InMemory(agreeing), make_split(agreeing, SplitOptions()), 0)
    assert answers.keys() == {"in_graph", situation}
    for rows, probabilities in answers.values():
        assert low <= (probabilities.argmax(axis=1) == LABELS[rows]).mean() <= high


def test_with_few_labels_columns_of_noise_do_not_drown_the_text():
    rng = np.random.default_rng(0)
    topical = rng.random((600, 30)) < 0.2
    words = np.where(
        topical, 40 * LABELS[:600, None] + rng.integers(40, size=(600, 30)), rng.integers(800, size=(600, 30))
    )
    plain = pd.DataFrame({"text": [" ".join(f"w{word}x" for word in row) for row in words]})
    noisy = plain.assign(
        **{f"tags{n}": [[f"t{t}" for t in rng.integers(40, size=2)] for _ in words] for n in range(4)}
    )
    clean, drowned = (
        NodeNet().fit(t[:120], label=LABELS[:120]).score(t[120:], LABELS[120:600]) for t in (plain, noisy)
    )
    assert drowned > clean - 0.05 > 0.5


def test_a_labelled_document_keeps_its_label_even_against_its_links(agreeing):
    row = np.flatnonzero(agreeing.roles == Role.TRAIN)[0]
    codes = np.where(row == NODES, (LABELS + 1) % CLASSES, LABELS)
    graph = replace(agreeing, labels=Labels.from_codes(codes, agreeing.labels.classes))
    probabilities = NodeNet().fit(graph).predict_proba(graph)[row]
    assert probabilities[[codes[row], LABELS[row]]] == pytest.approx([0.6, 0.4], abs=0.03)
