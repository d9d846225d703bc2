"""`nsl-nodenet similar`: suggest which known documents a new one would link to."""

import argparse

from nsl_nodenet.cli.model_arguments import add_model_argument
from nsl_nodenet.cli.source_arguments import add_format_arguments, format_options
from nsl_nodenet.similarity.options import DEFAULT_NEIGHBORS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL QUERY [QUERY ...] --among SOURCE [SOURCE ...] [options]"
    add_model_argument(parser)
    parser.add_argument(
        "query",
        nargs="+",
        metavar="QUERY",
        help="files of new documents or, for a model of text, quoted text",
    )
    parser.add_argument(
        "--top-k",
        "-k",
        type=int,
        default=DEFAULT_NEIGHBORS,
        metavar="K",
        help="per query (default: %(default)s)",
    )
    parser.add_argument(
        "--out", default="-", metavar="FILE", help=".csv, .tsv, .parquet or .jsonl (default: CSV on stdout)"
    )
    parser.add_argument(
        "--text-model",
        metavar="NAME",
        help="a sentence encoder to compare texts by (default: the model's own)",
    )
    known = parser.add_argument_group("the known documents")
    known.add_argument(
        "--among", nargs="+", required=True, metavar="SOURCE", help="anything that train reads"
    )
    known.add_argument("--id", metavar="COL", help="their column of ids")
    known.add_argument(
        "--edges", action="append", metavar="FILE", help="their links, which help a great deal"
    )
    known.add_argument("--links", metavar="COL", help="or their column of references (default: found)")
    known.add_argument("--edge-source", metavar="COL", help="the column where an edge starts")
    known.add_argument("--edge-target", metavar="COL", help="the column where an edge ends")
    add_format_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.serving.similar import write_similar

    names = ("top_k", "text_model", "id", "edges", "links", "edge_source", "edge_target")
    options = {name: getattr(args, name) for name in names} | format_options(args)
    write_similar(args.model, args.query, args.among, args.out, **options)
