"""`nsl-nodenet pack`: a SOURCE into a folder, or NSL's four paths into one file."""

import argparse
from collections.abc import Callable

from nsl_nodenet.cli.source_arguments import add_source_arguments, source_options
from nsl_nodenet.cli.split_arguments import add_split_arguments, split_options
from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log
from nsl_nodenet.records.options import DEFAULT_MAX_NEIGHBORS, ENGINES, check_options

_SOURCE_FORM = "SOURCE --out DIR"
_NSL_FORM = "LABELED.tfr UNLABELED.tfr GRAPH.tsv OUT.tfr"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s {_SOURCE_FORM} [options]\n       %(prog)s {_NSL_FORM} [options]"
    parser.add_argument("--out", metavar="DIR", help="the folder to write; an earlier pack there is replaced")
    parser.add_argument(
        "--max_nbrs",
        "--max-neighbors",
        type=int,
        metavar="K",
        help=f"neighbours copied into a record (default: {DEFAULT_MAX_NEIGHBORS}, or all with four paths)",
    )
    parser.add_argument("--gzip", action="store_true", help="compress the records")
    parser.add_argument("--engine", choices=ENGINES, default="local", help="who joins (default: %(default)s)")
    parser.add_argument(
        "--beam-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a pipeline option, such as runner=DataflowRunner (repeatable)",
    )
    _add_nsl_form_arguments(parser)
    _add_source_form_arguments(parser)


def _add_source_form_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_split_arguments(parser)


def _add_nsl_form_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("with four paths, as nsl.tools.pack_nbrs takes (UNLABELED may be '')")
    flag = "add_undirected_edges"
    group.add_argument(f"--{flag}", action="store_true", help="mirror every edge")
    group.add_argument("--id_feature_name", default="id", metavar="N", help="(default: %(default)s)")
    group.add_argument("--shards", type=int, metavar="N", help="write N files named OUT.tfr-00000-of-0000N")
    # NSL's flags are Abseil's, so existing scripts spell a boolean in these ways too.
    on = [f"--{flag}={word}" for word in ("true", "True", "1")]
    off = [f"--no{flag}", *(f"--{flag}={word}" for word in ("false", "False", "0"))]
    group.add_argument(*on, dest=flag, action="store_true", help=argparse.SUPPRESS)
    group.add_argument(*off, dest=flag, action="store_false", default=False, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> None:
    beam_options = [f"--{option.removeprefix('--')}" for option in args.beam_option]
    check_options(args.max_nbrs, args.engine, beam_options)
    if args.out is not None:
        _refuse_flags(args, _add_nsl_form_arguments, _NSL_FORM)
        _pack_source(args, beam_options)
    elif len(args.source) == 4:
        _refuse_flags(args, _add_source_form_arguments, _SOURCE_FORM)
        _pack_examples(args, beam_options)
    elif len(args.source) == 1:
        raise InputError("Say which folder the records go to, as in --out data/packed.")
    else:
        raise InputError(f"Give either {_SOURCE_FORM}, or the four paths {_NSL_FORM}. Put globs in quotes.")


def _refuse_flags(
    args: argparse.Namespace, add: Callable[[argparse.ArgumentParser], None], form: str
) -> None:
    """A flag of the other form would be ignored, and its user misled."""
    other = argparse.ArgumentParser()
    add(other)
    for name, default in vars(other.parse_known_args(["SOURCE"])[0]).items():
        if name != "source" and getattr(args, name) != default:
            flag = name if form == _NSL_FORM else name.replace("_", "-")
            raise InputError(f"--{flag} applies only to the form {form}. Leave it out, or see --help.")


def _pack_source(args: argparse.Namespace, beam_options: list[str]) -> None:
    from nsl_nodenet.readers import read_graph
    from nsl_nodenet.records.packing import check_destination, pack

    options = split_options(args)
    check_destination(args.out, args.source, args.edges)
    manifest = pack(
        read_graph(args.source, **source_options(args)),
        options,
        args.out,
        max_neighbors=DEFAULT_MAX_NEIGHBORS if args.max_nbrs is None else args.max_nbrs,
        engine=args.engine,
        compress=args.gzip,
        seed=args.seed,
        beam_options=beam_options,
    )
    counts = ", ".join(f"{sum(shards.values()):,} {group}" for group, shards in manifest.shards.items())
    labelled = manifest.role_counts["train"]
    log.info(
        f"Packed records: {counts}. Of the train records, {labelled:,} have labels; "
        "the rest are unlabelled nodes, and in-graph held-out ones without their labels."
    )
    print(args.out)


def _pack_examples(args: argparse.Namespace, beam_options: list[str]) -> None:
    from nsl_nodenet.records.example_packing import pack_nbrs

    labeled, unlabeled, graph, out = args.source
    written = pack_nbrs(
        labeled,
        unlabeled,
        graph,
        out,
        args.add_undirected_edges,
        args.max_nbrs,
        args.id_feature_name,
        engine=args.engine,
        shards=args.shards,
        compress=args.gzip,
        beam_options=beam_options,
    )
    print(*written, sep="\n")
