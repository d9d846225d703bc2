"""Which columns say what a document is about, and the matrix that they make."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Kind
from nsl_nodenet.progress import log
from nsl_nodenet.readers.tables.names import listed

# A column of whole numbers with more values than this is not taken for a class.
_MOST_CLASSES = 100
_MOST_ODD_COLUMNS = 3
_SAMPLED_ROWS = 500


def content_columns(columns: Sequence[Column]) -> list[Column]:
    """Texts and vectors if there are any, as a shared year or venue would outweigh them. Else all."""
    return [column for column in columns if column.kind in (Kind.TEXT, Kind.MATRIX)] or list(columns)


def choose_columns(graph: Graph, names: Sequence[str] | None) -> list[Column]:
    """The named columns, or by default the content, without what may be the class."""
    by_name = {column.name: column for column in graph.columns}
    if names:
        for name in names:
            if name not in by_name:
                raise InputError(
                    f"{option('columns')}: {graph.name} has no feature {name!r}. It has: {listed(by_name)}."
                )
        return [by_name[name] for name in dict.fromkeys(names)]
    if not by_name:
        raise InputError(f"{graph.name} has no features to compare. Give text, numbers or embeddings.")

    chosen = content_columns(graph.columns)
    # Edges made from the class would hand held-out labels to training, and flatter every score.
    if not graph.labels.known.any() and (suspects := [name for one in chosen for name in _class_like(one)]):
        raise InputError(
            f"{graph.name}: the class may be among {listed(suspects)}, and edges must not be made from it. "
            f"Name it with {option('label')}, or name what to compare with {option('columns')}."
        )
    if len(by_name) > 1:
        log.info(
            f"Comparing by {listed([column.name for column in chosen])} (change with {option('columns')})."
        )
    return chosen


def content_matrix(columns: Sequence[Column], scaling: str, text_model: str | None) -> Any:
    """A finite row per document. An unscaled matrix is used as it is, and copied only if it has gaps."""
    if scaling != "none" or [column.kind for column in columns] != [Kind.MATRIX] or text_model:
        return Encoder.fit_transform(columns, scaling, text_model)[1]
    matrix = columns[0].values
    if np.isnan((matrix.data if sparse.issparse(matrix) else matrix).min(initial=0)):
        matrix = matrix.copy()
        np.nan_to_num(matrix.data if sparse.issparse(matrix) else matrix, copy=False)
    return matrix


def _class_like(column: Column) -> list[str]:
    """The names of the table's columns, among those that make up this one, that could hold a class."""
    if column.kind in (Kind.CATEGORY, Kind.BOOLEAN, Kind.TOKENS):
        return [column.name]
    if column.kind is not Kind.NUMBER and not column.parts:
        return []
    sample = column.values[:: 1 + column.values.shape[0] // _SAMPLED_ROWS]
    sample = np.nan_to_num(sample.toarray() if sparse.issparse(sample) else sample.reshape(len(sample), -1))
    distinct = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0)
    coded = ~(sample % 1).any(axis=0) & (distinct > 1) & (distinct <= min(_MOST_CLASSES, len(sample) / 2))
    if not column.parts:
        return [column.name] if coded[0] else []
    # A wide table's numbers were gathered into one matrix. A class is the odd one out among them.
    for odd in (coded, coded & (distinct > 2)):
        if odd.sum() <= _MOST_ODD_COLUMNS:
            return [column.parts[index] for index in np.flatnonzero(odd)]
    return []
