"""A bounded number of labelled nodes, from which the map, the top words and the doubts are made."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph import Column
from nsl_nodenet.records.layout import stack_columns
from nsl_nodenet.serving.classifier import Classifier
from nsl_nodenet.training.corpus import Corpus

_MOST_NODES = 5_000
_MOST_NODE_CLASS_PAIRS = 1_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Row numbers, with their raw columns, encoded features and bool [rows, the graph's classes] labels."""

    rows: np.ndarray
    columns: tuple[Column, ...]
    features: Any
    truth: np.ndarray


def labelled_sample(corpus: Corpus, classifier: Classifier) -> Sample | None:
    """Of a streamed graph, whose training shards would take long to read, only held-out nodes."""
    labels = corpus.graph.labels
    size = min(_MOST_NODES, _MOST_NODE_CLASS_PAIRS // len(labels.classes))
    chunks, parts = [], []
    for rows, columns in corpus.held_out(spread_sample(np.flatnonzero(labels.known), size)):
        kept = np.flatnonzero(labels.known[rows])[:size]
        chunks.append(rows[kept])
        parts.append(tuple(column.take(kept) for column in columns))
        if not (size := size - len(kept)):
            break
    if not sum(map(len, chunks)):
        return None
    rows, columns = np.concatenate(chunks), stack_columns(parts)
    return Sample(rows, columns, classifier.encoder.transform(columns), labels.membership[rows].toarray())


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
