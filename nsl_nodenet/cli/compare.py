"""`nsl-nodenet compare`: find out whether the graph helps."""

import argparse
import json

from nsl_nodenet.api.methods import METHODS
from nsl_nodenet.cli.source_arguments import add_source_arguments, source_options
from nsl_nodenet.cli.split_arguments import add_split_arguments, split_keywords, split_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_split_arguments(parser)
    parser.add_argument(
        "--seeds", type=int, default=3, metavar="N", help="splits to try (default: %(default)s)"
    )
    parser.add_argument(
        "--methods", default=",".join(METHODS), metavar="A,B", help=f"of {', '.join(METHODS)}"
    )
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")


def run(args: argparse.Namespace) -> None:
    keywords = split_keywords(split_options(args)) | source_options(args)

    from nsl_nodenet.api.comparison import compare

    comparison = compare(args.source, methods=args.methods, seeds=args.seeds, **keywords)
    print(json.dumps(comparison.to_json()) if args.json else comparison)
