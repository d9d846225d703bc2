"""Our model and a scikit-learn pipeline, trained on the same real texts, for the serving benchmarks."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import PEERS, measure, ours

SCIKIT_LEARN = PEERS / "sklearn_pipeline.py"


def text_graph(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The nodes, with their id, texts and label only, and the edges."""
    folder = Path(os.environ["NSL_NODENET_DATA"], "text", name)
    nodes = pd.read_parquet(folder / "nodes.parquet").filter(["id", "title", "abstract", "text", "label"])
    return nodes, pd.read_parquet(folder / "edges.parquet")


def trained_on(name: str, work: Path) -> tuple[Path, Path, pd.DataFrame]:
    """The folder of our model, the pipeline's file, and the columns of text that both read."""
    nodes, edges = text_graph(name)
    nodes.to_csv(source := work / "nodes.csv", index=False)
    edges.to_csv(work / "edges.csv", index=False)
    texts = nodes.drop(columns=["id", "label"]).fillna("")
    types = [f"--type={column}=text" for column in texts]
    ours("train", source, "--edges", work / "edges.csv", "--label", "label", *types, "--out", work / "papers")
    measure([sys.executable, SCIKIT_LEARN, "fit", work / "pipeline.joblib", source])
    return work / "papers", work / "pipeline.joblib", texts


def new_documents(texts: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each text is the first half of one real text and the second half of another, so hardly any repeats."""
    first, second = np.random.default_rng(0).integers(len(texts), size=(2, count))
    columns = {"id": [f"new-{row}" for row in range(count)]}
    for name, cells in texts.items():
        words = [cell.split() for cell in cells]
        heads = [" ".join(each[: len(each) // 2]) for each in words]
        tails = [" ".join(each[len(each) // 2 :]) for each in words]
        columns[name] = [f"{heads[a]} {tails[b]}" for a, b in zip(first, second, strict=True)]
    return pd.DataFrame(columns)
