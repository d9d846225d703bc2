"""`nsl-nodenet predict`: classify documents with an exported model."""

import argparse

from nsl_nodenet.cli.model_arguments import add_model_and_source_arguments, open_model_and_source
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
        help="leave the label empty below this confidence",
    )
    parser.add_argument("--embeddings", action="store_true", help="add each document's latent vector")
    parser.add_argument("--explain", action="store_true", help="add the words or columns behind each label")


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.serving.predictions import PredictOptions
    from nsl_nodenet.serving.writers import table_writer

    options = PredictOptions(args.top_k, args.threshold, args.embeddings, args.explain)
    with table_writer(args.out, args.source) as write:
        model, chunks = open_model_and_source(args)
        count = write(model.tables(chunks, options))
    log.info(f"Classified {count:,} documents with {model.path}" + (f": {args.out}" * (args.out != "-")))
