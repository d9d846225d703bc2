import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.export.version_folder import export
from nsl_nodenet.serving import storage
from nsl_nodenet.serving.loading import load
from nsl_nodenet.serving.storage import check_destination
from nsl_nodenet.tf_import import tf

# Publishes a copy of a real export, and is killed just before its n-th operation on the file system.
KILLED_EXPORT = """
import os, shutil, signal, sys
from nsl_nodenet.serving.storage import publish
source, base, left = sys.argv[1], sys.argv[2], int(sys.argv[3])
def count_down(event, _):
    global left
    if event in ("shutil.copyfile", "os.mkdir", "os.rename", "os.rmdir"):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count_down)
publish(base, lambda folder: shutil.copytree(source, folder, dirs_exist_ok=True))
"""


@pytest.fixture
def bucket():
    return f"ram://{uuid.uuid4().hex}/models"


@pytest.fixture(params=["disk", "object store"])
def base(request, tmp_path, bucket):
    return str(tmp_path / "models") if request.param == "disk" else bucket


def writing(text):
    def write(folder):
        (folder / "variables").mkdir()
        for name in ("saved_model.pb", "variables/data", "z"):
            (folder / name).write_text(text)

    return write


def test_a_version_follows_the_highest_number_and_replaces_none(tmp_path):
    for name in ("007", "3", "notes", ".tmp-x"):
        (tmp_path / name).mkdir()
    assert storage.publish(tmp_path, writing("a")) == str(tmp_path / "8")
    assert storage.publish(tmp_path, writing("b")) == str(tmp_path / "9")
    assert (tmp_path / "8" / "z").read_text() == "a"
    assert (tmp_path / "8").stat().st_mode == (tmp_path / "3").stat().st_mode


def test_two_exports_that_pick_the_same_number_both_survive(base, monkeypatch):
    barrier, waited, next_number = threading.Barrier(2), set(), storage._next_number

    def in_step(base):
        number = next_number(base)
        if threading.get_ident() not in waited:
            waited.add(threading.get_ident())
            barrier.wait(10)
        return number

    monkeypatch.setattr(storage, "_next_number", in_step)
    with ThreadPoolExecutor(2) as pool:
        folders = list(pool.map(lambda text: storage.publish(base, writing(text)), "ab"))
    assert [storage.read_bytes(f"{folder}/variables/data") for folder in folders] == [b"a", b"b"]
    assert sorted(storage.list_names(base)) == sorted(folder.rpartition("/")[2] for folder in folders)


def test_a_kill_at_any_step_leaves_no_version_or_a_whole_one(matrix, tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    outcomes = set()
    for step in range(1, 100):
        base = tmp_path / str(step)
        status = subprocess.call([sys.executable, "-c", KILLED_EXPORT, matrix.path, base, str(step)])
        if status == 0:
            break
        assert status == -signal.SIGKILL
        found = [contents(version) for version in base.glob("[0-9]*")]
        assert found in ([], [contents(Path(matrix.path))])
        outcomes.add(len(found))
    assert outcomes == {0, 1}


def test_a_failed_export_leaves_nothing(base):
    def fail(folder):
        writing("a")(folder)
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        storage.publish(base, fail)
    assert storage.list_names(base) == []


def test_an_upload_writes_the_graph_last_and_cleans_up_after_a_failure(bucket, monkeypatch):
    copied, copy = [], tf.io.gfile.copy

    def fail_on_the_graph(source, target):
        if target.endswith("saved_model.pb"):
            raise tf.errors.UnavailableError(None, None, "connection lost")
        copied.append(target)
        copy(source, target)

    monkeypatch.setattr(tf.io.gfile, "copy", fail_on_the_graph)
    with pytest.raises(InputError, match="connection lost"):
        storage.publish(bucket, writing("a"))
    assert len(copied) == 2 and storage.list_names(bucket) == []


def test_a_model_on_an_object_store_loads_past_a_killed_upload(matrix, bucket):
    assert export(matrix.classifier, bucket, matrix.graph.columns) == f"{bucket}/1"
    tf.io.gfile.makedirs(f"{bucket}/2")
    for name in ("2/model_card.json", ".upload-2-killed"):
        tf.io.write_file(f"{bucket}/{name}", "{}")
    model = load(bucket)
    assert model.path == f"{bucket}/1"
    np.testing.assert_array_equal(model.predict_proba(matrix.graph), matrix.model.predict_proba(matrix.graph))
    assert storage.publish(bucket, writing("a")) == f"{bucket}/3"


def test_a_destination_is_checked_without_being_made(matrix, tmp_path):
    check_destination(tmp_path / "a" / "b")
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").write_text("kept")
    for place in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="Cannot write a model"):
            check_destination(place)
    with pytest.raises(InputError, match="itself one version"):
        check_destination(matrix.path)


def test_checking_paths_does_not_wait_for_tensorflow():
    code = (
        "import sys; from nsl_nodenet.serving import card, documents; sys.exit('tensorflow' in sys.modules)"
    )
    assert subprocess.call([sys.executable, "-c", code]) == 0
