"""The JSON of TF Serving's REST API. What that server refuses is refused here, so that clients can move."""

import base64
import json
import reprlib
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from nsl_nodenet.serving import layout
from nsl_nodenet.serving.inputs import TensorSpec
from nsl_nodenet.serving.signatures import Arrays, Signatures

MAX_ROWS = 10_000

# By an input's dtype: the types of JSON value that it takes, their name, and TensorFlow's.
_DTYPES: dict[type, tuple[set[type], str, str]] = {
    object: ({str}, 'a string ("" if empty)', "DT_STRING"),
    np.float32: ({int, float}, "a number (-3.4e38 or NaN if empty)", "DT_FLOAT"),
    np.int32: ({int}, "a whole number", "DT_INT32"),
}


class RequestError(Exception):
    """Answered with `status` and the body {"error": message}."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Predict(NamedTuple):
    """A checked request. `as_rows` tells "instances" from "inputs"."""

    signature: str
    arrays: Arrays
    as_rows: bool

    @property
    def row_count(self) -> int:
        return len(next(iter(self.arrays.values())))


def parse_predict(body: bytes, signatures: Signatures) -> Predict:
    try:
        request = json.loads(body.decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise RequestError(f"The body is not JSON: {error}.") from error
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise RequestError('The body must be an object with exactly one of "instances" and "inputs".')
    signature = request.get("signature_name", "")
    if not isinstance(signature, str) or (signature or layout.DEFAULT) not in signatures.inputs:
        choices = ", ".join(signatures.inputs)
        raise RequestError(f"There is no signature {reprlib.repr(signature)}. Choose from {choices}.")
    signature, as_rows = signature or layout.DEFAULT, "instances" in request
    specs = signatures.inputs[signature]
    needed = [name for name in specs if name not in signatures.optional]
    given = _columns_of(request["instances"], specs, needed) if as_rows else request["inputs"]
    if not _is_object(given):
        if len(needed) > 1:
            raise RequestError(f"This signature has several inputs, so name each: {', '.join(needed)}.")
        given = {needed[0]: given}
    if missing := [name for name in needed if name not in given]:
        raise RequestError(f"The input {missing[0]!r} is missing. This signature takes {', '.join(needed)}.")

    arrays = {name: _tensor(name, given[name], spec) for name, spec in specs.items() if name in given}
    if len({len(values) for values in arrays.values()}) > 1:
        raise RequestError("The inputs have different numbers of rows.")
    for each in signatures.columns:
        if isinstance(sent := each.sent_in(arrays), tuple) and sent[0].shape != sent[1].shape:
            raise RequestError(f"{' and '.join(each.compact)} must have the same length.")
    return Predict(signature, arrays, as_rows)


def predict_response(outputs: Arrays, as_rows: bool) -> dict[str, Any]:
    """A signature's only output goes without its name."""
    lists = {name: values.tolist() for name, values in outputs.items()}
    if len(lists) == 1:
        return {"predictions" if as_rows else "outputs": next(iter(lists.values()))}
    if not as_rows:
        return {"outputs": lists}
    return {"predictions": [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]}


def status(served: int, failures: dict[int, str], wanted: int | None) -> list[dict[str, Any]]:
    """The state of the version that is served and then of those that failed, or of `wanted` alone."""
    return [
        {
            "version": str(version),
            "state": "END" if failure else "AVAILABLE",
            "status": {"error_code": "DATA_LOSS" if failure else "OK", "error_message": failure},
        }
        for version, failure in ({served: ""} | failures | {served: ""}).items()
        if wanted in (None, version)
    ]


def metadata(name: str, version: int, signatures: Signatures) -> dict[str, Any]:
    def described(signature: str, specs: dict[str, TensorSpec]) -> dict[str, Any]:
        return {
            tensor: {
                "dtype": _DTYPES[spec.dtype][2],
                "tensor_shape": {
                    "dim": [{"size": str(size or -1), "name": ""} for size in spec.shape],
                    "unknown_rank": False,
                },
                "name": f"{signature}_{tensor}:0",
            }
            for tensor, spec in specs.items()
        }

    definitions = {
        signature: {
            "inputs": described(signature, inputs),
            "outputs": described(signature, signatures.outputs[signature]),
            "method_name": "tensorflow/serving/predict",
            "defaults": {},
        }
        for signature, inputs in signatures.inputs.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": definitions}},
    }


def _columns_of(rows: Any, specs: dict[str, TensorSpec], needed: list[str]) -> Any:
    """The value of "instances", as that of "inputs"."""
    if not isinstance(rows, list) or not rows:
        raise RequestError('"instances" must be a list of at least one row.')
    if not _is_object(rows[0]):
        return rows
    expected = specs.keys() if rows[0].keys() == specs.keys() else set(needed)
    for number, row in enumerate(rows):
        if not isinstance(row, dict) or row.keys() != expected:
            found = reprlib.repr(list(row) if isinstance(row, dict) else row)
            raise RequestError(f"Row {number} must have exactly the keys {', '.join(needed)}, not {found}.")
    return {name: [row[name] for row in rows] for name in expected}


def _tensor(name: str, rows: Any, spec: TensorSpec) -> np.ndarray:
    if not isinstance(rows, list) or not rows:
        raise RequestError(f"The input {name!r} must be a list of at least one row.")
    if len(rows) > MAX_ROWS:
        raise RequestError(f"The request has {len(rows):,} rows. Send at most {MAX_ROWS:,} at a time.", 413)
    (types, cell, _), width = _DTYPES[spec.dtype], spec.shape[1:]
    if spec.dtype is object and types.issuperset(map(type, rows)):  # plain strings need no more checks
        return np.array(rows, object)
    with suppress(ValueError, OverflowError), np.errstate(over="ignore"):
        values = np.array(list(map(_text, rows)) if spec.dtype is object else rows, object)
        fits = values.ndim == len(spec.shape) and width in (values.shape[1:], (None,))
        if fits and types.issuperset(map(type, values.flat)):
            return values.astype(spec.dtype)
    wanted = f"a list of {width[0] or 'equally many'} values, each {cell}" if width else cell
    raise RequestError(f"Each row of the input {name!r} must be {wanted}.")


def _is_binary(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _is_object(value: Any) -> bool:
    return isinstance(value, dict) and not _is_binary(value)


def _text(value: Any) -> Any:
    if not _is_binary(value):
        return value
    padded = value["b64"] + "=" * (-len(value["b64"]) % 4)
    return base64.b64decode(padded, validate=True).decode(errors="surrogateescape")
