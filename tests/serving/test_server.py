"""`serve`: its REST calls and versions in this process, and the command itself over HTTP on 127.0.0.1."""

import asyncio
import base64
import json
import re
import shutil
import socket
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import e
from pathlib import Path

import numpy as np
import pytest

from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError

httpx = pytest.importorskip("httpx")
server = pytest.importorskip("nsl_nodenet.serving.server")

PREDICT = "/v1/models/papers:predict"
SURE = e**4 / (e**4 + 2)


class Client:
    """Calls the application without a socket. Several requests arrive together."""

    def __init__(self, location):
        self.versions = server.Versions(location)
        self.transport = httpx.ASGITransport(server.Application(self.versions))

    def together(self, *requests):
        async def send():
            async with httpx.AsyncClient(transport=self.transport, base_url="http://127.0.0.1") as client:
                return await asyncio.gather(*(client.request(**request) for request in requests))

        return asyncio.run(send())

    def get(self, url):
        return self.together({"method": "GET", "url": url})[0]

    def post(self, body, url=PREDICT):
        content = json.dumps(body) if isinstance(body, dict | list) else body
        return self.together({"method": "POST", "url": url, "content": content})[0]

    def label(self):
        return self.post({"instances": ["brush"]}).json()["predictions"][0]["label"]


@pytest.fixture
def base(voting, store, tmp_path):
    return Path(store(voting, tmp_path / "papers")).parent


@pytest.fixture
def client(base):
    return Client(base)


@pytest.fixture
def sparse_client(matrix, store, tmp_path):
    return Client(store(matrix.model, tmp_path / "papers"))


def renamed(model, name):
    return replace(model, classes=("a", name, "c"))


def test_rows_and_columns_with_and_without_the_only_inputs_name(client):
    row = {"label": "=art", "probabilities": pytest.approx([(1 - SURE) / 2, SURE, (1 - SURE) / 2])}
    for instance in ("brush", {"Title": "brush"}, {"b64": base64.b64encode(b"brush").decode()}):
        assert client.post({"instances": [instance] * 2}).json() == {"predictions": [row, row]}
    for inputs in (["brush"], {"Title": ["brush"], "ignored": 1}):
        body = {"inputs": inputs, "signature_name": "serving_default"}
        assert client.post(body).json() == {"outputs": {name: [value] for name, value in row.items()}}


def test_an_only_output_goes_without_its_name(client):
    assert client.post({"signature_name": "embed", "instances": ["cell"]}).json() == {
        "predictions": [[0, 0, 1]]
    }
    assert client.post({"signature_name": "embed", "inputs": ["cell"]}).json() == {"outputs": [[0, 0, 1]]}


def test_status_and_metadata(client):
    available = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for url in ("/v1/models/papers", "/v1/models/papers/versions/1"):
        assert client.get(url).json() == {"model_version_status": [available]}
        assert client.post({"instances": ["x"]}, f"{url}:predict").status_code == 200
        assert client.get(f"{url}/metadata").json()["model_spec"] == {
            "name": "papers",
            "signature_name": "",
            "version": "1",
        }


def test_the_metadata_describes_the_saved_models_predict_signatures(saved):
    from google.protobuf.json_format import MessageToDict
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    def described(definition):
        return definition["method_name"], {
            (side, name): (tensor["dtype"], [size["size"] for size in tensor["tensor_shape"]["dim"]])
            for side in ("inputs", "outputs")
            for name, tensor in definition[side].items()
        }

    real = SavedModel.FromString(Path(saved, "saved_model.pb").read_bytes()).meta_graphs[0].signature_def
    response = Client(saved).get(f"/v1/models/{Path(saved).parent.name}/metadata").json()
    ours = response["metadata"]["signature_def"]["signature_def"]
    assert (
        ours.keys()
        == {"serving_default", "embed", "linked"}
        == set(real) - {"classify", "__saved_model_init_op"}
    )
    for name, definition in ours.items():
        assert described(definition) == described(MessageToDict(real[name], preserving_proto_field_name=True))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not JSON"),
        (b'{"instances": ["a"', "not JSON"),
        pytest.param(b"[" * 100_000, "not JSON", id="nested"),
        (["brush"], "exactly one of"),
        ({}, "exactly one of"),
        ({"instances": ["a"], "inputs": ["a"]}, "exactly one of"),
        ({"instances": []}, "at least one row"),
        ({"instances": "brush"}, "at least one row"),
        ({"inputs": {"Title": "brush"}}, "at least one row"),
        ({"instances": [{"Title": "a", "id": "7"}]}, "exactly the keys Title"),
        ({"instances": [{"Title": "a"}, "b"]}, "Row 1"),
        ({"inputs": {"title": ["a"]}}, "'Title' is missing"),
        ({"instances": [None]}, "must be a string"),
        ({"instances": [7]}, "must be a string"),
        ({"instances": [["a"]]}, "must be a string"),
        ({"instances": [{"b64": "?"}]}, "must be a string"),
        ({"instances": ["a"], "signature_name": "linked"}, "Choose from serving_default, embed"),
        ({"instances": ["a"], "signature_name": ["embed"]}, "no signature"),
    ],
)
def test_a_malformed_body_is_refused_with_the_reason(client, body, message):
    response = client.post(body)
    assert response.status_code == 400 and message in response.json()["error"]


