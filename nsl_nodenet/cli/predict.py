"""`nsl-nodenet predict`: classify documents with an exported model."""

import argparse

from nsl_nodenet.cli.model_arguments import add_model_and_source_arguments, reading_options, source_of
from nsl_nodenet.progress import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_source_arguments(parser)
    parser.add_argument(
        "--out",
        default="-",
        metavar="FILE",
        help=".csv, .tsv, .parquet or .jsonl, with id, label, confidence and a probability per class "
        "(default: CSV on stdout)",
    )
    parser.add_argument("--top-k", type=int, metavar="K", help="give the K likeliest classes instead of all")
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.0,
        metavar="P",
        help="give no label below this probability; with several labels each, use it as the cut-off",
    )
    parser.add_argument(
        "--precision",
        type=float,
        metavar="P",
        help="label only the documents of which this share should be right, such as 0.95",
    )
    parser.add_argument("--embeddings", action="store_true", help="add each document's latent vector")
    parser.add_argument(
        "--explain", action="store_true", help="add the words and references behind each label"
    )


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.serving.loading import load

    model = load(args.model)
    chosen = {name: vars(args)[name] for name in ("top_k", "threshold", "precision", "embeddings", "explain")}
    count = model.write_predictions(source_of(args), args.out, **chosen, **reading_options(args))
    log.info(f"Classified {count:,} documents with {model.path}" + (f": {args.out}" * (args.out != "-")))
