"""Training into a folder that holds an earlier version."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from nsl_nodenet import InputError, train
from nsl_nodenet.cli.main import main

QUICK = {"recipe": "mlp", "steps": 30, "hidden": 16, "learning_rate": 0.03, "label": "topic"}


def archive(count, first=0):
    """Each abstract has a few words of its topic among many others."""
    rng = np.random.default_rng(first)
    topics = rng.choice(["alpha", "beta", "gamma"], count)
    abstracts = [
        " ".join(
            [
                *(f"{topic}{n}" for n in rng.integers(12, size=4)),
                *(f"w{n}" for n in rng.integers(60, size=10)),
            ]
        )
        for topic in topics
    ]
    return pd.DataFrame(
        {"id": [f"d{first + n}" for n in range(count)], "abstract": abstracts, "topic": topics}
    )


def shuffled(table):
    return table.assign(topic=np.random.default_rng(1).permutation(table["topic"]))


OLD = archive(400)
GROWN = pd.concat([OLD, archive(400, first=400)], ignore_index=True)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    done = train(OLD, out=tmp_path_factory.mktemp("first"), if_better=True, **QUICK)
    assert done.retraining is None
    return done.version


@pytest.fixture
def out(first, tmp_path):
    shutil.copytree(first, tmp_path / "model" / "1")
    return tmp_path / "model"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("table", [OLD, GROWN], ids=["same documents", "more documents"])
def test_shuffled_labels_are_withheld(table, out, tmp_path, capsys):
    shuffled(table).to_csv(source := tmp_path / "shuffled.csv", index=False)
    flags = ["--label=topic", "--recipe=mlp", "--steps=30", "--if-better"]
    assert main(["train", str(source), "--out", str(out), *flags]) == 3
    first_line, *rest = capsys.readouterr().out.splitlines()
    assert "Not published" in rest[-1] and names(out) == ["1"]
    assert table is GROWN or "no better than naming the largest class" in first_line


def test_shuffled_labels_are_withheld_although_the_largest_class_wins_the_paired_test(out):
    table = pd.concat([GROWN, archive(2500, first=800).query("topic == 'alpha'")], ignore_index=True)
    done = train(shuffled(table), out=out, if_better=True, **QUICK | {"weight_decay": 1})
    assert done.retraining.paired.mean > 0 and done.withheld


def test_an_honest_retrain_of_the_same_documents_is_published(out):
    done = train(OLD, out=out, if_better=True, seed=1, **QUICK)
    assert done.version == str(out / "2") and done.retraining.paired is None
    assert done.retraining.recorded.verdict == "no clear difference"


def test_more_documents_are_compared_pair_by_pair_on_the_new_ones_alone(out):
    done = train(GROWN, out=out, if_better=True, **QUICK)
    tested = done.model.fit_.tests["new"].rows
    assert done.version and tested.min() >= len(OLD) and done.retraining.paired.count == len(tested)
    card = json.loads((out / "2" / "model_card.json").read_text())
    assert card["retraining"] == done.to_json()["retraining"] and not card["retraining"]["worse"]


def test_a_worse_model_is_published_with_a_warning_unless_asked(out):
    done = train(GROWN, out=out, **QUICK | {"learning_rate": 1e-9})
    assert done.retraining.paired.verdict == "worse" and not done.withheld
    assert names(out) == ["1", "2"] and "if_better=True would have withheld it" in repr(done)


def test_a_year_whose_mix_of_classes_suits_the_earlier_version_does_not_stop_an_honest_retrain(tmp_path):
    """Half of the abstracts are empty. The first model calls those alpha, as most of the next year is."""
    table = archive(3000).assign(year=lambda rows: 2000 + rows.index // 300)
    table.loc[::2, "abstract"] = ""
    mostly_alpha = table[(table["topic"] == "alpha") | (table.index % 5 < 2)]
    train(mostly_alpha.query("year < 2009"), out=tmp_path, **QUICK)
    few_alpha = table[(table["topic"] != "alpha") | (table.index % 5 < 2)]
    grown = pd.concat([few_alpha.query("year < 2009"), mostly_alpha.query("year == 2009")])
    done = train(grown, out=tmp_path, if_better=True, test_size=0.1, **QUICK)
    assert done.retraining.paired.verdict == "worse" and done.version and "mix of classes" in repr(done)


def test_other_columns_are_compared_by_each_models_own_score(out):
    done = train(shuffled(GROWN).rename(columns={"abstract": "text"}), out=out, if_better=True, **QUICK)
    assert done.withheld and done.retraining.paired is None and done.to_json()["model"] is None


def test_with_a_rare_class_the_ranking_tells(tmp_path):
    rng = np.random.default_rng(0)
    rare = rng.random(4000) < 0.1
    table = pd.DataFrame(rng.normal(size=(4000, 2)) + 0.9 * rare[:, None], columns=["x", "y"]).assign(
        topic=rare
    )
    train(table, out=tmp_path, **QUICK)
    assert train(table, out=tmp_path, if_better=True, seed=1, **QUICK).version
    done = train(shuffled(table), out=tmp_path, if_better=True, **QUICK)
    assert done.withheld and "told from guesses" in str(done.retraining)


def test_the_guard_needs_something_to_compare(out):
    with pytest.raises(InputError, match="needs held-out documents"):
        train(GROWN, out=out, if_better=True, test_size=0, **QUICK)
    (out / "1" / "model_card.json").write_text("{")
    with pytest.raises(InputError, match=r"cannot compare.*damaged"):
        train(GROWN, out=out, if_better=True, **QUICK)
    assert train(OLD, out=out, **QUICK).version == str(out / "2")
