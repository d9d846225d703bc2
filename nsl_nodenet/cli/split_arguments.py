"""The flags that choose a split, shared by train, compare and pack."""

import argparse
from dataclasses import asdict
from typing import Any

from nsl_nodenet.split_options import SPLIT_METHODS, SplitOptions


def add_split_arguments(parser: argparse.ArgumentParser) -> None:
    defaults = SplitOptions()
    group = parser.add_argument_group("holding out labels")
    group.add_argument(
        "--split",
        choices=SPLIT_METHODS,
        help="random: stratified; time: the newest are the new documents; nsl: that of NSL's Cora example; "
        "public: the data set's own (default: that of packed records or --split-column, else time if the "
        "documents are dated, else random)",
    )
    group.add_argument(
        "--test-size",
        type=float,
        default=defaults.test_size,
        metavar="F",
        help="share held out, halved between in-graph and new nodes (default: %(default)s)",
    )
    group.add_argument(
        "--validation-size",
        type=float,
        default=defaults.validation_size,
        metavar="F",
        help="share of the other labels that selects settings (default: %(default)s)",
    )
    group.add_argument("--labelled", type=float, metavar="F", help="train as if only this share had labels")
    group.add_argument(
        "--seed",
        type=int,
        default=defaults.seed,
        metavar="N",
        help="fixes every random choice (default: %(default)s)",
    )


def split_options(args: argparse.Namespace) -> SplitOptions:
    return SplitOptions(args.split, args.test_size, args.validation_size, args.labelled, args.seed)


def split_keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The same, checked, as keywords for `NodeNet` and `compare`."""
    keywords = asdict(split_options(args))
    return {"split": keywords.pop("method")} | keywords
