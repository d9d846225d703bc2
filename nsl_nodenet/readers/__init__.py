"""Reading every kind of source into a Graph."""

from nsl_nodenet.readers.documents import read_documents
from nsl_nodenet.readers.graphs import read_graph

__all__ = ["read_documents", "read_graph"]
