"""Telling what a source is, and opening it. Reading a graph and reading documents both start here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Schema
from nsl_nodenet.readers import examples, networks, npz
from nsl_nodenet.readers.files import DATA_SET_NAMES, InputFile, as_paths, holds_data, input_files
from nsl_nodenet.readers.frames import memory_edge_table, memory_table
from nsl_nodenet.readers.linqs import content_documents, read_content
from nsl_nodenet.readers.matrices import as_array, as_matrix, matrix_graph
from nsl_nodenet.readers.options import EDGE_TABLE_OPTIONS, ReadOptions
from nsl_nodenet.readers.table_files import (
    NETWORK_FORMATS,
    TABLE_FORMATS,
    TablePart,
    edge_parts,
    held_part,
    network_parts,
    no_rows,
    sort_tables,
)
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.joins import combined
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.nested import expanded
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.records.reading import find_records, is_records


@dataclass(frozen=True, eq=False)
class Source:
    """An open source: either tables of nodes, or a graph whose columns are fixed.

    Attributes:
        graph: Reads such a graph whole.
        documents: Reads it in chunks for a model, if its format can.
        edges: Tables of edges between ids.
        edge_array: Edges between row numbers: pairs, or an adjacency matrix.
        edges_given: Whether the edges were given apart, rather than found in the source.
        used: The options that reading the graph has taken care of.
    """

    name: str
    nodes: Sequence[TablePart] = ()
    graph: Callable[[], Graph] | None = None
    documents: Callable[[Schema], Iterator[Graph | Table]] | None = None
    edges: Sequence[TablePart] = ()
    edge_array: Any = None
    edges_given: bool = False
    notes: Sequence[str] = ()
    used: Sequence[str] = ()

    def node_table(self, options: ReadOptions, clues: HeaderClues) -> Table:
        """All of its node tables, as one."""
        tables = {part: expanded(table) for part in self.nodes if (table := part.read(clues)) is not None}
        if not tables:
            raise no_rows(self.nodes[0].name)
        return combined(list(tables.values()), [part.omits_keys for part in tables], options)


@contextmanager
def open_source(source: Any, edges: Any, options: ReadOptions) -> Iterator[Source]:
    """Files that had to be unpacked last as long as the context. `edges` replace the source's own."""
    with ExitStack() as open_files:
        opened = _open(source, options, open_files)
        if edges is not None:
            tables, array = _open_edges(edges, options, open_files)
            opened = replace(opened, edges=tables, edge_array=array, edges_given=True)
        if not opened.edges and (unused := options.given(*EDGE_TABLE_OPTIONS)):
            raise InputError(
                f"{option(unused[0])} names a column of an edge table, and there is none. Give one with "
                f"{option('edges')}, or a column of references with {option('links')}."
            )
        yield opened


def _open(source: Any, options: ReadOptions, open_files: ExitStack) -> Source:
    if isinstance(source, Graph):
        return Source(source.name, graph=lambda: source)
    if networks.is_network(source):
        nodes, *edges = network_parts(*networks.network_tables(source, "the NetworkX graph"))
        return Source("graph", [nodes], edges=edges)
    if npz.is_graph_data(source):
        return Source("graph", graph=partial(npz.read_graph_data, source, options.directed))
    if (matrix := as_matrix(source)) is not None:
        return Source("the matrix", graph=partial(matrix_graph, matrix, None, "the matrix"))
    if (paths := as_paths(source)) is None:
        if not len(table := memory_table(source, "the node table")):
            raise InputError("The table has no rows. Give at least one document.")
        return Source("graph", [held_part(table)])
    # A file or folder of the user's own comes before a data set of the same name.
    if len(paths) == 1 and paths[0] in DATA_SET_NAMES and not holds_data(paths[0]):
        return _open_data_set(paths[0], options, open_files)
    if is_records(paths[0]):
        return _open_records(paths, options)
    opened = _open_files(open_files.enter_context(input_files(paths)), options)
    return replace(opened, name=Path(paths[0]).resolve().name) if Path(paths[0]).is_dir() else opened


