"""`python -m nsl_nodenet.pack_neighbors`, the same as `nsl-nodenet pack`."""

import sys

from nsl_nodenet.cli.main import run_command

if __name__ == "__main__":
    raise SystemExit(run_command("pack", sys.argv[1:], "python -m nsl_nodenet.pack_neighbors"))
