"""`nsl-nodenet build-graph`: link documents by similarity, in our form or in NSL's."""

import argparse

from nsl_nodenet.cli.source_arguments import add_source_arguments, source_options
from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log
from nsl_nodenet.similarity.options import DEFAULT_NEIGHBORS, EXACT_ROWS, NSL_THRESHOLD, LinkOptions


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
        "--exact", action="store_true", help=f"compare every pair even above {EXACT_ROWS:,} vectors"
    )
    parser.add_argument("--seed", "--random_seed", type=int, default=0, metavar="N", help="(default: 0)")
    nsl = parser.add_argument_group(f"NSL's form: no --out, and a threshold of {NSL_THRESHOLD} by default")
    nsl.add_argument("--id_feature_name", metavar="NAME", help="(default: id)")
    nsl.add_argument("--embedding_feature_name", metavar="NAME", help="(default: embedding)")
    nsl.add_argument("--lsh_splits", type=int, metavar="N", help="0 means --exact; others have no effect")
    nsl.add_argument("--lsh_rounds", type=int, metavar="N", help="has no effect: the search tunes itself")
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    in_nsl_form = args.out is None
    threshold = args.threshold
    if in_nsl_form and threshold is None and args.neighbors is None:
        threshold = NSL_THRESHOLD
    options = LinkOptions(args.neighbors, threshold, args.exact or args.lsh_splits == 0, args.seed)
    count = _run_nsl_form(args, options) if in_nsl_form else _run_our_form(args, options)
    log.info(f"Wrote {count:,} edges, each in both directions, to {args.out or args.source[-1]}")


def _run_nsl_form(args: argparse.Namespace, options: LinkOptions) -> int:
    from nsl_nodenet.records.reading import is_records
    from nsl_nodenet.similarity.nsl_form import build_nsl_graph
    from nsl_nodenet.storage import expand

    *files, out = args.source
    if not files or not any(map(is_records, expand(files))):
        raise InputError(
            "Say where the edges go, as in --out edges.tsv. Only NSL's form, with TFRecord files first "
            "and the TSV file last, needs no --out."
        )
    if args.text_model or args.columns or args.scaling != "none":
        raise InputError(
            "--text-model, --columns and --scaling need --out. NSL's form compares embeddings as they are."
        )
    return build_nsl_graph(files, out, options, **_feature_names(args))


def _feature_names(args: argparse.Namespace) -> dict[str, str]:
    """Those of NSL's two flags that were given."""
    names = ("id_feature_name", "embedding_feature_name")
    return {name: getattr(args, name) for name in names if getattr(args, name)}


def _run_our_form(args: argparse.Namespace, options: LinkOptions) -> int:
    from nsl_nodenet.api.edge_files import write_edges

    return write_edges(
        args.source,
        args.out,
        options,
        columns=args.columns and args.columns.split(","),
        scaling=args.scaling,
        text_model=args.text_model,
        feature_names=_feature_names(args),
        **source_options(args),
    )
