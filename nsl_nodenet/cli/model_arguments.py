"""MODEL and SOURCE, shared by the commands that use an exported model."""

import argparse
from typing import Any

from nsl_nodenet.cli.source_arguments import add_format_arguments, format_options


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a version folder, or the folder above for its newest")


def add_model_and_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL SOURCE [SOURCE ...] [options]"
    add_model_argument(parser)
    parser.add_argument(
        "source",
        nargs="+",
        metavar="SOURCE",
        help="files, a folder, packed records or a data set's name, with the columns of the training data",
    )
    parser.add_argument("--id", metavar="COL", help="the column of ids (default: the one used in training)")
    parser.add_argument(
        "--edges", metavar="FILE", help="a table of the documents' links, in either direction"
    )
    links = parser.add_mutually_exclusive_group()
    links.add_argument(
        "--links", metavar="COL", help="the column of references (default: the one used in training)"
    )
    links.add_argument(
        "--no-links", dest="links", action="store_const", const=False, help="leave a new document's links out"
    )
    add_format_arguments(parser)


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"id": args.id, "edges": args.edges, "links": args.links} | format_options(args)