@pytest.mark.parametrize(
    ("ids", "values", "message"),
    [
        ([[1.0]], [[1]], "whole number"),
        ([[2**31]], [[1]], "whole number"),
        ([[1]], [[None]], "-3.4e38 or NaN if empty"),
        ([[1]], [[True]], "a number"),
        ([[1]], [["1"]], "a number"),
        ([[1]], [[10**400]], "a number"),
        ([[1], [1, 2]], [[1], [1, 1]], "equally many"),
        ([[1, 2]], [[1]], "same length"),
        ([[1], [2]], [[1]], "numbers of rows"),
    ],
)
def test_numbers_are_checked_as_tf_serving_checks_them(sparse_client, ids, values, message):
    body = {"signature_name": "sparse", "inputs": {"features_ids": ids, "features_values": values}}
    response = sparse_client.post(body)
    assert response.status_code == 400 and message in response.json()["error"]


def test_a_dense_row_has_the_models_width_and_may_hold_nan(sparse_client):
    assert "a list of 60 values" in sparse_client.post({"instances": [[0] * 59]}).json()["error"]
    empty, zero = sparse_client.post({"instances": [[np.nan] * 60, [0] * 60]}).json()["predictions"]
    assert empty == zero


@pytest.mark.parametrize(
    ("method", "url", "status"),
    [
        ("POST", "/v1/models/other:predict", 404),
        ("POST", "/v1/models/papers/versions/2:predict", 404),
        ("GET", "/v1/models/papers/versions/2", 404),
        ("GET", "/v1/models/papers/versions/2/metadata", 404),
        ("GET", "/model_card.json", 404),
        ("POST", "/v1/models/papers/labels/stable:predict", 400),
        ("POST", "/v1/models/papers:classify", 400),
        ("POST", "/v1/models/papers", 400),
        ("GET", PREDICT, 400),
        ("DELETE", "/v1/models/papers", 405),
    ],
)
def test_a_wrong_address_gets_a_json_error(client, method, url, status):
    (response,) = client.together({"method": method, "url": url, "json": {"instances": ["a"]}})
    assert response.status_code == status and response.json()["error"]


def test_too_much_is_refused_whether_or_not_its_length_is_given(client):
    async def endless():
        while True:
            yield b" " * 2**20

    for body in (b" " * (server.MAX_BODY_BYTES + 1), endless(), {"instances": [""] * 10_001}):
        assert client.post(body).status_code == 413
    assert len(client.post({"instances": ["brush"] * 10_000}).json()["predictions"]) == 10_000


