"""A user's own split: a column of words such as train and test, or of times."""

from typing import Any

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Kind, Role
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import as_strings, encoded, sample
from nsl_nodenet.readers.tables.dates import read_moments
from nsl_nodenet.readers.tables.kinds import infer_kind
from nsl_nodenet.readers.tables.names import name_key
from nsl_nodenet.readers.tables.numbers import read_numbers
from nsl_nodenet.readers.tables.table import Table

_WORDS = {
    Role.TRAIN: "train training trn tr",
    Role.VALIDATION: "validation validate valid val va dev development",
    Role.TEST: "test testing tst te holdout heldout",
    Role.NEW: "new unseen",
    Role.UNLABELLED: "unlabelled unlabeled none na nan",
}
_ROLE_OF = {word: role for role, words in _WORDS.items() for word in words.split()} | {"": Role.UNLABELLED}


def usual_split_column(table: Table) -> str | None:
    """A column that plainly is a split. Training on its test rows unasked would spoil them."""
    for name in table.named("split set subset partition"):
        roles = {_ROLE_OF.get(name_key(cell)) for cell in as_strings(sample(table.columns[name])).to_pylist()}
        if roles - {Role.UNLABELLED, Role.NEW} and None not in roles:
            return name
    return None


def read_split(table: Table, name: str, options: ReadOptions) -> tuple[dict[str, Any], str]:
    """The Graph fields that the column sets, and a note."""
    kind = infer_kind(name, table.columns[name])
    by_time = f"Split by column {name!r}: the nodes with its highest values are held out."
    if kind is Kind.DATE:
        codes, moments = read_moments(table, name, options)
        return {"times": np.where(np.isnat(moments), np.nan, moments.astype(np.int64))[codes]}, by_time
    if kind is Kind.NUMBER:
        times = read_numbers(table, name, options)
        if np.isin(times[~np.isnan(times)], (-1, 0, 1, 2)).all():
            raise InputError(
                f"{table.name}, column {name!r}: codes such as 0, 1 and 2 do not say which part is which. "
                "Write train, validation and test, or give a column of dates."
            )
        return {"times": times}, by_time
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
