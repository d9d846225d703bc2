"""`nsl-nodenet similar`: suggest which known documents a new one would link to."""

import argparse
import itertools

from nsl_nodenet.cli.model_arguments import add_model_argument
from nsl_nodenet.cli.source_arguments import add_format_arguments, format_options
from nsl_nodenet.progress import log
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
    known = parser.add_argument_group("the known documents")
    known.add_argument(
        "--among", nargs="+", required=True, metavar="SOURCE", help="anything that train reads"
    )
    known.add_argument("--id", metavar="COL", help="their column of ids")
    known.add_argument(
        "--edges", action="append", metavar="FILE", help="their links, which help a great deal"
    )
    known.add_argument("--edge-source", metavar="COL", help="the column where an edge starts")
    known.add_argument("--edge-target", metavar="COL", help="the column where an edge ends")
    add_format_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.serving.card import open_model
    from nsl_nodenet.serving.predictions import check_top_k
    from nsl_nodenet.serving.similar import read_known, read_queries, suggestion_tables
    from nsl_nodenet.serving.writers import table_writer

    check_top_k(args.top_k)
    reading = {name: getattr(args, name) for name in ("id", "edges", "edge_source", "edge_target")}
    reading |= format_options(args)
    inputs = [*args.query, *args.among, *(args.edges or ())]
    with table_writer(args.out, inputs) as write:
        stored = open_model(args.model)
        queries = read_queries(args.query, stored.schema, **reading)
        first = next(queries)  # so that a bad file is reported before the wait for TensorFlow
        known = read_known(args.among, stored.schema, **reading)
        links = (
            f"{known.edge_count:,} edges" if known.edge_count else "no edges (--edges improves the choice)"
        )
        log.info(f"Choosing among {known.node_count:,} documents with {links}.")

        from nsl_nodenet.serving.loading import Model

        write(suggestion_tables(Model(stored), itertools.chain([first], queries), known, args.top_k))