def test_a_text_that_names_a_file_is_only_a_text(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("brush").write_text("Title\ncell\ncell\n")
    assert client.label() == "=art"


def test_requests_that_arrive_together_get_their_own_answers(sparse_client):
    rows = [([3], [1]), ([4, 9], [1, 1]), ([99], [1]), ([5], [2]), ([6], ["x"]), ([7, 8], [1, 3])]
    bodies = [
        {"signature_name": name, "instances": [{"features_ids": ids, "features_values": values}] * count}
        for name, count in (("sparse", 1), ("sparse", 2), ("embed_sparse", 1))
        for ids, values in rows
    ]
    responses = sparse_client.together(*({"method": "POST", "url": PREDICT, "json": body} for body in bodies))
    assert responses[2].json() == {"predictions": [{"label": "", "probabilities": [0, 0, 0]}]}

    def rounded(response):
        return response.status_code, json.loads(response.text, parse_float=lambda text: round(float(text), 4))

    assert list(map(rounded, responses)) == [rounded(sparse_client.post(body)) for body in bodies]


def test_the_highest_sound_version_is_served(client, base, voting, store, capsys):
    store(renamed(voting, "second"), base)
    client.versions.refresh()
    assert client.label() == "second"

    damaged = Path(store(renamed(voting, "third"), base), "assets.extra/arrays.bin")
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:-1])
    for _ in range(3):
        client.versions.refresh()
    assert capsys.readouterr().err.count("arrays.bin has changed") == 1
    assert client.label() == Client(base).label() == "second"
    states = client.get("/v1/models/papers").json()["model_version_status"]
    assert [(each["version"], each["state"]) for each in states] == [("2", "AVAILABLE"), ("3", "END")]

    damaged.write_bytes(whole)
    while client.label() != "third":
        client.versions.refresh()
    shutil.rmtree(base / "3")
    client.versions.refresh()
    assert client.label() == "second"

    shutil.rmtree(base)
    client.versions.refresh()
    assert client.label() == "second"
    store(voting, base), store(renamed(voting, "same number"), base)
    client.versions.refresh()
    assert client.label() == "same number"


def test_a_version_that_was_replaced_is_freed_at_once(client, base, voting, store):
    client.label()
    replaced = weakref.ref(client.versions.current.signatures.model)
    store(voting, base)
    client.versions.refresh()
    assert replaced() is None


def test_a_failure_is_logged_and_answered_in_json(client, monkeypatch, capsys):
    monkeypatch.setattr(client.versions.current.signatures, "run", lambda *_: 1 / 0)
    responses = client.together(*[{"method": "POST", "url": PREDICT, "json": {"instances": ["a"]}}] * 2)
    assert all(each.status_code == 500 and "log has the cause" in each.json()["error"] for each in responses)
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_body_that_stalls_is_given_up(client, monkeypatch):
    async def stalling():
        yield b"{"
        await asyncio.sleep(30)

    monkeypatch.setattr(server, "_BODY_SECONDS", 0.01)
    assert client.post(stalling()).status_code == 408


def test_the_page_shows_a_word_as_typed_whatever_its_column_is_called(voting, store, tmp_path):
    schema = replace(voting.schema, columns=(replace(voting.schema.columns[0], name="cites"),))
    page = Client(store(replace(voting, schema=schema), tmp_path / "papers")).post("cites=Cells", "/")
    assert re.search(r'id="words".*>Cells<', page.text, re.DOTALL)
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in page.headers["content-security-policy"]


def test_a_version_folder_is_served_alone_under_its_models_name(base, voting, store):
    client = Client(f"{base}/1/")
    store(renamed(voting, "second"), base)
    client.versions.refresh()
    assert client.label() == "=art"
    copied = Client(shutil.copytree(base / "2", base.with_name("my papers")))
    for name in ("my%20papers", "my_papers"):
        assert copied.post({"instances": ["a"]}, f"/v1/models/{name}:predict").status_code == 200


def test_serving_does_not_start_without_a_sound_model_or_a_free_port(base, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", str(base), "--port", str(taken.getsockname()[1])]) == 2
    assert "Give another --port" in capsys.readouterr().err
    (base / "1" / "assets.extra/model.json").unlink()
    with pytest.raises(InputError, match="damaged"):
        server.Versions(base)


def test_the_command_changes_version_under_load_without_tensorflow(base, voting, store):
    code = "import sys; sys.modules['tensorflow'] = None; from nsl_nodenet.cli.main import main; main()"
    command = [sys.executable, "-c", code, "serve", base, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            (address,) = re.findall(r"http://127\.0\.0\.1:\d+", process.stderr.readline())

            def ask_until_the_change(_):
                labels, deadline = set(), time.monotonic() + 30
                with httpx.Client(base_url=address, trust_env=False, timeout=30) as http:
                    while "second" not in labels and time.monotonic() < deadline:
                        response = http.post(PREDICT, json={"instances": ["brush"]}).raise_for_status()
                        labels.add(response.json()["predictions"][0]["label"])
                return labels

            store(renamed(voting, "second"), base)
            with ThreadPoolExecutor(3) as pool:
                seen = list(pool.map(ask_until_the_change, range(3)))
            assert all("second" in labels and labels <= {"=art", "second"} for labels in seen)
        finally:
            process.terminate()
