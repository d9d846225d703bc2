"""`python -m nsl_nodenet`, the same as the `nsl-nodenet` command."""

from nsl_nodenet.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
