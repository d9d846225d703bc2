"""Recorded loss curves as TensorBoard event files."""

import os
import re

import pandas as pd

from nsl_nodenet.errors import InputError
from nsl_nodenet.serving import storage
from nsl_nodenet.tf_import import tf


def write_logs(history: pd.DataFrame, folder: storage.Location) -> None:
    """A TensorBoard run for each run of the fit, with a scalar for each loss term."""
    # tf.summary.scalar would need the tensorboard package, which TensorFlow no longer always brings.
    summary = tf.compat.v1.Summary
    try:
        for (number, run), points in history.groupby(["number", "run"]):
            name = re.sub(r"[^\w.]+", "-", f"{number:02} {run}")
            writer = tf.summary.create_file_writer(storage.join(os.fspath(folder), name), max_queue=1000)
            with writer.as_default():
                for term, step, loss in zip(points["term"], points["step"], points["loss"], strict=True):
                    scalar = summary(value=[summary.Value(tag=f"loss/{term}", simple_value=loss)])
                    tf.summary.experimental.write_raw_pb(scalar.SerializeToString(), step)
            writer.close()
    except tf.errors.OpError as error:
        raise InputError(f"Cannot write TensorBoard logs to {folder}. Choose another folder.") from error
