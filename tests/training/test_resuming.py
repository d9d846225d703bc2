"""Fits that are cut short. Ctrl-C stands in for most kills, since it needs no fresh process."""

import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nsl_nodenet.api.nodenet import NodeNet
from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.tf_import import keras
from nsl_nodenet.training import checkpoints
from nsl_nodenet.training.trainer import Learner, Trainer

QUICK = {"recipe": "mlp", "steps": 8, "hidden": 8, "refit": False}
QUICK_FLAGS = ["--recipe", "mlp", "--steps", "8", "--hidden", "8"]

# Users hold checkpoints with such fingerprints, so the same fit must go on giving this one.
_UNSET = "dropout batch-norm alpha distance scaling learning-rate weight-decay batch-size continue-from"
FIRST_FINGERPRINT = {
    **{f"--{name}": "unset" for name in _UNSET.split()},
    **{"--recipe": "mlp", "--hidden": "(8,)", "--layer": "latent", "--class-weight": "none", "--steps": "8"},
    **{"--refit": "False", "--tune": "0.0", "--seed": "0", "--stream": "False"},
    **{"the number of devices": "1", "its data or split": "a4e23368624a926d"},
}


@pytest.fixture(autouse=True)
def save_after_every_step(monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps taken. It interrupts at step `stop_at`, and spoils the loss at step `spoil_at`."""

    class Steps:
        taken, stop_at, spoil_at = 0, None, None

    real_step = Learner.step

    def step(*arguments):
        Steps.taken += 1
        if Steps.taken == Steps.stop_at:
            raise KeyboardInterrupt
        return {"supervised": float("nan")} if Steps.taken == Steps.spoil_at else real_step(*arguments)

    monkeypatch.setattr(Learner, "step", step)
    return Steps


@pytest.fixture
def unfinished(tmp_path, small_graph, steps):
    path, steps.stop_at = tmp_path / "not yet made" / "progress.npz", 4
    with pytest.raises(KeyboardInterrupt):
        NodeNet(checkpoint=path, **QUICK).fit(small_graph)
    return path


def weights(model):
    return [array.tobytes() for layer in model.model_.network.layers for array in layer]


@pytest.mark.parametrize(
    ("settings", "stream", "stops"),
    [
        ({"recipe": "paper", "steps": 30}, False, [0.3, 0.9]),
        ({"recipe": "paper", "steps": 30, "batch_size": 50}, False, [0.45]),
        ({"recipe": "paper", "steps": 30, "batch_size": 50}, True, [0.45]),
        ({"recipe": "auto", "steps": 16}, False, [0.55, 0.98]),
    ],
    ids=["full graph", "mini-batches", "streamed", "default recipe"],
)
def test_a_resumed_fit_ends_bit_for_bit_the_same(tmp_path, small_packed, steps, settings, stream, stops):
    whole = NodeNet(**settings).fit(small_packed, stream=stream)
    total, steps.taken = steps.taken, 0
    model = NodeNet(checkpoint=tmp_path / "progress.npz", **settings)
    for share in stops:
        steps.stop_at = int(share * total)
        with pytest.raises(KeyboardInterrupt):
            model.fit(small_packed, stream=stream)
    model.fit(small_packed, stream=stream)
    assert steps.taken == total + len(stops)  # only the interrupted steps are taken again
    assert weights(model) == weights(whole)
    assert model.history_.equals(whole.history_)
    assert model.card_["scores"] == whole.card_["scores"]


@pytest.mark.slow
def test_the_same_command_resumes_after_kill_9(tmp_path, small_packed, exported_bytes, steps, capsys):
    train = ["train", small_packed, "--recipe", "paper", "--steps", "20", "--stream", "--out"]
    command = [{"arguments": [*train, str(tmp_path / "killed")], "kill": [0, 12]}]
    done = subprocess.run([sys.executable, Path(__file__).with_name("commands.py"), json.dumps(command)])
    assert done.returncode == -signal.SIGKILL

    assert main([*train, str(tmp_path / "whole")]) == 0
    total = steps.taken
    assert main([*train, str(tmp_path / "killed")]) == 0
    assert steps.taken - total == total - 11
    assert "Resuming from" in capsys.readouterr().err
    assert exported_bytes(tmp_path / "killed") == exported_bytes(tmp_path / "whole")
    assert [path.name for path in (tmp_path / "killed").iterdir()] == ["1"]


def test_other_settings_are_refused_by_name(unfinished, small_graph):
    stored = unfinished.read_bytes()
    with pytest.raises(InputError, match=r"differs in dropout: unset then, 0\.1 now.*delete it"):
        NodeNet(checkpoint=unfinished, dropout=0.1, **QUICK).fit(small_graph)
    with pytest.raises(InputError, match="differs in seed: 0 then, 1 now"):
        NodeNet(checkpoint=unfinished, seed=1, **QUICK).fit(small_graph)
    assert unfinished.read_bytes() == stored


def test_other_data_is_refused(unfinished, small_graph):
    words = small_graph.columns[0].values.copy()
    words.data[-1] += 1
    for change in (
        {"columns": (replace(small_graph.columns[0], values=words),)},
        {"adjacency": small_graph.adjacency * 2},
        {"labels": small_graph.labels.take(slice(None, None, -1))},
    ):
        with pytest.raises(InputError, match="differs in its data or split"):
            NodeNet(checkpoint=unfinished, **QUICK).fit(replace(small_graph, **change))


@pytest.fixture
def upgraded(unfinished, monkeypatch):
    monkeypatch.setattr("nsl_nodenet.training.checkpoints.__version__", "99.0")
    return unfinished


def change_the_recipe(monkeypatch):
    real_run = Trainer.run

    def run(trainer, name, learner, objective, schedule, *more):
        return real_run(trainer, name, learner, objective, replace(schedule, warm_up=3), *more)

    monkeypatch.setattr(Trainer, "run", run)


@pytest.mark.parametrize(("changed", "steps_left"), [(False, 5), (True, 8)])
def test_a_later_release_keeps_what_it_would_train_alike(
    upgraded, small_graph, steps, monkeypatch, changed, steps_left
):
    if changed:
        change_the_recipe(monkeypatch)
    before = steps.taken
    resumed = NodeNet(checkpoint=upgraded, **QUICK).fit(small_graph)
    assert steps.taken - before == steps_left
    assert weights(resumed) == weights(NodeNet(**QUICK).fit(small_graph))


def test_a_later_release_that_reads_the_data_differently_starts_afresh(upgraded, small_graph, steps, capsys):
    before, other = steps.taken, replace(small_graph, adjacency=small_graph.adjacency * 2)
    NodeNet(checkpoint=upgraded, **QUICK).fit(other)
    assert steps.taken - before == 8
    assert "is not resumed" in capsys.readouterr().err


def test_a_checkpoint_of_release_0_2_resumes(tmp_path, steps):
    path = Path(shutil.copy(Path(__file__).with_name("format_1") / "progress.npz", tmp_path))
    features, edges = np.arange(40.0).reshape(20, 2), [(node, (node + 2) % 20) for node in range(20)]
    resumed = NodeNet(checkpoint=path, **QUICK).fit(features, edges, label=np.arange(20) % 2)
    assert steps.taken == 8 - 3
    whole = NodeNet(**QUICK).fit(features, edges, label=np.arange(20) % 2)
    np.testing.assert_allclose(resumed.predict_proba(features), whole.predict_proba(features), atol=1e-4)


def test_a_fit_has_the_fingerprint_that_the_first_release_gave_it(tmp_path):
    features, edges = np.arange(40.0).reshape(20, 2), [(node, (node + 2) % 20) for node in range(20)]
    NodeNet(checkpoint=tmp_path / "progress.npz", **QUICK).fit(features, edges, label=np.arange(20) % 2)
    with np.load(tmp_path / "progress.npz") as stored:
        fingerprint = json.loads(stored["header"].tobytes())["fingerprint"]
    del fingerprint[checkpoints.RELEASE]
    assert fingerprint == FIRST_FINGERPRINT | {"--links": "unset", "--text-model": "unset"}


def test_other_steps_in_the_same_release_are_refused(unfinished, small_graph, monkeypatch):
    change_the_recipe(monkeypatch)
    with pytest.raises(InputError, match="other training steps"):
        NodeNet(checkpoint=unfinished, **QUICK).fit(small_graph)


def test_another_base_model_is_refused(unfinished, small_graph):
    def build(width, class_count):
        return keras.Sequential([keras.layers.Dense(4), keras.layers.Dense(class_count)])

    with pytest.raises(InputError, match="another network"):
        NodeNet(checkpoint=unfinished, base_model=build, **QUICK).fit(small_graph)


def test_the_checkpoint_goes_once_the_model_is_exported(unfinished, small_graph, tmp_path):
    model = NodeNet(checkpoint=unfinished, **QUICK).fit(small_graph)
    (tmp_path / "a file").touch()
    with pytest.raises(InputError):
        model.export(tmp_path / "a file")
    assert unfinished.exists()
    model.export(tmp_path / "model")
    assert list(unfinished.parent.iterdir()) == []


def test_a_fit_that_diverged_does_not_block_its_correction(tmp_path, small_packed, steps, capsys):
    train, steps.spoil_at = ["train", small_packed, *QUICK_FLAGS, "--out", str(tmp_path)], 4
    assert main(train) == 2
    assert "lower --learning-rate" in capsys.readouterr().err
    assert main([*train, "--learning-rate", "0.001"]) == 0


def test_seeds_share_an_output_folder(tmp_path, small_packed, steps, capsys):
    train, steps.stop_at = ["train", small_packed, *QUICK_FLAGS, "--out", str(tmp_path)], 4
    assert main(train) == 130
    assert [path.suffix for path in tmp_path.iterdir()] == [".npz"]
    assert main([*train, "--seed", "1"]) == 0
    assert "Resuming" not in capsys.readouterr().err
    assert main(train) == 0
    assert "Resuming" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]
