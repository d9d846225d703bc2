"""NetworkX graphs and GraphML files, as a node table and an edge table."""

import warnings
from typing import Any
from xml.etree.ElementTree import ParseError

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.frames import is_from
from nsl_nodenet.readers.tables.table import Table


def is_network(source: Any) -> bool:
    """A whole graph, rather than a view of its nodes or edges."""
    return is_from(source, "networkx") and hasattr(source, "edges")


def read_graphml(file: InputFile) -> Any:
    import networkx as nx

    damage = (nx.NetworkXError, ParseError, ValueError, KeyError)
    with (
        reading(file.name, *damage),
        warnings.catch_warnings(action="ignore"),
        file.path.open("rb") as stream,
    ):
        network = nx.read_graphml(stream)
    for _, attributes in network.nodes(data=True):
        for key, default in network.graph.get("node_default", {}).items():
            attributes.setdefault(key, default)
    return network


def node_table(network: Any, name: str) -> Table:
    """The nodes themselves are in column `id`. An attribute of that name becomes `id attribute`."""
    if not len(network):
        raise InputError(f"{name} has no nodes. Check how it was exported.")
    return Table.from_records([_record(data, id=node) for node, data in network.nodes(data=True)], name)


def edge_tables(network: Any, name: str) -> list[Table]:
    records = [_record(data, source=one, target=other) for one, other, data in network.edges(data=True)]
    return [Table.from_records(records, f"the edges of {name}")] if records else []


def _record(attributes: dict[Any, Any], **nodes: Any) -> dict[str, Any]:
    renamed = {f"{key} attribute" if key in nodes else key: value for key, value in attributes.items()}
    return {key: str(node) for key, node in nodes.items()} | renamed
