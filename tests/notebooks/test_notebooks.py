"""The notebooks and docs/api.md, run on generated data without installing or downloading anything."""

import json
import logging
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from nbclient import NotebookClient

from nsl_nodenet.cli.main import main

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
API_PAGE = ROOT / "docs" / "api.md"


@pytest.fixture(autouse=True)
def offline_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NSL_NODENET_DATA", str(tmp_path / "no-data"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))


def read(name, parameters=""):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    cell.source += f"\n{parameters}"
    return notebook


@pytest.fixture
def run(monkeypatch):
    """Runs a notebook in this process, and returns its variables and the HTML that it displayed."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance()
    log = logging.getLogger("nsl_nodenet")
    level = log.level

    def run(notebook):
        shown = ""
        for cell in notebook.cells:
            if cell.cell_type == "code":
                outcome = shell.run_cell(cell.source)
                outcome.raise_error()
                shown += getattr(outcome.result, "_repr_html_", str)()
        return shell.user_ns, shown

    yield run
    log.setLevel(level)  # a notebook may have turned the notes off
    InteractiveShell.clear_instance()


def test_notebooks_store_no_outputs_and_install_alike():
    notebooks = [nbformat.read(path, as_version=4) for path in NOTEBOOKS]
    assert len(notebooks) == 4
    assert not any(cell.get("outputs") for notebook in notebooks for cell in notebook.cells)
    (install,) = {notebook.cells[1].source for notebook in notebooks}
    assert "%pip install" in install


def test_a_notebook_opened_alone_stops_at_once_with_what_to_set(run, monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", lambda **_: [])
    monkeypatch.delenv("NSL_NODENET_PROJECT", raising=False)
    with pytest.raises(RuntimeError, match="Set PROJECT"):
        run(read("3-the-paper"))


@pytest.mark.parametrize("project", ["nsl_nodenet", "~/nsl_nodenet"])
def test_a_checkout_is_installed_by_its_path_and_never_by_name(run, tmp_path, monkeypatch, project):
    package = tmp_path / "nsl_nodenet" / "nsl_nodenet"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NSL_NODENET_PROJECT", project)
    monkeypatch.setattr("importlib.metadata.distributions", lambda **_: [])
    commands = []
    monkeypatch.setattr(InteractiveShell, "system", lambda _, command: commands.append(command))
    with pytest.raises(RuntimeError, match="pip could not install"):
        run(read("3-the-paper"))
    assert [shlex.split(command)[-1] for command in commands] == [str(package.parent)]


def test_the_install_unloads_the_chardet_that_it_replaced(run, monkeypatch):
    installed = []
    monkeypatch.setenv("NSL_NODENET_PROJECT", "package.whl")
    monkeypatch.setattr("importlib.metadata.distributions", lambda **_: installed)
    monkeypatch.setattr(InteractiveShell, "system", lambda _, command: installed.append(command))
    for name in {"chardet", "chardet.enums", *(name for name in sys.modules if name.startswith("chardet."))}:
        monkeypatch.setitem(sys.modules, name, ModuleType(name))  # the real ones return after the test
    notebook = read("3-the-paper")
    del notebook.cells[2:]
    run(notebook)
    assert installed and not {"chardet", "chardet.enums"} & set(sys.modules)


@pytest.mark.slow
def test_the_pipeline(run):
    variables, shown = run(read("1-pipeline", "SOURCE, EPOCHS = 'demo', 5"))
    assert variables["accuracy"] > 0.55 and variables["wrapped"].base_model is variables["mlp"]
    assert variables["served"].card["accuracy"]["in_graph"] > 0.7
    assert all(part in shown for part in ("Ready to train", "NL_num_nbrs", "<svg", "truth", "<iframe"))


@pytest.mark.slow
def test_your_own_data_in_a_real_kernel_that_imported_keras_and_tensorflow_first(tmp_path, monkeypatch):
    # A kernel of this interpreter, whichever others are registered on the machine.
    kernel = tmp_path / "jupyter" / "kernels" / "here" / "kernel.json"
    kernel.parent.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel.write_text(json.dumps({"argv": command, "display_name": "here", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    notebook = read("2-your-own-data")
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import keras\nimport tensorflow"))
    NotebookClient(notebook, kernel_name="here", timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert all(part in printed for part in ("docker run", "neither has learnt", "saved_models/topics/2"))
    (answer,) = json.loads(re.search(r'{"predictions".*', printed)[0])["predictions"]
    assert answer["label"] == "databases"
    (row,) = json.loads(re.search(r'{"signature_name".*', printed)[0])["instances"]
    assert row == {"title": "Joins at scale", "abstract": "", "year": 2025, "links": "P1500; P1502; P1504"}
    shown = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert all(part in shown for part in ("Confusion matrix", "p_theory", "<td>cites: P", "(for a person)"))
    assert "Warning" not in printed


@pytest.mark.slow
def test_the_paper(run):
    variables, shown = run(read("3-the-paper", "SOURCES = ['demo']"))
    assert variables["accuracies"]["ours"]["demo"] > 60
    assert variables["answers"]["default recipe: the graph's answer"]["demo"] > 80
    assert all(part in shown for part in ("Graph loss", "Validation loss", "NGL with dropout"))


@pytest.mark.slow
def test_from_adjacency_to_gnn(run):
    variables, shown = run(read("4-from-adjacency-to-gnn", "SOURCE, SEEDS = 'demo', 1"))
    assert variables["comparison"].methods == variables["methods"]
    assert "<td>0.25</td>" in shown and "Accuracy by method" in shown
    assert variables["graph_accuracy"] > 0.8


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", API_PAGE.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
def test_the_python_examples_of_the_api_page():
    variables = {}
    for example in examples("python"):
        exec(example, variables)
    assert variables["loaded"].classes == tuple(variables["model"].classes_)
    assert variables["done"].version.endswith("2")
    assert Path("report.html").is_file()


@pytest.mark.slow
def test_the_commands_of_the_api_page(capsys):
    for line in "".join(examples("sh")).splitlines():
        assert not main(shlex.split(line)[1:])
    assert "Report: " in capsys.readouterr().out


@pytest.mark.parametrize("command", ["train", "compare"])
def test_the_api_page_names_every_flag(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    assert flags and flags <= set(re.findall(r"--[\w-]+", API_PAGE.read_text(encoding="utf-8")))
