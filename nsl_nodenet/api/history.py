"""The losses that training recorded: as a table, and as TensorBoard's event files."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from nsl_nodenet import storage


def history_of(runs: Iterable[Any]) -> pd.DataFrame:
    """`exported` marks the stages of the exported network, as against teachers and trials that lost."""
    points = [
        (run.name, run.number, run.role != "teacher" and run.kept, term, step, loss)
        for run in runs
        for term, curve in run.curves.items()
        for step, loss in curve
    ]
    return pd.DataFrame(points, columns=["run", "number", "exported", "term", "step", "loss"])


def exported_curves(history: pd.DataFrame) -> pd.DataFrame:
    """Those of the exported network, with steps counted on from run to run."""
    kept = history[history["exported"]]
    lengths = kept.groupby("number")["step"].max()
    return kept.assign(step=kept["step"] + kept["number"].map(lengths.cumsum() - lengths))


def write_tensorboard(history: pd.DataFrame, folder: storage.Location) -> None:
    """A TensorBoard run for each run of the fit, with a scalar for each loss term."""
    from nsl_nodenet.tf_import import tf

    # tf.summary.scalar would need the tensorboard package, which TensorFlow no longer always brings.
    summary = tf.compat.v1.Summary
    with storage.writing(f"TensorBoard logs to {folder}"):
        for (number, run), points in history.groupby(["number", "run"]):
            name = re.sub(r"[^\w.]+", "-", f"{number:02} {run}")
            writer = tf.summary.create_file_writer(storage.join(folder, name), max_queue=1000)
            with writer.as_default():
                for term, step, loss in zip(points["term"], points["step"], points["loss"], strict=True):
                    scalar = summary(value=[summary.Value(tag=f"loss/{term}", simple_value=loss)])
                    tf.summary.experimental.write_raw_pb(scalar.SerializeToString(), step)
            writer.close()
