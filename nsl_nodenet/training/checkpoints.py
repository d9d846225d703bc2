"""Resuming a fit that was killed.

A recipe is a deterministic sequence of runs of the loop. On resuming it is simply started again:
finished runs return their stored weights at once, and the unfinished one carries on.
"""

import io
import json
import time
import zipfile
from dataclasses import fields
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.tf_import import tf
from nsl_nodenet.training.history import RunState

FORMAT_VERSION = 1
_ARRAY_FIELDS = ("weights", "best_weights", "slots")


class Checkpoints:
    """The runs of one fit, written to `path` every `interval` seconds if this process `writes`.

    Args:
        path: Any tf.io.gfile path, or None to keep nothing.
        fingerprint: Digests of what the fit depends on, by name. A stored checkpoint must match them.
    """

    def __init__(
        self,
        path: str | None = None,
        fingerprint: dict[str, str] | None = None,
        interval: float = 30.0,
        writes: bool = True,
    ) -> None:
        self._path = path
        self._fingerprint = fingerprint or {}
        self._interval = interval
        self._writes = writes and path is not None
        self._saved_at = time.monotonic()
        self._started = 0
        self.runs = self._load(path) if path and tf.io.gfile.exists(path) else []

    def next_run(self, name: str) -> RunState:
        number, self._started = self._started, self._started + 1
        if self._path is None:
            return RunState(name, number)
        if number == len(self.runs):
            self.runs.append(RunState(name, number))
        return self.runs[number]

    def is_due(self) -> bool:
        return self._writes and time.monotonic() - self._saved_at >= self._interval

    def save(self) -> None:
        arrays: dict[str, Any] = {}
        runs = []
        for run in self.runs:
            stored = {each.name: getattr(run, each.name) for each in fields(run)}
            for name in _ARRAY_FIELDS:
                arrays |= {f"{run.number}.{name}.{i}": array for i, array in enumerate(stored[name])}
                stored[name] = len(stored[name])
            runs.append(stored)
        header = {"format_version": FORMAT_VERSION, "fingerprint": self._fingerprint, "runs": runs}
        content = io.BytesIO()
        np.savez(content, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        staged = f"{self._path}.tmp"
        try:
            with tf.io.gfile.GFile(staged, "wb") as file:
                file.write(content.getvalue())
            tf.io.gfile.rename(staged, self._path, overwrite=True)
        except tf.errors.OpError as error:
            raise InputError(
                f"Cannot write {self._path}: {error.message}. Make room, then run again."
            ) from error
        finally:
            _remove(staged)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        if self._writes:
            _remove(str(self._path))

    def _load(self, path: str) -> list[RunState]:
        afresh = "delete it to start afresh"
        with tf.io.gfile.GFile(path, "rb") as file:
            content = io.BytesIO(file.read())
        try:
            arrays = dict(np.load(content))
            header = json.loads(arrays["header"].tobytes())
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The checkpoint {path} is damaged; {afresh}.") from error
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"The checkpoint {path} is of a newer format. Upgrade nsl_nodenet, or {afresh}.")
        for name, digest in self._fingerprint.items():
            if header["fingerprint"].get(name) != digest:
                raise InputError(
                    f"The checkpoint {path} was made with other {name}. Run the command that made it, "
                    f"choose another --out, or {afresh}."
                )
        for run in header["runs"]:
            for name in _ARRAY_FIELDS:
                run[name] = [arrays[f"{run['number']}.{name}.{i}"] for i in range(run[name])]
        return [RunState(**run) for run in header["runs"]]


def _remove(path: str) -> None:
    if tf.io.gfile.exists(path):
        tf.io.gfile.remove(path)
