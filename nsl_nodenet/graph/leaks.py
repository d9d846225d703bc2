"""Finding columns that all but determine the label, which would hand held-out labels to the model.

A column is judged as a lookup table: each row's label is looked up from the other rows with its value.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.graph.columns import Column, Kind, compact
from nsl_nodenet.graph.copies import originals
from nsl_nodenet.graph.labels import Labels

# A leak makes at most this share of the mistakes that naming the largest class makes.
_SLIPS = 0.07
# The lookup must find at least this share of the rows, and be e ** -_EVIDENCE as likely by chance.
_COVERED, _EVIDENCE = 0.6, 6
_FEWEST_MEMBERS = 6
_SAMPLED_ROWS, _SCREENED_ROWS, _SPELLED_ROWS = 20_000, 400, 100


def without_leaks(
    columns: Sequence[Column], labels: Labels, kept: Collection[str] = (), prose: Collection[str] = ()
) -> tuple[tuple[Column, ...], list[str]]:
    """The other columns, and the names of the leaks, which may be parts of a matrix.

    Args:
        kept: Columns that always stay.
        prose: The documents' own texts. Like a lone column, they stay unless they are the label recoded.
    """
    if np.count_nonzero(labels.sizes) < 2:
        return tuple(columns), []
    # In random order, since files are often sorted by class.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels.known))[:_SAMPLED_ROWS]
    prose = [columns[0].name] if len(columns) == 1 else prose
    if not _judged(columns, rows, labels.take(rows), kept, prose)[1]:
        return tuple(columns), []
    # Copies of a document agree in everything, and make any column look like a leak. They are slow to find.
    original = originals([column.take(rows) for column in columns], np.ones(len(rows), bool))
    rows = rows[original == np.arange(len(rows))]
    return _judged(columns, rows, labels.take(rows), kept, prose)


def _judged(
    columns: Sequence[Column], rows: np.ndarray, labels: Labels, kept: Collection[str], prose: Collection[str]
) -> tuple[tuple[Column, ...], list[str]]:
    others, leaks = [], []
    for column in columns:
        if column.parts:
            parts = np.array(column.parts, object)
            leaking = _leaking_parts(column.values[rows], labels) & ~np.isin(parts, list(kept))
            leaks += parts[leaking].tolist()
            if not leaking.any():
                others.append(column)
            elif not leaking.all():
                values = compact(column.values[:, ~leaking])
                others.append(replace(column, values=values, parts=tuple(parts[~leaking])))
        elif column.name not in kept and _is_leak(column.take(rows), labels, column.name in prose):
            leaks.append(column.name)
        else:
            others.append(column)
    return tuple(others), leaks


def _is_leak(column: Column, labels: Labels, is_content: bool = False) -> bool:
    values, classes = column.values, np.count_nonzero(labels.sizes)
    if column.kind is Kind.MATRIX:
        one_each = labels.multi or column.spec.width == len(labels.classes)
        return one_each and bool(_marks_a_class(values, labels).all())
    if column.kind.holds_strings:
        filled = values != ""
        first = np.flatnonzero(filled)[:_SPELLED_ROWS]
        if _spells_label(values[first], labels.take(first)):
            return True
        cells = np.fromiter(map(hash, values), np.int64, len(values))
    else:
        filled, cells = ~np.isnan(values), values
        if _marks_a_class(values[:, None], labels)[0]:
            return True
    distinct, codes = np.unique(cells, return_inverse=True)
    # More values than a recoding has: a finer class, such as a subfield, or else a fair thing to learn from.
    if len(distinct) > 2 * classes + 1:
        measured = not column.kind.holds_strings and bool((values[filled] % 1).any())
        rows_each = 1 if column.kind in (Kind.CATEGORY, Kind.TOKENS) else 8
        if is_content or measured or len(distinct) * rows_each > len(values):
            return False
    # Being empty may be what gives the label away, or only the filled cells may.
    return _determines(codes, labels) or (
        filled.mean() >= 0.25 and _determines(codes[filled], labels.take(filled))
    )


def _determines(codes: np.ndarray, labels: Labels) -> bool:
    """Whether most other rows with a row's code share a class with it, for nearly every row."""
    sizes = np.bincount(codes)[codes]
    covered = sizes > 1
    if covered.mean() < _COVERED:
        return False
    codes, sizes, labels = codes[covered], sizes[covered], labels.take(covered)
    rows, classes = labels.membership.nonzero()
    _, pairs, alike = np.unique(
        codes[rows] * len(labels.classes) + classes, return_inverse=True, return_counts=True
    )
    agrees = 2 * (alike[pairs] - 1) > sizes[rows] - 1
    # How surprising each row's success is. A code's first row only teaches the table, and is no evidence.
    surprise = np.zeros(len(codes))
    np.maximum.at(surprise, rows[agrees], -np.log(labels.sizes[classes[agrees]] / len(codes)))
    mistakes, by_chance = len(codes) - len(np.unique(rows[agrees])), len(codes) - labels.sizes.max()
    return (
        by_chance >= _FEWEST_MEMBERS
        and mistakes <= _SLIPS * by_chance
        and surprise @ (1 - 1 / sizes) > _EVIDENCE
    )


