"""Whether packed records can be trained on in memory."""

import os
from contextlib import suppress
from pathlib import Path

from nsl_nodenet.records.manifest import Manifest

# A container's limit, under versions 2 and 1 of Linux's control groups.
_LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def fits_in_memory(manifest: Manifest) -> bool:
    """Beside TensorFlow, a fit holds up to four copies of the features and ten floats per node and class."""
    needed = 10**9 + 4 * manifest.feature_bytes + 40 * manifest.node_count * len(manifest.classes)
    return needed < 0.9 * _memory_limit()


def _memory_limit() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(path.read_text()))
    return min(limits)
