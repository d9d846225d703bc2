"""The export in the C++ loader, in a bare TensorFlow, and in an older one."""

import hashlib
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from nsl_nodenet.tf_import import tf

SOURCE = Path(__file__).with_name("run_signatures.cc")
BARE_CLIENT = """
import functools, pickle, sys
sys.modules["nsl_nodenet"] = sys.modules["neural_structured_learning"] = None
import tensorflow as tf
load, answers = functools.cache(tf.saved_model.load), {}
for (path, name), inputs in pickle.load(sys.stdin.buffer).items():
    outputs = load(path).signatures[name](**{key: tf.constant(*value) for key, value in inputs.items()})
    answers[path, name] = {key: tensor.numpy().tolist() for key, tensor in outputs.items()}
pickle.dump(answers, sys.stdout.buffer)
"""


@pytest.fixture(scope="session")
def cpp_runner(pytestconfig):
    """Compiling takes half a minute, so the program is kept in pytest's cache."""
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    libraries = tf.sysconfig.get_lib()
    key = hashlib.sha256(SOURCE.read_bytes() + libraries.encode()).hexdigest()[:12]
    program = pytestconfig.cache.mkdir("cpp") / f"run_signatures-{tf.__version__}-{key}"
    if not program.exists():
        staged = program.with_name(f"building-{os.getpid()}")
        # Without --no-as-needed the linker drops the library that registers sessions and kernels.
        link = ["-Wl,--no-as-needed", "-l:libtensorflow_cc.so.2", f"-Wl,-rpath,{libraries}"]
        flags = [*tf.sysconfig.get_compile_flags(), *link, *tf.sysconfig.get_link_flags()]
        subprocess.run(["g++", "-w", "-DNDEBUG", SOURCE, "-o", staged, *flags], check=True)
        staged.replace(program)
    return program


def run_in_cpp(program, model, protos, work):
    """`protos` holds each signature's input TensorProtos by name; so does the result, as arrays."""
    for signature, inputs in protos.items():
        (work / signature).mkdir()
        for name, proto in inputs.items():
            (work / signature / f"in.{name}").write_bytes(proto.SerializeToString())
    subprocess.run([program, model, *(work / signature for signature in protos)], check=True)
    return {
        signature: {
            file.suffix[1:]: tf.make_ndarray(TensorProto.FromString(file.read_bytes()))
            for file in (work / signature).glob("out.*")
        }
        for signature in protos
    }


@pytest.mark.slow
def test_the_cpp_loader_runs_every_signature(cpp_runner, exported, requests, assert_outputs, tmp_path):
    moved = shutil.copytree(exported.path, tmp_path / "moved")
    protos = {
        signature: {name: tf.make_tensor_proto(values) for name, values in inputs.items()}
        for signature, (inputs, _) in requests.items()
    }
    answers = run_in_cpp(cpp_runner, moved, protos, tmp_path)
    for signature, (_, expected) in requests.items():
        assert_outputs(answers[signature], expected)


def warm_up_requests(exported):
    protos = {}
    for record in tf.data.TFRecordDataset(f"{exported.path}/assets.extra/tf_serving_warmup_requests"):
        log = PredictionLog.FromString(record.numpy())
        request = getattr(log, log.WhichOneof("log_type")).request
        if log.HasField("classify_log"):
            examples = [example.SerializeToString() for example in request.input.example_list.examples]
            protos[request.model_spec.signature_name] = {"inputs": tf.make_tensor_proto(examples)}
        else:
            protos[request.model_spec.signature_name] = dict(request.inputs)
    return protos


def test_warm_up_records_parse_with_the_servers_protos_and_cover_every_signature(exported, requests):
    found = {signature: set(inputs) for signature, inputs in warm_up_requests(exported).items()}
    assert found == {signature: set(inputs) for signature, (inputs, _) in requests.items()}


@pytest.mark.slow
def test_warm_up_records_replay_in_the_cpp_loader(cpp_runner, exported, tmp_path):
    answers = run_in_cpp(cpp_runner, exported.path, warm_up_requests(exported), tmp_path)
    probabilities = answers["serving_default"]["probabilities"]
    assert probabilities.shape == (1, 3) and probabilities.sum() == pytest.approx(1)
    np.testing.assert_allclose(answers["classify"]["scores"], probabilities, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "python", [sys.executable, os.environ.get("NSL_NODENET_OLDEST_PYTHON")], ids=["same", "oldest"]
)
def test_tensorflow_alone_gives_the_same_answers(python, matrix, table, assert_outputs):
    if not python:
        pytest.skip("NSL_NODENET_OLDEST_PYTHON does not name an interpreter with TensorFlow 2.20")
    cases = {(each.path, name): case for each in (matrix, table) for name, case in each.requests.items()}
    plain = {
        key: {name: (a.tolist(), tf.as_dtype(a.dtype).name) for name, a in inputs.items()}
        for key, (inputs, _) in cases.items()
    }
    done = subprocess.run([python, "-c", BARE_CLIENT], input=pickle.dumps(plain), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    answers = pickle.loads(done.stdout)
    for key, (_, expected) in cases.items():
        assert_outputs(answers[key], expected)
