import io
import subprocess
import sys
from pathlib import Path

import pytest

import nsl_nodenet
from nsl_nodenet.cli.main import COMMANDS, main

HELP_FOR_ALL = """
import contextlib, sys
import nsl_nodenet
from nsl_nodenet.cli.main import COMMANDS, main
for words in [[], ["--help"], *([command, "--help"] for command in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main(words)
print("heavy:", sorted({"tensorflow", "keras", "pandas", "sklearn"} & set(sys.modules)))
"""


def test_the_public_names():
    names = """Adjacency Encoder Graph GraphConvolution GraphRegularization InputError MLP Model NodeNet
    Readout __version__ build_graph compare dataset diagnose graph_config load nsl pack pack_nbrs
    plot_comparison plot_losses read_graph serving_commands similar to_tensor train"""
    assert dir(nsl_nodenet) == names.split()
    assert all(getattr(nsl_nodenet, name) for name in names.split())
    assert not hasattr(nsl_nodenet, "Nodenet")


def test_importing_and_every_help_load_nothing_heavy():
    output = subprocess.check_output([sys.executable, "-c", HELP_FOR_ALL], text=True)
    assert all(f"usage: nsl-nodenet {command} " in output for command in COMMANDS)
    assert output.endswith("heavy: []\n")


@pytest.mark.parametrize("words", [["trian"], ["train"], ["train", "demo", "--hidden", "wide"]])
def test_a_mistyped_command_line_exits_with_status_2(words, capsys):
    with pytest.raises(SystemExit) as exit:
        main(words)
    assert exit.value.code == 2 and "error: " in capsys.readouterr().err


@pytest.mark.parametrize(("typed", "meant"), [("--labels", "--label"), ("--epochs", "--steps")])
def test_a_mistyped_flag_gets_one_line_with_the_nearest(typed, meant, capsys):
    with pytest.raises(SystemExit):
        main(["train", "demo", typed, "3"])
    (line,) = capsys.readouterr().err.splitlines()
    assert typed in line and f"did you mean {meant}?" in line


def test_another_keras_backend_is_refused_with_the_fix(monkeypatch):
    from nsl_nodenet import tf_import

    monkeypatch.setattr(tf_import.keras.backend, "backend", lambda: "jax")
    with pytest.raises(nsl_nodenet.InputError, match="KERAS_BACKEND=tensorflow"):
        _ = tf_import.keras


@pytest.fixture
def table(tmp_path):
    rows = (f"p{row},{row % 7},{('鳥', '魚')[row % 2]}\n" for row in range(40))
    (tmp_path / "nodes.csv").write_text("id,size,label\n" + "".join(rows), encoding="utf-8")
    return str(tmp_path / "nodes.csv")


def test_class_names_print_on_a_terminal_that_lacks_their_letters(table, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["inspect", table]) == 0 and rb"\u9b5a" in sys.stdout.buffer.getvalue()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_gets_one_line(table):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "nsl_nodenet", "inspect", table, "--quiet"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "error: No space left on device. Make room, or write elsewhere.\n",
    )


def test_train_without_tensorflow_says_what_to_install(table, tmp_path):
    hidden = (
        "import sys; sys.modules['tensorflow'] = None; import nsl_nodenet.__main__ as m; sys.exit(m.main())"
    )
    command = [sys.executable, "-c", hidden, "train", table, "--quiet", "--out", tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "needs tensorflow" in line and line.endswith("pip install nsl-nodenet")
