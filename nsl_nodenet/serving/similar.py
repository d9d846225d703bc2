"""Suggesting which known documents a new one would link to."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.scalings import candidate_scalings
from nsl_nodenet.graph import Graph, Kind, Schema, edgeless
from nsl_nodenet.graph.columns import stack_columns
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_documents, read_graph
from nsl_nodenet.readers.files import names_files
from nsl_nodenet.serving.inputs import filled
from nsl_nodenet.serving.loading import load
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.predictions import check_top_k
from nsl_nodenet.serving.writers import table_writer
from nsl_nodenet.similarity.content import content_columns
from nsl_nodenet.similarity.links import LinkScorer
from nsl_nodenet.similarity.options import DEFAULT_NEIGHBORS

if TYPE_CHECKING:
    import pandas as pd

_EXCERPT_CHARACTERS = 80
_QUERY_SETTINGS = ("encoding", "decimal", "date_order")


def similar(
    model: Any,
    query: Any,
    among: Any,
    *,
    top_k: int = DEFAULT_NEIGHBORS,
    text_model: str | None = None,
    **reading: Any,
) -> "pd.DataFrame":
    """For each query, the `top_k` documents of `among` that it would most likely link to, best first.

        similar(model, "graph neural networks for citations", "papers.csv", edges="citations.csv")

    Args:
        model: A loaded model, a fitted `NodeNet`, or an export's folder.
        text_model: A sentence encoder whose vectors count beside TF-IDF; by default the model's own, if any.
        query: Documents as `predict` takes them or, for a model of text, one or more strings.
        among, reading: As for `read_graph`. With edges the suggestions are much better.

    Returns:
        The columns query, rank, id, score (the estimated share of the query's links), cosine (of the
        content alone) and, for a model of text, text (how the suggested document begins).
    """
    return pa.concat_tables(_suggestions(model, query, among, top_k, text_model, reading)).to_pandas()


def write_similar(
    model: Any,
    query: Any,
    among: Any,
    out: storage.Location,
    *,
    top_k: int,
    text_model: str | None,
    **reading: Any,
) -> int:
    """Streams the table of `similar` to a file, and returns the number of rows."""
    with table_writer(out, query, among, reading.get("edges"), model) as write:
        return write(_suggestions(model, query, among, top_k, text_model, reading))


def _read_known(among: Any, schema: Schema, **reading: Any) -> Graph:
    """The documents to choose from, with the model's columns and any edges."""
    # Labels and weights are not used, so nothing about them may stop the read.
    unused = {"label": "none", "edge_weight": None if reading.get("edges") is None else "none"}
    graph = read_graph(among, **unused | reading)
    if set(schema.columns) <= set(graph.schema.columns) and schema.id_column in (None, graph.id_column):
        by_name = {column.name: column for column in graph.columns}
        return replace(graph, columns=tuple(by_name[spec.name] for spec in schema.columns))
    # Types inferred from this table differ from those in training, so its cells are read again.
    chunks = list(
        read_documents(among, schema, links=False, **_only(reading, "id", "sheet", *_QUERY_SETTINGS))
    )
    ids = np.concatenate([chunk.ids for chunk in chunks])
    columns = stack_columns([chunk.columns for chunk in chunks])
    # Nodes that records hold only as neighbours come last, and are not documents.
    graph = graph.take(np.arange(len(ids)))
    return replace(graph, ids=graph.ids if graph.edge_count else ids, columns=columns)


def _read_queries(query: Any, schema: Schema, **reading: Any) -> Iterator[Graph]:
    """Chunks of documents. A string that names no file is a text, and its own id."""
    texts = [query] if isinstance(query, str) else query
    is_text = (
        any(spec.kind is Kind.TEXT for spec in schema.columns)
        and isinstance(texts, list | tuple)
        and all(isinstance(text, str) and not names_files(text) for text in texts)
    )
    if not is_text:
        return read_documents(query, schema, links=False, **_only(reading, *_QUERY_SETTINGS))
    if not texts or not all(text.strip() for text in texts):
        raise InputError("The query is empty. Give some words, or a file of documents.")
    cells = np.array([text.encode(errors="replace").decode() for text in texts], object)
    # A bare text goes into every text column, and leaves the others empty.
    columns = (
        filled(spec, cells if spec.kind is Kind.TEXT else [""] * len(cells)) for spec in schema.columns
    )
    return iter([edgeless(_excerpts(cells), tuple(columns))])


def _suggestions(
    source: Any, query: Any, among: Any, top_k: int, text_model: str | None, reading: dict[str, Any]
) -> Iterator[pa.Table]:
    """The rows of `similar`, a chunk of queries at a time."""
    check_top_k(top_k)
    model: Model = (
        load(source) if isinstance(source, str | os.PathLike) else getattr(source, "model_", source)
    )
    queries = _read_queries(query, model.schema, **reading)
    first = next(queries)  # so that a bad file is reported before the slow work
    known = _read_known(among, model.schema, **reading)
    if not known.edge_count:
        log.info(f"The known documents have no links. {option('edges')} would improve the choice.")

    # With its cache on, a sentence encoder reads each text once, for both of its uses and for later runs.
    model = replace(model, encoder=model.encoder.for_training())
    content = content_columns(known.columns)
    encoder, matrix = Encoder.fit_transform(
        content, candidate_scalings(content)[0], text_model or model.encoder.text_model
    )
    scorer = LinkScorer(matrix, model.probabilities(known.columns), known.adjacency)
    row_of = {name: row for row, name in enumerate(known.ids)}
    texts = [column.values for column in content if column.kind is Kind.TEXT]
    blank = 0
    for chunk in chain([first], queries):
        features = encoder.transform(content_columns(chunk.columns))
        namesakes = np.array([row_of.get(name, -1) for name in chunk.ids])
        found = scorer.best(features, model.probabilities(chunk.columns), top_k, namesakes)
        blank += chunk.node_count - int((found.ranks == 1).sum())
        columns = {
            "query": pa.array(chunk.ids[found.queries], pa.string()),
            "rank": found.ranks,
            "id": pa.array(known.ids[found.rows], pa.string()),
            "score": found.scores,
            "cosine": found.cosines,
        }
        if texts:
            joined = map(" ".join, zip(*(cells[found.rows] for cells in texts), strict=True))
            columns["text"] = pa.array(_excerpts(joined), pa.string())
        yield pa.table(columns)
    if blank:
        log.warning(f"No suggestions for {blank:,} of the queries, as they share no term with {known.name}.")


def _only(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: settings[name] for name in names if name in settings}


def _excerpts(texts: Iterable[str]) -> np.ndarray:
    return np.array([" ".join(text[:_EXCERPT_CHARACTERS].split()) for text in texts], object)
