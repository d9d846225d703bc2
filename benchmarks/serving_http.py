"""`serve` against a scikit-learn pipeline behind FastAPI, and under load while its versions change.

Both servers are started here, and listen on 127.0.0.1 only. Each request holds one document.
"""

import argparse
import asyncio
import itertools
import json
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.harness import WORK, hardware, print_table
from benchmarks.serving_models import SCIKIT_LEARN, new_documents, trained_on

HOST = "127.0.0.1"
ROUNDS, ROUND_SECONDS = 3, 1.5
VERSION_SECONDS = 2


class Server:
    """A running command that takes its port as its last argument."""

    def __init__(self, process: subprocess.Popen[str], port: int, requests: Sequence[bytes]) -> None:
        self.process, self.port, self._requests = psutil.Process(process.pid), port, itertools.cycle(requests)

    async def load(self, clients: int, seconds: float) -> Counter[str]:
        """How many responses had each status. Each client asks again as soon as it has its answer."""
        statuses, end = Counter[str](), time.perf_counter() + seconds

        async def client() -> None:
            reader, writer = await asyncio.open_connection(HOST, self.port)
            while not statuses or time.perf_counter() < end:
                writer.write(next(self._requests))
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                await reader.readexactly(int(re.findall(r"content-length: (\d+)", head)[0]))
                statuses[head.split()[1]] += 1
            writer.close()

        await asyncio.gather(*(client() for _ in range(clients)))
        return statuses

    def rate(self, clients: int) -> tuple[float, float]:
        """Requests a second, and microseconds of the server's processor time for each."""
        began, used = time.perf_counter(), sum(self.process.cpu_times()[:2])
        statuses = asyncio.run(self.load(clients, ROUND_SECONDS))
        assert set(statuses) == {"200"}, statuses
        used = sum(self.process.cpu_times()[:2]) - used
        return statuses.total() / (time.perf_counter() - began), 1e6 * used / statuses.total()


@contextmanager
def started(command: Sequence[object], requests: Sequence[bytes]) -> Iterator[tuple[Server, float]]:
    """The server, and the seconds from its start to its first answer."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, command), str(port)], text=True) as process:
        try:
            server, statuses = Server(process, port, requests), None
            while not statuses:
                assert process.poll() is None, "the server stopped"
                time.sleep(0.01)
                with suppress(ConnectionRefusedError):
                    statuses = asyncio.run(server.load(1, 0))
            yield server, time.perf_counter() - began
        finally:
            process.terminate()


def http_request(document: dict[str, str]) -> bytes:
    body = json.dumps({"instances": [document]}).encode()
    head = f"POST /v1/models/papers:predict HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def side_by_side(ours: tuple[Server, float], peer: tuple[Server, float]) -> None:
    rows = [["Seconds to the first answer", f"{ours[1]:.2f}", f"{peer[1]:.2f}", f"{peer[1] / ours[1]:.1f}×"]]
    for clients in (1, 4, 16):
        rounds = [(*ours[0].rate(clients), *peer[0].rate(clients)) for _ in range(ROUNDS)]
        rate, cost, peer_rate, peer_cost = map(statistics.median, zip(*rounds, strict=True))
        cells = [f"{rate:,.0f} ({cost:,.0f} µs)", f"{peer_rate:,.0f} ({peer_cost:,.0f} µs)"]
        rows.append(
            [f"Requests a second (processor time), {clients} at once", *cells, f"{rate / peer_rate:.1f}×"]
        )
    print_table(["", "`serve`", "scikit-learn and FastAPI", "as fast"], rows)


def changing_versions(server: Server, model: Path, seconds: float) -> None:
    """A new version appears every two seconds. Every fourth is damaged, and old ones are deleted."""
    original, megabytes = shutil.copytree(model / "1", model.with_name("original")), []

    def publish(version: int) -> None:
        staged = shutil.copytree(original, model / ".staged")
        if version % 4 == 0:
            (staged / "assets.extra" / "arrays.bin").write_bytes(b"")
        staged.rename(model / str(version))
        shutil.rmtree(model / str(version - 3), ignore_errors=True)

    async def run() -> Counter[str]:
        load = asyncio.create_task(server.load(16, seconds))
        for version in itertools.count(2):
            await asyncio.to_thread(publish, version)
            if (await asyncio.wait([load], timeout=VERSION_SECONDS))[0]:
                break
            megabytes.append(server.process.memory_info().rss / 1e6)
        return load.result()

    statuses, third = asyncio.run(run()), max(len(megabytes) // 3, 1)
    thirds = (megabytes[:third], megabytes[third:-third] or megabytes, megabytes[-third:])
    memory = ", ".join(f"{statistics.median(each):,.0f}" for each in thirds)
    row = [seconds, len(megabytes) + 1, f"{statuses.total():,}", statuses.total() - statuses["200"], memory]
    print_table(["Seconds of load", "new versions", "requests", "failed", "MB in each third"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="cora_text", help="the text graph that both are trained on")
    parser.add_argument("--seconds", type=float, default=20, help="of load with changing versions")
    args = parser.parse_args()
    print(hardware(), end="\n\n")
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as work:
        model, pipeline, texts = trained_on(args.data, Path(work))
        requests = list(map(http_request, new_documents(texts, 5_000).drop(columns="id").to_dict("records")))
        with started(["-m", "nsl_nodenet", "serve", model, "--host", HOST, "--port"], requests) as ours:
            with started([SCIKIT_LEARN, "serve", pipeline], requests) as peer:
                side_by_side(ours, peer)
            changing_versions(ours[0], model, args.seconds)


if __name__ == "__main__":
    main()
