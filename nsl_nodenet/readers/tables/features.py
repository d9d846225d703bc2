"""Choosing which of a node table's columns become features."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import option
from nsl_nodenet.graph import Column, ColumnSpec, Kind, Labels
from nsl_nodenet.graph.leaks import without_leaks
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_strings,
    filled_mask,
    is_list,
    is_string,
    matches,
    sample,
)
from nsl_nodenet.readers.tables.ids import is_id_name, is_index_name
from nsl_nodenet.readers.tables.kinds import WIDE_TABLE_COLUMNS, infer_kind
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.tables.values import read_new_column

_LEAK = "gives the label away"
# If more columns than this are left out, two short names stand for each reason.
_MOST_NAMED = 30


def feature_columns(
    table: Table,
    taken: Collection[str | None],
    reasons: Mapping[str, str],
    labels: Labels,
    options: ReadOptions,
) -> tuple[tuple[Column, ...], list[str]]:
    """The features, and notes on the choice.

    Args:
        taken: Columns that serve another purpose.
        reasons: Columns that are known to be no features, and why.
    """
    given = {table.require(name, "types"): Kind(kind) for name, kind in options.types.items()}
    skipped = {*taken, *ignored_columns(table, options)}
    reasons = not_content(table) | dict.fromkeys(table.remarks, "only labelled rows have it") | dict(reasons)
    left_out = {name: reason for name, reason in reasons.items() if name not in skipped and name not in given}
    kinds = {
        name: given.get(name) or _feature_kind(table, name)
        for name in table.columns
        if name not in skipped and name not in left_out
    }
    numeric = [
        name for name, kind in kinds.items() if kind in (Kind.NUMBER, Kind.BOOLEAN) and not _names_an_id(name)
    ]
    wide = numeric if len(numeric) >= WIDE_TABLE_COLUMNS else []
    for name in wide:
        del kinds[name]

    notes: list[str] = []
    columns: list[Column] = []
    for name, kind in kinds.items():
        reason = None if name in given else _reason_from_cells(table, name, kind)
        if kind is not None and not reason:
            column = read_new_column(table, ColumnSpec(name, kind), options, notes)
            reason = None if name in given else _reason_from_values(column)
        if reason:
            left_out[name] = reason
        else:
            columns.append(column)
    if wide:
        name = "numbers" if "features" in table.columns else "features"
        columns.append(
            read_new_column(table, ColumnSpec(name, Kind.MATRIX, parts=tuple(wide)), options, notes)
        )
    features, leaks = without_leaks(columns, labels, given, fields.named(table.columns, fields.PROSE))
    left_out = dict.fromkeys(leaks, _LEAK) | left_out
    return features, [*_notes(features, left_out), *notes]


def ignored_columns(table: Table, options: ReadOptions) -> set[str]:
    """A name may also be a parent, such as `biblio`, or have wildcards."""
    ignored = set()
    for names in options.ignore:
        for name in [names] if table.find(names) else names.split(","):
            found = [] if table.find(name) else [one for one in table.columns if fnmatchcase(one, name)]
            found += [one for one in table.columns if one.startswith(f"{name}.")]
            own = table.find(name.removesuffix(".*"))
            ignored.update([*found, own] if own else found or [table.require(name, "ignore")])
    return ignored


def label_siblings(table: Table, label: str) -> dict[str, str]:
    """The columns that describe the same thing as the label, such as `venue.id` beside `venue.name`."""
    names = [
        name
        for pattern in fields.SAME_SUBJECT
        if label in (family := fields.named(table.columns, pattern)) and fields.is_literature(table.columns)
        for name in family
    ]
    if label in fields.named(table.columns, rf"{fields.NAME_KEY}|.*\.id"):
        # The label names an object. An object around it that holds the document's own text is a wrapper.
        prose = fields.named(table.columns, fields.PROSE)
        parents = [label[: dot.end()] for dot in re.finditer(r"\.", label)]
        parent = next((one for one in parents if not any(name.startswith(one) for name in prose)), None)
        names += [name for name in table.columns if parent and name.startswith(parent)]
    return dict.fromkeys(names, "the label's other fields")


def not_content(table: Table) -> dict[str, str]:
    """The columns of a literature export that say nothing of what a paper is about."""
    if not fields.is_literature(table.columns):
        return {}
    reasons: dict[str, str] = {}
    peripheral = fields.PERIPHERAL if fields.is_export(table.columns) else {}
    for reason, pattern in [*fields.NOT_CONTENT.items(), *peripheral.items()]:
        reasons = dict.fromkeys(fields.named(table.columns, pattern), reason) | reasons
    names = fields.named(table.columns, fields.NAME_KEY)
    for name, cells in table.columns.items():
        if name in reasons or not (is_list(cells.type) or is_string(cells.type)):
            continue
        examples = sample(cells, 20)
        items = as_strings(pc.list_flatten(examples)) if is_list(cells.type) else examples
        if len(items) and matches(items, r"https?://\S+([;|] ?https?://\S+)*").all():
            reasons[name] = "identifiers and addresses"
        elif "." in name and name not in names and _holds_items(cells, items):
            reasons[name] = "details of listed items"
    content = fields.named(table.columns, f"{fields.TITLE}|{fields.ABSTRACT}")
    reasons = {name: reason for name, reason in reasons.items() if name not in content}
    if {"title", "display_name"} <= table.columns.keys():
        reasons["display_name"] = "the same as 'title'"
    return reasons


def _holds_items(cells: Cells, examples: Cells) -> bool:
    """Whether this is a field of a list of objects, which a CSV export joins by bars, and no embedding."""
    if is_list(cells.type):
        return not pa.types.is_floating(cells.type.value_type)
    return bool(matches(examples, r".*\|.*").any())


def _notes(features: Sequence[Column], left_out: dict[str, str]) -> list[str]:
    notes = []
    if features:
        notes.append(
            f"Features: {', '.join(map(_described, features[:12]))}{' and more' * (len(features) > 12)}."
        )
    by_reason: dict[str, dict[str, None]] = {}
    partly_used = {column.name.partition(".")[0] for column in features}
    for name, reason in left_out.items():
        parent, dot, _ = name.partition(".")
        short = f"{parent}.*" if dot and parent not in partly_used and " " not in name else name
        by_reason.setdefault(reason, {})[short] = None
    if len(left_out) > _MOST_NAMED:
        by_reason = {why: dict.fromkeys(sorted(names, key=len)) for why, names in by_reason.items()}
    shown = dict.fromkeys(by_reason, 2 if len(left_out) > _MOST_NAMED else 6) | {_LEAK: 6}
    if reasons := "; ".join(f"{listed(names, shown[why])} ({why})" for why, names in by_reason.items()):
        # References are used already, as links.
        advice = f" {option('types', {'COL': 'TYPE'})} keeps a column." * (set(by_reason) != {"links"})
        notes.append(f"Not features: {reasons}.{advice}")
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
    cells = table.columns[name]
    if kind is None:
        return "empty"
    if is_index_name(name) and _is_whole(table, name):
        return "row numbers"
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
