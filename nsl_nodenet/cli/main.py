"""The `nsl-nodenet` command: finds the subcommand, runs it, and turns mistakes into one message."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from nsl_nodenet.cli.parser import Parser
from nsl_nodenet.errors import InputError, naming_flags
from nsl_nodenet.progress import log
from nsl_nodenet.version import __version__

# Each is a module of this package with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "train": "fit a classifier on a graph and export it as a SavedModel",
    "predict": "classify documents with an exported model; needs no graph",
    "evaluate": "score an exported model on labelled documents",
    "inspect": "check a graph before training",
    "compare": "find out whether the graph helps, against baselines and GNNs",
    "pack": "write TFRecords with neighbours packed in NSL's layout",
    "build-graph": "link documents that have no links, by similarity",
    "similar": "suggest which known documents a new one would link to",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    listing = "".join(f"  {name:<13}{summary}\n" for name, summary in COMMANDS.items())
    parser = Parser(
        prog="nsl-nodenet",
        description="Classify linked documents with a model that needs no graph at inference.",
        epilog=f"commands:\n{listing}\nTo begin: nsl-nodenet train demo",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    return run_command(command, arguments[1:], f"nsl-nodenet {command}")


def run_command(command: str, argv: Sequence[str], program: str) -> int:
    """Runs one subcommand and returns the exit status."""
    module = importlib.import_module(f"nsl_nodenet.cli.{command.replace('-', '_')}")
    parser = Parser(prog=program, description=COMMANDS[command], allow_abbrev=False)
    module.add_arguments(parser)
    parser.add_argument("--quiet", "-q", action="store_true", help="print no notes or progress")
    args = parser.parse_command_line(argv)
    log.setLevel(logging.WARNING if args.quiet else logging.INFO)
    # Python would spend its last second collecting TensorFlow's modules, which the system frees anyway.
    atexit.register(gc.freeze)
    try:
        with naming_flags():
            module.run(args)
        sys.stdout.flush()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
