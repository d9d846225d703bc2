"""`similar` as link prediction: which known papers does a new one link to?

Usage: python -m benchmarks.links [DATA_SET ...] [--seeds N] [--first-seed N]

The queries are the split's new nodes, which training never saw, and the answers are their edges to all
other nodes. The weights in `similarity.links` were chosen on the splits of seeds 100 to 104.
"""

import argparse
import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from benchmarks.harness import hardware, print_table
from nsl_nodenet import NodeNet
from nsl_nodenet.graph import Graph, Kind, Role
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_graph
from nsl_nodenet.serving.similar import similar

DATA_SETS = ("cora", "citeseer", "pubmed", "citeseer-text")
METHODS = ("TF-IDF cosine", "`similar`", "`similar` with edges")
DEPTH = 100


def tfidf_ranking(queries: Graph, known: Graph) -> np.ndarray:
    """scikit-learn's TF-IDF. Stop words and logarithmic counts make it stronger on text than its defaults."""
    (column,) = known.columns
    is_text = column.kind is Kind.TEXT
    tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english") if is_text else TfidfTransformer()
    matrix = tfidf.fit_transform(column.values)
    cosines = matrix @ tfidf.transform(queries.columns[0].values).toarray().T
    return np.argsort(-cosines.T, axis=1)[:, :DEPTH]


def quality(ranking: np.ndarray, links: sparse.csr_array) -> list[float]:
    """The mean over queries of 1 / the rank of the first true link, and of the share found in the top 10."""
    hits = (np.take_along_axis(links.toarray(), ranking, axis=1) > 0) & (ranking >= 0)
    reciprocal_ranks = hits.any(axis=1) / (hits.argmax(axis=1) + 1)
    return [reciprocal_ranks.mean(), (hits[:, :10].sum(axis=1) / np.diff(links.indptr)).mean()]


def one_seed(graph: Graph, seed: int) -> list[list[float]]:
    model = NodeNet(seed=seed, refit=False).fit(graph)
    new = model.split_.rows(Role.NEW)
    rest = np.setdiff1d(np.arange(graph.node_count), new)
    new = new[graph.adjacency[new][:, rest].sum(axis=1) > 0]
    queries, known = graph.take(new), graph.take(rest)
    query_of, row_of = ({name: row for row, name in enumerate(part.ids)} for part in (queries, known))
    rankings = [tfidf_ranking(queries, known)]
    for adjacency in (sparse.csr_array(known.adjacency.shape, dtype=np.float32), known.adjacency):
        found = similar(model, queries, replace(known, adjacency=adjacency), top_k=DEPTH)
        ranking = np.full((len(new), DEPTH), -1)
        ranking[found["query"].map(query_of), found["rank"] - 1] = found["id"].map(row_of)
        rankings.append(ranking)
    return [quality(ranking, graph.adjacency[new][:, rest]) for ranking in rankings]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DATA_SETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    log.setLevel(logging.WARNING)
    print(hardware(), end="\n\n")
    rows = []
    for name in args.names:
        graph = read_graph(Path(os.environ["NSL_NODENET_DATA"], name) if name == "citeseer-text" else name)
        scores = 100 * np.array([one_seed(graph, args.first_seed + run) for run in range(args.seeds)])
        for metric, values in zip(("MRR", "Recall at 10"), scores.T, strict=True):
            gains = values[1:] - values[0]
            cells = [
                f"{ours.mean():.1f} ({gain.mean():+.1f} ± {gain.std():.1f})"
                for ours, gain in zip(values[1:], gains, strict=True)
            ]
            rows.append([name, metric, f"{values[0].mean():.1f}", *cells])
    print_table(["Data set", "Measure, %", *METHODS], rows)


if __name__ == "__main__":
    main()
