"""One node table from several files: stacking exports, and joining labels or features to them by id."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph.arrow import from_numbers, rewritten
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import Cells, as_strings, filled_mask, mask, null_where, take
from nsl_nodenet.readers.tables.ids import (
    check_ids,
    identifier_columns,
    is_index_name,
    record_id_columns,
    repeated_rows,
    rows_of,
)
from nsl_nodenet.readers.tables.labels import LABEL_KEYS
from nsl_nodenet.readers.tables.lists import as_text
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.table import Table, concatenate, joined


def combined(tables: Sequence[Table], omits_keys: Sequence[bool], options: ReadOptions) -> Table:
    """The rows of tables with the same columns, each document once, and other tables' columns beside them.

    Args:
        omits_keys: For each table, whether its format leaves out empty values, as JSON does.
    """
    first = int(np.argmax([len(table) * len(table.columns) for table in tables]))
    main = tables[first]
    tables = [
        replace(table, columns={main.find(name) or name: cells for name, cells in table.columns.items()})
        for table in tables
    ]
    alike = [
        same_layout(main, table, omits_keys[first] and omits)
        for table, omits in zip(tables, omits_keys, strict=True)
    ]
    if all(alike):
        return _without_repeats(concatenate(tables), options)
    known = concatenate([table for table, same in zip(tables, alike, strict=True) if same])
    stacked, beside = [], []
    for table, same in zip(tables, alike, strict=True):
        differing = sorted(set(table.columns) ^ set(main.columns))
        is_export = fields.is_export(table.columns) and same_layout(main, table, omits_keys=True)
        if same:
            stacked.append(table)
        elif keys := _shared_key(known, table, options):
            beside.append((_without_repeats(table, options, keys[1]), *keys))
            # Another export, or one with a column added, may also have rows of its own.
            if is_export or (len(differing) == 1 and differing[0] in table.columns):
                new = _rows_in(known, table, keys) < 0
                stacked.append(table.only(new & filled_mask(table.columns[keys[1]])))
        elif is_export or len(differing) == 1:  # a file of unlabelled rows may lack the label column
            note = f"A file that lacks {listed(differing, 4)} counts as empty there."
            stacked.append(replace(table, notes=(*table.notes, note)))
        else:
            raise InputError(
                f"{table.name} and {main.name} differ in the columns {listed(differing)}, and share no ids "
                f"to join them by. Name the node files alone, and give edge files with {option('edges')}."
            )
    result = _without_repeats(concatenate(stacked), options)
    for table, key, own_key in beside:
        result = _joined_by_id(result, table, key, own_key, options)
    return result


def same_layout(one: Table, other: Table, omits_keys: bool) -> bool:
    shared = sum(one.find(name) is not None for name in other.columns)
    widths = len(one.columns), len(other.columns)
    return shared == max(widths) or (omits_keys and shared > max(1, max(widths) / 3))


def _label_names(table: Table, options: ReadOptions) -> list[str]:
    if (label := options.label_column) is None:
        return table.named(" ".join(LABEL_KEYS))
    return list(filter(None, map(table.find, [label] if table.find(label) else label.split(","))))


def _shared_key(main: Table, other: Table, options: ReadOptions) -> tuple[str, str] | None:
    """A column of each by which their rows match, if the matched rows are the same documents."""

    def keys(table: Table) -> list[str]:
        names = [options.id and table.find(options.id), *identifier_columns(table), next(iter(table.columns))]
        return [name for name in dict.fromkeys(names) if name and not is_index_name(name)]

    pairs = [(one, own) for one in keys(main) for own in keys(other) if one == own or own not in main.columns]
    title, own_title = (fields.named(table.columns, fields.TITLE)[:1] for table in (main, other))
    titles = list(product(title, own_title))
    for candidates in (pairs, titles):
        found = {pair: _rows_in(main, other, pair) for pair in candidates}
        counts = {pair: len(np.unique(rows[rows >= 0])) for pair, rows in found.items()}
        pair = max(counts, key=counts.__getitem__, default=None)
        if pair and counts[pair] >= (1 if pair[1] in identifier_columns(other) else len(other) / 2):
            break
    else:
        return None
    # Two files may each number their own rows. A spreadsheet, though, alters a few cells in saving.
    rows, shared = found[pair], set(main.columns) & set(other.columns) - {*pair, *_label_names(main, options)}
    clashes = [
        _clash(take(main.columns[one], rows[rows >= 0]), take(other.columns[own], rows >= 0), bool(titles))
        for one, own in titles or zip(shared, shared, strict=True)
    ]
    return pair if all(clash.mean() < 0.5 for clash in clashes) else None


def _rows_in(main: Table, other: Table, keys: tuple[str, str]) -> np.ndarray:
    return rows_of(as_text(other.columns[keys[1]]), as_text(main.columns[keys[0]]))


def _clash(one: Cells, other: Cells, loosely: bool = False) -> np.ndarray:
    """Where both are filled, and differ. `loosely` passes over markup, punctuation and letter case."""
    one, other = as_text(one), as_text(other)
    if loosely:
        one, other = (
            pc.utf8_lower(rewritten(cells, ((r"<[^<>]*>|[^\pL\pN]", ""),))) for cells in (one, other)
        )
    return mask(pc.not_equal(one, other.cast(one.type))) & filled_mask(one) & filled_mask(other)


def _joined_by_id(main: Table, other: Table, key: str, own_key: str, options: ReadOptions) -> Table:
    if "confidence" in other.columns and any(name.startswith("p_") for name in other.columns):
        raise InputError(
            f"{other.name} holds a model's predictions, which must not become features. "
            "Move it elsewhere, or keep only its ids and labels."
        )
    keyed = other.only(filled_mask(other.columns[own_key]))
    own_ids = as_text(keyed.columns[own_key])
    check_ids(keyed, own_key, own_ids)
    rows = rows_of(as_text(main.columns[key]), own_ids)
    picks = null_where(rows < 0, from_numbers(rows))
    columns = dict(main.columns)
    labels = _label_names(other, options)
    for name, cells in keyed.columns.items():
        if name not in main.columns and name != own_key:
            columns[name] = cells.take(picks)
        elif name in labels:  # the main table's label stays only where this one has none
            own = cells.take(picks)
            both = joined([own, main.columns[name]])
            columns[name] = take(both, np.arange(len(main)) + len(main) * ~filled_mask(own))
    added = [name for name in columns if name not in main.columns or (name in labels and name != own_key)]
    matched = len(np.unique(rows[rows >= 0]))
    rest = f"; {len(other) - matched:,} of its rows match none and are left out" * (matched < len(other))
    note = f"Joined {listed(added, 4)} from {other.name} to {matched:,} rows by {key!r}{rest}."
    if labels and fields.is_literature(main.columns):
        # Beside its labels, a spreadsheet has titles to read and people's remarks.
        unlabelled = ~filled_mask(columns.get(labels[0], main.empty_column()))
        filled = {name: filled_mask(columns[name])[unlabelled] for name in added}
        remarks = [name for name in added if unlabelled.any() and filled[name].mean() < 0.5]
        main = replace(main, remarks=(*main.remarks, *remarks))
    return replace(main, columns=columns, notes=(*main.notes, *other.notes, note))


def _without_repeats(table: Table, options: ReadOptions, key: str | None = None) -> Table:
    """Rows with one id count once if they agree, as in overlapping exports. Others are reported later."""
    key = key or (table.find(options.id) if options.id else next(iter(record_id_columns(table)), None))
    if key is None or options.label_values is not None:  # those are one for each row as given
        return table
    repeats, firsts = repeated_rows(as_strings(table.columns[key]))
    if not len(repeats):
        return table
    compared = [name for name in table.columns if not is_index_name(name)]
    labels, titles = _label_names(table, options), []
    if fields.is_literature(table.columns):  # a database corrects its records between two exports
        is_sure = key in fields.named(table.columns, fields.VENDOR_ID)
        titles = [] if is_sure else fields.named(table.columns, fields.TITLE)
        compared = [*titles, *labels]
    for name in compared:
        agree = ~_clash(take(table.columns[name], repeats), take(table.columns[name], firsts), name in titles)
        repeats, firsts = repeats[agree], firsts[agree]
    if not len(repeats):
        return table
    columns = dict(table.columns)
    for name in labels:  # the row that stays takes the label of any other
        rows, labelled = np.arange(len(table)), filled_mask(columns[name])[repeats]
        rows[firsts[labelled]] = repeats[labelled]
        columns[name] = take(columns[name], rows)
    kept = np.ones(len(table), bool)
    kept[repeats] = False
    note = f"{len(repeats):,} rows repeat an earlier document with the same {key!r}, and count once."
    return replace(table, columns=columns, notes=(*table.notes, note)).only(kept)
