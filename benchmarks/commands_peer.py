"""The least that each job needs, in a few lines of pandas and scikit-learn. It makes no use of the links.

Usage: python -m benchmarks.commands_peer read|predict|start|neighbors|similar FOLDER
Each job imports only the parts of scikit-learn that it needs.
"""

import sys
from pathlib import Path
from typing import Any

import joblib
import pandas as pd


def read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    return pd.read_csv(folder / "nodes.csv"), pd.read_csv(folder / "edges.csv")


def content(table: pd.DataFrame) -> Any:
    """A matrix of numbers, or one text a row."""
    columns = table.drop(columns=["id", "label"])
    if len(columns.select_dtypes("number").columns):
        return columns.to_numpy("float32")
    return list(map(" ".join, columns.fillna("").to_numpy()))


def fit(nodes: pd.DataFrame) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    labelled = nodes.dropna(subset="label")
    documents = content(labelled)
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    features = words if isinstance(documents, list) else StandardScaler()
    return make_pipeline(features, LogisticRegression(C=10, max_iter=30)).fit(documents, labelled["label"])


def predict(folder: Path) -> None:
    pipeline, new = joblib.load(folder / "pipeline.joblib"), pd.read_csv(folder / "new.csv")
    probabilities = pipeline.predict_proba(content(new)).astype("float32")
    pd.DataFrame(probabilities, new["id"], pipeline.classes_).to_csv(folder / "peer.csv")


def start(folder: Path) -> None:
    joblib.load(folder / "pipeline.joblib")


def neighbors(folder: Path, queries: str | None = None) -> None:
    """The ten nearest nodes of each node, or of each query."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import Normalizer

    documents = content(pd.read_csv(folder / "nodes.csv"))
    features = TfidfVectorizer(dtype="float32") if isinstance(documents, list) else Normalizer()
    search = NearestNeighbors(n_neighbors=10).fit(features.fit_transform(documents))
    asked = queries and features.transform(content(pd.read_csv(folder / queries)))
    pd.DataFrame(search.kneighbors(asked)[1]).to_csv(folder / "peer.csv")


def similar(folder: Path) -> None:
    neighbors(folder, "queries.csv")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (read, predict, start, neighbors, similar)}
    jobs[sys.argv[1]](Path(sys.argv[2]))
