"""MODEL and SOURCE, shared by the commands that use an exported model."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nsl_nodenet.cli.source_arguments import add_format_arguments, format_options

if TYPE_CHECKING:
    from nsl_nodenet.graph import Graph
    from nsl_nodenet.serving.loading import Model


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
    add_format_arguments(parser)


def open_model_and_source(args: argparse.Namespace, **reading: Any) -> tuple["Model", Iterator["Graph"]]:
    """A wrong or damaged MODEL or SOURCE is reported before the wait for TensorFlow."""
    from nsl_nodenet.serving.card import open_model
    from nsl_nodenet.serving.documents import open_documents

    stored = open_model(args.model)
    reading |= {"id": args.id, "classes": stored.classes} | format_options(args)
    chunks = open_documents(args.source, stored.schema, **reading)

    from nsl_nodenet.serving.loading import Model

    return Model(stored), chunks
