import json
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.training.distribution import default_strategy

# TensorFlow's servers listen on every interface, so the workers get a network with nothing but loopback.
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
pytestmark = pytest.mark.slow
NOTES = (
    "Waiting for all 2 workers",
    "demo (synthetic): ",
    "  demo is synthetic",
    "Streaming ",
    "Split: ",
    "Resuming from ",
    "error: ",
)


def two_workers(*commands):
    script = Path(__file__).with_name("two_workers.py")
    command = [*PRIVATE_NETWORK, sys.executable, script, json.dumps(commands)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [SimpleNamespace(**worker) for worker in json.loads(done.stdout)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, small_packed):
    """Two launches, as each takes long. The first ends when worker 1 is killed."""
    if subprocess.run(["env", *PRIVATE_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs a private network namespace")
    root = tmp_path_factory.mktemp("cluster")

    def train(out, *flags, **more):
        return {"arguments": ["train", small_packed, "--json", "--out", str(root / out), *flags], **more}

    paper = ("--recipe", "paper", "--steps", "25", "--batch-size", "64")
    first = two_workers(train("whole", *paper), train("killed", *paper, kill=[1, 15]))
    left = [path.name for path in (root / "killed").iterdir()]
    (root / "apart0").mkdir()
    for name in left:
        (root / "apart0" / name).write_bytes((root / "killed" / name).read_bytes())
    second = two_workers(
        train("apart{worker}", *paper),
        train("killed", *paper),
        train("streamed", "--stream", "--steps", "40"),
    )
    return SimpleNamespace(root=root, first=first, second=second, left=left)


def test_one_worker_exports_one_model(cluster):
    for out in ("whole", "killed", "streamed"):
        assert [path.name for path in (cluster.root / out).iterdir()] == ["1"]
    chief, other = (json.loads(worker.stdout.splitlines()[-1]) for worker in cluster.second)
    assert [worker.status for worker in cluster.second] == [0, 0]
    assert (chief["model"], other["model"]) == (str(cluster.root / "streamed" / "1"), None)
    assert chief["scores"] == other["scores"]
    assert chief["settings"]["recipe"] == "auto" and chief["accuracy"]["in_graph"] > 0.6


def test_workers_print_only_our_notes(cluster):
    for worker in cluster.first + cluster.second:
        assert [line for line in worker.stderr.splitlines() if not line.startswith(NOTES)] == []


def test_the_survivor_of_a_kill_says_what_to_do(cluster):
    assert [worker.status for worker in cluster.first] == [2, -signal.SIGKILL]
    assert "Start all workers again" in cluster.first[0].stderr
    assert len(cluster.left) == 1 and cluster.left[0].startswith(".checkpoint")


def test_restarted_workers_end_with_the_same_weights(cluster, exported_bytes):
    assert all(f"Resuming from {cluster.root / 'killed'}" in worker.stderr for worker in cluster.second)
    assert exported_bytes(cluster.root / "killed") == exported_bytes(cluster.root / "whole")


def test_a_checkpoint_that_only_one_worker_sees_is_refused(cluster):
    assert all("error: The workers differ" in worker.stderr for worker in cluster.second)
    assert not (cluster.root / "apart0" / "1").exists()


TWO = {"worker": ["127.0.0.1:2301", "127.0.0.1:2302"]}


@pytest.mark.parametrize(
    "config",
    [
        "{'cluster': {}}",
        "[]",
        json.dumps({"cluster": TWO}),
        json.dumps({"cluster": TWO, "task": {"type": "worker", "index": 2}}),
        json.dumps({"cluster": TWO, "task": {"type": "evaluator", "index": 0}}),
    ],
)
def test_a_mistaken_tf_config_gets_a_message(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(InputError, match="TF_CONFIG must be JSON that names this process"):
        default_strategy()


def test_a_cluster_of_one_trains_alone(monkeypatch):
    config = {"cluster": {"chief": ["127.0.0.1:2301"]}, "task": {"type": "chief", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert default_strategy().cluster_resolver is None
