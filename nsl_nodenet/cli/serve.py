"""`nsl-nodenet serve`: answer requests for an exported model over HTTP."""

import argparse

from nsl_nodenet.cli.model_arguments import add_model_argument
from nsl_nodenet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="where to listen; the server asks for no password (default: %(default)s, this machine only)",
    )
    parser.add_argument("--port", type=int, default=8501, help="0 takes any free one (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    try:
        from nsl_nodenet.serving.server import serve
    except ModuleNotFoundError as error:
        raise InputError(
            f"serve needs {error.name}, which is not installed. Install the extra `serve`, or run: "
            "pip install 'uvicorn[standard]'"
        ) from error

    serve(args.model, args.host, args.port)
