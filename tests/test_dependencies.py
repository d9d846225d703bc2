"""What the package imports must be declared, and not merely arrive with another dependency."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def normalised(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_import_is_a_declared_dependency():
    extras = [
        each for name, extra in PROJECT["optional-dependencies"].items() if name != "dev" for each in extra
    ]
    declared = set(map(normalised, PROJECT["dependencies"] + extras))
    graph = grimp.build_graph("nsl_nodenet", include_external_packages=True, cache_dir=None)
    imported = {name.split(".")[0] for name in graph.modules} - sys.stdlib_module_names - {"nsl_nodenet"}
    providers = packages_distributions()
    undeclared = [
        name for name in imported if declared.isdisjoint(map(normalised, providers.get(name, [name])))
    ]
    assert "numpy" in imported and undeclared == []


def test_the_list_for_predicting_is_the_declared_one_without_what_only_training_needs():
    lines = (Path(__file__).parents[1] / "requirements-predict.txt").read_text(encoding="utf-8").splitlines()
    training = "faiss-cpu filelock keras neural-structured-learning optuna psutil scikit-learn tensorflow"
    declared = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["serve"]
    assert lines[1:] == sorted(each for each in declared if normalised(each) not in training.split())
