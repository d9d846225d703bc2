import functools
import hashlib
import tarfile
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pooch
import pytest

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph.diagnostics import check_trainable, diagnose
from nsl_nodenet.readers import datasets, read_graph
from nsl_nodenet.readers.demo import demo_graph

FILES = {"cora.content": b"a\t0\t1\tp\nb\t0.5\t0\tq\nc\t1\t1\t\n", "cora.cites": b"a\tb\n"}


@pytest.fixture
def served(write, tmp_path, monkeypatch):
    """Points `cora` at a tiny archive on a loopback server, and returns the server."""
    with tarfile.open(write("www/cora.tgz", b""), "w:gz") as archive:
        for name, content in FILES.items():
            archive.add(write(name, content), f"cora/{name}")
    server = HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    urls = tuple(
        f"http://127.0.0.1:{server.server_port}/{path}" for path in ("cora.tgz", "moved/cora.tar.gz")
    )
    local = datasets.DataSet("linqs/cora", urls, checksums)
    monkeypatch.setattr(datasets, "DATA_SETS", {"cora": local})
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.delenv("NSL_NODENET_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def test_a_data_set_is_downloaded_once(served, tmp_path, contents):
    expected = {
        "ids": ["a", "b", "c"],
        "labels": [["p"], ["q"], []],
        "columns": {"features": ("matrix", [[0, 1], [0.5, 0], [1, 1]])},
        "edges": {("b", "a"): 1},
    }
    assert contents(read_graph("cora", directed=True)) == expected
    assert contents(read_graph(tmp_path / "www/cora.tgz", directed=True)) == expected
    (tmp_path / "www/cora.tgz").unlink()
    assert contents(read_graph("cora", directed=True)) == expected


def test_the_second_address_serves_when_the_first_is_gone(served, tmp_path):
    (tmp_path / "www/moved").mkdir()
    (tmp_path / "www/cora.tgz").rename(tmp_path / "www/moved/cora.tar.gz")
    assert read_graph("cora").ids.tolist() == ["a", "b", "c"]


def test_single_files_are_verified_by_git_blob_id(served, write, monkeypatch):
    write("www/ind.x.y", "hello\n")
    blob_id = "ce013625030ba8dba906f756967f9e9ca394464a"
    local = datasets.DataSet("planetoid", (f"http://127.0.0.1:{served.server_port}/",), {"ind.x.y": blob_id})
    monkeypatch.setitem(datasets.DATA_SETS, "x", local)
    assert datasets.data_set_files("x")[0].endswith("cache/planetoid/ind.x.y")


def test_a_changed_download_is_not_kept(served, tmp_path):
    datasets.DATA_SETS["cora"].checksums["cora.content"] = "0" * 64
    with pytest.raises(InputError, match=r"cora\.content does not match its checksum"):
        read_graph("cora")
    assert not list(tmp_path.glob("cache/**/cora.content"))


def test_offline_the_error_says_which_files_to_put_where(served, tmp_path, monkeypatch):
    served.shutdown()
    served.server_close()
    with pytest.raises(
        InputError, match=r"Put cora.content, cora.cites from .*cora.tgz in .*cache/linqs/cora"
    ):
        read_graph("cora")
    monkeypatch.setenv("NSL_NODENET_DATA", str(tmp_path / "mine"))
    with pytest.raises(InputError, match=r"not in NSL_NODENET_DATA.*mine/linqs/cora"):
        read_graph("cora")


def test_the_demo_is_seeded_synthetic_and_homophilous():
    graph = read_graph("demo")
    assert "synthetic" in graph.name
    assert (graph.adjacency != demo_graph().adjacency).nnz == 0
    assert (graph.adjacency != demo_graph(seed=1).adjacency).nnz > 0
    found = diagnose(graph)
    assert found.homophily > 0.6
    assert found.max_degree > 5 * found.mean_degree
    assert 0 < found.labelled < found.nodes


@pytest.mark.parametrize(
    ("name", "nodes", "width", "classes", "rows", "split"),
    [
        ("cora", 2708, 1433, 7, 5429, None),
        ("citeseer", 3312, 3703, 6, 4732, None),
        ("pubmed", 19717, 500, 3, 44327, [60, 500, 1000]),
        ("planetoid-cora", 2708, 1433, 7, 10858, [140, 500, 1000]),
        ("planetoid-citeseer", 3327, 3703, 6, 9464, [120, 500, 1000]),
        ("npz/chameleon_filtered.npz", 890, 2325, 5, 8854, [409, 287, 194]),
    ],
)
def test_published_counts(name, nodes, width, classes, rows, split, public_data):
    graph = read_graph(public_data / name if "/" in name else name)
    assert graph.columns[0].values.shape == (nodes, width)
    assert (len(graph.labels.classes), graph.edge_counts.rows) == (classes, rows)
    assert split == (None if graph.roles is None else np.bincount(graph.roles)[1:].tolist())


def test_planetoid_cora_is_linqs_cora_in_another_order(public_data):
    def signature(graph):
        words = graph.columns[0].values.sum(axis=1)
        class_sizes = np.bincount(graph.labels.codes)[graph.labels.codes]
        return sorted(zip(words, class_sizes, graph.adjacency @ words, strict=True))

    assert signature(read_graph("planetoid-cora")) == signature(read_graph("cora"))


def test_cora_is_the_same_from_linqs_parquet_csv_and_dataframes(public_data, tmp_path):
    cora = read_graph("cora")
    nodes = pd.read_csv(
        public_data / "linqs/cora/cora.content", sep="\t", names=["id", *range(1433), "label"]
    )
    edges = pd.read_csv(public_data / "linqs/cora/cora.cites", sep="\t", names=["cited", "citing"])
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    edges.to_csv(tmp_path / "edges.csv", index=False)
    for graph in read_graph(nodes, edges), read_graph(tmp_path), read_graph(public_data / "exports/cora_*"):
        assert graph.ids.tolist() == cora.ids.tolist()
        assert (graph.columns[0].values != cora.columns[0].values).nnz == 0
        assert (graph.adjacency != cora.adjacency).nnz == 0
        # The Parquet export numbers its classes.
        assert len(set(zip(graph.labels.codes, cora.labels.codes, strict=True))) == 7


@pytest.mark.parametrize(
    ("pattern", "label", "nodes", "rows"),
    [
        ("political-books-*.csv", "political_ideology", 105, 441),
        ("air-routes-latest-*", None, 3749, 57645),
        ("air-routes-small-latest.graphml", None, 47, 1390),
        ("test_examples.tfr", None, 553, 0),
    ],
)
def test_exports_of_other_tools_are_trainable(pattern, label, nodes, rows, public_data):
    graph = read_graph(public_data / "exports" / pattern, label=label)
    assert (graph.node_count, graph.edge_counts.rows, graph.edge_counts.unknown) == (nodes, rows, 0)
    check_trainable(graph)
