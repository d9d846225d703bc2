"""`nsl-nodenet evaluate`: score an exported model on labelled documents."""

import argparse
import json

from nsl_nodenet.cli.model_arguments import add_model_and_source_arguments, open_model_and_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_source_arguments(parser)
    parser.add_argument(
        "--label", metavar="COL", help="the true classes (default: the column used in training)"
    )
    parser.add_argument("--label-separator", metavar="SEP", help="between several labels in a cell, or none")
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.serving.evaluation import evaluate

    labelling = {"labels": True, "label": args.label, "label_separator": args.label_separator}
    model, chunks = open_model_and_source(args, **labelling)
    scores = evaluate(chunks, model.probabilities, model.classes, model.multi)
    text = f"Accuracy {scores}\n\n{scores.class_table()}"
    print(json.dumps({"model": model.path} | scores.to_json()) if args.json else text)
