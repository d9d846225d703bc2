"""`serve`: TF Serving's REST calls and a page to try the model on, without TensorFlow."""

import asyncio
import json
import re
import socket
import threading
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import quote

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.progress import log
from nsl_nodenet.serving import rest
from nsl_nodenet.serving.form import PAGE_HEADERS, form_page
from nsl_nodenet.serving.rest import Predict, RequestError
from nsl_nodenet.serving.signatures import Arrays, Signatures
from nsl_nodenet.serving.versions import Versions, model_name

MAX_BODY_BYTES = 2**24
_MAX_FORM_BYTES = 2**20
_BODY_SECONDS = 30
# Handing a request to a thread costs more than answering a small one. A large one would hold the others up.
_THREAD_FROM_BYTES, _THREAD_FROM_ROWS = 2**15, 32
# The encoder has a short cut for one document, which fewer than this do not make up for.
_BATCH_FROM_REQUESTS = 4
_CALL = re.compile(
    r"(?P<name>[^/]+?)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|:classify|:regress|/metadata|)"
)


def serve(path: storage.Location, host: str = "127.0.0.1", port: int = 8501) -> None:
    """Answers requests until it is interrupted. Port 0 takes any free port."""
    versions = Versions(path)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on port {port} of {host}: {getattr(error, 'strerror', None) or error}. "
            f"Give another {option('port')} or {option('host')}."
        ) from error
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info(
            f"Serving {versions.name}, version {versions.current.version}. Try it at {address}/ or post to\n"
            f"{address}/v1/models/{quote(versions.name)}:predict"
        )
        unused: dict[str, Any] = {"access_log": False, "proxy_headers": False, "server_header": False}
        config = uvicorn.Config(application(versions), log_level="warning", ws="none", **unused)
        uvicorn.Server(config).run([listener])


def application(versions: Versions) -> Starlette:
    """The ASGI application. While it runs, a thread looks for new versions."""
    batches, large_requests, names = _Batches(), asyncio.Lock(), {versions.name, model_name(versions.name)}

    async def call(request: Request) -> Response:
        served, found = versions.current, _CALL.fullmatch(request.path_params["call"])
        if found is None or found["action"].startswith(":") != (request.method == "POST"):
            raise RequestError(f"Malformed request. POST to /v1/models/{versions.name}:predict.")
        if found["name"] not in names:
            raise RequestError(f"There is no such model. This server has {versions.name}.", 404)
        if found["label"]:
            raise RequestError("No version has a label here. Give a version number, or neither.")
        wanted = int(found["version"]) if found["version"] else None
        if not found["action"]:
            states = versions.failures | {served.version: ""}
            numbers = sorted(states, key=served.version.__ne__)
            if listed := [
                rest.version_status(each, states[each]) for each in numbers if wanted in (None, each)
            ]:
                return _json({"model_version_status": listed})
        if wanted not in (None, served.version):
            raise RequestError(f"Version {wanted} is not being served. Version {served.version} is.", 404)
        if found["action"] == "/metadata":
            return _json(rest.metadata(found["name"], served.version, served.signatures))
        if found["action"] != ":predict":
            raise RequestError("This server answers :predict only. Classify needs TF Serving.")

        body = await _body(request, MAX_BODY_BYTES)
        if len(body) < _THREAD_FROM_BYTES:
            predict = rest.parse_predict(body, served.signatures)
            if predict.count < _THREAD_FROM_ROWS:
                outputs = await batches.run(served.signatures, predict)
                return _json(rest.predict_response(outputs, predict.as_rows))
        async with large_requests:  # one at a time, as parsing one can take hundreds of megabytes
            return await run_in_threadpool(_answer_alone, body, served.signatures)

    async def page(request: Request) -> Response:
        body = await _body(request, _MAX_FORM_BYTES) if request.method == "POST" else None
        html, status = await run_in_threadpool(form_page, versions.name, versions.current, body)
        return HTMLResponse(html, status, PAGE_HEADERS)

    @asynccontextmanager
    async def watching(_: Starlette) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=versions.watch, args=[stop], daemon=True).start()
        yield
        stop.set()

    methods = ["GET", "POST"]
    return Starlette(
        routes=[Route("/v1/models/{call:path}", call, methods=methods), Route("/", page, methods=methods)],
        exception_handlers=dict.fromkeys([RequestError, HTTPException, Exception], _refusal),
        lifespan=watching,
    )


class _Batches:
    """Runs the small requests that arrived together as one. A row costs little beside a call to the model."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[Predict, asyncio.Future[Arrays]]]] = {}

    def run(self, signatures: Signatures, request: Predict) -> "asyncio.Future[Arrays]":
        loop = asyncio.get_running_loop()
        key = (
            signatures,
            request.signature,
            *((name, each.shape[1:]) for name, each in request.arrays.items()),
        )
        if key not in self._waiting:
            loop.call_soon(self._run_all, signatures, key)
        self._waiting.setdefault(key, []).append((request, answer := loop.create_future()))
        return answer

    def _run_all(self, signatures: Signatures, key: Hashable) -> None:
        waiting = [(request, answer) for request, answer in self._waiting.pop(key) if not answer.cancelled()]
        for group in [waiting] if len(waiting) >= _BATCH_FROM_REQUESTS else [[each] for each in waiting]:
            try:
                results = _run_together(signatures, [request for request, _ in group])
            except Exception as error:  # each request's handler reports it
                for _, answer in group:
                    answer.set_exception(error)
            else:
                for (_, answer), outputs in zip(group, results, strict=True):
                    answer.set_result(outputs)


def _run_together(signatures: Signatures, requests: Sequence[Predict]) -> list[Arrays]:
    if len(requests) == 1:
        return [signatures.run(requests[0].signature, requests[0].arrays)]
    arrays = {name: np.concatenate([each.arrays[name] for each in requests]) for name in requests[0].arrays}
    outputs = signatures.run(requests[0].signature, arrays)
    bounds = pairwise(accumulate((each.count for each in requests), initial=0))
    return [{name: values[start:stop] for name, values in outputs.items()} for start, stop in bounds]


def _answer_alone(body: bytes, signatures: Signatures) -> Response:
    request = rest.parse_predict(body, signatures)
    return _json(rest.predict_response(signatures.run(request.signature, request.arrays), request.as_rows))


async def _body(request: Request, limit: int) -> bytes:
    """Refuses a body that is too large before it is read or, if its length is not given, once it shows."""
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            if size <= limit:
                async for part in request.stream():
                    body += part
                    if (size := len(body)) > limit:
                        break
    except (TimeoutError, ClientDisconnect) as error:
        raise RequestError(f"The body did not arrive within {_BODY_SECONDS} seconds.", 408) from error
    if size > limit:
        raise RequestError(f"The body is larger than {limit // 2**20} MiB. Send less at a time.", 413)
    return bytes(body)


def _json(content: Any, status: int = 200) -> Response:
    text = json.dumps(content, ensure_ascii=False)
    return Response(text.encode(errors="replace"), status, media_type="application/json")


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestError):
        return _json({"error": str(error)}, error.status)
    if isinstance(error, HTTPException):
        return _json({"error": f"{error.detail}. The calls are under /v1/models/."}, error.status_code)
    return _json({"error": "The server failed on this request. Its log has the cause."}, 500)
