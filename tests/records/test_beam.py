from pathlib import Path

import pytest

from nsl_nodenet.cli.main import main
from nsl_nodenet.errors import InputError
from nsl_nodenet.records.example_packing import pack_nbrs
from nsl_nodenet.records.packing import pack

beam = pytest.importorskip("apache_beam")
pytestmark = pytest.mark.slow

IN_MEMORY = ["--runner=FnApiRunner", "--direct_running_mode=in_memory"]


@pytest.fixture
def inputs(tmp_path, write_examples):
    nodes = [{"id": [f"n{n}"], "x": [n / 4] * (n % 5), "label": [n % 3]} for n in range(40)]
    write_examples(tmp_path / "labeled", nodes[:30], "GZIP")
    write_examples(tmp_path / "unlabeled", [{**node, "label": []} for node in nodes[25:]])
    weights = ["", "\t0.5", "\t2"]
    lines = [f"n{n * 5 % 43}\tn{n * n % 47}{weights[n % 3]}\r\n" for n in range(300)]
    (tmp_path / "graph").write_bytes("".join(lines + lines[:9]).encode("utf-8-sig"))
    return [str(tmp_path / name) for name in ("labeled", "unlabeled", "graph")]


@pytest.mark.parametrize(("undirected", "cap", "shards"), [(False, None, None), (True, 3, 35)])
def test_beam_joins_examples_as_the_local_engine_does(undirected, cap, shards, inputs, tmp_path, parse):
    def records(engine, **options):
        compress = bool(shards)
        out = tmp_path / engine
        written = pack_nbrs(
            *inputs, out, undirected, cap, engine=engine, shards=shards, compress=compress, **options
        )
        return sorted(parse(*written, compression="GZIP" * compress), key=lambda record: record["id"])

    local = records("local")
    assert len(local) == 30 and max(record["NL_num_nbrs"] for record in local) >= [3]
    assert records("beam", beam_options=IN_MEMORY) == local


def test_beam_packs_a_graph_into_the_same_shards(graph, split, packed, tmp_path, parse):
    pack(graph, split, tmp_path / "beam", max_neighbors=3, engine="beam", beam_options=IN_MEMORY)
    assert sorted(path.name for path in (tmp_path / "beam").iterdir()) == sorted(
        p.name for p in packed.iterdir()
    )
    for shard in packed.glob("*.tfr"):
        assert parse(tmp_path / "beam" / shard.name) == parse(shard)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": ["a"]}, {"id": ["a"]}], "'a' has more than one record"),
        ([{"id": ["a"], "weight": [1]}], "Rename it."),
    ],
)
def test_a_worker_reports_a_mistake_in_one_line(rows, message, inputs, tmp_path, write_examples, capsys):
    write_examples(inputs[0], rows)
    assert main(["pack", *inputs, str(tmp_path / "out"), "--engine", "beam"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and "while running" not in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["graph", "labeled", "unlabeled"]


def test_pipeline_options_reach_beam(inputs, tmp_path, capsys):
    arguments = ["pack", *inputs, str(tmp_path / "out"), "--engine=beam", "--beam-option", "runner=Nobody"]
    assert main(arguments) == 2
    assert "Nobody" in capsys.readouterr().err


def test_a_shard_that_beam_did_not_write_is_an_error(inputs, tmp_path, monkeypatch):
    """As when the workers write to a disk of their own."""
    run = beam.Pipeline.run

    def run_and_lose_a_shard(pipeline, *arguments):
        result = run(pipeline, *arguments)
        for shard in tmp_path.glob(".tmp-*/new/*-00001-of-00002"):
            shard.unlink()
        return result

    earlier = {path: Path(path).read_bytes() for path in pack_nbrs(*inputs, tmp_path / "out", shards=2)}
    monkeypatch.setattr(beam.Pipeline, "run", run_and_lose_a_shard)
    with pytest.raises(InputError, match="without writing shard 2 of 2"):
        pack_nbrs(*inputs, tmp_path / "out", shards=2, engine="beam", beam_options=IN_MEMORY)
    assert {path: Path(path).read_bytes() for path in earlier} == earlier
