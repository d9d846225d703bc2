"""Nested records as flat columns, such as `meta.year` and, from a list of objects, `reference.DOI`."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph.arrow import from_numbers
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_strings,
    cells_of,
    filled_mask,
    is_list,
    is_string,
    lengths,
    take,
)

if TYPE_CHECKING:
    from nsl_nodenet.readers.tables.table import Table

# Each key becomes a column with a cell in every row, so keys that few rows share cost far more than the file.
_FREE_CELLS = 2**22
_CELLS_PER_VALUE = 200
_MOST_RARE_KEYS = 20_000
# The objects of a list with more keys than this are keyed by data, such as ids, and have no columns.
_MOST_KEYS_IN_LISTS = 100
_OBJECT = re.compile(r"""\[?\{["']""")
_LISTS = (list, tuple, np.ndarray)


def record_columns(
    records: Sequence[dict[Any, Any]], where: str, ignore: Sequence[str] = ()
) -> dict[str, Cells]:
    """The records' values by column. An object that `ignore` names is left as one empty column."""
    skipped = [name.removesuffix(".*") for names in ignore for name in names.split(",")]
    return dict(_Flattener(where, skipped).objects("", records))


def expanded(table: "Table", keep: Collection[str] = ()) -> "Table":
    """Flattens the objects that Parquet stores, and those that an export saved as CSV holds as text."""
    is_export = fields.is_literature(table.columns)
    columns: dict[str, Cells] = {}
    for name, cells in table.columns.items():
        values = None
        if isinstance(cells.type, pa.MapType):
            values = [pairs and dict(pairs) for pairs in cells.to_pylist()]
        elif is_list(cells.type) and pa.types.is_struct(cells.type.value_type):
            values = cells.to_pylist()
        elif is_export and is_string(cells.type) and (name not in keep or "inverted" in name.casefold()):
            examples = cells.slice(0, 1000).drop_null().slice(0, 20).to_pylist()
            if any(map(_OBJECT.match, examples)) and all(cell[:1] in "[{nN" for cell in examples):
                values = list(map(_written_value, cells.to_pylist()))
        columns |= {name: cells} if values is None else dict(_Flattener(table.name, []).values(name, values))
    return replace(table, columns=columns)


def _written_value(cell: str | None) -> Any:
    """A value as JSON or Python prints it. None if it is cut short, as a spreadsheet cuts long cells."""
    try:
        return cell and (
            ast.literal_eval(cell) if re.search(r"[{ ]'[^']*': ", cell[:200]) else orjson.loads(cell)
        )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def check_keys(where: str, parent: str, keys: int, rows: int, values: int) -> None:
    """Refuses so many rarely used keys that their columns would outgrow the data."""
    cells = keys * rows
    if cells > max(_FREE_CELLS, _CELLS_PER_VALUE * values) or (keys > _MOST_RARE_KEYS and cells > 2 * values):
        under = f" under {parent!r}" if parent else ""
        advice = f", or leave them out with {option('ignore', parent)}" if parent else ""
        raise InputError(
            f"{where} has {keys:,} different keys{under} in {rows:,} rows, and each would be a column. "
            f"Give them as a list of values{advice}."
        )


class _Flattener:
    def __init__(self, where: str, skipped: list[str]) -> None:
        self._where = where
        self._skipped = skipped

    def objects(
        self, parent: str, objects: Sequence[Any], in_list: bool = False
    ) -> Iterator[tuple[str, Cells]]:
        keys = dict.fromkeys(chain.from_iterable(objects))
        if (in_list and len(keys) > _MOST_KEYS_IN_LISTS) or (parent and not keys):
            yield parent, _empty(objects)
            return
        check_keys(self._where, parent, len(keys), len(objects), sum(map(len, objects)))
        for key in keys:
            name = f"{parent}.{key}" if parent else str(key)
            yield from self.values(name, list(map(dict.get, objects, repeat(key))), in_list)

    def values(self, name: str, values: list[Any], in_list: bool = False) -> Iterator[tuple[str, Cells]]:
        types = set(map(type, values)) - {type(None)}
        has_objects = any(issubclass(one, dict) for one in types)
        has_lists = any(issubclass(one, _LISTS) for one in types)
        if name.endswith(".date-parts"):
            yield name, cells_of(list(map(_date, values)))
        elif types == {list} and not any(values):
            yield name, _empty(values)  # which, unlike a list of nulls, joins any other chunk's type
        elif not has_objects and not (has_lists and _lists_objects(values)):
            # Arrow builds an array in up to twice the room that it needs, and only a copy gives that back.
            yield name, pa.chunked_array([pa.concat_arrays([one]) for one in cells_of(values).chunks])
        elif any(fnmatchcase(name, pattern) for pattern in self._skipped):
            yield name, _empty(values)
        elif has_lists:
            # Formats that come from XML give a lone item without its list.
            lists = [one if isinstance(one, _LISTS) else [one] * isinstance(one, dict) for one in values]
            ends = np.cumsum([0, *map(len, lists)])
            for child, cells in self.values(name, list(chain.from_iterable(lists)), True):
                yield child, _regrouped(cells, ends)
        elif _are_inverted_indexes(name, values):
            yield name, cells_of(list(map(indexed_text, values)))
        else:
            yield from self.objects(name, [one if isinstance(one, dict) else {} for one in values], in_list)
            if not all(issubclass(one, dict) for one in types):
                yield name, cells_of([None if isinstance(one, dict) else one for one in values])


def _empty(values: Sequence[Any]) -> Cells:
    return pa.chunked_array([pa.nulls(len(values))])


def _lists_objects(values: list[Any]) -> bool:
    """Goes by the first and last item of some lists, so that long lists of ids cost nothing."""
    lists = islice((one for one in values if isinstance(one, _LISTS) and len(one)), 100)
    return any(isinstance(one[0], dict) or isinstance(one[-1], dict) for one in lists)


def _regrouped(cells: Cells, ends: np.ndarray) -> Cells:
    """A cell for each item of all lists, as a list of strings for each row, without the empty ones."""
    if is_list(cells.type):
        ends, cells = np.concatenate([[0], np.cumsum(lengths(cells))])[ends], pc.list_flatten(cells)
    strings = as_strings(cells).cast(pa.large_string())
    filled = filled_mask(strings)
    items = take(strings, filled)
    ends = np.concatenate([[0], np.cumsum(filled)])[ends].astype(np.int32)
    flat = pa.concat_arrays([pa.nulls(0, items.type), *items.chunks])
    return pa.chunked_array([pa.ListArray.from_arrays(from_numbers(ends), flat)])


def _date(parts: Any) -> str | None:
    """Crossref's `[[2024, 3]]` as 2024-03-01."""
    try:
        year, month, day = [*parts[0], 1, 1][:3]
        return f"{int(year):04}-{int(month):02}-{int(day):02}"
    except (TypeError, ValueError, LookupError):
        return None


def _are_inverted_indexes(name: str, values: list[Any]) -> bool:
    """Whether the objects give each word of a text its positions."""
    first = next((one for one in values if isinstance(one, dict) and one), {})
    if "inverted" in name.casefold() or "InvertedIndex" in first:
        return True
    if len(first) < 5 or not all(isinstance(places, list) for places in first.values()):
        return False
    places = list(chain.from_iterable(first.values()))
    return set(map(type, places)) == {int} and sorted(places) == list(range(len(places)))


def index_keys(record: dict[str, Any]) -> list[str]:
    """The keys under which this record, and so perhaps the next, holds an inverted index."""
    return [key for key, value in record.items() if _are_inverted_indexes(key, [value])]


def indexed_text(index: Any) -> Any:
    """The text whose words an inverted index places. Any other value stays as it is."""
    if not isinstance(index, dict):
        return index
    if "IndexLength" in index:
        index = index.get("InvertedIndex") or {}
    try:
        try:
            words = [""] * sum(map(len, index.values()))
            for word, places in index.items():
                for place in places:
                    words[place] = word
        except (IndexError, TypeError):  # some words are left out, which takes twice as long
            at = {place: word for word, places in index.items() if places is not None for place in places}
            words = [at[place] for place in sorted(at)]
        return " ".join(words)
    except (TypeError, AttributeError):
        return None
