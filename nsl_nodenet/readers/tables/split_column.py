"""What a table says about its split: a column of words such as train and test, or of times."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Kind, Role
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import as_strings, encoded, sample
from nsl_nodenet.readers.tables.dates import read_dates
from nsl_nodenet.readers.tables.kinds import infer_kind
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.numbers import read_numbers
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.records.options import PART_WORDS

# A cell may also hold these, which would be too loose for a file's name.
_MORE_WORDS = {
    Role.TRAIN: "trn tr",
    Role.VALIDATION: "va",
    Role.TEST: "tst te",
    Role.NEW: "new unseen",
    Role.UNLABELLED: "unlabelled unlabeled none na nan",
}
_ROLE_OF = {
    word: role for role, words in (*PART_WORDS.items(), *_MORE_WORDS.items()) for word in words.split()
} | {"": Role.UNLABELLED}


def split_column_of(table: Table, options: ReadOptions) -> str | None:
    """The one given, or one that plainly is a split. Training on its test rows unasked would spoil them."""
    if options.split_column:
        return table.require(options.split_column, "split_column")
    for name in table.named("split set subset partition"):
        roles = {_ROLE_OF.get(name_key(cell)) for cell in as_strings(sample(table.columns[name])).to_pylist()}
        if roles - {Role.UNLABELLED, Role.NEW} and None not in roles:
            return name
    return None


def read_split(table: Table, name: str, options: ReadOptions) -> tuple[dict[str, Any], str]:
    """The Graph fields that the column sets, and a note."""
    kind = infer_kind(name, table.columns[name])
    if kind is Kind.DATE or kind is Kind.NUMBER:
        if kind is Kind.DATE:
            times = _in_years(read_dates(table, name, options).astype("M8[s]"))
        else:
            times = read_numbers(table, name, options)
        if np.isin(times[~np.isnan(times)], (-1, 0, 1, 2)).all():
            raise InputError(
                f"{table.name}, column {name!r}: codes such as 0, 1 and 2 do not say which part is which. "
                "Write train, validation and test, or give a column of dates."
            )
        note = f"Split by column {name!r}: the nodes with its highest values are held out."
        return {"times": times, "time_column": name, "roles_method": "time"}, note
    codes, distinct = encoded(as_strings(table.columns[name]))
    words = distinct.to_pylist()
    roles = np.array([_ROLE_OF.get(name_key(word), -1) for word in words], np.int8)[codes]
    if len(bad := np.flatnonzero(roles < 0)):
        word = words[codes[bad[0]]][:60]
        problem = f"{word!r} names no part. Write train, validation, test or new, or give dates."
        raise table.error(bad[0], name, problem)
    blank = int((roles == Role.UNLABELLED).sum())
    note = f"The split is that of column {name!r}" + (
        f"; {blank:,} rows in no part count as unlabelled." if blank else "."
    )
    return {"roles": roles, "roles_are_default": True}, note


def publication_times(table: Table, features: Sequence[Column]) -> dict[str, Any]:
    """The Graph fields that the documents' year or date sets. The finest of the fullest columns is used."""
    dated = fields.named(table.columns, f"{fields.YEAR}|{fields.DATE}")
    found = {}
    for column in features:
        if column.name in dated and column.kind in (Kind.DATE, Kind.NUMBER):
            is_date = column.kind is Kind.DATE
            times = _in_years(column.values.astype("M8[s]")) if is_date else column.values.astype(float)
            # An unknown year is often written as 0, and a year of study is no date at all.
            found[column.name] = np.where((times >= 1000) & (times < 3000), times, np.nan)
    known = {name: times[~np.isnan(times)] for name, times in found.items()}
    fullest = max(map(len, known.values()), default=0)
    full = [name for name in known if len(known[name]) >= max(0.95 * fullest, len(found[name]) / 2)]
    best = max(full, key=lambda name: len(np.unique(known[name])), default=None)
    return {} if best is None else {"times": found[best], "time_column": best}


def _in_years(moments: np.ndarray) -> np.ndarray:
    year = moments.astype("datetime64[Y]")
    start, end = year.astype(moments.dtype), (year + np.timedelta64(1, "Y")).astype(moments.dtype)
    with np.errstate(invalid="ignore"):
        return np.asarray(1970 + year.astype(np.int64) + (moments - start) / (end - start))
