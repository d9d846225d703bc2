import gzip
import io
import os
import pickle
import tarfile
import zipfile

import numpy as np
import pytest

from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.readers import limits, read_graph

GOOD = "id,x,label\na,1,p\nb,2,q\nc,3,p\n"
NOISE = np.random.default_rng(0).bytes(5000)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", GOOD + "a,4,q\n", r"a.csv, row 5: the id 'a' .* duplicate of .*row 2\. Keep one"),
        ("a.csv", GOOD + ",4,q\n", r"row 5, column 'id': the id is empty"),
        ("a.csv", GOOD + "\nd,inf,q\n", r"row 6, column 'x': inf is infinite"),
        ("a.csv", GOOD + "d,1e39,q\n", r"row 5, column 'x': 1e39 is infinite or beyond"),
        ("a.csv", GOOD + "d,4\n", r"row 5: 2 cells, where 3"),
        ("a.csv", GOOD + "d,4,q,r\n", r"row 5: 4 cells, where 3"),
        ("a.csv", GOOD + 'd,4,"q\ne,5,p\n', r"row 5: a cell that starts with a quote"),
        ("a.csv", "id,x,x\na,1,2\n", "more than one column is called 'x'"),
        ("a.csv", "0.5,1.5\n2.5,3.5\n", "Add a header row"),
        (
            "a.csv",
            'id,v\na,"[0.5, 1]"\nb,"[0.5, 2]"\nc,[0.5]\n',
            r"row 4, column 'v': a list of 1 values, where 2",
        ),
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "\n \n", "a.csv has no rows"),
        ("a.csv", "id,x\n", "a.csv has no rows"),
        ("a.csv", NOISE, "a.csv is binary"),
        ("a.csv", bytes(5000), "a.csv is binary"),
        ("a.csv.gz", gzip.compress(GOOD.encode())[:-12], "Cannot read .*a.csv.gz"),
        ("a.jsonl", '{"id": "a"}\n{"id": \n', "a.jsonl, line 2: not valid JSON"),
        ("a.json", '{"id": {"0": "a"}, "x": {"0": 1}}', "one JSON object keyed by column"),
        ("a.json", "[1, 2]", "expected an object"),
        ("a.content", "a\t0\t1\tp\nb\t0\tq\n", "a.content, line 2: 1 features, where the first row has 2"),
        ("a.content", "a\t0\t1\tp\nb\t0\tx\tq\n", "a.content, line 2: .*must be numbers"),
        ("a.content", "a\t0\t1\tp\na\t0\t1\tq\n", "line 2: the id 'a' is a duplicate"),
        *(
            (f"a.{suffix}", NOISE, f"a.{suffix}")
            for suffix in ("parquet", "xlsx", "graphml", "npz", "npy", "zip", "tgz", "jsonl", "content")
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_one_message(name, content, message, write):
    with pytest.raises(InputError, match=message) as caught:
        read_graph(write(name, content))
    assert "\n" not in str(caught.value)


def test_a_negative_weight(write):
    with pytest.raises(InputError, match=r"e.csv, row 3, column 'Weight': the weight -2 is negative"):
        read_graph(write("a.csv", GOOD), write("e.csv", "Source,Target,Weight\na,b,1\nb,c,-2\n"))


def test_the_command_exits_with_2(write, tmp_path, capsys):
    assert main(["inspect", str(tmp_path / "missing.csv")]) == 2
    assert "missing.csv: no such file" in capsys.readouterr().err
    assert main(["inspect", str(write("a.csv", GOOD)), "--label", "topic"]) == 2
    assert "no column 'topic'. Give --label one of 'id', 'x', 'label'" in capsys.readouterr().err


def test_an_infinite_value_in_a_matrix():
    with pytest.raises(InputError, match="feature 1 of node 0"):
        read_graph(np.array([[0, np.inf], [1, 2]]))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.npz", "a.xlsx"])
def test_files_that_expand_without_bound_are_refused(name, write, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(2**23))
    with pytest.raises(InputError, match="expands past"):
        read_graph(write(name, gzip.compress(bytes(2**23)) if name.endswith("gz") else packed.getvalue()))


def test_an_endless_line_is_refused(write):
    with pytest.raises(InputError, match="line over 16 MiB"):
        read_graph(write("a.csv", "x" * (limits.MAX_ROW_BYTES + 1)))


def test_an_archive_writes_nothing_outside(write, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in ("nodes.csv", "../escaped.csv"):
            archive.add(write("in/nodes.csv", GOOD), name)
    assert read_graph(tmp_path / "a.tar").node_count == 3
    assert not list(tmp_path.parent.rglob("escaped.csv"))


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_pickles_run_no_code(write, tmp_path):
    trap = MakesFolder(tmp_path / "ran")
    np.savez(tmp_path / "a.npz", node_features=np.array([trap], object))
    with pytest.raises(InputError, match=r"a\.npz"):
        read_graph(tmp_path / "a.npz")
    with pytest.raises(InputError, match="mkdir, which no Planetoid file does"):
        read_graph(write("ind.mine.y", pickle.dumps(trap)))
    assert not (tmp_path / "ran").exists()
