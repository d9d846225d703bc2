"""Generated citation graphs, for trying things out offline and for measuring at any size.

`python -m nsl_nodenet.readers.demo FOLDER` writes the one that looks like a database's export.
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.graph import Graph, Labels, edgeless, matrix_column, with_edges
from nsl_nodenet.readers.matrices import row_ids
from nsl_nodenet.storage import atomic_file

_TOPIC_SHARES = {
    "databases": 0.14,
    "graphics": 0.1,
    "learning": 0.28,
    "networks": 0.16,
    "security": 0.12,
    "theory": 0.2,
}
_WORDS_PER_PAPER = 20
_ON_TOPIC_WORDS = 0.27
_CITATIONS_PER_PAPER = 3
_ON_TOPIC_CITATIONS = 0.75
_UNLABELLED = 0.25

_YEARS = range(2014, 2026)
_PAPERS_PER_YEAR = 250
_OLDER_WORKS = 1500
_ON_TOPIC_TERMS = 0.47
_ON_TOPIC_REFERENCES = 0.5
_TERMS = {
    "databases": "query plans, transactions, column stores, join algorithms, indexes, schema migration, "
    "materialised views, write-ahead logs, cardinality estimates, replication",
    "graphics": "ray tracing, triangle meshes, texture synthesis, soft shadows, motion capture, "
    "shaders, global illumination, fluid animation, point clouds, antialiasing",
    "learning": "neural classifiers, gradient descent, regularisation, embeddings, decision trees, "
    "attention, data augmentation, kernel methods, active labelling, overfitting",
    "networks": "packet routing, congestion control, wireless links, load balancers, multicast, peering, "
    "traffic shaping, tail latency, name resolution, switches",
    "security": "malware, key exchange, side channels, access policies, fuzzing, phishing, sandboxes, "
    "intrusion detection, digital signatures, memory safety",
    "theory": "lower bounds, approximation ratios, random walks, automata, circuit complexity, matchings, "
    "hardness reductions, expanders, proof systems, colourings",
}
_TITLES = (
    "{0} for {1}",
    "Rethinking {0} with {1}",
    "A study of {0} and {1}",
    "From {0} to {1}",
    "On {0} in {1}",
)
_ABSTRACTS = (
    "We show how {0} can improve {2}. Our approach combines {3} with {4}, and we test it on {5} and {6}.",
    "Work on {2} has long relied on {3}. We replace this with {1} and {4}, which also helps {5} and {6}.",
    "This paper surveys {2}, {3} and {4}. We relate them to {0}, and list open problems in {5} and {6}.",
)


def demo_graph(
    node_count: int = 2000, seed: int = 0, *, word_count: int = 1000, directed: bool = False
) -> Graph:
    """Synthetic papers with binary words. Citations favour a paper's own topic and a few famous papers."""
    rng = np.random.default_rng(seed)
    topics = rng.choice(len(_TOPIC_SHARES), node_count, p=list(_TOPIC_SHARES.values()))
    labels = Labels.from_codes(
        np.where(rng.random(node_count) < _UNLABELLED, -1, topics), list(_TOPIC_SHARES)
    )
    graph = edgeless(row_ids(node_count), (matrix_column(_words(topics, word_count, rng)),), labels)
    citing = np.repeat(np.arange(node_count), rng.poisson(_CITATIONS_PER_PAPER, node_count))
    fame = 1 + rng.pareto(1.7, node_count)
    cited = _draw(fame, topics, topics[citing], _ON_TOPIC_CITATIONS, rng)
    graph = with_edges(graph, citing[citing != cited], cited[citing != cited], None, directed)
    return replace(graph, name="demo (synthetic)", notes=(synthetic_note("demo"),))


def synthetic_note(name: str) -> str:
    return f"{name} is synthetic: its papers, words and citations are generated, so its scores prove nothing."


def demo_export(seed: int = 0) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The rows of a synthetic export, some without a topic, and those of the next year, all without one."""
    rng = np.random.default_rng(seed)
    names = list(_TOPIC_SHARES)
    years = np.repeat(_YEARS, _PAPERS_PER_YEAR)
    # Works older than the export come first. They are cited, but have no row.
    topics = rng.choice(len(names), _OLDER_WORKS + len(years), p=list(_TOPIC_SHARES.values()))
    fame = 1 + rng.pareto(1.7, len(topics))
    terms = np.array([term for name in names for term in _TERMS[name].split(", ")])
    term_topics = np.repeat(np.arange(len(names)), len(terms) // len(names))
    rows = []
    for start in range(_OLDER_WORKS, len(topics), _PAPERS_PER_YEAR):
        own, year = topics[start : start + _PAPERS_PER_YEAR], int(years[start - _OLDER_WORKS])
        words = _draw(np.ones(len(terms)), term_topics, own.repeat(7), _ON_TOPIC_TERMS, rng).reshape(-1, 7)
        cited = _draw(fame[:start], topics[:start], own.repeat(12), _ON_TOPIC_REFERENCES, rng).reshape(-1, 12)
        for number, topic, said, works in zip(
            range(start, len(topics)), own, terms[words], cited, strict=False
        ):
            title, abstract = (rng.choice(texts).format(*said) for texts in (_TITLES, _ABSTRACTS))
            labelled = year < _YEARS[-1] and rng.random() > _UNLABELLED
            rows.append(
                {
                    "id": f"P{number}",
                    "title": title[0].upper() + title[1:],
                    "abstract": abstract,
                    "year": year,
                    "references": "; ".join(f"P{work}" for work in np.unique(works[: rng.integers(2, 13)])),
                    "topic": names[topic] if labelled else "",
                }
            )
    return rows[:-_PAPERS_PER_YEAR], rows[-_PAPERS_PER_YEAR:]


def write_demo_export(folder: str | Path) -> None:
    """Writes `demo_export` as papers.csv and, without the column of topics, new_papers.csv."""
    for name, rows, width in zip(("papers.csv", "new_papers.csv"), demo_export(), (6, 5), strict=True):
        with atomic_file(Path(folder, name)) as path, path.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(rows[0])[:width], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)


def _words(topics: np.ndarray, word_count: int, rng: np.random.Generator) -> sparse.csr_array:
    papers = np.repeat(np.arange(len(topics)), 1 + rng.poisson(_WORDS_PER_PAPER - 1, len(topics)))
    frequency = 1 / (np.arange(word_count) + 30)  # Zipf's law, without the stop words
    words = _draw(frequency, np.arange(word_count) % len(_TOPIC_SHARES), topics[papers], _ON_TOPIC_WORDS, rng)
    cells = (papers.astype(np.int32), words.astype(np.int32))
    return sparse.csr_array((np.ones(len(words), bool), cells), shape=(len(topics), word_count))


def _draw(
    weights: np.ndarray, topics: np.ndarray, wanted: np.ndarray, on_topic: float, rng: np.random.Generator
) -> np.ndarray:
    """One item per entry of `wanted`, by weight: from that topic with chance `on_topic`, else from all."""
    drawn = rng.choice(len(weights), len(wanted), p=weights / weights.sum())
    loyal = rng.random(len(wanted)) < on_topic
    for topic in np.unique(topics):
        items, slots = np.flatnonzero(topics == topic), np.flatnonzero(loyal & (wanted == topic))
        drawn[slots] = rng.choice(items, len(slots), p=weights[items] / weights[items].sum())
    return drawn


if __name__ == "__main__":
    write_demo_export(sys.argv[1])
