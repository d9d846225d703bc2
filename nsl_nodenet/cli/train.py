"""`nsl-nodenet train`: fit a classifier on a graph and export it."""

import argparse
import json
import re
import shlex
from pathlib import Path
from typing import Any

from nsl_nodenet.cli.settings_arguments import add_settings_arguments, given_settings
from nsl_nodenet.cli.source_arguments import add_source_arguments, read_source, source_options
from nsl_nodenet.cli.split_arguments import add_split_arguments, split_keywords

CHECKPOINT_FILE = ".checkpoint-{seed}.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_split_arguments(parser)
    add_settings_arguments(parser)
    parser.add_argument("--out", metavar="DIR", help="writes DIR/<version>/ (default: saved_models/<name>)")
    parser.add_argument("--continue-from", metavar="MODEL", help="start from an exported model")
    parser.add_argument(
        "--stream",
        action=argparse.BooleanOptionalAction,
        help="leave packed records on disk (default: if they do not fit in memory)",
    )
    parser.add_argument("--tensorboard", metavar="DIR", help="also write the loss curves for TensorBoard")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def run(args: argparse.Namespace) -> None:
    from nsl_nodenet.export.commands import serving_commands
    from nsl_nodenet.serving import storage
    from nsl_nodenet.serving.layout import REPORT_FILE

    keywords = given_settings(args) | split_keywords(args)
    out = args.out or str(Path("saved_models", _model_name(args.source[0])))
    storage.check_destination(out)
    if args.tensorboard:
        storage.check_destination(args.tensorboard)
    source = _checked_source(args)

    from nsl_nodenet.api.nodenet import NodeNet

    checkpoint = storage.join(out, CHECKPOINT_FILE.format(seed=args.seed))
    model = NodeNet(continue_from=args.continue_from, checkpoint=checkpoint, **keywords)
    model.fit(**source, stream=args.stream)
    version = model.export(out) if model.is_chief else None
    report = version and storage.join(version, REPORT_FILE)
    if version and args.tensorboard:
        model.write_tensorboard(args.tensorboard)
    if args.json:
        print(json.dumps({"model": version, "report": report} | model.card_))
    elif version:
        print(f"Trained in {model.fit_seconds_:.1f} s.\n{model!r}\n\nModel: {version}")
        print(f"Report: {report}")
        print(f"Use it: {shlex.join(['nsl-nodenet', 'predict', version, 'NEW_DOCUMENTS'])}")
        print(f"Serve it:\n{serving_commands(version)}")


def _checked_source(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `fit`. What cannot stream is read now, so that mistakes show before TensorFlow loads."""
    from nsl_nodenet.graph.diagnostics import check_trainable
    from nsl_nodenet.records.reading import is_packed_folder

    if is_packed_folder(args.source[0]):
        return {"source": args.source} | source_options(args)
    graph = read_source(args)
    check_trainable(graph)
    return {"source": graph}


def _model_name(source: str) -> str:
    stem = Path(source).absolute().resolve().name.partition(".")[0]
    return re.sub(r"[^\w-]+", "_", stem).strip("_") or "model"
