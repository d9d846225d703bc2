"""Keeping the newest sound version of a model loaded while it is served."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.card import finished_versions, version_folder
from nsl_nodenet.serving.loading import load
from nsl_nodenet.serving.signatures import Signatures

_POLL_SECONDS = 1.0
# A damaged version may be a copy in progress, so it is tried again, for at most this share of the time.
_RETRY_SHARE = 0.05


@dataclass(frozen=True)
class Served:
    """`card` is the file as it was loaded, to notice a number that is used again."""

    version: int
    signatures: Signatures
    card: bytes


def model_name(folder_name: str) -> str:
    """The name as TF Serving's image needs it: its start script expands it unquoted, and it is in the URL."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", folder_name).strip("_-") or "model"


class Versions:
    """Serves the highest version under a folder that loads or, given a version folder, that one alone.

    Attributes:
        current: Replaced whole, so a request that has read it is answered by one version throughout.
        failures: Why each higher version is not served.
    """

    def __init__(self, location: storage.Location) -> None:
        place = str(location).rstrip("/") if storage.is_remote(location) else str(Path(location).resolve())
        name, self._pinned = storage.name_of(place), {}
        if version_folder(location) == str(location):
            numbered = storage.versions([name])
            place, self._pinned = storage.folder_of(place), numbered or {1: name}
            name = storage.name_of(place) if numbered else name
        self.name, self._base = name, place
        self.failures: dict[int, str] = {}
        self._retry_at: dict[int, float] = {}
        if (served := self._newest(None)) is None:
            raise InputError(self.failures[max(self.failures)])
        self.current = served

    @contextmanager
    def watching(self) -> Iterator[None]:
        """While the block runs, a thread looks for new versions."""
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(_POLL_SECONDS):
                self.refresh()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def refresh(self) -> None:
        """If no version loads, or the folder cannot be listed just now, the current one stays."""
        try:
            newest = self._newest(self.current)
        except OSError:
            return
        if newest is not None and newest is not self.current:
            self.current = newest
            log.info(f"Now serving version {newest.version}.")

    def _newest(self, current: Served | None) -> Served | None:
        names = self._pinned or finished_versions(storage.list_names(self._base))
        failures, served = {}, None
        for version in sorted(names, reverse=True):
            if (began := time.monotonic()) < self._retry_at.get(version, 0):
                failures[version] = self.failures[version]
            else:
                try:
                    served = _open(storage.join(self._base, names[version]), version, current)
                    break
                except Exception as error:  # whatever a new version does, the server must go on
                    failures[version] = str(error)
                    self._retry_at[version] = began + (time.monotonic() - began) / _RETRY_SHARE
            if current and current.version == version:
                served = current
                break
        for version, reason in failures.items():
            if (served or current) and reason != self.failures.get(version):
                log.warning(f"Passing over version {version}. {reason}")
        self.failures, self._retry_at = failures, {each: self._retry_at[each] for each in failures}
        return served


def _open(folder: str, version: int, current: Served | None) -> Served:
    card_file = storage.join(folder, layout.CARD_FILE)
    card = storage.read_bytes(card_file) if storage.exists(card_file) else b""
    if current and (current.version, current.card) == (version, card):
        return current
    # In memory, so that nothing done to the files later can change an answer or stop the server.
    return Served(version, Signatures(load(folder, in_memory=True)), card)
