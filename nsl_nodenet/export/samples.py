"""Requests that ship with a model: warm-up records for the server, and REST examples for people."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nsl_nodenet.export.signatures import Signatures
from nsl_nodenet.graph import Column
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.inputs import feed
from nsl_nodenet.tf_import import tf

Arrays = Mapping[str, np.ndarray]


def write_samples(folder: Path, signatures: Signatures, sample: Sequence[Column]) -> None:
    """Only the first row of `sample` is written."""
    row = [_without_nan(column.take(slice(1))) for column in sample]
    dense = feed(signatures.inputs, row, compact=False)
    response = signatures.predict({name: tf.constant(values) for name, values in dense.items()})
    files: dict[str, Any] = {
        layout.REQUEST_FILE: {"instances": _instances(dense)},
        layout.RESPONSE_FILE: {"predictions": _instances({name: t.numpy() for name, t in response.items()})},
    }
    logs = [_predict_log(layout.DEFAULT, dense), _predict_log(layout.EMBED, dense), _classify_log(dense)]
    if any(names.ids for names in signatures.inputs):
        compact = feed(signatures.inputs, row, compact=True)
        files[layout.SPARSE_REQUEST_FILE] = {
            "signature_name": layout.SPARSE,
            "instances": _instances(compact),
        }
        logs += [_predict_log(layout.SPARSE, compact), _predict_log(layout.EMBED_SPARSE, compact)]

    for name, content in files.items():
        text = json.dumps(content, ensure_ascii=False, default=bytes.decode)
        (folder / name).write_text(text + "\n", encoding="utf-8")
    with tf.io.TFRecordWriter(str(folder / layout.WARMUP_FILE)) as writer:
        for log in logs:
            writer.write(log)


def _without_nan(column: Column) -> Column:
    """The server reads NaN, but it is not JSON, and other tools should open the sample too."""
    if column.kind.holds_strings:
        return column
    values = column.values if isinstance(column.values, np.ndarray) else column.values.toarray()
    return replace(column, values=np.nan_to_num(values))


def _instances(arrays: Arrays) -> list[dict[str, Any]]:
    return [{name: values.tolist()[0] for name, values in arrays.items()}]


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
    example = tf.train.Example()
    for name, values in arrays.items():
        feature = example.features.feature[name]
        if values.dtype == object:
            feature.bytes_list.value.append(values[0].encode())
        else:
            feature.float_list.value.extend(values.ravel().tolist())
    examples = _field(2, _field(1, _field(1, example.SerializeToString(deterministic=True))))
    return _field(2, _field(1, _model_spec(layout.CLASSIFY), examples))
