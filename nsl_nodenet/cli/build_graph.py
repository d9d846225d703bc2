"""`nsl-nodenet build-graph`: link documents by similarity, in our form or in NSL's."""

import argparse
from dataclasses import replace
from typing import Any

from nsl_nodenet.cli.source_arguments import add_source_arguments, source_options
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.progress import log
from nsl_nodenet.similarity.options import DEFAULT_NEIGHBORS, EXACT_ROWS, NSL_THRESHOLD, LinkOptions
from nsl_nodenet.storage import expand

_FEATURE_FLAGS = ("id_feature_name", "embedding_feature_name")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s SOURCE --out FILE [options]\n       %(prog)s EMBEDDINGS.tfr ... OUT.tsv [options]"
    )
    parser.add_argument(
        "--out", metavar="FILE", help="the edges: .tsv as NSL writes it, .csv, .parquet or .jsonl"
    )
    parser.add_argument(
        "--neighbors",
        "-k",
        type=int,
        metavar="K",
        help=f"link each document to its K most similar (default: {DEFAULT_NEIGHBORS}, or all that reach "
        "a threshold)",
    )
    parser.add_argument(
        "--threshold", "--similarity_threshold", type=float, metavar="F", help="the least cosine of an edge"
    )
    parser.add_argument(
        "--columns",
        metavar="COL[,COL]",
        help="what to compare (default: texts and vectors, else all features)",
    )
    parser.add_argument(
        "--scaling",
        default="none",
        metavar="NAME",
        help="for a matrix: none, tfidf (for word counts), modified-tfidf or standard (default: %(default)s)",
    )
    parser.add_argument("--text-model", metavar="NAME", help="a sentence encoder to compare texts by as well")
    parser.add_argument(
        "--exact", action="store_true", help=f"compare every pair even above {EXACT_ROWS:,} rows"
    )
    parser.add_argument("--seed", "--random_seed", type=int, default=0, metavar="N", help="(default: 0)")
    nsl = parser.add_argument_group(f"NSL's form: no --out, and a threshold of {NSL_THRESHOLD} by default")
    nsl.add_argument("--id_feature_name", metavar="NAME", help="(default: id)")
    nsl.add_argument("--embedding_feature_name", metavar="NAME", help="(default: embedding)")
    nsl.add_argument("--lsh_splits", type=int, metavar="N", help="0 means --exact; others have no effect")
    nsl.add_argument("--lsh_rounds", type=int, metavar="N", help="has no effect: the search tunes itself")
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.api.edge_files import write_edges
    from nsl_nodenet.records.reading import is_records
    from nsl_nodenet.similarity.nsl_form import build_nsl_graph

    names = {name: getattr(args, name) for name in _FEATURE_FLAGS if getattr(args, name)}
    columns = args.columns and args.columns.split(",")
    content = {"columns": columns, "scaling": args.scaling, "text_model": args.text_model}
    reading = source_options(args)
    options = LinkOptions(args.neighbors, args.threshold, args.exact or args.lsh_splits == 0, args.seed)
    if args.out is not None:
        out = args.out
        _refuse(reading if names else {})
        count = write_edges(args.source, out, options, feature_names=names, **content, **reading)
    else:
        *files, out = args.source
        if not any(map(is_records, expand(files))):
            raise InputError(
                "Say where the edges go, as in --out edges.tsv. Only NSL's form, with TFRecord files first "
                "and the TSV file last, needs no --out."
            )
        _refuse(content | reading)
        if args.neighbors is None and args.threshold is None:
            options = replace(options, threshold=NSL_THRESHOLD)
        count = build_nsl_graph(files, out, options, **names)
    log.info(f"Wrote {count:,} edges, each in both directions, to {out}")


def _refuse(flags: dict[str, Any]) -> None:
    for name, value in flags.items():
        if value and value != "none":
            raise InputError(
                f"{option(name)} does not apply to NSL's form, which compares embeddings as they are. "
                f"Leave it out, or give --out and neither --{' nor --'.join(_FEATURE_FLAGS)}."
            )
