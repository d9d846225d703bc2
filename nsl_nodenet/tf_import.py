"""TensorFlow and Keras 3, imported without their start-up noise. Import them from here."""

import os

from nsl_nodenet.errors import InputError

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN announces itself whatever the log level, and makes results depend on the thread schedule.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")

import keras
import tensorflow as tf

if keras.backend.backend() != "tensorflow" or tf.keras.Model is not keras.Model:
    raise InputError(
        "nsl_nodenet needs Keras 3 on TensorFlow. Unset TF_USE_LEGACY_KERAS, "
        "set KERAS_BACKEND=tensorflow and start Python again."
    )

tf.get_logger().setLevel("ERROR")

__all__ = ["keras", "tf"]
