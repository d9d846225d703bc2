"""What a packed folder holds, who can read it, and how it is written and replaced."""

import errno
import json
import ntpath
import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from nsl_nodenet import storage
from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Labels, Role, Split, build_adjacency
from nsl_nodenet.readers import read_graph
from nsl_nodenet.records import join
from nsl_nodenet.records.example_packing import pack_nbrs
from nsl_nodenet.records.packing import pack
from nsl_nodenet.records.stream import PackedGraph


def contents(folder, pattern="**/*"):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.glob(pattern)}


def train_shards(folder):
    return sorted(folder.glob("train-*"))


def test_held_out_labels_change_neither_training_files_nor_manifest(graph, split, packed, tmp_path):
    codes = np.where(np.isin(split.roles, (Role.VALIDATION, Role.TEST, Role.NEW)), 0, graph.labels.codes)
    pack(
        replace(graph, labels=Labels.from_codes(codes, graph.labels.classes)),
        split,
        tmp_path / "b",
        max_neighbors=3,
    )
    for pattern in ("train-*", "manifest.json"):
        assert contents(tmp_path / "b", pattern) == contents(packed, pattern) != {}
    assert contents(tmp_path / "b", "test-*") != contents(packed, "test-*")


def test_training_records_hold_visible_nodes_and_training_labels_only(graph, split, packed, parse):
    records = parse(*train_shards(packed))
    rows = [record["NL_row"][0] for record in records]
    assert rows != sorted(rows) == np.flatnonzero(split.roles != Role.NEW).tolist()
    for row, record in zip(rows, records, strict=True):
        assert record.get("label") == ([graph.labels.codes[row]] if split.roles[row] == Role.TRAIN else None)
        assert not [name for name in record if name.endswith("_label")]

    new = split.rows(Role.NEW)
    for record in records + parse(*packed.glob("validation-*")):
        ids = {values[0].decode() for name, values in record.items() if name.endswith("id")}
        linked = {row for name, values in record.items() if name.endswith("_rows") for row in values}
        assert ids.isdisjoint(graph.ids[new]) and linked.isdisjoint(new.tolist())


def test_the_heaviest_visible_neighbours_are_copied(graph, split, packed, parse):
    weights = graph.adjacency.toarray() * (split.roles != Role.NEW)
    for record in parse(*train_shards(packed)):
        own = weights[record["NL_row"][0]]
        heaviest = sorted(own[own > 0], reverse=True)[:3]
        assert record["NL_num_nbrs"] == [len(heaviest)]
        for slot, row in enumerate(record.get("NL_packed_rows", [])):
            assert record[f"NL_nbr_{slot}_weight"] == [heaviest[slot]] == [own[row]]
            assert record[f"NL_nbr_{slot}_title"] == [graph.columns[4].values[row].encode()]


def test_ties_do_not_favour_the_same_nodes(graph, tmp_path, parse):
    complete, _ = build_adjacency(60, *np.triu_indices(60))
    pack(replace(graph, adjacency=complete), Split(np.zeros(60, np.int8), "given"), tmp_path, max_neighbors=2)
    picks = Counter(row for record in parse(*train_shards(tmp_path)) for row in record["NL_packed_rows"])
    assert len(picks) > 40 and max(picks.values()) < 10


def test_the_nsl_engine_writes_the_same_records(graph, split, packed, tmp_path, parse):
    pack(graph, split, tmp_path / "nsl", max_neighbors=3, engine="nsl")
    assert contents(tmp_path / "nsl").keys() == contents(packed).keys()
    assert parse(*train_shards(tmp_path / "nsl")) == parse(*train_shards(packed))
    for theirs, ours in zip(
        *(PackedGraph(path).blocks(9) for path in (tmp_path / "nsl", packed)), strict=True
    ):
        np.testing.assert_array_equal(theirs.columns[1].values, ours.columns[1].values)


