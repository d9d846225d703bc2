"""What the user sees while work goes on: notes and progress bars."""

import logging
import sys
import warnings
from typing import Any


class _CurrentStderr(logging.Handler):
    """Looks stderr up each time, because notebooks and tests replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


log = logging.getLogger("nsl_nodenet")
log.addHandler(_CurrentStderr())
log.setLevel(logging.INFO)
log.propagate = False


def printable(text: str) -> str:
    """With control characters spelled out, so that a name from the data cannot steer the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def progress_bar(description: str, total: int | None, unit: str) -> Any:
    """A tqdm bar for terminals and notebooks. It stays hidden in logs, when quiet, and for quick jobs."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # without widgets, text bars are fine
        from tqdm.auto import tqdm

    options: dict[str, Any] = {"disable": None}  # shown only if stderr is a terminal
    if not log.isEnabledFor(logging.INFO):
        options = {"disable": True}
    elif type(sys.stdout).__module__.startswith("ipykernel"):
        # A notebook paints stderr as an error, and cannot move the cursor between two bars.
        options = {"file": sys.stdout, "position": 0}
    return tqdm(desc=description, total=total, unit=unit, leave=False, delay=0.5, **options)
