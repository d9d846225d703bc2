"""`serve`: TF Serving's REST calls and a page to try the model on, without TensorFlow."""

import asyncio
import json
import re
import socket
import traceback
from collections.abc import Awaitable, Callable, Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import orjson
import uvicorn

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
_FAILURE = "The server failed on this request. Its log has the cause."
_CALLS = "/v1/models/"
_CALL = re.compile(
    _CALLS + r"(?P<name>[^/]+?)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|:classify|:regress|/metadata|)"
)

_Message = dict[str, Any]
_Receive = Callable[[], Awaitable[_Message]]


class _Response(NamedTuple):
    body: bytes
    status: int = 200
    headers: Sequence[tuple[bytes, bytes]] = ((b"content-type", b"application/json"),)


def serve(path: storage.Location, host: str = "127.0.0.1", port: int = 8501) -> None:
    """Answers requests until it is interrupted. Port 0 takes any free port."""
    versions = Versions(path)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(
            f"Cannot listen on port {port} of {host}: {reason}. "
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
        config = uvicorn.Config(
            Application(versions), log_level="warning", ws="none", lifespan="off", **unused
        )
        with versions.watching():
            uvicorn.Server(config).run([listener])


class Application:
    """A plain ASGI application. A framework's layers would take nearly as long as the model does."""

    def __init__(self, versions: Versions) -> None:
        self._versions, self._names = versions, {versions.name, model_name(versions.name)}
        self._large_requests = asyncio.Lock()
        self._batches: dict[Hashable, tuple[list[Predict], list[Arrays]]] = {}

    async def __call__(
        self, scope: _Message, receive: _Receive, send: Callable[[_Message], Awaitable[None]]
    ) -> None:
        try:
            body, status, headers = await self._respond(scope, receive)
        except RequestError as error:
            body, status, headers = _json({"error": str(error)}, error.status)
        except Exception:
            log.error(traceback.format_exc())
            body, status, headers = _json({"error": _FAILURE}, 500)
        headers = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _respond(self, scope: _Message, receive: _Receive) -> _Response:
        versions, path, is_post = self._versions, scope["path"], scope["method"] == "POST"
        if path != "/" and not path.startswith(_CALLS):
            raise RequestError(f"Not Found. The calls are under {_CALLS}.", 404)
        if scope["method"] not in ("GET", "HEAD", "POST"):
            raise RequestError("Method Not Allowed. Use GET or POST.", 405)
        if path == "/":
            form = await _body(scope, receive, _MAX_FORM_BYTES) if is_post else None
            html, status = await asyncio.to_thread(form_page, versions.name, versions.current, form)
            return _Response(html.encode(errors="replace"), status, PAGE_HEADERS)

        served, found = versions.current, _CALL.fullmatch(path)
        if found is None or found["action"].startswith(":") != is_post:
            raise RequestError(f"Malformed request. POST to {_CALLS}{versions.name}:predict.")
        name, version, label, action = found.groups()
        if name not in self._names:
            raise RequestError(f"There is no such model. This server has {versions.name}.", 404)
        if label:
            raise RequestError("No version has a label here. Give a version number, or neither.")
        wanted = int(version) if version else None
        if not action and (states := rest.status(served.version, versions.failures, wanted)):
            return _json({"model_version_status": states})
        if wanted not in (None, served.version):
            raise RequestError(f"Version {wanted} is not being served. Version {served.version} is.", 404)
        if action == "/metadata":
            return _json(rest.metadata(name, served.version, served.signatures))
        if action != ":predict":
            raise RequestError("This server answers :predict only. Classify needs TF Serving.")

        body = await _body(scope, receive, MAX_BODY_BYTES)
        if len(body) < _THREAD_FROM_BYTES:
            request = rest.parse_predict(body, served.signatures)
            if request.row_count < _THREAD_FROM_ROWS:
                return _predictions(request, await self._run_in_batch(served.signatures, request))
        async with self._large_requests:  # one at a time, as parsing one can take hundreds of megabytes
            return await asyncio.to_thread(_answer_alone, body, served.signatures)

    async def _run_in_batch(self, signatures: Signatures, request: Predict) -> Arrays:
        """Runs the small requests that arrived together as one. A row costs little beside a call."""
        key = (signatures, request.signature, *[(name, v.shape[1:]) for name, v in request.arrays.items()])
        requests, results = self._batches.setdefault(key, ([], []))
        place = len(requests)
        requests.append(request)
        await asyncio.sleep(0)  # the others join now
        if not results:
            self._batches.pop(key, None)
            results += _run_together(signatures, requests)
        return results[place]


def _run_together(signatures: Signatures, requests: Sequence[Predict]) -> list[Arrays]:
    if len(requests) == 1:
        return [signatures.run(requests[0].signature, requests[0].arrays)]
    arrays = {name: np.concatenate([each.arrays[name] for each in requests]) for name in requests[0].arrays}
    outputs = signatures.run(requests[0].signature, arrays)
    bounds = pairwise(accumulate((each.row_count for each in requests), initial=0))
    return [{name: values[start:stop] for name, values in outputs.items()} for start, stop in bounds]


def _answer_alone(body: bytes, signatures: Signatures) -> _Response:
    request = rest.parse_predict(body, signatures)
    return _predictions(request, signatures.run(request.signature, request.arrays))


def _predictions(request: Predict, outputs: Arrays) -> _Response:
    """orjson writes numbers many times as fast as the standard library does."""
    return _Response(orjson.dumps(rest.predict_response(outputs, request.as_rows)))


def _json(content: Any, status: int = 200) -> _Response:
    """For what may hold a path, which need not be UTF-8 as orjson demands."""
    return _Response(json.dumps(content, ensure_ascii=False).encode(errors="replace"), status)


async def _body(scope: _Message, receive: _Receive, limit: int) -> bytes:
    """Refuses a body that is too large before it is read or, if its length is not given, once it shows."""
    body, declared = bytearray(), int(dict(scope["headers"]).get(b"content-length", 0))
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while max(declared, len(body)) <= limit:
                if (message := await receive())["type"] == "http.disconnect":
                    raise TimeoutError
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= limit:
                    return bytes(body)
    except TimeoutError as error:
        raise RequestError(f"The body did not arrive within {_BODY_SECONDS} seconds.", 408) from error
    raise RequestError(f"The body is larger than {limit // 2**20} MiB. Send less at a time.", 413)
