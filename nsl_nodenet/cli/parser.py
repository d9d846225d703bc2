"""An argument parser whose complaints are one line."""

import argparse
import difflib
import re
from collections.abc import Sequence
from typing import NoReturn


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")

    def parse_command_line(self, words: Sequence[str]) -> argparse.Namespace:
        """Flags may stand between the paths, and a mistyped one is answered with the nearest."""
        args, unknown = self.parse_known_intermixed_args(words)
        if unknown:
            flags = re.findall(r"--[\w-]+", self.format_help())
            nearest = difflib.get_close_matches(unknown[0].partition("=")[0], flags, n=1, cutoff=0.7)
            hint = f" (did you mean {nearest[0]}?)" if nearest else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return args
