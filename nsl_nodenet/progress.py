"""What the user sees on stderr while work goes on: notes and progress bars."""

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


def progress_bar(description: str, total: int | None, unit: str) -> Any:
    """A tqdm bar for terminals and notebooks. It stays hidden in logs, when quiet, and for quick jobs."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # without widgets, text bars are fine
        from tqdm.auto import tqdm

    options: dict[str, Any] = {"disable": None}  # shown only if stderr is a terminal
    if not log.isEnabledFor(logging.INFO):
        options = {"disable": True}
    elif type(sys.stdout).__module__.startswith("ipykernel"):
        options = {"file": sys.stdout}  # a notebook is no terminal, and paints stderr as an error
    return tqdm(desc=description, total=total, unit=unit, leave=False, delay=0.5, **options)
