"""A mistake gets one message, and leaves earlier models as they were."""

import pytest

from nsl_nodenet import NodeNet
from nsl_nodenet.cli.main import main
from nsl_nodenet.graph import SplitOptions, make_split
from nsl_nodenet.records.packing import pack


@pytest.fixture(scope="module")
def folder(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    NodeNet("mlp", steps=1).fit(graph).export(folder / "model")
    (folder / "ragged.csv").write_text("id,size,label\na,1,x\nb,2,y,extra,cells\nc,3,x\nd,4,y\n")
    (folder / "nodes.csv").write_text("id,size,label\na,1,x\nb,2,y\nc,3,x\nd,4,y\n")
    (folder / "edges.csv").write_text("source,target\np,q\nq,r\n")
    for name in ("whole", "packed"):
        pack(graph, make_split(graph, SplitOptions()), folder / name)
    shard = next((folder / "packed").glob("train*"))
    shard.write_bytes(shard.read_bytes()[:-7])
    return folder


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("absent.csv", "absent.csv"),
        ("nodes.csv --edges absent.csv", "absent.csv"),
        ("ragged.csv", "ragged.csv"),
        ("nodes.csv --edges edges.csv", "edge"),
        ("packed", "train-"),
        ("whole --stream --ignore words", "--ignore"),
        ("whole --stream --label other", "--label"),
        ("nodes.csv --out nodes.csv", "is the input"),
        ("demo --edges edges.csv --tensorboard edges.csv", "is the input"),
        ("nodes.csv --out nodes.csv/model", "Cannot write"),
        ("nodes.csv --out model/1", "itself one version"),
        ("nodes.csv --dropout 2", "--dropout"),
        ("nodes.csv --split public", "no public split"),
        ("nodes.csv --stream", "packed folder"),
        ("nodes.csv --continue-from absent", "absent"),
        ("nodes.csv --continue-from model", "'features'"),
        ("demo --continue-from model --hidden 3", "hidden"),
        ("demo --tune 1 --validation-size 0", "--tune"),
        ("demo --recipe ngl --learning-rate 1e30", "--learning-rate"),
    ],
)
def test_one_message_and_no_change(words, named, folder, monkeypatch, capsys):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    monkeypatch.chdir(folder)
    before = contents()
    assert main(["train", "--out", "model", "--quiet", *words.split()]) == 2
    out, error = capsys.readouterr()
    assert not out and error.startswith("error: ") and error.count("\n") == 1 and named in error
    assert contents() == before
