"""Choosing the reader for a source."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Labels, Schema, matrix_column
from nsl_nodenet.readers.datasets import DATA_SETS, data_set_files
from nsl_nodenet.readers.demo import demo_graph
from nsl_nodenet.readers.files import as_paths, input_files
from nsl_nodenet.readers.linqs import content_chunks, read_cites
from nsl_nodenet.readers.matrices import edgeless, matrix_graph, with_array_edges, with_edges
from nsl_nodenet.readers.npz import read_npz
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.planetoid import read_planetoid


def read_graph(source: Any, edges: Any = None, **settings: Any) -> Graph:
    """Reads a source; `settings` are those of `ReadOptions`."""
    options = ReadOptions(**settings)
    if isinstance(source, Graph):
        return source
    paths = as_paths(source)
    if paths is None:
        graph = matrix_graph(source, options.label, "the matrix")
        return graph if edges is None else with_array_edges(graph, edges, options.directed, "edges")
    if paths == ["demo"]:
        return demo_graph(directed=options.directed)
    if paths[0] in DATA_SETS:
        paths = data_set_files(paths[0])
    else:
        from nsl_nodenet.records.reading import is_records, read_records

        if is_records(paths[0]):
            return read_records(paths[0])
    with input_files(paths + (as_paths(edges) or [])) as files:
        if files[0].format == "planetoid":
            return read_planetoid(files, options.directed)
        if files[0].format in ("npz", "npy"):
            return read_npz(files[0], options.directed)
        contents = [file for file in files if file.format == "content"]
        if not contents:
            raise InputError(f"{files[0].name}: this format cannot be read.")
        ids, features, labels, _ = zip(*content_chunks(contents[0], options.encoding), strict=True)
        column = matrix_column(sparse.vstack(features))
        graph = edgeless(np.array(sum(ids, []), object), (column,), Labels.from_names(sum(labels, [])))
        row_of = {node: row for row, node in enumerate(graph.ids)}
        for file in files:
            if file.format == "cites":
                ends = [np.array([row_of.get(one, -1) for one in end]) for end in read_cites(file, None)]
                graph = with_edges(graph, ends[0], ends[1], None, options.directed)
        return replace(graph, name=contents[0].stem)


def read_documents(source: Any, schema: Schema, *, labels: bool = False, **settings: Any) -> Iterator[Graph]:
    """Reads documents to classify, as edgeless chunks in row order."""
    graph = read_graph(source, **settings)
    yield edgeless(graph.ids, graph.columns, graph.labels if labels else None)
