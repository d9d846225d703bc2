"""NetworkX graphs, the file formats that NetworkX reads, and adjacency lists, as tables."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.frames import is_from, neighbour_table
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.text import text_encoding, text_lines

# On a damaged file, NetworkX's parsers raise whatever they happen to run into.
_DAMAGE = (SyntaxError, ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError)


def is_network(source: Any) -> bool:
    """A whole graph, rather than a view of its nodes or edges."""
    return is_from(source, "networkx") and hasattr(source, "edges")


def read_network(file: InputFile, encoding: str | None) -> tuple[Table, Table, bool]:
    """The `network_tables` of a file."""
    import networkx as nx

    notes: tuple[str, ...] = ()
    with reading(file.name, nx.NetworkXError, *_DAMAGE), warnings.catch_warnings(action="ignore"):
        if file.format in ("graphml", "gexf"):
            with file.path.open("rb") as stream:
                network = nx.read_graphml(stream) if file.format == "graphml" else nx.read_gexf(stream)
        else:
            encoding, notes = text_encoding(file, encoding)
            text = file.path.read_text(encoding)
            if file.format == "pajek":
                lines = [line.strip() for line in text.splitlines() if line.strip() and line[0] != "%"]
                network = nx.parse_pajek(lines)
            else:
                network = nx.parse_gml(text, label=None)
    labels = dict(network.nodes(data="label"))
    # GML's own ids are mere positions; the nodes' names are in `label`.
    if file.format == "gml" and len({one for one in labels.values() if isinstance(one, str)}) == len(labels):
        network = nx.relabel_nodes(network, labels)
    for node, attributes in network.nodes(data=True):
        attributes |= network.graph.get("node_default", {}) | attributes
        # Drop how a node is drawn, and a label that only repeats its id.
        attributes.pop({"gexf": "viz", "gml": "graphics"}.get(file.format), None)
        if file.format == "pajek":
            attributes.clear()
        elif file.format != "graphml" and isinstance(node, str) and attributes.get("label") == node:
            del attributes["label"]
    nodes, edges, directed = network_tables(network, file.name)
    return replace(nodes, notes=notes), edges, directed


def network_tables(network: Any, name: str) -> tuple[Table, Table, bool]:
    """The nodes, the edges, and whether those are directed.

    The nodes themselves are in column `id`. An attribute of that name becomes `id attribute`.
    """
    if not len(network):
        raise InputError(f"{name} has no nodes. Check how it was exported.")
    nodes = [_record(data, id=node) for node, data in network.nodes(data=True)]
    edges = [_record(data, source=one, target=other) for one, other, data in network.edges(data=True)]
    return (
        Table.from_records(nodes, name),
        Table.from_records(edges, f"the edges of {name}"),
        network.is_directed(),
    )


def _record(attributes: dict[Any, Any], **nodes: Any) -> dict[str, Any]:
    renamed = {f"{key} attribute" if key in nodes else key: value for key, value in attributes.items()}
    return {key: str(node) for key, node in nodes.items()} | renamed


def adjacency_list(file: InputFile, encoding: str | None, is_node: Callable[[str], bool]) -> Table | None:
    """The edges of a file whose lines are a node and then its neighbours, or None for a plain edge list."""
    with reading(file.name):
        encoding, notes = text_encoding(file, encoding)
        lines = text_lines(file, encoding)
        rows = (row for line in lines if line[0] not in "#%" and (row := line.replace(",", " ").split()))
        head = list(islice(rows, 200))
        widths = set(map(len, head))
        # An edge list repeats its sources, and its rows differ in length by a weight at most.
        if file.suffix != ".adjlist" and (
            len(widths) < 2
            or widths == {2, 3}
            or len({row[0] for row in head}) < len(head)
            or not all(map(is_node, (head[0][0], head[-1][0])))
        ):
            return None
        return replace(neighbour_table([*head, *rows], file.name), notes=notes)
