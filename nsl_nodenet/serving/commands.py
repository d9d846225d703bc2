"""The shell lines that serve an export with TF Serving and query it."""

import csv
import io
import shlex
from pathlib import Path

from nsl_nodenet import storage
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.versions import model_name

IMAGE = "tensorflow/serving:2.20.0"


def serving_commands(version_folder: storage.Location) -> str:
    """A `docker run` line and a `curl` line. The server picks the highest version beside this one."""
    if storage.is_remote(version_folder):
        base = str(version_folder).rstrip("/").rpartition("/")[0]
        name = model_name(base.rpartition("/")[2])
        server = ["-e", f"MODEL_NAME={name}", IMAGE, f"--model_base_path={base}"]
        request = layout.REQUEST_FILE
        note = f"\n# after copying {layout.REQUEST_FILE} from the version folder:"
    else:
        folder = Path(version_folder).resolve()
        name = model_name(folder.parent.name)
        server = ["--mount", _mount(folder.parent, name), "-e", f"MODEL_NAME={name}", IMAGE]
        request, note = str(folder / layout.REQUEST_FILE), ""
    # The server has no authentication, so only this machine may reach it.
    run = ["docker", "run", "--rm", "-p", "127.0.0.1:8501:8501", *server]
    query = ["curl", "-d", f"@{request}", f"http://localhost:8501/v1/models/{name}:predict"]
    return f"{shlex.join(run)}{note}\n{shlex.join(query)}"


def _mount(base: Path, name: str) -> str:
    """Docker reads --mount as a CSV row. Unlike -v, that allows a colon in the path."""
    row = io.StringIO()
    csv.writer(row).writerow(["type=bind", f"source={base}", f"target=/models/{name}", "readonly"])
    return row.getvalue().rstrip()
