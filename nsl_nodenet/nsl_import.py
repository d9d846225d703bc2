"""Neural Structured Learning, made importable on today's TensorFlow. Import it from here."""

import importlib
import sys
import types
from typing import Any

from nsl_nodenet.tf_import import keras  # noqa: F401 (NSL must find TensorFlow quiet and Keras checked)

# NSL imports its estimator package eagerly, and TensorFlow 2.16 removed tf.estimator.
_ESTIMATOR = "neural_structured_learning.estimator"
sys.modules.setdefault(_ESTIMATOR, types.ModuleType(_ESTIMATOR))

nsl: Any = importlib.import_module("neural_structured_learning")
