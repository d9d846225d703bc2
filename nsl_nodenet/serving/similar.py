"""Suggesting which known documents a new one would link to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.scalings import candidate_scalings
from nsl_nodenet.graph import Column, ColumnSpec, Graph, Kind, Schema, edgeless
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_documents, read_graph
from nsl_nodenet.readers.files import names_files
from nsl_nodenet.serving.predictions import check_top_k
from nsl_nodenet.similarity.content import content_columns, joined_texts
from nsl_nodenet.similarity.links import LinkScorer
from nsl_nodenet.similarity.options import DEFAULT_NEIGHBORS

if TYPE_CHECKING:
    import pandas as pd

    from nsl_nodenet.serving.predictor import Predictor

_EXCERPT_CHARACTERS = 80
_QUERY_SETTINGS = ("encoding", "decimal", "date_order")


def similar(
    model: "Predictor", query: Any, among: Any, *, top_k: int = DEFAULT_NEIGHBORS, **reading: Any
) -> "pd.DataFrame":
    """For each query, the `top_k` documents of `among` that it would most likely link to, best first.

        similar(model, "graph neural networks for citations", "papers.csv", edges="citations.csv")

    Args:
        query: Documents as `predict` takes them or, for a model of text, one or more strings.
        among, reading: As for `read_graph`. With edges the suggestions are much better.

    Returns:
        The columns query, rank, id, score (the estimated share of the query's links), cosine (of the
        content alone) and, for a model of text, text (how the suggested document begins).
    """
    check_top_k(top_k)
    known = read_known(among, model.schema, **reading)
    queries = read_queries(query, model.schema, **reading)
    return pa.concat_tables(suggestion_tables(model, queries, known, top_k)).to_pandas()


def read_known(among: Any, schema: Schema, **reading: Any) -> Graph:
    """The documents to choose from, with the model's columns and any edges."""
    graph = read_graph(among, **{"label": "none", "edge_weight": "none", **reading})
    if set(schema.columns) <= set(graph.schema.columns) and schema.id_column in (None, graph.id_column):
        by_name = {column.name: column for column in graph.columns}
        return replace(graph, columns=tuple(by_name[spec.name] for spec in schema.columns))
    # Types inferred from this table differ from those in training, so its cells are read again.
    chunks = list(read_documents(among, schema, **_only(reading, "id", "sheet", *_QUERY_SETTINGS)))
    ids = np.concatenate([chunk.ids for chunk in chunks])
    columns = tuple(map(_stacked, zip(*(chunk.columns for chunk in chunks), strict=True)))
    # Nodes that records hold only as neighbours come last, and are not documents.
    graph = graph.take(np.arange(len(ids)))
    return replace(graph, ids=graph.ids if graph.edge_count else ids, columns=columns)


def read_queries(query: Any, schema: Schema, **reading: Any) -> Iterator[Graph]:
    """Chunks of documents. A string that names no file is a text, and its own id."""
    texts = [query] if isinstance(query, str) else query
    is_text = (
        any(spec.kind is Kind.TEXT for spec in schema.columns)
        and isinstance(texts, list | tuple)
        and all(isinstance(text, str) and not names_files(text) for text in texts)
    )
    if not is_text:
        return read_documents(query, schema, **_only(reading, *_QUERY_SETTINGS))
    if not texts or not all(text.strip() for text in texts):
        raise InputError("The query is empty. Give some words, or a file of documents.")
    cells = np.array([text.encode(errors="replace").decode() for text in texts], object)
    return iter([edgeless(_excerpts(cells), tuple(_from_text(spec, cells) for spec in schema.columns), None)])


def suggestion_tables(
    model: "Predictor", queries: Iterator[Graph], known: Graph, top_k: int
) -> Iterator[pa.Table]:
    """The rows of `similar`, a chunk of queries at a time."""
    from nsl_nodenet.features.encoder import Encoder

    content = _content(known)
    encoder, matrix = Encoder.fit_transform(content, candidate_scalings(content)[0])
    scorer = LinkScorer(matrix, model.probabilities(known.columns), known.adjacency)
    row_of = {name: row for row, name in enumerate(known.ids)}
    texts = [column.values for column in content if column.kind is Kind.TEXT]
    blank = 0
    for chunk in queries:
        features = encoder.transform(_content(chunk))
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
            columns["text"] = pa.array(_excerpts(texts[0][found.rows]), pa.string())
        yield pa.table(columns)
    if blank:
        log.warning(f"No suggestions for {blank:,} of the queries, as they share no term with {known.name}.")


def _only(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: settings[name] for name in names if name in settings}


def _content(documents: Graph) -> list[Column]:
    return joined_texts(content_columns(documents.columns))


def _excerpts(texts: np.ndarray) -> np.ndarray:
    return np.array([" ".join(text[:_EXCERPT_CHARACTERS].split()) for text in texts], object)


def _from_text(spec: ColumnSpec, texts: np.ndarray) -> Column:
    """A bare text goes into every text column, and leaves the others empty."""
    values: np.ndarray
    if spec.kind.holds_strings:
        values = texts if spec.kind is Kind.TEXT else np.full(len(texts), "", object)
    else:
        values = np.full(
            (len(texts), spec.width) if spec.kind is Kind.MATRIX else len(texts), np.nan, np.float32
        )
    return Column(spec.name, spec.kind, values, spec.parts)


def _stacked(parts: Sequence[Column]) -> Column:
    values = [part.values for part in parts]
    if any(map(sparse.issparse, values)):
        return replace(parts[0], values=sparse.vstack(list(map(sparse.csr_array, values)), format="csr"))
    return replace(parts[0], values=np.concatenate(values))
