"""Choosing the reader for a source, and joining its nodes to their edges."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph
from nsl_nodenet.readers import networks
from nsl_nodenet.readers.datasets import data_set_files
from nsl_nodenet.readers.demo import demo_graph
from nsl_nodenet.readers.files import DATA_SET_NAMES, InputFile, as_paths, holds_data, input_files
from nsl_nodenet.readers.frames import memory_edge_table, memory_table
from nsl_nodenet.readers.linqs import read_content
from nsl_nodenet.readers.matrices import array_labels, as_matrix, matrix_graph, with_array_edges
from nsl_nodenet.readers.npz import read_array, read_npz
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.planetoid import read_planetoid
from nsl_nodenet.readers.table_files import (
    TABLE_FORMATS,
    TableFile,
    edge_table_files,
    read_node_tables,
    sort_tables,
)
from nsl_nodenet.readers.tables.edges import link
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.nodes import EdgeTables, read_edges, table_graph
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.records.reading import is_records, read_records


def read_graph(source: Any, edges: Any = None, *, label: Any = None, **settings: Any) -> Graph:
    """Reads nodes, labels and edges. What was chosen on the way is in `Graph.notes`.

        graph = read_graph("papers.csv", "citations.csv", label="topic")
        graph = read_graph(features, adjacency, label=classes)

    Args:
        source: A data set's name; paths, globs or a folder; packed records; a DataFrame, a list of
            dicts, a NumPy or SciPy matrix, a NetworkX graph or a Graph.
        edges: Files, a DataFrame, pairs of ids or an adjacency matrix. They replace the source's own.
        label: A column's name, or one label per node (None or -1 is unlabelled).
        settings: The other fields of `ReadOptions`, such as `id`, `directed` and `split_column`.
    """
    options = ReadOptions(label=label, **settings)
    with ExitStack() as open_files:
        return _read(source, _given_edges(edges, options, open_files), options, open_files)


def _given_edges(edges: Any, options: ReadOptions, open_files: ExitStack) -> Any:
    """None, an array over row numbers, or `EdgeTables`."""
    if (
        edges is None
        or sparse.issparse(edges)
        or (isinstance(edges, np.ndarray) and edges.dtype.kind in "biuf")
    ):
        return edges
    if networks.is_network(edges):
        return lambda _: networks.edge_tables(edges, "the NetworkX graph")
    if (paths := as_paths(edges)) is None:
        return lambda _: list(filter(len, [memory_edge_table(edges)]))
    files = open_files.enter_context(input_files(paths))
    if files[0].format in ("npy", "npz"):
        return read_array(files[0])
    if files[0].format == "graphml":
        return lambda _: networks.edge_tables(networks.read_graphml(files[0]), files[0].name)
    return _opener(edge_table_files(files, options), options)


def _opener(parts: Sequence[TableFile], options: ReadOptions) -> EdgeTables:
    def open_tables(expected: HeaderClues) -> list[Table]:
        tables = list(filter(None, (part.read(options, expected) for part in parts)))
        if not tables:
            raise InputError(
                f"{parts[0].file.name} has no edges. Add rows of source and target, or leave it out."
            )
        return tables

    return open_tables


def _read(source: Any, edges: Any, options: ReadOptions, open_files: ExitStack) -> Graph:
    if isinstance(source, Graph):
        return _from_graph(source, edges, options)
    if networks.is_network(source):
        return _from_network(source, edges, options, "the NetworkX graph", "graph")
    if (matrix := as_matrix(source)) is not None:
        return _from_graph(matrix_graph(matrix, None, "the matrix"), edges, options)
    if (paths := as_paths(source)) is None:
        return _from_table(memory_table(source, "the node table"), edges, options, "graph")
    name = data_set_name(paths)
    if name == "demo":
        return _from_graph(demo_graph(directed=options.directed), edges, options)
    if name is None and is_records(paths[0]):
        label = None if options.label_column == "none" else options.label_column
        graph = read_records(paths, id=options.id, label=label, directed=options.directed)
        return _from_graph(graph, edges, replace(options, id=None, label=options.label_values))
    files = open_files.enter_context(input_files(data_set_files(name) if name else paths))
    graph = _from_files(files, edges, options)
    folder = Path(paths[0]).resolve().name if Path(paths[0]).is_dir() else None
    return replace(graph, name=name or folder or graph.name)


def data_set_name(paths: list[str]) -> str | None:
    """A file or folder of the user's own comes before a data set of the same name."""
    return paths[0] if len(paths) == 1 and paths[0] in DATA_SET_NAMES and not holds_data(paths[0]) else None


