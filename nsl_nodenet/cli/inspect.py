"""`nsl-nodenet inspect`: checks a graph before training, without TensorFlow."""

import argparse
import json

from nsl_nodenet.cli.source_arguments import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the findings as one JSON object")


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.graph.diagnostics import diagnose
    from nsl_nodenet.readers.graphs import read_quietly

    diagnosis = diagnose(read_quietly(args.source, **source_options(args)))
    print(json.dumps(diagnosis.to_json()) if args.json else diagnosis)