def _open_data_set(name: str, options: ReadOptions, open_files: ExitStack) -> Source:
    from nsl_nodenet.readers import demo
    from nsl_nodenet.readers.datasets import data_set_files

    if name == "demo":
        return Source("demo (synthetic)", graph=partial(demo.demo_graph, directed=options.directed))
    if name == "demo-export":
        table = Table.from_records(demo.demo_export()[0], name)
        return Source(f"{name} (synthetic)", [held_part(table)], notes=[demo.synthetic_note(name)])
    files = open_files.enter_context(input_files(data_set_files(name)))
    return replace(_open_files(files, options), name=name)


def _open_records(paths: list[str], options: ReadOptions) -> Source:
    packed, files = find_records(paths)
    if packed is not None:
        return Source(
            packed.manifest.name,
            graph=lambda: packed.graph(files),
            documents=lambda _: packed.documents(files, with_links=options.links is not False),
        )
    return Source(
        Path(examples.shown_as(files)).name,
        graph=lambda: examples.read_examples(files, options),
        documents=lambda schema: examples.example_tables(files, schema, options),
        used=examples.USED_OPTIONS,
    )


def _open_files(files: Sequence[InputFile], options: ReadOptions) -> Source:
    if npz.is_ogb_folder(files):
        return Source(files[0].stem, graph=partial(npz.read_ogb_folder, files, options.directed))
    fixed = [file for file in files if file.format not in TABLE_FORMATS]
    graphs = fixed or [file for file in files if file.format in NETWORK_FORMATS]
    if len(graphs) > 1 and {file.format for file in graphs} not in ({"content"}, {"planetoid"}):
        raise InputError(
            f"Several graphs were found: {listed(file.name for file in graphs)}. Name one of them."
        )
    if not fixed:
        nodes, edges, notes = sort_tables(files, options)
        if not nodes or nodes[0].file is None:
            raise no_rows(files[0].name)
        return Source(nodes[0].file.stem, nodes, edges=edges, notes=notes)
    unread = [file.name for file in files if file not in fixed and file.format != "cites"]
    notes = [f"Not read: {listed(unread)}. {option('edges')} gives an edge table."] * bool(unread)
    if fixed[0].format == "planetoid":
        from nsl_nodenet.readers.planetoid import read_planetoid

        graph = read_planetoid(fixed, options.directed)
        return Source(graph.name, graph=lambda: graph, notes=notes)
    if fixed[0].format != "content":
        return Source(fixed[0].stem, graph=partial(npz.read_npz, fixed[0], options.directed), notes=notes)

    def documents(schema: Schema) -> Iterator[Graph]:
        for file in fixed:
            yield from content_documents(file, options.encoding, sum(spec.width for spec in schema.columns))

    return Source(
        " + ".join(file.stem for file in fixed),
        graph=partial(read_content, fixed, options.encoding),
        documents=documents,
        edges=edge_parts([file for file in files if file.format == "cites"], options),
        notes=notes,
        used=["encoding"],
    )


def _open_edges(edges: Any, options: ReadOptions, open_files: ExitStack) -> tuple[list[TablePart], Any]:
    """Tables of ids, or else an array over row numbers."""
    if hasattr(type(edges), "numpy"):  # a tensor
        edges = as_array(edges)
    if sparse.issparse(edges) or (isinstance(edges, np.ndarray) and edges.dtype.kind in "biuf"):
        return [], edges
    if networks.is_network(edges):
        return network_parts(*networks.network_tables(edges, "the NetworkX graph"))[1:], None
    if (paths := as_paths(edges)) is None:
        return held_edges(edges), None
    files = open_files.enter_context(input_files(paths))
    if len(files) == 1 and files[0].format in npz.ARRAY_FORMATS:
        return [], npz.read_array(files[0])
    return edge_parts(files, options), None


def held_edges(edges: Any) -> list[TablePart]:
    """Edges between ids that are already in memory."""
    return [TablePart("the edges", lambda clues: [memory_edge_table(edges, clues.is_node or bool)])]
