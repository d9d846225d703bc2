"""Reading a source whole, as the Graph to train on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nsl_nodenet.errors import option
from nsl_nodenet.graph import Graph, Labels
from nsl_nodenet.graph.arrow import from_strings
from nsl_nodenet.progress import log
from nsl_nodenet.readers.files import as_paths
from nsl_nodenet.readers.matrices import with_array_edges
from nsl_nodenet.readers.options import ReadOptions, refuse_unused
from nsl_nodenet.readers.sources import Source, held_edges, open_source
from nsl_nodenet.readers.tables.cells import chunked
from nsl_nodenet.readers.tables.edges import read_edges, with_edge_rows
from nsl_nodenet.readers.tables.headers import HeaderClues
from nsl_nodenet.readers.tables.labels import array_labels
from nsl_nodenet.readers.tables.nodes import table_graph


def read_graph(source: Any, edges: Any = None, *, label: Any = None, **settings: Any) -> Graph:
    """Reads nodes, labels and edges. What was guessed or left out is logged, and kept in `Graph.notes`.

        graph = read_graph("works.jsonl", label="primary_topic.field.display_name")
        graph = read_graph("papers.csv", "citations.csv", label="topic")
        graph = read_graph(features, adjacency, label=classes)

    Args:
        source: A data set's name; paths, globs or a folder; packed records; a DataFrame, a list of
            dicts, a NumPy or SciPy matrix, a NetworkX graph, a PyG `Data` object or a Graph.
        edges: Files, a DataFrame, pairs of ids, a dict of neighbours or an adjacency matrix. They replace
            the source's own.
        label: A column's name, or one label per node (None or -1 is unlabelled).
        settings: The other fields of `ReadOptions`, such as `id`, `links`, `directed` and `split_column`.
    """
    graph = read_quietly(source, edges, label=label, **settings)
    told = source.notes if isinstance(source, Graph) else ()
    notes = [note for note in graph.notes if note not in told]
    if notes or as_paths(source):
        log.info(f"{graph!r} ({graph.edge_counts})" if graph.edge_counts.rows else repr(graph))
    for note in notes:
        log.info(f"  {note}")
    return graph


def read_quietly(source: Any, edges: Any = None, **settings: Any) -> Graph:
    """`read_graph` for a caller that shows the notes itself."""
    options = ReadOptions(**settings)
    with open_source(source, edges, options) as opened:
        notes = list(opened.notes)
        undirected = bool(opened.edges) and all(part.undirected for part in opened.edges)
        if undirected and options.directed:
            options = replace(options, directed=False)
            notes.append(f"The network has no direction, so {option('directed', True)} cannot apply.")
        graph = (
            _from_graph(opened.graph(), opened, options) if opened.graph else _from_tables(opened, options)
        )
    graph = replace(graph, citations=None) if undirected else graph
    notes += graph.notes
    path = Path((as_paths(source) or [""])[0])
    if path.suffix == ".content" and not graph.edge_counts.rows and path.with_suffix(".cites").is_file():
        notes.append(
            f"No edges were given. Add {option('edges', str(path.with_suffix('.cites')))} to use those."
        )
    unchanged = tuple(notes) == graph.notes and (isinstance(source, Graph) or graph.name == opened.name)
    return graph if unchanged else replace(graph, name=opened.name, notes=tuple(notes))


def _from_tables(opened: Source, options: ReadOptions) -> Graph:
    named = filter(None, (options.id, options.label_column, *options.types))
    clues = HeaderClues((*named, "id", "label"))
    if (array := opened.edge_array) is None:
        # No variable here holds the table, so that its columns can be freed once they are read.
        return table_graph(opened.node_table(options, clues), opened.edges, options, opened.name)
    table = opened.node_table(options, clues)
    if isinstance(array, np.ndarray) and array.shape != (len(table), len(table)):
        # Beside a table, pairs are ids rather than row numbers.
        return table_graph(table, held_edges(array), options, opened.name)
    return with_array_edges(table_graph(table, (), options, opened.name), array, options.directed, "edges")


def _from_graph(graph: Graph, opened: Source, options: ReadOptions) -> Graph:
    """A source that fixes its own ids and features can still be given other labels and edges."""
    parts, array = opened.edges, opened.edge_array
    if options.label_column == "none":
        graph = replace(graph, labels=Labels.unknown(graph.node_count), label_column=None)
    refuse_unused(options, graph, opened.used, edges=bool(parts) or array is not None)
    if options.label_values is not None:
        graph = replace(graph, labels=array_labels(options.label_values, graph.node_count, "label"))
    if array is not None:
        graph = with_array_edges(graph, array, options.directed, "edges")
        is_pairs = isinstance(array, np.ndarray) and array.shape != (graph.node_count,) * 2 and array.size
        # Pairs that never name row 0 may count from 1, which reading them as ids finds out.
        if is_pairs and array.min() >= 1 and graph.id_column is None and graph.ids[0] == "0":
            parts = held_edges(array if array.shape[1] == 2 else array.T)
    if not parts:
        return graph
    ids = chunked(from_strings(graph.ids))
    return with_edge_rows(graph, ids, read_edges(parts, ids, options), options.directed)
