"""A generated citation graph, for trying things out offline and for measuring at any size."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from nsl_nodenet.graph import Graph, Labels, edgeless, matrix_column, with_edges
from nsl_nodenet.readers.matrices import row_ids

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
    note = "demo is synthetic: its papers, words and citations are generated, so its scores prove nothing."
    return replace(graph, name="demo (synthetic)", notes=(note,))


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
