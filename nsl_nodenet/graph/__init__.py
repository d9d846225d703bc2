"""The immutable Graph, its splits and its diagnostics, on NumPy and SciPy alone."""

from nsl_nodenet.graph.columns import Column, ColumnSpec, Kind, Schema, matrix_column
from nsl_nodenet.graph.edges import EdgeCounts, build_adjacency
from nsl_nodenet.graph.graph import Graph, edgeless, with_edges
from nsl_nodenet.graph.labels import Labels
from nsl_nodenet.graph.references import References
from nsl_nodenet.graph.splits import Split, make_split
from nsl_nodenet.split_options import Role, SplitOptions

__all__ = [
    "Column",
    "ColumnSpec",
    "EdgeCounts",
    "Graph",
    "Kind",
    "Labels",
    "References",
    "Role",
    "Schema",
    "Split",
    "SplitOptions",
    "build_adjacency",
    "edgeless",
    "make_split",
    "matrix_column",
    "with_edges",
]
