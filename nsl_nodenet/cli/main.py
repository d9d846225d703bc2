"""The `nsl-nodenet` command: finds the subcommand, runs it, and turns mistakes into one message."""

import argparse
import atexit
import difflib
import errno
import gc
import importlib
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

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
# What other tools call some of our flags.
_OTHER_NAMES = {"--epochs": "--steps", "--lr": "--learning-rate"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Parser(argparse.ArgumentParser):
    """Its complaints are one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")

    def parse_command_line(self, words: Sequence[str]) -> argparse.Namespace:
        """Flags may stand between the paths, and a mistyped one is answered with the nearest."""
        args, unknown = self.parse_known_intermixed_args(words)
        if unknown:
            flags = re.findall(r"--[\w-]+", self.format_help())
            typed = unknown[0].partition("=")[0]
            nearest = difflib.get_close_matches(_OTHER_NAMES.get(typed, typed), flags, n=1, cutoff=0.7)
            hint = f" (did you mean {nearest[0]}?)" if nearest else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return args


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    listing = "".join(f"  {name:<13}{summary}\n" for name, summary in COMMANDS.items())
    parser = Parser(
        prog="nsl-nodenet",
        description="Classify linked documents with a model that needs no graph at inference.",
        epilog=f"commands:\n{listing}\nTo begin: nsl-nodenet train demo-export",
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
    level = log.level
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
        # An install for prediction only lacks what training needs, and pip adds just what is missing.
        return _fail(f"{command} needs {error.name}, which is not installed. Run: pip install nsl-nodenet")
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
    finally:
        log.setLevel(level)
    return status or 0


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 2


def _drop_unwritten_output() -> None:
    """Python would otherwise fail again when it flushes stdout at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
