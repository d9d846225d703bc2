"""Runs `nsl-nodenet` commands one after another in this process, checkpointing after every step.

Usage: commands.py JSON, a list of {"arguments": [...], "kill": [worker, step]}; "kill" is optional.
"""

import json
import os
import signal
import sys

from nsl_nodenet.cli.main import main
from nsl_nodenet.training import checkpoints
from nsl_nodenet.training.trainer import Learner

checkpoints.INTERVAL_SECONDS = 0
worker = json.loads(os.environ.get("TF_CONFIG", '{"task": {"index": 0}}'))["task"]["index"]
real_step = Learner.step


def step(learner, batches, number, *settings):
    if command.get("kill") == [worker, number]:
        os.kill(os.getpid(), signal.SIGKILL)
    return real_step(learner, batches, number, *settings)


Learner.step = step
for command in json.loads(sys.argv[1]):
    status = main([argument.replace("{worker}", str(worker)) for argument in command["arguments"]])
sys.exit(status)
