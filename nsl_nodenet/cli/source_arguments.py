"""SOURCE and the flags that say how to read it, shared by every command that takes one."""

import argparse
from dataclasses import fields
from typing import Any

from nsl_nodenet.errors import InputError


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds SOURCE, as the list `args.source`, and every flag about reading it."""
    parser.usage = parser.usage or "%(prog)s SOURCE [SOURCE ...] [options]"
    parser.add_argument(
        "source",
        nargs="+",
        metavar="SOURCE",
        help="files, a folder, packed records, or a data set: demo, demo-export, cora, citeseer, "
        "pubmed, planetoid-cora, planetoid-citeseer",
    )
    nodes = parser.add_argument_group("the node table (what is not given is inferred and reported)")
    nodes.add_argument("--id", metavar="COL", help="the column that edges refer to")
    nodes.add_argument("--label", metavar="COL", help="the column to predict; an empty cell is unlabelled")
    nodes.add_argument("--label-separator", metavar="SEP", help="between several labels in a cell, or none")
    nodes.add_argument(
        "--split-column", metavar="COL", help="train/validation/test/new, or dates to test on the newest"
    )
    nodes.add_argument(
        "--type",
        action="append",
        metavar="COL=TYPE",
        help="text, category, number, boolean, date, tokens or matrix (repeatable)",
    )
    nodes.add_argument(
        "--ignore",
        action="append",
        metavar="COL[,COL]",
        help="leave out columns, a parent such as biblio, or a pattern such as 'ids.*'",
    )
    edges = add_link_arguments(parser)
    edges.add_argument("--edge-weight", metavar="COL", help="the column of weights, or none")
    edges.add_argument("--directed", action="store_true", help="do not mirror the edges")
    add_format_arguments(parser)


def add_link_arguments(parser: argparse.ArgumentParser) -> Any:
    """The flags that give documents their links. Returns their group."""
    group = parser.add_argument_group("links: a column of references, or an edge table")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--links", metavar="COL", help="the column that lists each row's references")
    either.add_argument(
        "--no-links",
        dest="links",
        action="store_const",
        const=False,
        help="classify new documents by content alone; a model trained so holds no ids",
    )
    group.add_argument("--edges", action="append", metavar="FILE", help="a file, folder or glob (repeatable)")
    group.add_argument("--edge-source", metavar="COL", help="the column where an edge starts")
    group.add_argument("--edge-target", metavar="COL", help="the column where an edge ends")
    return group


def link_options(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_link_arguments`, as keywords for `read_documents`."""
    return {name: getattr(args, name) for name in ("links", "edges", "edge_source", "edge_target")}


def add_format_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that settle what a file leaves ambiguous."""
    group = parser.add_argument_group("how the files were saved (needed only if a message asks)")
    group.add_argument("--sheet", metavar="NAME", help="the workbook's sheet of nodes")
    group.add_argument("--encoding", metavar="NAME", help="such as utf-8, cp1252 or cp932")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2024")


def format_options(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_format_arguments`, as keywords for `read_documents`."""
    return {name: getattr(args, name) for name in ("sheet", "encoding", "decimal", "date_order")}


def source_options(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_source_arguments`, as keywords for `read_graph`."""
    from nsl_nodenet.readers.options import ReadOptions

    types = {}
    for given in args.type or ():
        column, equals, kind = given.rpartition("=")
        if not equals:
            raise InputError(f"--type {given}: expected COL=TYPE, such as zip=category.")
        types[column] = kind.lower()
    flags = {field.name: getattr(args, field.name, None) for field in fields(ReadOptions)}
    return flags | {"edges": args.edges, "types": types, "ignore": args.ignore or ()}
