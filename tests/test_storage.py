import os
import re
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.storage import atomic_file, check_destination, check_not_an_input
from nsl_nodenet.tf_import import tf

# Publishes a copy of a folder, and is killed just before its n-th operation on the file system.
KILLED_EXPORT = """
import os, shutil, signal, sys
from nsl_nodenet.storage import publish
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


@pytest.fixture
def version(tmp_path_factory):
    return storage.publish(tmp_path_factory.mktemp("source"), writing("a"))


def test_a_kill_at_any_step_leaves_no_version_or_a_whole_one(version, tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    outcomes = set()
    for step in range(1, 100):
        base = tmp_path / str(step)
        status = subprocess.call([sys.executable, "-c", KILLED_EXPORT, version, base, str(step)])
        if status == 0:
            break
        assert status == -signal.SIGKILL
        found = [contents(each) for each in base.glob("[0-9]*")]
        assert found in ([], [contents(Path(version))])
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


def test_a_killed_upload_keeps_its_number(bucket):
    storage.write_bytes(f"{bucket}/.upload-2-killed", b"")
    assert storage.publish(bucket, writing("a")) == f"{bucket}/3"


def test_a_destination_is_checked_without_being_made(version, tmp_path):
    check_destination(tmp_path / "a" / "b")
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").write_text("kept")
    for place in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="Cannot write a model"):
            check_destination(place)
    with pytest.raises(InputError, match="itself one version"):
        check_destination(version)


def test_a_file_is_replaced_only_on_success(tmp_path):
    path = tmp_path / "new" / "out.csv"
    with atomic_file(path) as staged:
        staged.write_text("first")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as staged:
        staged.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "first" and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", [".", "file/out.csv"])
def test_an_unwritable_place_is_refused_before_the_work(name, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"), atomic_file(tmp_path / name):
        pytest.fail("the work began")


def test_an_input_is_known_under_any_name_and_texts_are_not_inputs(tmp_path):
    (tmp_path / "papers.csv").touch()
    (tmp_path / "link.csv").symlink_to("papers.csv")
    check_not_an_input(tmp_path / "papers.csv", ["long " * 999, "a\0b", 3])
    with pytest.raises(InputError, match="is the input"):
        check_not_an_input(tmp_path / "papers.csv", tmp_path / "link.csv")


@pytest.mark.parametrize("source", ["docs", "docs/*/*.csv", "**/a.csv", "links", "alias", ["x", "docs"]])
def test_an_input_is_known_through_folders_globs_and_links(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("docs/2024/a.csv", "links/b.csv", "out.csv"):
        storage.write_bytes(name, b"kept")
    Path("links/c.csv").symlink_to("../docs/2024/a.csv")
    Path("alias").symlink_to("docs")
    check_not_an_input("out.csv", None, source, "")
    with pytest.raises(InputError, match="is the input"):
        check_not_an_input("docs/2024/a.csv", None, source)


def test_bytes_are_replaced_and_discarded_with_what_a_kill_left(base):
    path = storage.join(base, "checkpoint.npz")
    for content in (b"first", b"second"):
        storage.write_bytes(path, content)
    assert storage.read_bytes(path) == b"second" and storage.list_names(base) == ["checkpoint.npz"]
    storage.write_bytes(storage.join(base, ".tmp-checkpoint.npz-killed"), b"half")
    storage.write_bytes(storage.join(base, "other.npz"), b"kept")
    storage.discard(path)
    assert storage.list_names(base) == ["other.npz"]
    with pytest.raises(OSError):
        storage.read_bytes(path)


def test_staging_removes_a_killed_runs_work_and_not_a_running_ones(tmp_path):
    (tmp_path / ".tmp-pack-killed" / "new").mkdir(parents=True)
    with storage.staged(str(tmp_path), ["a"], re.compile("a"), "a") as first:
        Path(first, "a").write_text("first")
        with storage.staged(str(tmp_path), ["a"], re.compile("a"), "a") as second:
            Path(second, "a").write_text("second")
        assert (tmp_path / "a").read_text() == "second"
    assert storage.list_names(tmp_path) == ["a"] and (tmp_path / "a").read_text() == "first"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "edges")
    with pytest.raises(InputError, match="device or a pipe"):
        storage.write_bytes(tmp_path / "edges", b"a\tb\n")
    assert (tmp_path / "edges").is_fifo()
