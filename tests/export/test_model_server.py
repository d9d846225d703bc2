"""The real tensorflow_model_server, wherever it is installed, and the commands that start it.

The REST tests also run against `nsl-nodenet serve`, which speaks the same calls.
"""

import csv
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import grpc
import numpy as np
import pytest
from tensorflow_serving.apis import classification_pb2, predict_pb2, prediction_service_pb2_grpc

from nsl_nodenet.serving.commands import serving_commands
from nsl_nodenet.tf_import import tf

BATCHING = Path(__file__).parents[2] / "deploy" / "batching.config"
needs_server = pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on the PATH"
)


def rest(port, route="", body=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/v1/models/test{route}", body, timeout=30) as response:
        return json.load(response)


@pytest.fixture
def ports(exported):
    """The gRPC and REST ports of a server that batches, and has replayed the warm-up records."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        grpc_port, rest_port = first.getsockname()[1], second.getsockname()[1]
    flags = {
        "port": grpc_port,
        "rest_api_port": rest_port,
        "model_name": "test",
        "model_base_path": Path(exported.path).parent,
        "enable_batching": "true",
        "batching_parameters_file": BATCHING,
        "enable_signature_method_name_check": "true",
    }
    with subprocess.Popen(["tensorflow_model_server", *(f"--{k}={v}" for k, v in flags.items())]) as server:
        try:
            deadline = time.monotonic() + 60
            while not is_available(rest_port):
                assert server.poll() is None and time.monotonic() < deadline, "the model did not load"
                time.sleep(0.2)
            yield grpc_port, rest_port
        finally:
            server.kill()


def is_available(port):
    try:
        return rest(port)["model_version_status"][0]["state"] == "AVAILABLE"
    except OSError:
        return False


@pytest.fixture(params=["serve", pytest.param("tensorflow_model_server", marks=needs_server)])
def rest_port(request, exported, tmp_path):
    if request.param != "serve":
        yield request.getfixturevalue("ports")[1]
        return
    pytest.importorskip("uvicorn")
    base = shutil.copytree(Path(exported.path).parent, tmp_path / "test")
    command = [sys.executable, "-m", "nsl_nodenet", "serve", base, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r"http://127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
        finally:
            server.terminate()


def test_rest_answers_the_sample_requests(exported, rest_port):
    assert is_available(rest_port)
    (expected,) = json.loads(Path(exported.path, "sample_response.json").read_text())["predictions"]
    for file in Path(exported.path).glob("sample_request*.json"):
        (found,) = rest(rest_port, ":predict", file.read_bytes())["predictions"]
        assert found["label"] == expected["label"]
        np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-5)


@needs_server
def test_grpc_answers_every_signature(requests, ports, assert_outputs):
    with grpc.insecure_channel(f"127.0.0.1:{ports[0]}", [("grpc.enable_http_proxy", 0)]) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        for signature, (inputs, expected) in requests.items():
            spec = {"name": "test", "signature_name": signature}
            if signature == "classify":
                examples = {"examples": list(map(tf.train.Example.FromString, inputs["inputs"]))}
                request = classification_pb2.ClassificationRequest(
                    model_spec=spec, input={"example_list": examples}
                )
                rows = [row.classes for row in service.Classify(request, 30).result.classifications]
                found = {
                    "classes": [[one.label.encode() for one in row] for row in rows],
                    "scores": [[one.score for one in row] for row in rows],
                }
            else:
                tensors = {name: tf.make_tensor_proto(values) for name, values in inputs.items()}
                response = service.Predict(predict_pb2.PredictRequest(model_spec=spec, inputs=tensors), 30)
                found = {name: tf.make_ndarray(proto) for name, proto in response.outputs.items()}
            assert_outputs(found, expected)


def test_the_printed_commands_survive_an_awkward_folder(tmp_path):
    base = tmp_path.resolve() / "my $(model), v:2"
    run, query = map(shlex.split, serving_commands(base / "3").splitlines())
    (mount,) = csv.reader([run[run.index("--mount") + 1]])
    assert mount == ["type=bind", f"source={base}", "target=/models/my_model_v_2", "readonly"]
    assert "MODEL_NAME=my_model_v_2" in run
    assert query[2:] == [
        f"@{base}/3/sample_request.json",
        "http://localhost:8501/v1/models/my_model_v_2:predict",
    ]


def test_the_printed_commands_point_the_server_at_an_object_store():
    assert "--model_base_path=ram://bucket/papers\n" in serving_commands("ram://bucket/papers/2")
