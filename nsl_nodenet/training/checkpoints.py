"""Resuming a fit that was killed.

A recipe is a deterministic sequence of runs of the loop. On resuming it is simply started again:
finished runs return their stored weights at once, and the unfinished one carries on. After an
upgrade that holds up to the first run that the new release does differently.
"""

import io
import json
import time
import uuid
import zipfile
import zlib
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log
from nsl_nodenet.records.storage import folder_of, join, names_in, reading, reporting
from nsl_nodenet.tf_import import tf
from nsl_nodenet.training.history import RunState

FORMAT_VERSION = 1
# The one entry of a fingerprint that may differ.
RELEASE = "the release of nsl_nodenet"
# A fit that is over sooner writes no checkpoint.
INTERVAL_SECONDS = 30.0
_ARRAY_FIELDS = ("weights", "best_weights", "slots")
_AFRESH = "delete it to start afresh"


class Checkpoints:
    """The runs of one fit, written to `path` from time to time if this process `writes`.

    A finished run is one copy of its model's weights, held until `discard`.

    Args:
        path: Any tf.io.gfile path, or None to keep nothing.
        fingerprint: What the fit depends on, by name. A stored checkpoint must match it.
    """

    def __init__(
        self, path: str | None = None, fingerprint: dict[str, str] | None = None, writes: bool = True
    ) -> None:
        self.path = path
        self.fingerprint = fingerprint or {}
        self._writes = writes and path is not None
        # Tells what a kill of this fit left half-written from what other fits are writing now.
        self._staging_prefix = f".tmp-checkpoint-{zlib.crc32(json.dumps(self.fingerprint).encode()):08x}-"
        self._saved_at = time.monotonic()
        self._started = 0
        self._from_other_release = False
        self.runs = self._load(path) if path else []
        self._on_disk = bool(self.runs)

    def next_run(self, name: str, plan: str) -> RunState:
        """The stored state of the fit's next run, or a fresh one."""
        number, self._started = self._started, self._started + 1
        if number < len(self.runs):
            if (self.runs[number].name, self.runs[number].plan) == (name, plan):
                return self.runs[number]
            if not self._from_other_release:
                raise InputError(
                    f"The checkpoint {self.path} was made by other training steps, or another network, than "
                    f"this fit's {name!r}. Finish it with the code that made it, or {_AFRESH}."
                )
            log.info(f"This release trains {name!r} differently, so that and later stages start afresh.")
            del self.runs[number:]
        state = RunState(name, number, plan)
        if self.path is not None:
            self.runs.append(state)
        return state

    def is_due(self) -> bool:
        return self._writes and time.monotonic() - self._saved_at >= INTERVAL_SECONDS

    def save(self) -> None:
        """Replaces the checkpoint, or after a failure leaves it as it was."""
        path = str(self.path)
        staged = join(folder_of(path), self._staging_prefix + uuid.uuid4().hex)
        with reporting("write the checkpoint", path, "Make room, then run the same command again."):
            try:
                tf.io.gfile.makedirs(folder_of(path))
                with tf.io.gfile.GFile(staged, "wb") as file:
                    file.write(self._encoded())
                tf.io.gfile.rename(staged, path, overwrite=True)
            finally:
                _remove(staged)
        self._on_disk, self._saved_at = True, time.monotonic()

    def discard(self) -> None:
        """Ends this fit's checkpoint. One that another fit has put there meanwhile is not its business."""
        if self._writes:
            folder = folder_of(str(self.path))
            for name in names_in(folder) if tf.io.gfile.exists(folder) else ():
                if name.startswith(self._staging_prefix):
                    _remove(join(folder, name))
            if self._on_disk:
                _remove(str(self.path))
        self.runs, self._on_disk = [], False

    def _encoded(self) -> bytes:
        arrays: dict[str, Any] = {}
        runs = []
        for run in self.runs:
            stored = {each.name: getattr(run, each.name) for each in fields(run)}
            for name in _ARRAY_FIELDS:
                arrays |= {f"{run.number}.{name}.{i}": array for i, array in enumerate(stored[name])}
                stored[name] = len(stored[name])
            runs.append(stored)
        header = {"format_version": FORMAT_VERSION, "fingerprint": self.fingerprint, "runs": runs}
        content = io.BytesIO()
        np.savez(content, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        return content.getvalue()

    def _load(self, path: str) -> list[RunState]:
        with reading(path):
            if not tf.io.gfile.exists(path):
                return []
            with tf.io.gfile.GFile(path, "rb") as file:
                content = io.BytesIO(file.read())
        try:
            with np.lib.npyio.NpzFile(content) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError(
                        f"The checkpoint {path} is of a newer format. Upgrade nsl_nodenet, or {_AFRESH}."
                    )
                self._check_belongs(header["fingerprint"])
                for run in header["runs"]:
                    for name in _ARRAY_FIELDS:
                        run[name] = [arrays[f"{run['number']}.{name}.{i}"] for i in range(run[name])]
                return [RunState(**run) for run in header["runs"]]
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged, or is no checkpoint; {_AFRESH}.") from error

    def _check_belongs(self, stored: dict[str, str]) -> None:
        self._from_other_release = stored.get(RELEASE) != self.fingerprint.get(RELEASE)
        for name, value in self.fingerprint.items():
            if name != RELEASE and stored.get(name) != value:
                raise InputError(
                    f"The checkpoint {self.path} is of an unfinished fit that differs in {name}: "
                    f"{stored.get(name)} then, {value} now. Finish that fit, choose another --out, "
                    f"or {_AFRESH}."
                )


def _remove(path: str) -> None:
    with suppress(tf.errors.NotFoundError):
        tf.io.gfile.remove(path)
