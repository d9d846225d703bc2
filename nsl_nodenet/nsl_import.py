"""Neural Structured Learning, made importable on today's TensorFlow. Import it from here."""

import importlib
import sys
import types
from pathlib import Path
from typing import IO, Any

from nsl_nodenet.tf_import import keras  # noqa: F401 (NSL must find TensorFlow quiet and Keras checked)

# NSL imports its estimator package eagerly, and TensorFlow 2.16 removed tf.estimator.
_ESTIMATOR = "neural_structured_learning.estimator"
sys.modules.setdefault(_ESTIMATOR, types.ModuleType(_ESTIMATOR))

nsl: Any = importlib.import_module("neural_structured_learning")


def _open_text(path: str, mode: str) -> IO[str]:
    return Path(path).open(mode.replace("U", ""), encoding="utf-8")


# NSL opens edge lists in the mode "rU", which Python 3.11 removed, and in the system's encoding.
vars(importlib.import_module("neural_structured_learning.tools.graph_utils"))["open"] = _open_text