def _spells_label(texts: np.ndarray, labels: Labels) -> bool:
    """Whether the texts are the classes' names again, which shows even in a handful of rows."""
    names, ends = np.array(labels.classes, object)[labels.membership.indices], labels.membership.indptr
    same = [
        len(text) < 2 * len(name := " ".join(names[start:end])) + 20 and _words(text) == _words(name)
        for text, start, end in zip(texts, ends, ends[1:], strict=False)
    ]
    return bool(np.count_nonzero(labels.sizes) > 1 and np.mean(same) >= 1 - _SLIPS)


def _words(text: str) -> set[str]:
    """Symbols count too, or all texts and classes made of them would be equal."""
    return set(re.findall(r"[^\W_]+|[^\x00-\x7f]", text.casefold())) or {text}


def _marks_a_class(matrix: Any, labels: Labels) -> np.ndarray:
    """For each column, whether it is 1 for the members of some class and 0 for others, but for slips."""
    marks, candidates = np.zeros(matrix.shape[1], bool), np.arange(matrix.shape[1])
    if not sparse.issparse(matrix):
        candidates = np.flatnonzero(np.isin(matrix[:_SCREENED_ROWS], (0, 1)).mean(axis=0) >= 1 - _SLIPS)
        matrix = sparse.csr_array(matrix[:, candidates])
    shared = (labels.membership.T.astype(np.int32).tocsr() @ (matrix == 1)).tocoo()
    members = labels.sizes[shared.row]
    slips = members + (matrix != 0).sum(axis=0)[shared.col] - 2 * shared.data
    by_chance = np.minimum(members, matrix.shape[0] - members)
    marks[candidates[shared.col[(by_chance >= _FEWEST_MEMBERS) & (slips <= _SLIPS * by_chance)]]] = True
    return marks


def _leaking_parts(matrix: Any, labels: Labels) -> np.ndarray:
    """Among thousands of columns, only those whose equal values mostly share a class get a close look."""
    leaking = _marks_a_class(matrix, labels)
    # Half are of the largest class, so that a rare class shows, and a leak cannot be mostly zeros.
    largest = labels.codes == np.bincount(labels.codes).argmax()
    half = min(_SCREENED_ROWS // 2, largest.sum(), (~largest).sum())
    if half < _FEWEST_MEMBERS:
        return leaking
    rows = np.column_stack([np.flatnonzero(largest)[:half], np.flatnonzero(~largest)[:half]]).ravel()
    screened = sparse.csc_array(matrix[rows])
    candidates = np.flatnonzero(np.diff(screened.indptr) > 0.8 * half)
    cells = screened[:, candidates].toarray()
    order = np.argsort(cells, axis=0, kind="stable")
    equal = np.diff(np.take_along_axis(cells, order, axis=0), axis=0) == 0
    mixed = equal & (np.diff(labels.codes[rows][order], axis=0) != 0)
    for part in candidates[mixed.sum(axis=0) < 2 * _SLIPS * equal.sum(axis=0)]:
        values = sparse.csc_array(matrix[:, [part]]).toarray()[:, 0]
        leaking[part] |= _is_leak(Column("", Kind.NUMBER, values), labels)
    return leaking
