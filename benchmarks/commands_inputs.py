"""The generated files on which `benchmarks.commands` times everything, in the forms that users bring."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import generator
from nsl_nodenet import read_graph

KINDS = {"sparse": "sparse matrix", "table": "dense table", "text": "raw text"}
EDGES_PER_NODE = 5
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtv" for vowel in "aeiou"]


class Files(NamedTuple):
    nodes: Path
    edges: Path | None

    @property
    def edge_flags(self) -> list[object]:
        return ["--edges", self.edges] if self.edges else []


def write_input(kind: str, node_count: int, folder: Path) -> Files:
    """An .npz file for a sparse matrix, and otherwise a CSV file of nodes and one of edges."""
    folder.mkdir()
    arrays = folder / "graph.npz"
    write = generator.write_dense if kind == "table" else generator.write_sparse
    write(arrays, node_count, EDGES_PER_NODE * node_count)
    if kind == "sparse":
        return Files(arrays, None)

    graph = read_graph(arrays)
    matrix = graph.columns[0].values
    table = (
        pd.DataFrame(matrix).add_prefix("x") if kind == "table" else pd.DataFrame({"text": _texts(matrix)})
    )
    ids = np.char.add("doc-", graph.ids.astype(str))
    labels = np.char.add("topic-", graph.labels.membership.indices.astype(str))
    files = Files(folder / "nodes.csv", folder / "edges.csv")
    table.assign(id=ids, label=labels).to_csv(files.nodes, index=False, float_format="%.4f")
    links = sparse.triu(graph.adjacency)
    pd.DataFrame({"source": ids[links.row], "target": ids[links.col]}).to_csv(files.edges, index=False)
    return files


def _texts(bags: sparse.csr_array) -> list[str]:
    """Each row's words in random order, spelled as three syllables."""
    digits = np.unravel_index(np.arange(bags.shape[1]), [len(_SYLLABLES)] * 3)
    words = np.array(["".join(parts) for parts in np.take(_SYLLABLES, np.transpose(digits))])
    rng = np.random.default_rng(0)
    rows = np.split(bags.indices, bags.indptr[1:-1])
    return [" ".join(words[rng.permutation(row)]).capitalize() + "." for row in rows]
