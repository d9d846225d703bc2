import json

import numpy as np
import pandas as pd
import pytest

from nsl_nodenet.cli.main import main
from nsl_nodenet.readers.demo import demo_graph

WORDS = {
    "birds": "wing feather nest beak migration song",
    "rocks": "granite basalt fossil quartz erosion magma",
    "stars": "galaxy nebula orbit comet eclipse telescope",
}


@pytest.fixture(scope="session")
def graph():
    return demo_graph(240, word_count=120)


@pytest.fixture
def papers():
    """A table whose abstracts give the topic away. Some rows lack a label, and some a page count."""
    rng = np.random.default_rng(0)
    topics = [list(WORDS)[row % 3] for row in range(150)]
    filler = "the of we study results new method data".split()  # noqa: SIM905
    return pd.DataFrame(
        {
            "id": [f"{row:04d}" for row in range(150)],
            "abstract": [
                " ".join([*rng.choice(WORDS[topic].split(), 5), *rng.choice(filler, 5)]) for topic in topics
            ],
            "venue": rng.choice(["journal", "workshop", ""], 150),
            "pages": np.where(rng.random(150) < 0.1, np.nan, rng.integers(4, 30, 150)),
            "open": rng.random(150) < 0.5,
            "topic": [topic if row % 10 else "" for row, topic in enumerate(topics)],
        }
    )


@pytest.fixture
def citations(papers):
    """Each paper cites the one before it on its topic."""
    return pd.DataFrame({"source": list(papers["id"][3:]), "target": list(papers["id"][:-3])})


@pytest.fixture
def train(tmp_path, capsys):
    """Runs `train --json` into tmp_path/model, saving any table among the words as CSV."""

    def run(*words):
        words = list(words)
        for index, word in enumerate(words):
            if isinstance(word, pd.DataFrame):
                words[index] = tmp_path / f"table{index}.csv"
                word.to_csv(words[index], index=False)
        status = main(["train", *map(str, words), "--out", str(tmp_path / "model"), "--json"])
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return json.loads(captured.out, parse_constant=pytest.fail)

    return run
