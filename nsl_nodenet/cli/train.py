"""`nsl-nodenet train`: fit a classifier on a graph and export it."""

import argparse
import json

from nsl_nodenet.cli.settings_arguments import add_settings_arguments, given_settings
from nsl_nodenet.cli.source_arguments import add_source_arguments, source_options
from nsl_nodenet.cli.split_arguments import add_split_arguments, split_keywords, split_options
from nsl_nodenet.garbage import collector_paused

WITHHELD = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_split_arguments(parser)
    add_settings_arguments(parser)
    parser.add_argument("--out", metavar="DIR", help="writes DIR/<version>/ (default: saved_models/<name>)")
    parser.add_argument(
        "--if-better",
        action="store_true",
        help=f"withhold a model that is clearly worse than the latest in DIR (exit status {WITHHELD})",
    )
    parser.add_argument("--continue-from", metavar="MODEL", help="start from an exported model")
    parser.add_argument(
        "--stream",
        action=argparse.BooleanOptionalAction,
        help="leave packed records on disk (default: if they do not fit in memory)",
    )
    parser.add_argument("--tensorboard", metavar="DIR", help="also write the loss curves for TensorBoard")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def run(args: argparse.Namespace) -> int:
    keywords = given_settings(args) | split_keywords(split_options(args)) | source_options(args)
    own = {name: vars(args)[name] for name in ("out", "if_better", "continue_from", "stream", "tensorboard")}

    with collector_paused():  # which saves a sixth of the time that pandas and scikit-learn take to load
        from nsl_nodenet.api.publishing import train

    done = train(args.source, **keywords, **own)
    if args.json:
        print(json.dumps(done.to_json()))
    elif done.model.is_chief:
        print(done)
    return WITHHELD if done.withheld else 0
