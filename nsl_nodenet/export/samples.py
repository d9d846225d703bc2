"""Requests that ship with a model: warm-up records for the server, and REST examples for people."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from nsl_nodenet.graph import Column, ColumnSpec, Kind
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.inputs import feed
from nsl_nodenet.serving.keras_network import serialized_example
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.rest import predict_response
from nsl_nodenet.serving.signatures import Arrays, Signatures
from nsl_nodenet.tf_import import tf

# Samples are passed around more freely than data is, so nothing in them comes from the user's rows.
_MADE_UP = {
    Kind.TEXT: "A made-up text that shows the form of a request",
    Kind.TOKENS: "made-up",
    Kind.CATEGORY: "made-up",
    Kind.DATE: "2024-01-31",
}
_MADE_UP_LINKS = "made-up-id-1; made-up-id-2"
_REQUEST_FILES = {
    layout.DEFAULT: layout.REQUEST_FILE,
    layout.SPARSE: layout.SPARSE_REQUEST_FILE,
    layout.LINKED: layout.LINKED_REQUEST_FILE,
}


def write_samples(model: Model, folder: Path) -> None:
    signatures = Signatures(model)
    row = model.encoder.inputs(list(map(_made_up, model.schema.columns)))
    dense, compact = feed(signatures.columns, row), feed(signatures.columns, row, compact=True)
    offered = {layout.LINKS_INPUT: np.array([_MADE_UP_LINKS], object)} | dense | compact
    response = signatures.run(layout.DEFAULT, dense)
    files: dict[str, Any] = {layout.RESPONSE_FILE: predict_response(response, as_rows=True)}
    logs = [_classify_log(dense)]
    for signature, specs in signatures.inputs.items():
        arrays = {name: offered[name] for name in specs}
        logs.append(_predict_log(signature, arrays))
        if signature in _REQUEST_FILES:
            named = {} if signature == layout.DEFAULT else {"signature_name": signature}
            instance = {name: values.tolist()[0] for name, values in arrays.items()}
            files[_REQUEST_FILES[signature]] = named | {"instances": [instance]}

    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")
    (folder / layout.EXTRA).mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / layout.WARMUP_FILE)) as writer:
        for log in logs:
            writer.write(log)


def _made_up(spec: ColumnSpec) -> Column:
    if spec.kind.holds_strings:
        return spec.column(np.array([_MADE_UP[spec.kind]], object))
    first_is_one = np.eye(1, spec.width, dtype=np.float32)
    return spec.column(first_is_one if spec.kind is Kind.MATRIX else first_is_one[0])


# PredictionLog is encoded here because tensorflow-serving-api, which defines it, pins TensorFlow's version.
def _field(number: int, *contents: bytes) -> bytes:
    """A length-delimited protocol buffer field."""
    payload = b"".join(contents)
    header, length = bytearray([number << 3 | 2]), len(payload)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + payload


def _model_spec(signature: str) -> bytes:
    """model_spec { signature_name }"""
    return _field(1, _field(3, signature.encode()))


def _predict_log(signature: str, arrays: Arrays) -> bytes:
    """predict_log { request { model_spec, inputs { key, value } } }"""
    inputs = (
        _field(2, _field(1, name.encode()), _field(2, tf.make_tensor_proto(values).SerializeToString()))
        for name, values in arrays.items()
    )
    return _field(6, _field(1, _model_spec(signature), *inputs))


def _classify_log(arrays: Arrays) -> bytes:
    """classify_log { request { model_spec, input { example_list { examples } } } }"""
    examples = _field(2, _field(1, _field(1, serialized_example(arrays))))
    return _field(2, _field(1, _model_spec(layout.CLASSIFY), examples))
