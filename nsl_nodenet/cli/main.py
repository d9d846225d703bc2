"""The `nsl-nodenet` command: finds the subcommand, runs it, and turns mistakes into one message."""

import argparse
import atexit
import errno
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from nsl_nodenet.cli.parser import Parser
from nsl_nodenet.errors import InputError, naming_flags
from nsl_nodenet.progress import log
from nsl_nodenet.version import __version__

# Each is a module of this package with `add_arguments(parser)` and `run(args)`, which may
# return an exit status.
COMMANDS = {
    "train": "fit a classifier on a graph and export it as a SavedModel",
    "predict": "classify documents with an exported model; needs no graph",
    "evaluate": "score an exported model on labelled documents",
    "serve": "answer TF Serving's REST calls, with a page to try the model",
    "inspect": "check a graph before training",
    "compare": "find out whether the graph helps, against baselines and GNNs",
    "pack": "write TFRecords with neighbours packed in NSL's layout",
    "build-graph": "link documents that have no links, by similarity",
    "similar": "suggest which known documents a new one would link to",
}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_TRAINING_PACKAGES = {
    "tensorflow": "tensorflow",
    "keras": "keras",
    "neural_structured_learning": "neural-structured-learning",
    "faiss": "faiss-cpu",
    "optuna": "optuna",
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a class name's letters
    # Python would spend its last second collecting TensorFlow's modules, which the system frees anyway.
    atexit.register(gc.freeze)
    try:
        with naming_flags():
            status = module.run(args)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except ModuleNotFoundError as error:
        return _fail(_missing_package(command, error))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        _drop_unwritten_output()  # the reader has gone, as `head` does
        return 141
    except OSError as error:
        _drop_unwritten_output()
        where = f"{error.filename}: " if error.filename else ""
        advice = " Make room, or write elsewhere." if error.errno in _NO_ROOM else ""
        return _fail(f"{where}{error.strerror or error}.{advice}")
    return status or 0


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 2


def _missing_package(command: str, error: ModuleNotFoundError) -> str:
    """An install for prediction only lacks what training needs."""
    module = (error.name or "").partition(".")[0]
    packages = " ".join(_TRAINING_PACKAGES.values()) if module in _TRAINING_PACKAGES else module
    return f"{command} needs {module}, which is not installed. Install it with: pip install {packages}"


def _drop_unwritten_output() -> None:
    """Python would otherwise fail again when it flushes stdout at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
