"""`nsl-nodenet evaluate`: score an exported model on labelled documents."""

import argparse
import json

from nsl_nodenet.cli.model_arguments import add_model_and_source_arguments, reading_options, source_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_source_arguments(parser)
    parser.add_argument(
        "--label", metavar="COL", help="the true classes (default: the column used in training)"
    )
    parser.add_argument("--label-separator", metavar="SEP", help="between several labels in a cell, or none")
    parser.add_argument(
        "--against", metavar="MODEL", help="compare with this model, on documents that neither has learnt"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.serving.loading import load

    model = load(args.model)
    labelling = {"label": args.label, "label_separator": args.label_separator}
    result = model.evaluate(source_of(args), against=args.against, **labelling, **reading_options(args))
    if args.json:
        print(json.dumps({"model": model.path} | result.to_json()))
    elif args.against:
        print(result)
    else:
        print(f"{'' if model.multi else 'Accuracy '}{result}\n\n{result.class_table()}")
