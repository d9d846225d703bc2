"""Links from a set of documents to ids outside it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.graph.edges import pair_matrix

Pairs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class References:
    """For a graph, the works that are not in the file. For documents to classify, all their links.

    Attributes:
        ids: Arrow strings, each once, as the source spells them.
        cites: bool csr_array [documents, ids]: the document refers to that id.
        cited_by: The same shape: that id refers to the document.
    """

    ids: pa.Array
    cites: sparse.csr_array
    cited_by: sparse.csr_array

    @classmethod
    def of(cls, count: int, ids: pa.Array, cites: Pairs, cited_by: Pairs) -> "References":
        """From documents' row numbers and positions among the ids. A negative one is no link."""
        return cls(ids, pair_matrix(*cites, (count, len(ids))), pair_matrix(*cited_by, (count, len(ids))))

    def take(self, rows: np.ndarray | slice) -> "References":
        return References(self.ids, self.cites[rows], self.cited_by[rows])
