"""The flags that choose a split, shared by train, compare and pack."""

import argparse
from dataclasses import asdict
from typing import Any

from nsl_nodenet.split_options import SPLIT_METHODS, SplitOptions


def add_split_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("holding out labels")
    group.add_argument(
        "--split",
        choices=SPLIT_METHODS,
        help="random: stratified; time: the newest are the new documents; nsl: that of NSL's Cora example; "
        "public: the data set's own (default: that of packed records or --split-column, else time if the "
        "documents are dated, else random)",
    )
    for flag, meaning in (
        ("--test-size", "share held out, halved between in-graph and new nodes"),
        ("--validation-size", "share of the other labels that is used to choose settings"),
    ):
        group.add_argument(flag, type=float, metavar="F", help=f"{meaning} (default: %(default)s)")
    group.add_argument("--labelled", type=float, metavar="F", help="train as if only this share had labels")
    group.add_argument(
        "--seed", type=int, metavar="N", help="fixes every random choice (default: %(default)s)"
    )
    parser.set_defaults(**split_keywords(SplitOptions()))


def split_options(args: argparse.Namespace) -> SplitOptions:
    return SplitOptions(args.split, args.test_size, args.validation_size, args.labelled, args.seed)


def split_keywords(options: SplitOptions) -> dict[str, Any]:
    """As `NodeNet` and `compare` take them, and as the flags are named."""
    keywords = asdict(options)
    return {"split": keywords.pop("method")} | keywords
