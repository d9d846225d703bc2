"""MODEL and SOURCE, shared by the commands that use an exported model."""

import argparse
from typing import TYPE_CHECKING

from nsl_nodenet.cli.source_arguments import add_format_arguments

if TYPE_CHECKING:
    from nsl_nodenet.serving.loading import Model


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a version folder, or the folder above for its newest")
    parser.add_argument(
        "source",
        nargs="+",
        metavar="SOURCE",
        help="files, a folder, packed records or a data set's name, with the columns of the training data",
    )
    add_format_arguments(parser)


def load_model(args: argparse.Namespace) -> "Model":
    """A wrong or damaged MODEL is reported before the wait for TensorFlow."""
    from nsl_nodenet.serving.card import open_model

    stored = open_model(args.model)

    from nsl_nodenet.serving.loading import Model

    return Model(stored)
