"""`nsl-nodenet evaluate`: score an exported model on labelled documents."""

import argparse
import json

from nsl_nodenet.cli.model_arguments import add_model_arguments, load_model
from nsl_nodenet.cli.source_arguments import format_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--id", metavar="COL", help="the column of ids (default: the one used in training)")
    parser.add_argument(
        "--label", metavar="COL", help="the true classes (default: the column used in training)"
    )
    parser.add_argument("--label-separator", metavar="SEP", help="between several labels in a cell, or none")
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")


def run(args: argparse.Namespace) -> None:
    model = load_model(args)
    scores = model.evaluate(
        args.source,
        id=args.id,
        label=args.label,
        label_separator=args.label_separator,
        **format_options(args),
    )
    text = f"Accuracy {scores}\n\n{scores.class_table()}"
    print(json.dumps({"model": model.path} | scores.to_json()) if args.json else text)
