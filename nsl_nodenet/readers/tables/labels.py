"""Finding the label column, and reading classes from it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from nsl_nodenet.graph import Labels
from nsl_nodenet.graph.diagnostics import LABEL_NOTE
from nsl_nodenet.graph.labels import sorted_classes
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import as_strings, encoded, sample
from nsl_nodenet.readers.tables.lists import bracketed_items
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.numbers import read_booleans
from nsl_nodenet.readers.tables.table import Table

_LABEL_KEYS = (
    "label labels labelv class classes classlabel",
    "target y category categories topic topics subject",
)
_SEPARATORS = ";|,"
_SOUND_UNLABELLED = "-1 ? - na n/a nan null none unknown unlabeled unlabelled #n/a"
_ONES, _ZEROS = {"1", "1.", "1.0", "True", "true"}, {"0", "0.", "0.0", "False", "false"}


def choose_label(table: Table, taken: Sequence[str | None]) -> tuple[str | None, str]:
    """The one column that is named like a label and holds classes, if any, and a note that says so."""
    single_class = None
    for keys in _LABEL_KEYS:
        counts = {name: _class_count(table, name) for name in table.named(keys) if name not in taken}
        fitting = [name for name, count in counts.items() if count and count > 1]
        if len(fitting) == 1:
            return fitting[0], f"Labels are in column {fitting[0]!r} (--label chooses another)."
        if fitting:
            return None, f"{LABEL_NOTE} {listed(fitting)} could each be it. Choose with --label COL."
        single_class = single_class or next((name for name, count in counts.items() if count in (0, 1)), None)
    # A Neo4j export has a constant `labels` column beside the real one.
    others = [
        name
        for name in list(table.columns)[:50]
        if name not in taken and (_class_count(table, name) or 0) > 1
    ]
    if single_class and not (others and single_class.casefold() in ("labels", ":label", "~label", "labelv")):
        return single_class, f"Labels are in column {single_class!r} (--label chooses another)."
    titles = [name for name in table.named("label") if _class_count(table, name) is None]
    reason = f"{titles[0]!r} has a different value in most rows, like a title. " if titles else ""
    perhaps = f", perhaps {listed(others, 5)}" if others else ""
    return None, f"{LABEL_NOTE} {reason}Name the column of classes with --label COL{perhaps}."


def _class_count(table: Table, name: str) -> int | None:
    """How many classes a sample of the column has, or None if its values hardly repeat."""
    cells = as_strings(sample(table.columns[name])).to_pylist()
    items = [
        item for cell in cells[:1000] for item in bracketed_items(cell[:500]) or re.split("[;|]", cell[:500])
    ]
    count = len({_class_key(item) for item in set(items)})
    return count if count <= max(len(items) / 2, min(len(items) - 1, 12)) else None


def read_labels(
    table: Table, names: Sequence[str], options: ReadOptions, classes: Sequence[str] = ()
) -> tuple[Labels, list[str]]:
    """Labels from one column, or from a 0/1 column per class. `classes` are those a model knows."""
    if len(names) > 1:
        ticked = np.column_stack([read_booleans(table, name) == 1 for name in names])
        patterns, codes = np.unique(ticked, axis=0, return_inverse=True)
        return _labels([list(compress(names, row)) for row in patterns], codes.ravel()), []
    codes, distinct = encoded(as_strings(table.columns[names[0]]))
    cells = [unicodedata.normalize("NFC", cell) for cell in pc.utf8_trim_whitespace(distinct).to_pylist()]
    sets, notes = _split_cells(cells, options.label_separator, classes)
    if not any(table.find(name) == names[0] for name in options.types):
        spelling = _usual_spellings(sets, np.bincount(codes), classes)
        sets = [[spelling[name] for name in names] for names in sets]
        if merged := [f"{name!r} as {usual!r}" for name, usual in spelling.items() if name != usual]:
            notes.append(
                f"Read the label {', '.join(merged[:5])}. --type {names[0]}=category keeps them apart."
            )
    labels = _labels(sets, codes)
    if odd := [name for name in labels.classes if name.casefold() in _SOUND_UNLABELLED.split()]:
        notes.append(f"{listed(odd)} counts as a class. Only an empty cell means unlabelled.")
    return labels, notes


def _labels(sets: list[list[str]], codes: np.ndarray) -> Labels:
    if any(len(set(names)) > 1 for names in sets):
        return Labels.from_sets(sets).take(codes)
    classes = sorted_classes(name for names in sets for name in names)
    code_of = {name: code for code, name in enumerate(classes)}
    return Labels.from_codes(np.array([code_of[names[0]] if names else -1 for names in sets])[codes], classes)


def _split_cells(
    cells: list[str], separator: str | None, classes: Sequence[str]
) -> tuple[list[list[str]], list[str]]:
    """The class names in each cell."""
    known = {*classes, ""}
    lists = [None if cell in known or separator == "none" else bracketed_items(cell) for cell in cells]
    if any(cell and items is None for cell, items in zip(cells, lists, strict=True)):
        # Beside plain names, `[removed]` is a name too.
        lists = [None if items == [cell[1:-1]] else items for cell, items in zip(cells, lists, strict=True)]
    elif _are_indicators(list(filter(None, lists)), classes):
        return [
            [str(place) for place, item in enumerate(items or ()) if item in _ONES] for items in lists
        ], []
    notes = []
    if separator is None:
        plain = [cell for cell, items in zip(cells, lists, strict=True) if items is None]
        separator = next((one for one in _SEPARATORS if _separates(one, plain, known)), "none")
        if separator != "none":
            notes.append(f"Labels are split at {separator!r}. --label-separator none keeps each cell whole.")
    sets = []
    for cell, items in zip(cells, lists, strict=True):
        if items is None:
            items = [cell] if separator == "none" or cell in known else cell.split(separator)
        sets.append([item.strip() for item in items if item.strip()])
    return sets, notes


def _are_indicators(lists: list[list[str]], classes: Sequence[str]) -> bool:
    """Whether each list has a 0 or 1 for every class, as a one-hot label does."""
    widths = set(map(len, lists))
    return len(widths) == 1 and min(widths) >= max(len(classes), 2) and set().union(*lists) <= _ONES | _ZEROS


def _separates(separator: str, cells: list[str], known: set[str]) -> bool:
    """`a;b` is two labels if its parts also occur elsewhere; `Health, Safety` alone is one."""
    split = [[part.strip() for part in cell.split(separator)] for cell in cells if cell not in known]
    counts = Counter(part for parts in split for part in set(parts)) + Counter(known)
    several = [[counts[part] > 1 for part in parts] for parts in split if len(parts) > 1]
    # Commas are common inside one name, as in `Physics, Applied` beside `Physics, Nuclear`.
    return any(map(any, several)) if separator != "," else sum(map(all, several)) > len(several) / 2


def _class_key(name: str) -> str:
    """The same for spellings that differ by a slip: `Theory`, `theory.`; `1`, `1.0`. `a` and `A` differ."""
    key = " ".join(unicodedata.normalize("NFKC", name).split())
    if re.fullmatch(r"-?[0-9]+\.0", key):
        return key[:-2]
    return key.casefold().removesuffix(".") if len(key) > 2 or key.casefold() == "no" else key


def _usual_spellings(sets: list[list[str]], counts: np.ndarray, classes: Sequence[str]) -> dict[str, str]:
    uses: Counter[str] = Counter()
    for names, count in zip(sets, counts, strict=True):
        uses.update(dict.fromkeys(names, int(count)))
    known = set(classes)
    usual = {
        _class_key(name): name for name in [*sorted(uses, key=lambda name: (uses[name], name)), *classes]
    }
    return {name: name if name in known else usual[_class_key(name)] for name in uses}
