"""`nsl-nodenet evaluate`: score an exported model on labelled documents."""

import argparse
import json
from typing import TYPE_CHECKING

from nsl_nodenet.cli.model_arguments import add_model_arguments, load_model
from nsl_nodenet.cli.source_arguments import format_options

if TYPE_CHECKING:
    from nsl_nodenet.metrics import Scores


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
    print(json.dumps({"model": model.path} | scores.to_json()) if args.json else _describe(scores))


def _describe(scores: "Scores") -> str:
    width = max(len("class"), *(len(row.name) for row in scores.per_class))
    lines = [f"Accuracy {scores}", "", f"{'class':<{width}}  precision  recall     F1     nodes"]
    lines += [
        f"{row.name:<{width}}  {row.precision:9.3f}  {row.recall:6.3f}  {row.f1:5.3f}  {row.support:8,}"
        for row in scores.per_class
    ]
    return "\n".join(lines)
