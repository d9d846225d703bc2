"""The class names in label cells: several in one cell, and slips in their spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from nsl_nodenet.readers.tables.headers import is_number
from nsl_nodenet.readers.tables.lists import bracketed_items

_SEPARATORS = ";|,"


def split_cells(
    cells: list[str], separator: str | None, classes: Sequence[str]
) -> tuple[list[list[str]], str | None]:
    """The names in each distinct cell, and the separator that a model has to remember.

    With a model's `classes`, each cell is read by itself. In training the other cells are the evidence.
    """
    known = {*classes, ""}
    lists = [None if cell in known or separator == "none" else bracketed_items(cell) for cell in cells]
    if not classes and not _are_lists(cells, lists):
        lists = [None] * len(cells)
    plain = [cell for cell, items in zip(cells, lists, strict=True) if items is None and cell]
    if separator is None and not classes:
        separator = next(
            (one for one in _SEPARATORS if _separates(one, [_parts(c, one) for c in plain])), None
        )
        if separator is None and any(re.search(r"[;|,\[{]", cell) for cell in plain) and not any(lists):
            separator = "none"
    keys = set(map(class_key, classes))

    def names(cell: str) -> list[str]:
        if cell in known or separator == "none":
            return [cell] if cell else []
        if separator:
            return _parts(cell, separator)
        splits = (_parts(cell, one) for one in _SEPARATORS)
        return next((parts for parts in splits if parts and keys >= set(map(class_key, parts))), [cell])

    return [
        names(cell) if items is None else items for cell, items in zip(cells, lists, strict=True)
    ], separator


def _parts(cell: str, separator: str) -> list[str]:
    return [part.strip() for part in cell.split(separator) if part.strip()]


def _separates(separator: str, rows: list[list[str]]) -> bool:
    """`a;b` is two labels if one of its parts also occurs elsewhere.

    Commas are common inside one name, as in `Physics, Applied` beside `Chemistry, Applied`. There the
    later parts never come first or stand alone, as the labels in a list do.
    """
    several = [parts for parts in rows if len(parts) > 1]
    if separator != ",":
        counts = Counter(part for parts in rows for part in set(parts))
        return any(counts[part] > 1 for parts in several for part in parts)
    firsts = {parts[0] for parts in rows if parts}
    return 3 * sum(not firsts.isdisjoint(parts[1:]) for parts in several) >= max(len(several), 1)


def _are_lists(cells: list[str], lists: list[list[str] | None]) -> bool:
    """Whether the cells in brackets are lists, rather than names such as `[0, 10]` or `[removed]`."""
    bracketed = [items for items in lists if items is not None]
    if any(re.match(r"""[\[{(]\s*["']""", cell) for cell in cells) or are_indicators(bracketed, ()):
        return True
    if all(len(items) == 2 and all(map(is_number, items)) for items in bracketed):
        ends = [end for pair in sorted(list(map(float, items)) for items in bracketed) for end in pair]
        if all(low <= high for low, high in pairwise(ends)):
            return False
    plain = [[cell] for cell, items in zip(cells, lists, strict=True) if items is None and cell]
    widths = set(map(len, bracketed))
    return (not plain and (len(widths) > 1 or widths == {1})) or _separates(",", bracketed + plain)


def are_indicators(lists: Sequence[Sequence[str]], classes: Sequence[str]) -> bool:
    """Whether each list has a 0 or 1 for every class, as a one-hot label does."""
    widths = {len(items) for items in lists if items}
    if len(widths) != 1 or min(widths) < max(len(classes), 2):
        return False
    return all(re.fullmatch(r"[01](\.0?)?|[Tt]rue|[Ff]alse", item) for item in set().union(*lists))


def _tidied(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    return name[:-2] if re.fullmatch(r"-?[0-9]+\.0", name) else name.removesuffix("." * (len(name) > 2))


def class_key(name: str) -> str:
    """The same for spellings that may differ by a slip: `Theory`, `theory.`; `1`, `1.0`. Not `a`, `A`."""
    name = _tidied(name)
    return name.casefold() if len(name) > 2 or name.casefold() == "no" else name


def usual_spellings(uses: Counter[str], classes: Sequence[str]) -> dict[str, str]:
    """The class that each name stands for: a model's own, or in training the commonest like it."""
    usual = {class_key(name): name for name in classes or sorted(uses, key=lambda name: (uses[name], name))}
    known = set(classes)

    def is_slip(name: str, other: str) -> bool:
        one, two = _tidied(name), _tidied(other)
        # Case tells `mPa` from `MPa`, and so it does two spellings that are about equally common.
        recased = any(one == case(two) or two == case(one) for case in (str.lower, str.upper, str.title))
        return one == two or (recased and (bool(classes) or 2 * uses[name] <= uses[other]))

    alike = {name: usual.get(class_key(name), name) for name in uses}
    return {name: one if name not in known and is_slip(name, one) else name for name, one in alike.items()}
