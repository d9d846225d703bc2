"""Classify linked documents with a graph-regularised MLP that needs no graph at inference.

Names are imported on first use, so importing the package does not import TensorFlow.
"""

# ruff: noqa: F401 (the imports are for editors and type checkers)
import importlib
import warnings
from typing import TYPE_CHECKING, Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.version import __version__

if TYPE_CHECKING:
    from nsl_nodenet.api.comparison import compare
    from nsl_nodenet.api.nodenet import NodeNet
    from nsl_nodenet.api.publishing import train
    from nsl_nodenet.api.report.plots import plot_comparison, plot_losses
    from nsl_nodenet.features.encoder import Encoder
    from nsl_nodenet.graph import Graph
    from nsl_nodenet.graph.diagnostics import diagnose
    from nsl_nodenet.models.aggregation import Adjacency, GraphConvolution, Readout
    from nsl_nodenet.models.mlp import MLP
    from nsl_nodenet.models.regularization import GraphRegularization, graph_config
    from nsl_nodenet.models.sparse import to_tensor
    from nsl_nodenet.nsl_import import nsl
    from nsl_nodenet.readers import read_graph
    from nsl_nodenet.records.example_packing import pack_nbrs
    from nsl_nodenet.records.packing import pack
    from nsl_nodenet.records.tf_data import dataset
    from nsl_nodenet.serving.commands import serving_commands
    from nsl_nodenet.serving.loading import load
    from nsl_nodenet.serving.model import Model
    from nsl_nodenet.serving.similar import similar
    from nsl_nodenet.similarity.build import build_graph

# TensorFlow and pooch import `requests`, whose older releases warn of the chardet that we install.
warnings.filterwarnings("ignore", "urllib3 .* or chardet .* doesn't match a supported version")

_MODULES = {
    "Adjacency": "models.aggregation",
    "Encoder": "features.encoder",
    "Graph": "graph",
    "GraphConvolution": "models.aggregation",
    "GraphRegularization": "models.regularization",
    "MLP": "models.mlp",
    "Model": "serving.model",
    "NodeNet": "api.nodenet",
    "Readout": "models.aggregation",
    "build_graph": "similarity.build",
    "compare": "api.comparison",
    "dataset": "records.tf_data",
    "diagnose": "graph.diagnostics",
    "graph_config": "models.regularization",
    "load": "serving.loading",
    "nsl": "nsl_import",
    "pack": "records.packing",
    "pack_nbrs": "records.example_packing",
    "plot_comparison": "api.report.plots",
    "plot_losses": "api.report.plots",
    "read_graph": "readers",
    "serving_commands": "serving.commands",
    "similar": "serving.similar",
    "to_tensor": "models.sparse",
    "train": "api.publishing",
}

__all__ = ["InputError", "__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