def test_the_keras_layers_of_nsl_consume_the_records(graph, packed, tf):
    from nsl_nodenet.nsl_import import nsl

    spec = {"NL_row": tf.io.FixedLenFeature([1], tf.int64), "NL_packed_rows": tf.io.VarLenFeature(tf.int64)}
    for prefix in ("", "NL_nbr_0_", "NL_nbr_1_", "NL_nbr_2_"):
        spec[f"{prefix}vector"] = tf.io.FixedLenFeature([3], tf.float32, [0.0] * 3)
        spec[f"{prefix}words"] = tf.io.SparseFeature(
            f"{prefix}words_indices", f"{prefix}words_values", tf.float32, 300
        )
        if prefix:
            spec[f"{prefix}weight"] = tf.io.FixedLenFeature([1], tf.float32, [0.0])
    records = tf.data.TFRecordDataset(list(map(str, train_shards(packed))))
    batch = tf.io.parse_example(next(iter(records.batch(100))), spec)
    rows = batch.pop("NL_row").numpy()[:, 0]
    copied = tf.sparse.to_dense(batch.pop("NL_packed_rows"), -1).numpy().ravel()

    layer = nsl.keras.layers.NeighborFeatures(nsl.configs.GraphNeighborConfig(max_neighbors=3))
    own, neighbors, weights = layer.call(batch)
    words, vectors, real = graph.columns[0].values.toarray(), graph.columns[1].values, copied >= 0
    np.testing.assert_array_equal(tf.sparse.to_dense(own["words"]), words[rows])
    np.testing.assert_array_equal(tf.sparse.to_dense(neighbors["words"]).numpy()[real], words[copied[real]])
    np.testing.assert_array_equal(neighbors["vector"].numpy()[real], vectors[copied[real]])
    expected = graph.adjacency.toarray()[np.repeat(rows, 3), copied] * real
    np.testing.assert_array_equal(weights.numpy()[:, 0], expected)


def test_a_new_pack_replaces_the_old_shards_and_nothing_else(graph, split, packed):
    (packed / "README.txt").write_text("mine")
    (packed / ".tmp-pack-killed").mkdir()
    manifest = pack(graph, split, packed, max_neighbors=0, compress=True)
    shards = {name for group in manifest.shards.values() for name in group}
    assert contents(packed).keys() == shards | {"manifest.json", "README.txt"}
    assert read_graph(packed).node_count == 60


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "train-00000-of-00001.tfr"])
def test_a_folder_that_is_not_ours_is_left_alone(name, graph, split, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not an earlier pack"):
        pack(graph, split, tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))])
@pytest.mark.parametrize(("step", "survives"), [("write_file", 2), ("rename", 2), ("rename", 8)])
def test_a_failure_leaves_the_earlier_pack(failure, step, survives, graph, split, packed, monkeypatch):
    owner = join if step == "write_file" else storage.files(str(packed))
    real, calls = getattr(owner, step), iter(range(1000))

    def fail_once(*arguments):
        real(*arguments)
        if next(calls) == survives:
            raise failure

    before = contents(packed)
    monkeypatch.setattr(owner, step, fail_once)
    with pytest.raises(KeyboardInterrupt if isinstance(failure, KeyboardInterrupt) else InputError):
        pack(graph, split, packed, seed=1)
    assert contents(packed) == before


def test_an_interrupted_first_pack_leaves_no_folder(graph, split, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(join, "frame", interrupt)
    with pytest.raises(KeyboardInterrupt):
        pack(graph, split, tmp_path / "packed")
    assert contents(tmp_path) == {}


def flip_a_bit(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def first_record(data):
    return data[: 16 + int.from_bytes(data[:8], "little")]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (None, "is missing"),
        (lambda data: data[:-7], "is cut short"),
        (lambda data: data[: len(first_record(data)) + 5], "is cut short in record 2"),
        (first_record, "holds 1 records where the manifest counts"),
        (lambda data: flip_a_bit(data, 40), "checksum fails at record 1"),
        (lambda data: flip_a_bit(data, len(first_record(data)) + 6), "checksum fails at record 2"),
    ],
)
def test_a_damaged_shard_is_named(damage, message, packed):
    shard = train_shards(packed)[1]
    shard.write_bytes(damage(shard.read_bytes())) if damage else shard.unlink()
    with pytest.raises(InputError, match=f"{shard.name} .*{message}"):
        read_graph(packed)
    with pytest.raises(InputError, match=shard.name):
        list(PackedGraph(packed).blocks(10))


def test_a_cut_gzip_shard_is_named(graph, split, tmp_path):
    pack(graph, split, tmp_path, compress=True)
    (shard,) = train_shards(tmp_path)
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{shard.name} is cut short"):
        read_graph(tmp_path)


