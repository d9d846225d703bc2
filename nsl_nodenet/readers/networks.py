"""NetworkX graphs, the file formats that NetworkX reads, and adjacency lists, as tables."""

import warnings
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.frames import is_from
from nsl_nodenet.readers.tables.cells import cells_of, spelled
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.text import text_encoding, text_lines

# On a damaged file, NetworkX's parsers raise whatever they happen to run into.
_DAMAGE = (SyntaxError, ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError)


def is_network(source: Any) -> bool:
    """A whole graph, rather than a view of its nodes or edges."""
    return is_from(source, "networkx") and hasattr(source, "edges")


def read_network(file: InputFile, encoding: str | None) -> Any:
    import networkx as nx

    with reading(file.name, nx.NetworkXError, *_DAMAGE), warnings.catch_warnings(action="ignore"):
        if file.format in ("graphml", "gexf"):
            with file.path.open("rb") as stream:
                network = nx.read_graphml(stream) if file.format == "graphml" else nx.read_gexf(stream)
        else:
            text = file.path.read_text(text_encoding(file, encoding)[0])
            if file.format == "pajek":
                lines = [line.strip() for line in text.splitlines() if line.strip() and line[0] != "%"]
                network = nx.parse_pajek(lines)
            else:
                network = nx.parse_gml(text, label=None)
    for node, attributes in network.nodes(data=True):
        for key, default in network.graph.get("node_default", {}).items():
            attributes.setdefault(key, default)
        # Drop how a node is drawn, and a label that only repeats its id.
        attributes.pop({"gexf": "viz", "gml": "graphics"}.get(file.format), None)
        if file.format == "pajek":
            attributes.clear()
        elif file.format == "gexf" and attributes.get("label") == node:
            del attributes["label"]
    labels = dict(network.nodes(data="label"))
    names = {label for label in labels.values() if isinstance(label, str)}
    if file.format == "gml" and len(names) == len(labels):
        # GML's own ids are mere positions; the nodes' names are in `label`.
        network = nx.relabel_nodes(network, labels)
        for _, attributes in network.nodes(data=True):
            del attributes["label"]
    return network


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


def neighbour_table(neighbours: Any, is_node: Callable[[str], bool], name: str) -> Table | None:
    """The edges in a dict of each node's neighbours, or None if the dict is something else."""
    if not isinstance(neighbours, Mapping):
        return None
    keys = list(islice(neighbours, 4))
    if 2 * sum(is_node(spelled(key)) for key in keys) < max(len(keys), 1):
        return None
    if not all(hasattr(others, "__len__") and not isinstance(others, str) for others in neighbours.values()):
        return None
    return _lists_table([[node, *others] for node, others in neighbours.items()], name)


def adjacency_list(file: InputFile, encoding: str | None, is_node: Callable[[str], bool]) -> Table | None:
    """The edges of a file whose lines are a node and then its neighbours, or None for a plain edge list."""
    with reading(file.name):
        lines = text_lines(file, text_encoding(file, encoding)[0])
        rows = (line.replace(",", " ").split() for line in lines if line.strip() and line[0] not in "#%")
        head = list(islice(rows, 200))
        widths = set(map(len, head))
        # An edge list repeats its sources, and its rows differ in length by a weight at most.
        if file.suffix != ".adjlist" and (
            len(widths) < 2
            or widths == {2, 3}
            or len({row[0] for row in head if row}) < len(head)
            or not all(map(is_node, (head[0][0], head[-1][0])))
        ):
            return None
        return _lists_table([*head, *filter(None, rows)], file.name)


def _lists_table(rows: list[list[Any]], name: str) -> Table:
    sources = [row[0] for row in rows for _ in range(len(row) - 1)]
    targets = [node for row in rows for node in row[1:]]
    return Table.of({"source": cells_of(sources), "target": cells_of(targets)}, name)
