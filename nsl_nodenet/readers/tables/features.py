"""Choosing which of a node table's columns become features."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow.compute as pc

from nsl_nodenet.graph import Column, Kind, Labels
from nsl_nodenet.graph.label_copies import without_label_copies
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import Cells, as_strings, filled_mask, matches, sample
from nsl_nodenet.readers.tables.ids import is_id_name, is_index_name
from nsl_nodenet.readers.tables.kinds import WIDE_TABLE_COLUMNS, infer_kind, read_column, read_wide
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.table import Table


def feature_columns(
    table: Table,
    taken: Collection[str | None],
    labels: Labels,
    options: ReadOptions,
) -> tuple[tuple[Column, ...], list[str]]:
    """The features among the columns not `taken` for another purpose, and notes on the choice."""
    given = {table.require(name, "types"): Kind(kind) for name, kind in options.types.items()}
    ignored = ignored_columns(table, options)
    kinds = {
        name: given.get(name) or _feature_kind(table, name)
        for name in table.columns
        if name not in taken and name not in ignored
    }
    numeric = [
        name for name, kind in kinds.items() if kind in (Kind.NUMBER, Kind.BOOLEAN) and not _names_an_id(name)
    ]
    wide = numeric if len(numeric) >= WIDE_TABLE_COLUMNS else []
    for name in wide:
        del kinds[name]

    left_out: dict[str, list[str]] = {}
    columns = []
    notes: list[str] = []
    for name, kind in kinds.items():
        reason = None if name in given else _reason_from_cells(table, name, kind)
        if kind is not None and not reason:
            column = read_column(table, name, kind, options, notes)
            reason = None if name in given else _reason_from_values(column)
        if reason:
            left_out.setdefault(reason, []).append(name)
        else:
            columns.append(column)
    if wide:
        name = "numbers" if "features" in table.columns else "features"
        columns.append(read_wide(table, wide, name, options, notes))
    features, left_out["a copy of the label"] = without_label_copies(columns, labels, given)
    return features, notes + _notes(features, left_out)


def ignored_columns(table: Table, options: ReadOptions) -> set[str]:
    return {name for names in options.ignore for name in table.require_all(names, "ignore")}


def _notes(features: Sequence[Column], left_out: dict[str, list[str]]) -> list[str]:
    notes = []
    if features:
        notes.append(
            f"Features: {', '.join(map(_described, features[:12]))}{', ...' * (len(features) > 12)}."
        )
    if reasons := "; ".join(f"{listed(names)} ({reason})" for reason, names in left_out.items() if names):
        notes.append(f"Not features: {reasons}. --type COL=TYPE keeps a column.")
    return notes


def _described(column: Column) -> str:
    width = f" of {column.spec.width:,}" if column.kind is Kind.MATRIX else ""
    return f"{column.name!r} ({column.kind}{width}{' columns' * bool(column.parts)})"


def _feature_kind(table: Table, name: str) -> Kind | None:
    kind = infer_kind(name, table.columns[name])
    return Kind.CATEGORY if kind is Kind.NUMBER and _names_an_id(name) and _is_whole(table, name) else kind


def _names_an_id(name: str) -> bool:
    return is_id_name(name) or is_index_name(name)


def _is_whole(table: Table, name: str) -> bool:
    return bool(matches(as_strings(sample(table.columns[name])), r"\d+(\.0)?").all())


def _reason_from_cells(table: Table, name: str, kind: Kind | None) -> str | None:
    if kind is None:
        return "empty"
    if is_index_name(name) and _is_whole(table, name):
        return "row numbers"
    cells = table.columns[name]
    if kind is Kind.CATEGORY and _hardly_repeats(sample(cells)) and _hardly_repeats(cells):
        return "an identifier"
    return None


def _hardly_repeats(cells: Cells) -> bool:
    strings = as_strings(cells)
    return bool(pc.count_distinct(strings).as_py() > max(2, 0.95 * filled_mask(strings).sum()))


def _reason_from_values(column: Column) -> str | None:
    values = column.values
    if column.kind is Kind.MATRIX:
        return None
    if not column.kind.holds_strings and np.isnan(values).all():
        return "empty"
    if len(values) > 1 and (values[:100] == values[0]).all() and (values == values[0]).all():
        return "constant"
    return None
