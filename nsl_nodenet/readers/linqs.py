"""LINQS files. A `.content` row is an id, the features and a label; a `.cites` row is `cited citing`."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.text import open_text

_CHUNK_CHARACTERS = 2**21


def content_chunks(
    file: InputFile, encoding: str | None, width: int | None = None
) -> Iterator[tuple[list[str], sparse.csr_array, list[str], list[int]]]:
    """Yields ids, features, labels and line numbers. If `width` is known, labels may be missing."""
    has_labels, number = None, 0
    with reading(file.name, UnicodeError), open_text(file, encoding) as stream:
        while lines := stream.readlines(_CHUNK_CHARACTERS):
            ids, rows, labels, numbers = [], [], [], []
            for line in lines:
                number += 1
                if line.isspace():
                    continue
                line = line.rstrip("\n") if "\t" in line else "\t".join(line.split())
                if has_labels is None:
                    has_labels = line.count("\t") != width
                    width = line.count("\t") - 1 if has_labels else width
                node, _, cells = line.partition("\t")
                cells, _, label = cells.rpartition("\t") if has_labels else (cells, "", "")
                ids.append(node.strip())
                rows.append(cells)
                labels.append(label.strip())
                numbers.append(number)
            if ids:
                if not width or width < 1:
                    raise InputError(
                        f"{file.name}, line {numbers[0]}: too few fields. Each row is an id, the features "
                        "and a label, separated by tabs."
                    )
                features = _single_digits(rows, width)
                if features is None:
                    features = _any_numbers(rows, width, numbers, file.name)
                yield ids, features, labels, numbers
    if has_labels is None:
        raise InputError(f"{file.name} is empty. Check that it was saved or copied completely.")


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


def read_cites(file: InputFile, encoding: str | None) -> tuple[list[str], list[str]]:
    """The citing and the cited id of each row."""
    citing, cited = [], []
    with reading(file.name, UnicodeError), open_text(file, encoding) as stream:
        for number, line in enumerate(stream, 1):
            if ends := line.split():
                ends = ends if len(ends) == 2 else line.strip().split("\t")
                if len(ends) != 2:
                    raise InputError(
                        f"{file.name}, line {number}: expected two ids, the cited and the citing. "
                        "Repair or remove the row."
                    )
                cited.append(ends[0])
                citing.append(ends[1])
    return citing, cited
