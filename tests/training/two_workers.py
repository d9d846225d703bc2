"""Runs commands.py as two workers on loopback, and prints each one's status and output as JSON."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def work(index):
    cluster = {"worker": ["127.0.0.1:2301", "127.0.0.1:2302"]}
    config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
    command = [sys.executable, Path(__file__).with_name("commands.py"), sys.argv[1]]
    done = subprocess.run(
        command, env=os.environ | {"TF_CONFIG": config}, capture_output=True, text=True, timeout=600
    )
    return {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


with ThreadPoolExecutor(2) as pool:
    print(json.dumps(list(pool.map(work, range(2)))))
