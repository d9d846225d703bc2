"""The CSV files on which `benchmarks.commands` times everything."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import generator

QUERIES = 200
_EDGES_PER_NODE = 5


def write_input(name: str, folder: Path) -> int:
    """Writes a graph, and as many new documents with their links. Returns the number of nodes.

    Args:
        name: That of a public text graph, or the number of rows of a generated table.
    """
    nodes, edges = _generated(int(name), folder) if name.isdigit() else _text_graph(name)
    # Ids and content both differ, or the model would know these documents and `evaluate` would skip them.
    content = nodes.drop(columns=["id", "label"])
    new = nodes.assign(id="new-" + nodes["id"], **content + (0.001 if name.isdigit() else " again"))
    tables = {
        "nodes": nodes,
        "edges": edges,
        "new": new,
        "new_edges": edges.assign(source="new-" + edges["source"]),
        "queries": new[:QUERIES],
    }
    for stem, table in tables.items():
        table.to_csv(folder / f"{stem}.csv", index=False, float_format="%.4f")
    return len(nodes)


def _text_graph(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    folder = Path(os.environ["NSL_NODENET_DATA"], "text", name)
    nodes = pd.read_parquet(folder / "nodes.parquet").filter(["id", "title", "abstract", "text", "label"])
    return nodes.astype({"id": str}), pd.read_parquet(folder / "edges.parquet").astype(str)


def _generated(node_count: int, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    generator.write_dense(folder / "graph.npz", node_count, _EDGES_PER_NODE * node_count)
    arrays = np.load(folder / "graph.npz")
    ids, labels = np.char.add("doc-", np.arange(node_count).astype(str)), arrays["node_labels"].astype(str)
    nodes = pd.DataFrame(arrays["node_features"]).add_prefix("x")
    edges = pd.DataFrame(ids[arrays["edges"]], columns=["source", "target"])
    return nodes.assign(id=ids, label=np.char.add("topic-", labels)), edges