def whole_graph_files(files: Sequence[InputFile]) -> list[InputFile]:
    """The files that hold nodes without being tables, which must be of one graph."""
    whole = [file for file in files if file.format not in TABLE_FORMATS]
    formats = {file.format for file in whole}
    if len(whole) > 1 and formats not in ({"content"}, {"planetoid"}):
        raise InputError(
            f"Several graphs were found: {listed(file.name for file in whole)}. Name one of them."
        )
    return whole


def _from_files(files: Sequence[InputFile], edges: Any, options: ReadOptions) -> Graph:
    whole = whole_graph_files(files)
    if not whole:
        node_parts, edge_parts, notes = sort_tables(files, options)
        table = read_node_tables(node_parts, options)
        edges = _opener(edge_parts, options) if edges is None and edge_parts else edges
        return _from_table(
            replace(table, notes=(*notes, *table.notes)), edges, options, node_parts[0].file.stem
        )
    first = whole[0]
    if first.format == "graphml":
        graph = _from_network(networks.read_graphml(first), edges, options, first.name, first.stem)
    elif first.format == "content":
        cites = [TableFile(file) for file in files if file.format == "cites"]
        edges = _opener(cites, options) if edges is None and cites else edges
        graph = _from_graph(read_content(whole, options.encoding), edges, options)
        if edges is None and (beside := Path(first.name).with_suffix(".cites")).is_file():
            graph = replace(graph, notes=(f"No edges were given. Add --edges {beside} to use those.",))
    else:
        graph = (
            read_planetoid(whole, options.directed)
            if first.format == "planetoid"
            else read_npz(first, options.directed)
        )
        graph = _from_graph(graph, edges, options)
    if unread := [file.name for file in files if file not in whole and file.format != "cites"]:
        graph = replace(
            graph, notes=(*graph.notes, f"Not read: {listed(unread)}. --edges gives an edge table.")
        )
    return graph


def _from_network(network: Any, edges: Any, options: ReadOptions, where: str, name: str) -> Graph:
    if edges is None:
        options = replace(options, directed=options.directed and network.is_directed())
        edges = lambda _: networks.edge_tables(network, where)  # noqa: E731
    return _from_table(
        networks.node_table(network, where), edges, replace(options, id=options.id or "id"), name
    )


def _from_table(table: Table, edges: Any, options: ReadOptions, name: str) -> Graph:
    if not len(table):
        raise InputError(f"{table.name.capitalize()} has no rows. Give one row per node.")
    if isinstance(edges, np.ndarray) and edges.shape != (len(table), len(table)):
        pairs = memory_edge_table(edges)  # beside a table, pairs are ids rather than row numbers
        return table_graph(table, lambda _: list(filter(len, [pairs])), options, name)
    if edges is None or callable(edges):
        return table_graph(table, edges, options, name)
    return with_array_edges(table_graph(table, None, options, name), edges, options.directed, "edges")


def _from_graph(graph: Graph, edges: Any, options: ReadOptions) -> Graph:
    """A source that fixes its own ids, labels and features can still be given other edges."""
    flags = {
        "--id": options.id not in (None, graph.id_column, "id"),
        "--label": options.label_column not in (None, graph.label_column, "label", "none"),
        "--split-column": options.split_column,
        "--type": options.types,
        "--ignore": options.ignore,
    }
    if given := [flag for flag, value in flags.items() if value]:
        raise InputError(
            f"{given[0]} names a column of a table, and {graph.name} is not a table. Leave it out."
        )
    if options.label_values is not None:
        graph = replace(graph, labels=array_labels(options.label_values, graph.node_count, "label"))
    if edges is None:
        return graph
    if not callable(edges):
        return with_array_edges(graph, edges, options.directed, "edges")
    ids = pa.chunked_array([pa.array(graph.ids, pa.string())])
    rows = read_edges(edges, ids, options)
    return graph if rows is None else link(graph, ids, rows, options.directed)
