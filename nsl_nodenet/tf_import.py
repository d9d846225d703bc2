"""TensorFlow and Keras 3, imported quickly and without their start-up noise. Import them from here.

Keras is checked only when it is asked for, since a SavedModel loads beside any Keras.
"""

import os
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.garbage import collector_paused

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN announces itself whatever the log level, and makes results depend on the thread schedule.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Otherwise TensorFlow claims all of a GPU's memory, and nothing else can run on it.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")


# Searching the new modules for garbage, over and over, would be a fifth of the import.
with collector_paused():
    import tensorflow as tf

tf.get_logger().setLevel("ERROR")

__all__ = ["tf"]


def __getattr__(name: str) -> Any:
    if name != "keras":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import keras

    if keras.backend.backend() != "tensorflow" or tf.keras.Model is not keras.Model:
        raise InputError(
            "nsl_nodenet needs Keras 3 on TensorFlow. Unset TF_USE_LEGACY_KERAS, "
            "set KERAS_BACKEND=tensorflow and start Python again."
        )
    return keras
