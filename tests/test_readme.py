"""The README's examples, run on two generated CSV files."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nsl_nodenet.cli.main import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
WORDS = {"birds": ["wing", "nest", "beak", "feather"], "fish": ["fin", "gill", "reef", "roe"]}


@pytest.fixture(autouse=True)
def two_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    topics = list(WORDS) * 60
    titles = [" ".join(rng.choice([*WORDS[topic], "study", "field"], 8)) for topic in topics]
    ids = [f"p{row}" for row in range(len(topics))]
    references = [";".join(ids[row % 2 : row : 2][-2:]) for row in range(len(ids))]
    papers = pd.DataFrame({"id": ids, "title": titles, "references": references, "topic": topics})
    papers.to_csv("papers.csv", index=False)
    Path("new.csv").write_text("id,title\na,Gill and fin of reef dwellers\nb,A nest lined with feather\n")


def test_the_commands():
    for line in re.findall(r"^nsl-nodenet (.*)$", README, re.MULTILINE):
        assert main(shlex.split(line)) == 0
    assert list(pd.read_csv("predictions.csv")["label"]) == ["fish", "birds"]


def test_the_python_example():
    variables = {}
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], variables)
    assert list(variables["model"].predict("new.csv")) == ["fish", "birds"]
    assert variables["model"].card_["data"]["edges"] > 200
    assert Path("saved_models/papers/1/saved_model.pb").is_file()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
