import io
import logging

import pytest

from nsl_nodenet.progress import log, progress_bar


@pytest.mark.parametrize(
    ("module", "level", "hidden"),
    [
        ("ipykernel.iostream", logging.INFO, False),
        ("ipykernel.iostream", logging.WARNING, True),
        ("io", logging.INFO, True),
    ],
)
def test_without_a_terminal_a_bar_shows_only_in_a_notebook(module, level, hidden, monkeypatch, caplog):
    monkeypatch.setattr("sys.stdout", type("Stream", (io.StringIO,), {"__module__": module})())
    monkeypatch.setattr("sys.stderr", io.StringIO())
    with caplog.at_level(level, log.name), progress_bar("Working", 1, "step") as bar:
        assert bar.disable == hidden


def test_a_bar_within_a_bar_moves_no_cursor_in_a_notebook(monkeypatch):
    stream = type("Stream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr("sys.stdout", stream)
    with progress_bar("Outer", 1, "fit"), progress_bar("Inner", 1, "step") as inner:
        inner.refresh()
    assert "Inner" in stream.getvalue() and "\x1b[A" not in stream.getvalue()
