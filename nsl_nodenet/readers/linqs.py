"""LINQS `.content` files: each row is an id, the features and a label."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Labels, edgeless, matrix_column
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.text import text_encoding, text_lines

_CHUNK_ROWS = 512


class _Rows(NamedTuple):
    ids: list[str]
    features: sparse.csr_array
    labels: list[str]
    numbers: list[int]
    notes: tuple[str, ...]


def read_content(files: Sequence[InputFile], encoding: str | None) -> Graph:
    """The nodes of one or more files, without edges."""
    chunks: list[_Rows] = []
    place_of: dict[str, tuple[str, int]] = {}
    for file in files:
        for rows in _chunks(file, encoding, None):
            chunks.append(rows)
            if rows.features.shape[1] != chunks[0].features.shape[1]:
                raise InputError(
                    f"{file.name} and {files[0].name} differ in their features. Give one of them."
                )
            for node, number in zip(rows.ids, rows.numbers, strict=True):
                if node in place_of:
                    raise InputError(
                        f"{file.name}, line {number}: the id {node[:60]!r} is a duplicate of "
                        f"{place_of[node][0]}, line {place_of[node][1]}. Keep one row per node."
                    )
                place_of[node] = file.name, number
    return _graph(chunks, " + ".join(file.stem for file in files))


def content_documents(file: InputFile, encoding: str | None, width: int) -> Iterator[Graph]:
    """The rows in chunks. They may lack their labels, since the number of features is known."""
    return (_graph([rows], file.name) for rows in _chunks(file, encoding, width))


def _graph(chunks: Sequence[_Rows], name: str) -> Graph:
    return edgeless(
        np.array([node for rows in chunks for node in rows.ids], object),
        (matrix_column(sparse.vstack([rows.features for rows in chunks], format="csr")),),
        Labels.from_names([label for rows in chunks for label in rows.labels]),
        name=name,
        notes=tuple(dict.fromkeys(note for rows in chunks for note in rows.notes)),
    )


def _chunks(file: InputFile, encoding: str | None, width: int | None) -> Iterator[_Rows]:
    with reading(file.name):
        encoding, notes = text_encoding(file, encoding)
        rows = (
            (number, line.rstrip("\r\n") if "\t" in line else "\t".join(line.split()))
            for number, line in enumerate(text_lines(file, encoding), 1)
            if not line.isspace()
        )
        first = next(rows, (1, ""))
        has_labels = first[1].count("\t") != width
        width = first[1].count("\t") - has_labels
        if width < 1:
            raise InputError(
                f"{file.name}, line {first[0]}: too few fields. Each row is an id, the features and a "
                "label, separated by tabs."
            )
        remaining = chain([first], rows)
        while chunk := list(islice(remaining, _CHUNK_ROWS)):
            ids, cells, labels, numbers = [], [], [], [number for number, _ in chunk]
            for _, row in chunk:
                node, _, rest = row.partition("\t")
                rest, _, label = rest.rpartition("\t") if has_labels else (rest, "", "")
                ids.append(node.strip())
                cells.append(rest)
                labels.append(label.strip())
            features = _single_digits(cells, width)
            if features is None:
                features = _any_numbers(cells, width, numbers, file.name)
            yield _Rows(ids, features, labels, numbers, notes)


def _single_digits(rows: list[str], width: int) -> sparse.csr_array | None:
    """Rows of 0 and 1 are a grid of bytes, which needs no parsing."""
    if any(len(row) != 2 * width - 1 for row in rows):
        return None
    pairs = np.frombuffer("\t".join([*rows, ""]).encode("ascii", "replace"), "<u2")
    zero = ord("0") + (ord("\t") << 8)
    filled = np.flatnonzero(pairs != zero)
    digits = pairs[filled] - zero
    if (digits > 9).any():
        return None
    cells = tuple(part.astype(np.int32) for part in np.divmod(filled, width))
    return sparse.csr_array((digits.astype(np.float32), cells), shape=(len(rows), width))


def _any_numbers(rows: list[str], width: int, numbers: list[int], name: str) -> sparse.csr_array:
    features = np.empty((len(rows), width), np.float32)
    for values, row, number in zip(features, rows, numbers, strict=True):
        cells = row.split("\t")
        if len(cells) != width:
            raise InputError(
                f"{name}, line {number}: {len(cells):,} features, where the first row has {width:,}. Repair "
                "or remove the row; an unlabelled row ends in a tab."
            )
        try:
            with np.errstate(over="ignore"):
                values[:] = cells
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {str(error)[:80]}. Features must be numbers.") from None
        if np.isinf(values).any():
            raise InputError(f"{name}, line {number}: a feature is infinite. Give a finite number.")
    return sparse.csr_array(features)
