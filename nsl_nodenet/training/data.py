"""What a recipe may know."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.graph import Graph
from nsl_nodenet.graph.references import References


def links_to(graph: Graph, rows: np.ndarray, visible: np.ndarray) -> References:
    """The links of the nodes `rows` as a new document would bring them: to `visible` nodes and outside ids.

    Where a source gives no direction, every link counts as a citation.
    """
    given = graph.adjacency if graph.citations is None else graph.citations
    cites = sparse.csr_array(given[rows][:, visible], dtype=bool)
    cited_by = sparse.csr_array(given[:, rows][visible].T, dtype=bool) > cites
    ids = pa.array(graph.ids[visible], pa.string())
    if (outside := graph.references) is None:
        return References(ids, cites, cited_by)
    return References(
        pa.concat_arrays([ids, outside.ids.cast(pa.string())]),
        sparse.hstack([cites, outside.cites[rows]], format="csr"),
        sparse.hstack([cited_by, outside.cited_by[rows]], format="csr"),
    )
