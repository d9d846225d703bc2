"""Choosing which of a node table's columns become features."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from nsl_nodenet.graph import Column, Kind, Labels, matrix_column
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import as_strings, encoded, filled_mask, matches, sample
from nsl_nodenet.readers.tables.conventions import Conventions
from nsl_nodenet.readers.tables.ids import is_id_name, is_index_name
from nsl_nodenet.readers.tables.kinds import gather_numbers, infer_kind, read_column
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.table import Table

WIDE_TABLE_COLUMNS = 100
# Fewer labelled rows than this can follow their labels by chance.
_EVIDENCE_ROWS = 12
_COPY = "a copy of the label"


def feature_columns(
    table: Table,
    taken: Collection[str | None],
    labels: Labels,
    options: ReadOptions,
    conventions: Conventions,
) -> tuple[tuple[Column, ...], list[str]]:
    """The features among the columns not `taken` for another purpose, and notes on the choice."""
    given = {table.require(name, "--type"): Kind(kind) for name, kind in options.types.items()}
    ignored = {name for names in options.ignore for name in table.require_all(names, "--ignore")}
    kinds = {
        name: given.get(name) or infer_kind(name, cells)
        for name, cells in table.columns.items()
        if name not in taken and name not in ignored
    }
    left_out: dict[str, list[str]] = {}
    columns = []
    numeric = [
        name for name, kind in kinds.items() if kind in (Kind.NUMBER, Kind.BOOLEAN) and not _names_an_id(name)
    ]
    wide = numeric if len(numeric) >= WIDE_TABLE_COLUMNS else []
    for name in wide:
        del kinds[name]
    for name, kind in kinds.items():
        reason = None
        if name not in given:
            kind = (
                Kind.CATEGORY
                if kind is Kind.NUMBER and _names_an_id(name) and _is_whole(table, name)
                else kind
            )
            reason = "empty" if kind is None else _reason_from_cells(table, name, kind, labels)
        if kind is not None and not reason:
            column = read_column(table, name, kind, conventions, remedy=f", or give --type {name}=category")
            reason = None if name in given else _reason_from_values(column, labels)
        if reason:
            left_out.setdefault(reason, []).append(name)
        else:
            columns.append(column)
    if wide:
        matrix = gather_numbers(table, wide, conventions)
        kept = ~_marks_one_class(matrix, labels) | np.isin(wide, list(given))
        left_out.setdefault(_COPY, []).extend(np.array(wide)[~kept])
        name = "numbers" if "features" in table.columns else "features"
        columns.append(matrix_column(matrix[:, kept], name, tuple(np.array(wide, object)[kept])))
    notes = [f"Features: {', '.join(map(_described, columns[:12]))}{', ...' * (len(columns) > 12)}."] * bool(
        columns
    )
    if reasons := "; ".join(f"{listed(names)} ({reason})" for reason, names in left_out.items() if names):
        notes.append(f"Not features: {reasons}. --type COL=TYPE keeps a column.")
    return tuple(columns), notes


def _described(column: Column) -> str:
    width = f" of {column.spec.width:,}" if column.kind is Kind.MATRIX else ""
    return f"{column.name!r} ({column.kind}{width}{' columns' * bool(column.parts)})"


def _names_an_id(name: str) -> bool:
    return is_id_name(name) or is_index_name(name)


def _is_whole(table: Table, name: str) -> bool:
    return bool(matches(as_strings(sample(table.columns[name])), r"\d+(\.0)?").all())


def _reason_from_cells(table: Table, name: str, kind: Kind, labels: Labels) -> str | None:
    cells = table.columns[name]
    if is_index_name(name) and _is_whole(table, name):
        return "row numbers"
    if kind is Kind.MATRIX:
        return None
    examples = as_strings(sample(cells))
    distinct = pc.count_distinct(examples).as_py()
    if kind is Kind.CATEGORY and distinct > max(2, 0.95 * len(examples)):
        strings = as_strings(cells)
        if pc.count_distinct(strings).as_py() > 0.95 * filled_mask(strings).sum():
            return "an identifier"
    if distinct <= max(2 * len(labels.classes), labels.multi * len(examples)) and labels.known.any():
        return _COPY if _repeats_label(table, name, kind, labels) else None
    return None


def _repeats_label(table: Table, name: str, kind: Kind, labels: Labels) -> bool:
    """Whether the column spells the label again, in the same words or in a code of its own."""
    rows = np.flatnonzero(labels.known & filled_mask(table.columns[name]))[:5000]
    if not len(rows):
        return False
    codes, distinct = encoded(as_strings(table.columns[name].slice(0, rows[-1] + 1).take(rows)))
    ends, classes = labels.membership.indptr, labels.membership.indices
    answers = [tuple(classes[ends[row] : ends[row + 1]]) for row in rows]
    words = [_words(value) for value in distinct.to_pylist()]
    spelling = {answer: _words(" ".join(labels.classes[one] for one in answer)) for answer in set(answers)}
    same = sum(words[code] == spelling[answer] for code, answer in zip(codes, answers, strict=True))
    if len(spelling) > 1 and same >= 0.95 * len(rows) and (kind.holds_strings or len(rows) >= _EVIDENCE_ROWS):
        return True
    one_to_one = len(set(zip(codes, answers, strict=True))) == len(words) == len(spelling) > 1
    return one_to_one and len(rows) >= max(_EVIDENCE_ROWS, 2 * len(words))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _reason_from_values(column: Column, labels: Labels) -> str | None:
    values = column.values
    if column.kind is Kind.MATRIX:
        one_hot = not labels.multi and column.spec.width == len(labels.classes)
        copies = (one_hot or labels.multi) and _marks_one_class(sparse.csc_array(values), labels).all()
        return _COPY if copies else None
    if not column.kind.holds_strings and np.isnan(values).all():
        return "empty"
    if len(values) > 1 and (values[:100] == values[0]).all() and (values == values[0]).all():
        return "constant"
    if column.kind.holds_strings or not np.isin(values[:100], (0, 1)).all():
        return None
    return _COPY if _marks_one_class(sparse.csc_array(values[:, None]), labels)[0] else None


def _marks_one_class(matrix: sparse.csc_array, labels: Labels) -> np.ndarray:
    """For each column, whether it is 1 for the members of some class and 0 for other labelled nodes."""
    ones = sparse.csc_array((matrix.data == 1, matrix.indices, matrix.indptr), matrix.shape, dtype=np.int32)
    filled = sparse.csc_array((matrix.data != 0, matrix.indices, matrix.indptr), matrix.shape, dtype=np.int32)
    shared = (ones.T @ labels.membership.astype(np.int32)).tocoo()
    sizes = labels.membership.sum(axis=0)[shared.col]
    marked = (filled.T @ labels.known.astype(np.int32))[shared.row]
    exact = (
        (shared.data == sizes)
        & (sizes == marked)
        & (sizes >= _EVIDENCE_ROWS / 2)
        & (sizes < labels.known.sum())
    )
    return np.isin(np.arange(matrix.shape[1]), shared.row[exact])
