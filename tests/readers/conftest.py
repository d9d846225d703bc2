import numpy as np
import pytest
from scipy import sparse


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file of that name, and returns its path."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def contents():
    """What a graph holds, as plain values that compare with ==."""

    def plain(values):
        values = values.toarray() if sparse.issparse(values) else values
        return (
            values.tolist() if values.dtype == object else np.where(np.isnan(values), None, values).tolist()
        )

    def contents(graph):
        ids, links = graph.ids.tolist(), graph.adjacency.tocoo()
        return {
            "ids": ids,
            "labels": [
                [graph.labels.classes[c] for c in np.flatnonzero(row)]
                for row in graph.labels.membership.toarray()
            ],
            "columns": {
                column.name.lower(): (str(column.kind), plain(column.values)) for column in graph.columns
            },
            "edges": {
                (ids[u], ids[v]): float(w) for u, v, w in zip(links.row, links.col, links.data, strict=True)
            },
        }

    return contents
