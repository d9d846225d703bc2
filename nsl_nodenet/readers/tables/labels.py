"""Finding the label column, and reading labels from it or from arrays."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Labels
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import as_strings, encoded, is_list, sample, spelled
from nsl_nodenet.readers.tables.classes import are_indicators, class_key, split_cells, usual_spellings
from nsl_nodenet.readers.tables.lists import bracketed_items
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.notation import RawColumn
from nsl_nodenet.readers.tables.numbers import parse_booleans
from nsl_nodenet.readers.tables.table import Table

# The surest names first.
LABEL_KEYS = (
    "label labels labelv class classes classlabel",
    "target y category categories topic topics subject",
)
_SOUND_UNLABELLED = "-1 ? - na n/a nan null none unknown unlabeled unlabelled #n/a"
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def choose_label(
    table: Table, taken: Sequence[str | None], unlikely: Collection[str]
) -> tuple[str | None, str]:
    """The one column that is named like a label and holds classes, if any, and a sentence that says so."""
    single_class = None
    for keys in LABEL_KEYS:
        counts = {name: _class_count(table, name) for name in table.named(keys) if name not in taken}
        fitting = [name for name, count in counts.items() if count and count > 1]
        if len(fitting) == 1:
            return fitting[0], _chosen(fitting[0])
        if fitting:
            return None, f"{listed(fitting)} could each be it. Choose with {option('label', 'COL')}."
        single_class = single_class or next((name for name, count in counts.items() if count in (0, 1)), None)
    # A Neo4j export has a constant `labels` column beside the real one.
    subjects = [name for pattern in fields.SAME_SUBJECT for name in fields.named(table.columns, pattern)]
    likely = [name for name in dict.fromkeys([*subjects, *table.columns]) if name not in unlikely][:50]
    others = [name for name in likely if name not in taken and (_class_count(table, name) or 0) > 1]
    if single_class and not (others and single_class.casefold() in ("labels", ":label", "~label", "labelv")):
        return single_class, _chosen(single_class)
    titles = [name for name in table.named("label") if _class_count(table, name) is None]
    reason = f"{titles[0]!r} has a different value in most rows, like a title. " if titles else ""
    perhaps = f", perhaps {listed(others, 5)}" if others else ""
    return None, f"{reason}Name the column of classes with {option('label', 'COL')}{perhaps}."


def _chosen(name: str) -> str:
    return f"Labels are in column {name!r} ({option('label')} chooses another)."


def _class_count(table: Table, name: str) -> int | None:
    """How many classes a sample of the column has, or None if its values hardly repeat."""
    cells = as_strings(sample(table.columns[name])).to_pylist()
    items = [
        item for cell in cells[:1000] for item in bracketed_items(cell[:500]) or re.split("[;|]", cell[:500])
    ]
    count = len({class_key(item) for item in set(items)})
    return count if count <= max(len(items) / 2, min(len(items) - 1, 12)) else None


def read_labels(
    table: Table, names: Sequence[str], options: ReadOptions, classes: Sequence[str] = ()
) -> tuple[Labels, list[str]]:
    """Labels from one column, or from a 0/1 column per class. `classes` are those a model knows."""
    if len(names) > 1:
        columns = (RawColumn(table, name, options) for name in names)
        ticks = [column.strictly(parse_booleans(column), "true or false") == 1 for column in columns]
        patterns, codes = np.unique(np.column_stack(ticks), axis=0, return_inverse=True)
        return _labels([list(compress(names, row)) for row in patterns], codes.ravel()), []
    cells, separator, notes = table.columns[names[0]], options.label_separator, []
    if is_list(cells.type):
        codes, values = _distinct(cells.to_pylist())
        sets = [[name for item in items if (name := _trimmed(item))] for items in values]
    else:
        # Labels from a CSV are strings, although a wide one keeps its digits as bytes.
        codes, distinct = encoded(as_strings(cells) if table.delimiter else cells)
        values = [(value,) for value in distinct.to_pylist()]
        sets, separator = split_cells([_trimmed(value) for (value,) in values], separator, classes)
    if separator not in (options.label_separator, "none"):
        whole = option("label_separator", "none")
        notes.append(f"Labels are split at {separator!r}. {whole} keeps each cell whole.")
    if not any(table.find(name) == names[0] for name in options.types):
        sets = _without_slips(sets, np.bincount(codes), classes, names[0], notes)
    labels = replace(_typed_labels(sets, codes, values, classes), separator=separator)
    if odd := [name for name in labels.classes if name.casefold() in _SOUND_UNLABELLED.split()]:
        notes.append(f"{listed(odd)} counts as a class. Only an empty cell means unlabelled.")
    return labels, notes


def _trimmed(value: Any) -> str:
    return unicodedata.normalize("NFC", spelled(value).strip())


def _without_slips(
    sets: list[list[str]], counts: np.ndarray, classes: Sequence[str], column: str, notes: list[str]
) -> list[list[str]]:
    uses: Counter[str] = Counter()
    for names, count in zip(sets, counts, strict=True):
        uses.update(dict.fromkeys(names, int(count)))
    spelling = usual_spellings(uses, classes)
    if merged := [f"{name!r} as {usual!r}" for name, usual in spelling.items() if name != usual]:
        apart = option("types", {column: "category"})
        notes.append(f"Read the label {', '.join(merged[:5])}. {apart} keeps them apart.")
    kept = sorted(set(spelling.values()))
    keys = Counter(map(class_key, kept))
    if alike := [name for name in kept if keys[class_key(name)] > 1]:
        notes.append(f"{listed(alike)} are different classes, although only letter case tells them apart.")
    return [[spelling[name] for name in names] for names in sets]


def array_labels(values: Any, node_count: int, where: str) -> Labels:
    """Labels from a value or a list of them per node, or from a 0/1 matrix.

    -1, NaN, None and "" are unlabelled. Strings are class names as they stand.
    """
    if isinstance(values, Mapping | Set):
        raise InputError(
            f"{where}: the labels are a {type(values).__name__}. Give a list with one per node, in the "
            "order of the rows."
        )
    names = getattr(values, "columns", None)
    if hasattr(values, "isna") and values.ndim == 1:
        values = values.astype(object)  # or pandas would turn whole numbers with gaps into floats
    if not sparse.issparse(values):
        is_sequence = np.iterable(values) and not hasattr(values, "__array__")
        values = np.fromiter(values, object) if is_sequence else np.asarray(values)
    elif values.ndim == 1 or values.shape[1] == 1:
        values = values.toarray()
    if values.ndim not in (1, 2) or values.shape[0] != node_count:
        raise InputError(
            f"{where}: the labels have shape {values.shape} for {node_count:,} nodes. "
            "Give one per node, with -1 for unlabelled."
        )
    if values.ndim == 2 and values.shape[1] > 1:
        return _matrix_labels(values, names, where)
    codes, distinct = _distinct(values.ravel().tolist())
    distinct = [tuple(item for item in items if spelled(item) and item != -1) for items in distinct]
    return _typed_labels([list(map(spelled, items)) for items in distinct], codes, distinct, ())


def _matrix_labels(values: Any, names: Any, where: str) -> Labels:
    values = np.array(values.tolist()) if values.dtype == object else values
    if values.dtype.kind not in "biuf" or not np.isin(sparse.csr_array(values).data, (0, 1)).all():
        raise InputError(f"{where}: a label matrix must hold 0 and 1, with one column per class.")
    membership = sparse.csr_array(values != 0)
    classes = list(range(values.shape[1]) if names is None else names)
    multi = bool(membership.sum(axis=1).max() > 1)
    return Labels(tuple(map(spelled, classes)), membership, multi, _value_type(classes))


def _distinct(values: list[Any]) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
    """Each value's position among the distinct ones, and those, each as a tuple of labels."""
    code_of: dict[tuple[Any, ...], int] = {}
    rows = (tuple(value) if isinstance(value, _COLLECTIONS) else (value,) for value in values)
    try:
        return np.array([code_of.setdefault(row, len(code_of)) for row in rows], np.intp), list(code_of)
    except TypeError:
        raise InputError(
            "The labels are nested. Give a name, or a flat list of names, for each row."
        ) from None


def _value_type(values: Iterable[Any]) -> str:
    """One of the types that `Labels.value_type` names."""
    kinds = {np.asarray(value).dtype.kind for value in values if spelled(value)}
    if kinds == {"b"}:
        return "bool"
    return "str" if not kinds or kinds - set("iuf") else "float" if "f" in kinds else "int"


def _typed_labels(
    sets: list[list[str]], codes: np.ndarray, values: list[tuple[Any, ...]], classes: Sequence[str]
) -> Labels:
    """`sets` are the names in the distinct `values`."""
    if are_indicators(sets, classes):
        sets = [[str(place) for place, item in enumerate(items) if item[0] in "1Tt"] for items in sets]
        return replace(_labels(sets, codes), value_type="int")
    return replace(_labels(sets, codes), value_type=_value_type(item for items in values for item in items))


def _labels(sets: list[list[str]], codes: np.ndarray) -> Labels:
    """`sets` are the names in each distinct cell, and `codes` says which of those each row has."""
    return replace(Labels.from_sets(sets).take(codes), multi=any(len(set(names)) > 1 for names in sets))
