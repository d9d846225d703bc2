"""The one exception that means a mistake in the input, and how its messages name an option."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# The flags that are not their keyword with hyphens. NSL's keep their underscores.
_FLAGS = {
    "types": "type",
    "max_neighbors": "max_nbrs",
    "id_feature_name": "id_feature_name",
    "embedding_feature_name": "embedding_feature_name",
}
_on_command_line = False


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message says where, what, and what to try."""


def option(keyword: str, value: Any = None) -> str:
    """An option as this caller would type it, ready to paste: `--date-order dmy` or `date_order='dmy'`."""
    if not _on_command_line:
        return keyword if value is None else f"{keyword}={value!r}"
    name = _FLAGS.get(keyword, keyword.replace("_", "-"))
    if value is None or isinstance(value, bool):
        return f"--no-{name}" if value is False else f"--{name}"
    if isinstance(value, dict):
        return " ".join(option(keyword, f"{key}={each}") for key, each in value.items())
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"--{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


@contextmanager
def naming_flags() -> Iterator[None]:
    """While a command runs, messages name its flags and not Python's keywords."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before
