"""What every benchmark shares: peers' environments, whole-process measurement and the hardware line."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

WORK = Path(__file__).parent / ".work"
PEERS = Path(__file__).parent / "peers"

# Each peer's interpreter and packages. Unmodified NSL needs Keras 2 and open()'s 'U' mode.
_ENVIRONMENTS = {
    "nsl": ("python3.10", ["tensorflow-cpu==2.15.*", "neural-structured-learning==1.4.0"]),
    "pyg": (sys.executable, ["torch==2.13.0", "torch_geometric", "scipy"]),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    stdout: str


def peer_python(peer: str) -> Path:
    """The interpreter of a peer's own environment, which is made on first use."""
    folder = WORK / f"env-{peer}"
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        base, packages = _ENVIRONMENTS[peer]
        subprocess.run([base, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        (folder / "ready").touch()
    return python


def measure(command: Sequence[object]) -> Run:
    """Runs a command to its end, for its wall time and the peak resident memory of its largest process."""
    # A child's peak starts at its parent's, so a small launcher stands between this process and it.
    launcher = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[2:]); "
        "open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)); "
        "sys.exit(status)"
    )
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-S", "-c", launcher, peak.name, *map(str, command)],
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
        return Run(seconds, int(peak.read()) * 1024 / 1e9, done.stdout)


def ours(*arguments: object) -> Run:
    """Measures one `nsl-nodenet` command."""
    return measure([sys.executable, "-m", "nsl_nodenet", *arguments])


def hardware() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} {platform.machine()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown, ready for docs/benchmarks.md."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
