"""A graph for documents that have no links."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph
from nsl_nodenet.graph.columns import LinkColumns
from nsl_nodenet.graph.graph import with_edges
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_graph
from nsl_nodenet.similarity.content import choose_columns, content_matrix
from nsl_nodenet.similarity.options import MIN_WEIGHT, LinkOptions
from nsl_nodenet.similarity.pairs import Pairs, similar_pairs


def build_graph(
    source: Any,
    *,
    neighbors: int | None = None,
    threshold: float | None = None,
    columns: str | Sequence[str] | None = None,
    scaling: str = "none",
    text_model: str | None = None,
    exact: bool = False,
    seed: int = 0,
    **reading: Any,
) -> Graph:
    """The source's documents, each linked to those most like it. The cosine is the edge's weight.

    Edges are undirected, replace any that the source has, and owe nothing to its labels.

        model = NodeNet().fit(build_graph("papers.csv", label="topic"))

    Args:
        source, reading: As for `read_graph`.
        neighbors, threshold, exact, seed: As in `LinkOptions`.
        columns: The features to compare. By default texts and vectors or, failing those, all.
        scaling: For matrix columns, one of `SCALINGS`. Text is always TF-IDF, and numbers standardised.
        text_model: A sentence encoder, on Hugging Face or in a folder, whose vectors count beside TF-IDF.
    """
    options = LinkOptions(neighbors, threshold, exact, seed)
    graph = read_graph(source, **reading)
    pairs = link_documents(graph, options, columns, scaling, text_model)
    # Similarity has no direction, so neither end cites the other.
    return replace(with_edges(graph, *pairs, directed=False), citations=None, link_columns=LinkColumns())


def link_documents(
    graph: Graph,
    options: LinkOptions,
    columns: str | Sequence[str] | None,
    scaling: str,
    text_model: str | None,
) -> Pairs:
    """The edges of `build_graph`. Training takes no weight that is not positive, so none is made."""
    if graph.node_count < 2:
        raise InputError(f"{graph.name} holds fewer than two documents, so there is nothing to link.")
    if options.floor < MIN_WEIGHT:
        options = replace(options, threshold=MIN_WEIGHT)
    chosen = choose_columns(graph, [columns] if isinstance(columns, str) else columns)
    pairs = similar_pairs(content_matrix(chosen, scaling, text_model), options)
    report_unlinked(graph.node_count, pairs)
    return pairs


def report_unlinked(node_count: int, pairs: Pairs) -> None:
    linked = np.zeros(node_count, bool)
    linked[pairs.sources] = linked[pairs.targets] = True
    if not linked.any():
        log.warning("No two documents are similar enough for an edge. Lower the threshold, if one is set.")
    elif not linked.all():
        log.info(
            f"{(~linked).sum():,} of {node_count:,} documents are similar to no other, and have no edge."
        )
