import json
import resource
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.training.checkpoints import Checkpoints

FINGERPRINT = {"--seed": "0"}

# Format 1, spelled out. Users hold such files, so these must never change.
RUN = {"best_step": 0, "best_loss": float("inf"), "checks_since_best": 0, "best_weights": 0, "slots": 0}
HEADER = {
    "format_version": 1,
    "fingerprint": FINGERPRINT,
    "runs": [
        RUN
        | {"name": "a", "number": 0, "plan": "p", "step": 1, "finished": True, "curves": {}, "weights": 1},
        {
            **{"name": "b", "number": 1, "plan": "q", "step": 5, "finished": False},
            **{"best_step": 5, "best_loss": 0.25, "checks_since_best": 0},
            **{"curves": {"validation": [[5, 0.25]]}, "weights": 1, "best_weights": 1, "slots": 2},
        },
    ],
}
NAMES = ["0.weights.0", "1.weights.0", "1.best_weights.0", "1.slots.0", "1.slots.1"]
ARRAYS = {name: np.full(2, place, np.float32) for place, name in enumerate(NAMES)}


def write(path, header=HEADER):
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **ARRAYS)


@pytest.fixture
def path(tmp_path):
    write(tmp_path / "progress.npz")
    return tmp_path / "progress.npz"


def test_format_1_is_read(path):
    stored = Checkpoints(str(path), FINGERPRINT)
    assert stored.next_run("a", "p").finished
    arrays = {"weights": [[1, 1]], "best_weights": [[2, 2]], "slots": [[3, 3], [4, 4]]}
    np.testing.assert_equal(asdict(stored.next_run("b", "q")), HEADER["runs"][1] | arrays)
    assert stored.next_run("c", "r").step == 0


def test_format_1_is_written(path):
    stored = Checkpoints(str(path), FINGERPRINT)
    path.unlink()
    stored.save()
    with np.load(path) as file:
        arrays = dict(file)
    assert json.loads(arrays.pop("header").tobytes()) == HEADER
    np.testing.assert_equal(arrays, ARRAYS)


def test_a_newer_format_asks_for_an_upgrade(path):
    write(path, {"format_version": 2})
    with pytest.raises(InputError, match=r"newer format\. Upgrade"):
        Checkpoints(str(path), FINGERPRINT)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-40], lambda data: data.replace(b'"step": 5', b'"step": 6')],
    ids=["empty", "cut", "altered"],
)
def test_damage_is_named(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        Checkpoints(str(path), FINGERPRINT)


def test_a_folder_is_no_checkpoint(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        Checkpoints(str(tmp_path), FINGERPRINT)


@pytest.mark.parametrize("size", [10, 100_000], ids=["on closing", "on writing"])
def test_a_full_disk_keeps_the_earlier_checkpoint(path, size):
    earlier, stored = path.read_bytes(), Checkpoints(str(path), FINGERPRINT)
    stored.runs[1].weights = [np.zeros(size)]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match=r"Cannot write .*progress.npz.*make room"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            stored.save()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == earlier


def test_ctrl_c_while_saving_keeps_the_earlier_checkpoint(path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    earlier = path.read_bytes()
    monkeypatch.setattr(np, "savez", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Checkpoints(str(path), FINGERPRINT).save()
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == earlier


def test_a_quick_fit_leaves_the_checkpoint_of_a_slower_one(tmp_path):
    path = tmp_path / "progress.npz"
    quick = Checkpoints(str(path), {"--steps": "1"})
    write(path)
    quick.discard()
    assert path.exists()


def test_what_a_kill_left_half_written_goes_with_the_checkpoint(path):
    killed = (
        "import os, sys, numpy; from nsl_nodenet.training.checkpoints import Checkpoints; "
        f"numpy.savez = lambda *_, **__: os._exit(9); Checkpoints(sys.argv[1], {FINGERPRINT}).save()"
    )
    assert subprocess.run([sys.executable, "-c", killed, path]).returncode == 9
    assert len(list(path.parent.iterdir())) == 2
    Checkpoints(str(path), FINGERPRINT).discard()
    assert list(path.parent.iterdir()) == []


def test_no_flipped_byte_gives_a_traceback_or_other_weights(path):
    whole = path.read_bytes()
    expected = list(map(asdict, Checkpoints(str(path), FINGERPRINT).runs))
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        with suppress(InputError):
            np.testing.assert_equal(list(map(asdict, Checkpoints(str(path), FINGERPRINT).runs)), expected)
