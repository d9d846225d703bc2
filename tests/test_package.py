import subprocess
import sys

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
    names = """Adjacency Graph GraphConvolution GraphRegularization InputError MLP Model NodeNet Readout
    __version__ build_graph compare dataset diagnose graph_config load nsl pack pack_nbrs plot_comparison
    plot_losses read_graph serving_commands similar to_tensor train"""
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


def test_a_mistyped_flag_gets_one_line_with_the_nearest(capsys):
    with pytest.raises(SystemExit):
        main(["train", "demo", "--labels", "topic"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "--labels" in line and "did you mean --label?" in line


def test_another_keras_backend_is_refused_with_the_fix(monkeypatch):
    from nsl_nodenet import tf_import

    monkeypatch.setattr(tf_import.keras.backend, "backend", lambda: "jax")
    with pytest.raises(nsl_nodenet.InputError, match="KERAS_BACKEND=tensorflow"):
        _ = tf_import.keras
