"""Training on from an export."""

import numpy as np
import pytest

from nsl_nodenet import InputError, NodeNet, load
from nsl_nodenet.graph import Role, SplitOptions, make_split
from nsl_nodenet.records.packing import pack


@pytest.fixture
def earlier(papers, citations, tmp_path):
    """Knows birds and stars, from the first 120 papers."""
    rows = papers[:120].query("topic != 'rocks'")
    model = NodeNet("paper", steps=30, refit=False).fit(rows, citations, label="topic")
    model.export(tmp_path / "model")
    return model


def test_it_starts_from_the_exported_weights_and_is_never_tested_on_what_it_knows(earlier, papers, tmp_path):
    onward = NodeNet("mlp", steps=1, learning_rate=1e-9, continue_from=tmp_path / "model", seed=5)
    onward.fit(papers[::-1], label="topic")
    assert list(onward.classes_) == ["birds", "rocks", "stars"]
    np.testing.assert_allclose(onward.embed(papers), earlier.embed(papers), atol=1e-4)
    known = onward.predict_proba(papers)[:, [0, 2]]
    assert (known.argmax(axis=1) == earlier.predict_proba(papers).argmax(axis=1)).all()

    def ids(model, *roles):
        return set(model.graph_.ids[model.split_.rows(*roles)])

    assert not ids(onward, Role.TEST, Role.NEW) & ids(earlier, Role.TRAIN, Role.VALIDATION)
    assert ids(onward, Role.NEW) & set(earlier.graph_.ids) == ids(earlier, Role.NEW)
    assert ids(onward, Role.NEW) > ids(earlier, Role.NEW)

    with pytest.raises(InputError, match=r"'stars'.* forget"):
        onward.fit(papers.query("topic != 'stars'"), label="topic")


def test_train_learns_a_new_class_as_the_next_version(earlier, papers, citations, train, tmp_path):
    result = train(papers, "--edges", citations, "--label", "topic", "--continue-from", tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.path == result["model"] == str(tmp_path / "model" / "2")
    assert model.encoder.feature_names == earlier.model_.encoder.feature_names
    assert model.predict(papers[3:6]).tolist() == ["birds", "rocks", "stars"]


def test_streamed_records_of_other_columns_are_refused(earlier, graph, tmp_path):
    pack(graph, make_split(graph, SplitOptions()), tmp_path / "packed")
    with pytest.raises(InputError, match="does not hold the columns"):
        NodeNet(continue_from=tmp_path / "model").fit(tmp_path / "packed", stream=True)
