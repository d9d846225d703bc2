"""Opening the documents that a model is asked about. Needs no TensorFlow."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Graph, Schema
from nsl_nodenet.progress import log, progress_bar
from nsl_nodenet.readers import read_documents


def open_documents(source: Any, schema: Schema, **reading: Any) -> Iterator[Graph]:
    """Chunks of rows. The first is read at once, so that a bad file is found before TensorFlow loads."""
    chunks = (chunk for chunk in read_documents(source, schema, **reading) if chunk.node_count)
    first = next(chunks, None)
    if first is None:
        raise InputError("The source holds no documents. Give one with at least one row.")
    return _watched(itertools.chain([first], chunks))


def _watched(chunks: Iterable[Graph]) -> Iterator[Graph]:
    count = blank = 0
    with progress_bar("Classifying", None, " documents") as bar:
        for chunk in chunks:
            yield chunk
            count += chunk.node_count
            blank += np.all(list(map(_empty_cells, chunk.columns)), axis=0).sum()
            bar.update(chunk.node_count)
    if blank:
        log.info(f"Empty in every column that the model reads: {blank:,} of {count:,} documents.")


def _empty_cells(column: Column) -> np.ndarray:
    if column.kind.holds_strings:
        return column.values == ""
    if sparse.issparse(column.values):
        return np.diff(column.values.indptr) == 0
    return np.isnan(column.values).reshape(len(column.values), -1).all(axis=1)
