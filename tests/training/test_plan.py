from dataclasses import asdict, replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nsl_nodenet.training.plan import Statistics, plan
from nsl_nodenet.training.settings import Settings

AUTO = Settings().resolved()


def graph_of(nodes, width=500, classes=7):
    return Statistics(nodes, 5 * nodes, int(0.6 * nodes), classes, width, filled=min(width, 30))


def numbers(planned):
    flat = asdict(planned) | {"hidden": planned.hidden[0], "layers": len(planned.hidden)}
    runs = {f"{run}.{name}": v or 0 for run in ("network", "teacher") for name, v in flat.pop(run).items()}
    return runs | flat


@given(nodes=st.integers(100, 10**7), width=st.sampled_from([10, 128, 1433, 200_000]))
@example(nodes=10_000, width=500)
@example(nodes=20_000, width=128)
def test_one_more_node_gives_nearly_the_same_plan(nodes, width):
    plans = (numbers(plan(graph_of(count, width), AUTO)) for count in (nodes, nodes + 1))
    assert next(plans) == pytest.approx(next(plans), rel=0.13)


def test_memory_chooses_only_the_batching():
    small = graph_of(1000)
    assert plan(replace(small, streams=True), AUTO) == plan(small, AUTO)
    whole, streamed = (
        plan(each, Settings("paper").resolved()) for each in (small, replace(small, streams=True))
    )
    assert (whole.network.batch_size, streamed.network.batch_size) == (None, 1024)
    assert replace(streamed, network=whole.network) == whole


def test_the_papers_recipe_has_dropout_and_its_forerunner_none():
    assert [plan(graph_of(1000), Settings(name).resolved()).dropout for name in ("paper", "ngl")] == [0.5, 0]


@pytest.mark.parametrize("recipe", ["auto", "paper"])
def test_what_is_given_is_kept(recipe):
    given = {"steps": 7, "learning_rate": 0.5, "weight_decay": 0, "batch_size": 33}
    planned = plan(graph_of(1000), Settings(recipe, hidden=(5, 4), dropout=0, **given).resolved())
    assert (planned.hidden, planned.dropout) == ((5, 4), 0)
    assert {name: getattr(planned.network, name) for name in given} == given


def test_measurements_are_not_dropped_as_words_are():
    assert plan(graph_of(1000, width=10), AUTO).word_dropout == 0 < plan(graph_of(1000), AUTO).word_dropout
