"""Finding features that only repeat the label, which would hand held-out labels to the model."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.graph.columns import Column, Kind, matrix_column
from nsl_nodenet.graph.labels import Labels

# Fewer labelled rows than this can follow their labels by chance.
_EVIDENCE_ROWS = 12
_SAMPLED_ROWS = 5000
_SCREENED_ROWS = 500


def without_label_copies(
    columns: Sequence[Column], labels: Labels, kept: Collection[str] = ()
) -> tuple[tuple[Column, ...], list[str]]:
    """The other columns, and the names of the copies, which may be parts of a matrix. `kept` always stay."""
    if not labels.known.any():
        return tuple(columns), []
    # In random order, since files are often sorted by class.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels.known))
    others, copies = [], []
    for column in columns:
        if column.parts:
            parts = np.array(column.parts, object)
            copied = _copied_parts(column.values, labels, rows) & ~np.isin(parts, list(kept))
            copies += parts[copied].tolist()
            if not copied.any():
                others.append(column)
            elif not copied.all():
                others.append(matrix_column(column.values[:, ~copied], column.name, tuple(parts[~copied])))
        elif column.name not in kept and _is_copy(column, labels, rows):
            copies.append(column.name)
        else:
            others.append(column)
    return tuple(others), copies


def _is_copy(column: Column, labels: Labels, rows: np.ndarray) -> bool:
    values = column.values
    if column.kind is Kind.MATRIX:
        one_each = labels.multi or column.spec.width == len(labels.classes)
        return one_each and bool(_marks_one_class(values, labels, rows).all())
    if not column.kind.holds_strings and _marks_one_class(values[:, None], labels, rows)[0]:
        return True
    return _spells_label(values, labels, rows)


def _copied_parts(matrix: Any, labels: Labels, rows: np.ndarray) -> np.ndarray:
    """Among thousands of columns, only those that change with the label are looked at closely."""
    copied = _marks_one_class(matrix, labels, rows)
    screened = rows[:_SCREENED_ROWS]
    answers = _answers(labels, screened)[0]
    ordered, label_changes = (
        sparse.csr_array(matrix[screened[np.argsort(answers)]]),
        np.diff(np.sort(answers)) > 0,
    )
    changes = (ordered[1:] - ordered[:-1]) != 0
    with_label, without_label = changes[label_changes].sum(axis=0), changes[~label_changes].sum(axis=0)
    for part in np.flatnonzero(
        (with_label > label_changes.sum() / 2) & (without_label <= len(screened) / 10)
    ):
        values = matrix[:, [part]]
        copied[part] |= _spells_label(
            (values.toarray() if sparse.issparse(values) else values)[:, 0], labels, rows
        )
    return copied


def _answers(labels: Labels, rows: np.ndarray) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    """Each row's position among the distinct sets of classes, and those sets."""
    if not labels.multi:
        present, answers = np.unique(labels.codes[rows], return_inverse=True)
        return answers, [(code,) for code in present.tolist()]
    ends, classes = labels.membership.indptr, labels.membership.indices
    return _numbered([tuple(classes[ends[row] : ends[row + 1]].tolist()) for row in rows])


def _numbered(values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    number_of: dict[Any, int] = {}
    return np.array([number_of.setdefault(value, len(number_of)) for value in values], int), list(number_of)


def _spells_label(values: np.ndarray, labels: Labels, rows: np.ndarray) -> bool:
    """Whether the values are the label again, in the same words or in a code of their own."""
    is_text = values.dtype == object
    rows = rows[(values != "" if is_text else ~np.isnan(values))[rows]][:_SAMPLED_ROWS]
    codes, distinct = _numbered(values[rows].tolist())
    if len(distinct) > (len(rows) if labels.multi else 2 * len(labels.classes) + len(rows) // 20):
        return False
    answers, class_sets = _answers(labels, rows)
    if len(class_sets) < 2:
        return False
    pairs, counts = np.unique(codes * len(class_sets) + answers, return_counts=True)
    if len(pairs) == len(distinct) == len(class_sets) and len(rows) >= max(_EVIDENCE_ROWS, 2 * len(distinct)):
        return True
    words = [_words(value if is_text else f"{value:.9g}") for value in distinct]
    spellings = [_words(" ".join(labels.classes[code] for code in classes)) for classes in class_sets]
    same = [words[pair // len(class_sets)] == spellings[pair % len(class_sets)] for pair in pairs.tolist()]
    return counts[same].sum() >= 0.95 * len(rows) and (is_text or len(rows) >= _EVIDENCE_ROWS)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _marks_one_class(matrix: Any, labels: Labels, rows: np.ndarray) -> np.ndarray:
    """For each column, whether it is 1 for the members of some class and 0 for other labelled nodes."""
    marks = np.zeros(matrix.shape[1], bool)
    candidates = np.arange(len(marks))
    if not sparse.issparse(matrix):
        candidates = np.flatnonzero(np.isin(matrix[rows[:_SCREENED_ROWS]], (0, 1)).all(axis=0))
        if not len(candidates):
            return marks
        matrix = sparse.csr_array(matrix[:, candidates])
    ones, filled = (
        sparse.csr_array((cells, matrix.indices, matrix.indptr), matrix.shape)
        for cells in (matrix.data == 1, matrix.data != 0)
    )
    shared = (labels.membership.T.astype(np.int32).tocsr() @ ones).tocoo()
    sizes = labels.sizes[shared.row]
    marked = (labels.known.astype(np.int32) @ filled)[shared.col]
    exact = (shared.data == sizes) & (sizes == marked) & (sizes >= _EVIDENCE_ROWS / 2) & (sizes < len(rows))
    marks[candidates[shared.col[exact]]] = True
    return marks
