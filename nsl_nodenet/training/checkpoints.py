"""Resuming a fit that was killed.

A recipe is a deterministic sequence of runs of the loop. On resuming it is simply started again:
finished runs return their stored weights at once, and the unfinished one carries on. After an
upgrade that holds up to the first run that the new release does differently.
"""

import hashlib
import io
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Schema
from nsl_nodenet.progress import log
from nsl_nodenet.version import __version__

FORMAT_VERSION = 1
# The entries of a fingerprint that are no setting. Settings are stored under their flags' names.
RELEASE, DEVICES, DATA = "the release of nsl_nodenet", "the number of devices", "its data or split"
# A fit that is over sooner writes no checkpoint.
INTERVAL_SECONDS = 30.0
_ARRAY_FIELDS = ("weights", "best_weights", "slots")
_AFRESH = "delete it to start afresh"


@dataclass
class RunState:
    """Everything needed to carry a run on.

    Attributes:
        number: Its place among the runs of one fit.
        plan: What it was asked to do, and from which weights. Only a run of the same plan resumes.
        curves: For each loss term, and for "validation", its [step, value] pairs.
        weights: The model's variables when last saved; once finished, the result.
        slots: The optimiser's variables when last saved.
    """

    name: str
    number: int
    plan: str = ""
    step: int = 0
    finished: bool = False
    best_step: int = 0
    best_loss: float = float("inf")
    checks_since_best: int = 0
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    weights: list[np.ndarray] = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)
    slots: list[np.ndarray] = field(default_factory=list)

    def record(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.setdefault(name, []).append([self.step, value])

    def record_check(self, loss: float, get_weights: Callable[[], list[np.ndarray]]) -> None:
        self.record({"validation": loss})
        self.checks_since_best += 1
        if loss < self.best_loss:
            self.best_step, self.best_loss, self.best_weights = self.step, loss, get_weights()
            self.checks_since_best = 0

    def finish(self, weights: list[np.ndarray]) -> None:
        self.finished, self.weights, self.best_weights, self.slots = True, weights, [], []


class Checkpoints:
    """The runs of one fit, written to `path` from time to time if this process `writes`.

    A finished run is one copy of its model's weights, held until `discard`.

    Args:
        path: A file, local or remote, or None to keep nothing.
        fingerprint: What the fit depends on, by name. A stored checkpoint must match it.
    """

    def __init__(
        self, path: str | None = None, fingerprint: dict[str, str] | None = None, writes: bool = True
    ) -> None:
        self.path = path
        self.fingerprint = fingerprint or {}
        self._writes = writes and path is not None
        self._saved_at = time.monotonic()
        self._started = 0
        self._from_other_release = self._on_disk = False
        self.runs = self._load(path) if path else []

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
        arrays: dict[str, Any] = {}
        runs = []
        for run in self.runs:
            stored = {each.name: getattr(run, each.name) for each in fields(run)}
            for name in _ARRAY_FIELDS:
                arrays |= {f"{run.number}.{name}.{i}": array for i, array in enumerate(stored[name])}
                stored[name] = len(stored[name])
            runs.append(stored)
        header = {"format_version": FORMAT_VERSION, "fingerprint": self.fingerprint, "runs": runs}
        with storage.atomic_file(str(self.path)) as staged, staged.open("wb") as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        self._on_disk, self._saved_at = True, time.monotonic()

    def discard(self) -> None:
        """Ends this fit's checkpoint. One that another fit has put there meanwhile is not its business."""
        if self._writes:
            storage.discard(str(self.path), keep_file=not self._on_disk)
        self.runs, self._on_disk = [], False

    def _load(self, path: str) -> list[RunState]:
        with storage.reading(path):
            if not storage.exists(path):
                return []
            content = io.BytesIO(storage.read_bytes(path))
        self._on_disk = True
        try:
            with np.lib.npyio.NpzFile(content) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError(
                        f"The checkpoint {path} is of a newer format. Upgrade nsl_nodenet, or {_AFRESH}."
                    )
                if not self._belongs(header["fingerprint"]):
                    return []
                for run in header["runs"]:
                    for name in _ARRAY_FIELDS:
                        run[name] = [arrays[f"{run['number']}.{name}.{i}"] for i in range(run[name])]
                return [RunState(**run) for run in header["runs"]]
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a flipped bit can make zipfile, zlib or NumPy raise nearly anything
            raise InputError(f"{path} is damaged, or is no checkpoint; {_AFRESH}.") from error

    def _belongs(self, stored: dict[str, str]) -> bool:
        self._from_other_release = stored.get(RELEASE) != self.fingerprint.get(RELEASE)
        for name in self.fingerprint | stored:
            then, now = stored.get(name, "unset"), self.fingerprint.get(name, "unset")
            if name == RELEASE or then == now:
                continue
            if name == "--continue-from" and self._from_other_release and "unset" not in (then, now):
                continue  # releases name a model differently, and each run checks its first weights anyway
            if name == DATA and self._from_other_release:
                log.info(f"This release reads or splits the data differently, so {self.path} is not resumed.")
                return False
            shown = option(name[2:].replace("-", "_")) if name.startswith("--") else name
            raise InputError(
                f"The checkpoint {self.path} is of an unfinished fit that differs in {shown}: {then} then, "
                f"{now} now. Finish that fit, write this one elsewhere, or {_AFRESH}."
            )
        return True


def fingerprint(given: dict[str, Any], replicas: int, data_digest: str) -> dict[str, str]:
    """Short values by name. A refusal quotes the first that differs, so causes come before effects."""
    flags = {f"--{name.replace('_', '-')}": "unset" if v is None else str(v) for name, v in given.items()}
    return {RELEASE: __version__, **flags, DEVICES: str(replicas), DATA: data_digest}


def spelled(schema: Schema, classes: Sequence[str]) -> str:
    """The columns and classes as format 1 digests them, whatever fields a schema has gained since."""
    specs = [
        f"ColumnSpec(name={spec.name!r}, kind={spec.kind!r}, width={spec.width}, parts={spec.parts!r})"
        for spec in schema.columns
    ]
    columns = f"({', '.join(specs)}{',' * (len(specs) == 1)})"
    names = f"id_column={schema.id_column!r}, label_column={schema.label_column!r}"
    return f"(Schema(columns={columns}, {names}), {tuple(classes)!r})"


def digest(*parts: Any) -> str:
    """Of strings, arrays and sparse matrices."""
    found = hashlib.sha256()
    for part in parts:
        for piece in (part.indptr, part.indices, part.data) if sparse.issparse(part) else (part,):
            if isinstance(piece, str) or piece.dtype == object:
                for text in [piece] if isinstance(piece, str) else piece:
                    found.update(text.encode(errors="surrogatepass") + b"\0")
            else:
                found.update(np.ascontiguousarray(piece).data)
    return found.hexdigest()[:16]
