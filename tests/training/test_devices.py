import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nsl_nodenet.tf_import import tf
from nsl_nodenet.training import distribution

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    command = [sys.executable, Path(__file__).with_name("two_devices.py"), tmp_path_factory.mktemp("model")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("batches", ["halves", "whole"])
def test_two_devices_give_one_devices_loss_and_gradients(results, batches):
    one, two = results["one"], results[batches]
    assert min(results["degrees"]) <= 1 and max(results["degrees"]) >= 15
    assert one["losses"]["graph"] > 0.1 and np.abs(one["gradients"]).max() > 0.01
    assert two["losses"] == pytest.approx(one["losses"], rel=1e-5)
    np.testing.assert_allclose(two["gradients"], one["gradients"], atol=1e-6)


def test_a_full_graph_fit_is_the_same_on_two_devices(results):
    np.testing.assert_allclose(*results["fits"], atol=1e-3)


def test_a_users_network_trains_on_two_devices_and_exports(results):
    np.testing.assert_allclose(*results["own"], atol=1e-5)


def test_the_default_recipe_trains_on_two_devices(results):
    assert min(results["auto"]) > 0.6


def test_a_gpu_is_named_and_an_unusable_one_too(tmp_path, monkeypatch):
    strategy = tf.distribute.get_strategy()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [])
    monkeypatch.setattr(distribution, "NVIDIA_DEVICE", tmp_path / "nvidiactl")
    assert distribution.describe_devices(strategy) == ""
    (tmp_path / "nvidiactl").touch()
    assert "tensorflow[and-cuda]" in distribution.describe_devices(strategy)

    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [tf.config.PhysicalDevice("0", "GPU")])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: {"device_name": "Tesla T4"})
    assert distribution.describe_devices(strategy) == "Training on Tesla T4."
