"""Choosing the tf.distribute strategy the standard way, and keeping its workers in step."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log
from nsl_nodenet.tf_import import tf

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
NVIDIA_DEVICE = Path("/dev/nvidiactl")
_LOST_PEER = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


def default_strategy() -> tf.distribute.Strategy:
    """The cluster of TF_CONFIG, else all local GPUs, else the one device."""
    if _worker_count() > 1:
        return _cluster_strategy()
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def describe_devices(strategy: tf.distribute.Strategy) -> str:
    """Which GPUs will train, or why the machine's will not. Empty on a machine without any."""
    if gpus := tf.config.list_physical_devices("GPU")[: strategy.num_replicas_in_sync]:
        names = (tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name) for gpu in gpus)
        return f"Training on {', '.join(names)}."
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not hidden and NVIDIA_DEVICE.exists():
        return (
            "This machine has an NVIDIA GPU that TensorFlow cannot use, so training runs on the CPU. "
            "To use it: pip install 'tensorflow[and-cuda]'"
        )
    return ""


def _worker_count() -> int:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        cluster = config.get("cluster", {})
        tasks = [(kind, index) for kind in ("chief", "worker") for index in range(len(cluster.get(kind, [])))]
        if tasks and (config["task"]["type"], int(config["task"]["index"])) not in tasks:
            raise LookupError
    except (ValueError, AttributeError, TypeError, LookupError) as error:
        raise InputError(
            "TF_CONFIG must be JSON that names this process as a chief or worker of its cluster, like "
            f"{_EXAMPLE}. Correct it, or unset it."
        ) from error
    return len(tasks)


@cache  # TensorFlow sets a cluster up once per process, before any other op
def _cluster_strategy() -> tf.distribute.Strategy:
    log.info(f"Waiting for all {_worker_count()} workers of TF_CONFIG.")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # TensorFlow 2.20 announces its server otherwise
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, RuntimeError, tf.errors.OpError) as error:
        raise InputError(
            f"Cannot join the cluster of TF_CONFIG: {str(error).strip().splitlines()[0]} "
            "Check its addresses, and start all workers afresh."
        ) from error


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this worker is the one that writes checkpoints and exports."""
    return strategy.cluster_resolver is None or bool(strategy.extended.should_checkpoint)


def from_all_workers(strategy: tf.distribute.Strategy, value: float) -> np.ndarray:
    """Every replica's value, in the same order on every worker. All must call it."""
    if strategy.cluster_resolver is None:
        return np.array([value])
    spread = strategy.experimental_distribute_values_from_function(lambda _: tf.constant([value], tf.float64))
    return strategy.gather(spread, axis=0).numpy()


def check_in_step(strategy: tf.distribute.Strategy, position: str) -> None:
    """Workers at different positions would add up gradients of different models, or wait for ever."""
    if np.ptp(from_all_workers(strategy, zlib.crc32(position.encode()))):
        raise InputError(
            "The workers differ in their data, settings or checkpoint. Give all of them the same command, "
            "with an --out that all of them can read."
        )


@contextmanager
def reporting_lost_workers(strategy: tf.distribute.Strategy) -> Iterator[None]:
    try:
        yield
    except _LOST_PEER as error:
        if strategy.cluster_resolver is None:
            raise
        raise InputError(
            "Lost contact with another worker. Start all workers again with the same command; "
            "they resume from the last checkpoint."
        ) from error
