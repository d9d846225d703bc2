"""Choosing the tf.distribute strategy the standard way: TF_CONFIG for workers, else the local GPUs."""

import json
import os
from functools import cache

from nsl_nodenet.errors import InputError
from nsl_nodenet.tf_import import tf


@cache  # TensorFlow sets a cluster up once per process, before any other op
def _cluster_strategy() -> tf.distribute.Strategy:
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, RuntimeError, tf.errors.OpError) as error:
        raise InputError(
            f"Cannot join the cluster of TF_CONFIG: {error}. Correct it, or unset it."
        ) from error


def default_strategy() -> tf.distribute.Strategy:
    try:
        in_cluster = "cluster" in json.loads(os.environ.get("TF_CONFIG") or "{}")
    except ValueError as error:
        raise InputError(f"TF_CONFIG is not JSON: {error}. Correct it, or unset it.") from error
    if in_cluster:
        return _cluster_strategy()
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this worker is the one that writes checkpoints and exports."""
    return strategy.cluster_resolver is None or bool(strategy.extended.should_checkpoint)