def test_a_newer_damaged_or_missing_manifest_is_explained(packed):
    path = packed / "manifest.json"
    text = path.read_text()
    path.write_text(json.dumps({"format": json.loads(text)["format"], "format_version": 3}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        read_graph(packed)
    path.write_text(text[:200])
    with pytest.raises(InputError, match=r"manifest\.json is damaged"):
        read_graph(packed)
    path.unlink()
    with pytest.raises(InputError, match=r"no manifest\.json beside it"):
        read_graph(packed)


@pytest.mark.parametrize("root", ["ram://folders", "file://{}"])
def test_gfile_folders(root, graph, split, tmp_path, assert_same_columns):
    folder = root.format(tmp_path) + "/packed"
    pack(graph, split, folder)
    pack(graph, split, folder, compress=True)
    assert_same_columns(read_graph(folder).columns, graph.columns)
    assert len(storage.list_names(folder)) == 4


def test_the_command_packs_a_source(tmp_path, capsys):
    assert main(["pack", "demo", "--out", str(tmp_path), "--max_nbrs", "2", "--test-size", "0"]) == 0
    assert capsys.readouterr().out == f"{tmp_path}\n"
    manifest = PackedGraph(tmp_path).manifest
    assert (manifest.max_neighbors, manifest.shards["test"]) == (2, {})
    assert read_graph(tmp_path).edge_count > 0


def test_a_graph_and_a_folder_are_enough(graph, tmp_path):
    assert pack(graph, tmp_path).split_method == "random"
    manifest = pack(graph, out=tmp_path, split="nsl", validation_size=0)
    assert (manifest.split_method, manifest.shards["validation"]) == ("nsl", {})
    with pytest.raises(InputError, match="read_graph"):
        pack("demo", tmp_path)


def test_a_pack_that_starts_during_another_harms_neither(graph, split, tmp_path, monkeypatch):
    write_file, rivals = join.write_file, [{"compress": True}]

    def write_and_let_a_rival_run(*arguments):
        write_file(*arguments)
        if rivals:
            pack(graph, split, tmp_path, **rivals.pop())
            assert read_graph(tmp_path).node_count == 60

    monkeypatch.setattr(join, "write_file", write_and_let_a_rival_run)
    manifest = pack(graph, split, tmp_path)
    shards = {name for group in manifest.shards.values() for name in group}
    assert contents(tmp_path).keys() == shards | {"manifest.json"} and read_graph(tmp_path).node_count == 60


@pytest.mark.parametrize("source", ["packed", "packed/test-*", "link"])
def test_a_pack_never_replaces_its_own_source(source, packed, monkeypatch, capsys):
    monkeypatch.chdir(packed.parent)
    (packed.parent / "link").symlink_to(packed)
    before = contents(packed)
    assert main(["pack", source, "--out", "packed"]) == 2
    assert "is the input" in capsys.readouterr().err and contents(packed) == before


@pytest.mark.slow
def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "nsl_nodenet", "pack", "demo", "--out", tmp_path / "packed"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "make room" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr and contents(tmp_path) == {}


@pytest.mark.parametrize("engine", ["local", "nsl"])
def test_packing_needs_no_posix_calls(engine, graph, split, tmp_path, monkeypatch, write_examples, parse):
    nodes = write_examples(tmp_path / "nodes", [{"id": ["é"]}, {"id": ["b"]}])
    (tmp_path / "edges").write_text("b\té\n", encoding="utf-8")
    for name in ("pread", "sysconf", "fork", "sched_getaffinity"):
        monkeypatch.delattr(os, name, raising=False)
    pack(graph, split, tmp_path / "packed", engine=engine)
    assert sum(block.seed_count for block in PackedGraph(tmp_path / "packed").blocks(9)) > 40
    written = pack_nbrs(nodes, "", tmp_path / "edges", tmp_path / "out", engine=engine)
    assert parse(*written)[1]["NL_nbr_0_id"] == ["é".encode()]


def test_windows_paths_are_split_as_windows_splits_them(monkeypatch):
    with monkeypatch.context() as windows:
        windows.setattr(os, "path", ntpath)
        local, remote = storage.join(r"C:\data\packed", "test-0.tfr"), storage.join("gs://b/packed", "a")
        found = [(storage.folder_of(path), storage.name_of(path)) for path in (local, remote)]
    assert found == [(r"C:\data\packed", "test-0.tfr"), ("gs://b/packed", "a")]


@pytest.mark.parametrize(
    "flag",
    ["--label=venue", "--id=title", "--ignore=title", "--type=year=category", "--directed", "--decimal=,"],
)
def test_a_reading_flag_is_refused_rather_than_ignored(flag, packed, capsys):
    assert main(["inspect", str(packed), flag]) == 2
    assert flag.partition("=")[0] in capsys.readouterr().err


def test_flags_that_agree_with_the_folder_or_drop_its_labels_apply(packed):
    assert read_graph(packed, id="key", label="topic").labels.known.any()
    assert not read_graph(packed, label="none").labels.known.any()
