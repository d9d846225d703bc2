"""MODEL and SOURCE, shared by the commands that use an exported model."""

import argparse
from pathlib import Path
from typing import Any

from nsl_nodenet.cli.source_arguments import (
    add_format_arguments,
    add_link_arguments,
    format_options,
    link_options,
)
from nsl_nodenet.storage import is_remote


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
    add_link_arguments(parser)
    add_format_arguments(parser)


def source_of(args: argparse.Namespace) -> str | list[str | Path]:
    """Never a list of plain strings, which a model of one text column would take for documents."""
    if len(args.source) == 1:
        return str(args.source[0])
    return [each if is_remote(each) else Path(each) for each in args.source]


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"id": args.id} | link_options(args) | format_options(args)
