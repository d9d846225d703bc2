"""Classify linked documents with a graph-regularised MLP that needs no graph at inference.

Names are imported on first use, so importing the package does not import TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.version import __version__

if TYPE_CHECKING:
    from nsl_nodenet.api.comparison import compare
    from nsl_nodenet.api.nodenet import NodeNet
    from nsl_nodenet.graph import Graph
    from nsl_nodenet.graph.diagnostics import diagnose
    from nsl_nodenet.readers import read_graph
    from nsl_nodenet.serving.loading import load
    from nsl_nodenet.serving.similar import similar
    from nsl_nodenet.similarity.build import build_graph

_MODULES = {
    "Graph": "graph",
    "NodeNet": "api.nodenet",
    "build_graph": "similarity.build",
    "compare": "api.comparison",
    "diagnose": "graph.diagnostics",
    "load": "serving.loading",
    "read_graph": "readers",
    "similar": "serving.similar",
}

__all__ = [
    "Graph",
    "InputError",
    "NodeNet",
    "__version__",
    "build_graph",
    "compare",
    "diagnose",
    "load",
    "read_graph",
    "similar",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
