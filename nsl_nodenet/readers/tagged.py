"""Records whose lines start with a tag: RIS, Web of Science's plain text and PubMed's own format."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.text import text_encoding, text_lines

# How a tag is written, the tag that starts a record, and the one that ends it.
_LAYOUTS = {
    "ris": (r"([A-Z][A-Z0-9])  -", "TY", "ER"),
    "wos": (r"([A-Z][A-Z0-9])(?!\S)", "PT", "ER"),
    "medline": (r"([A-Z][A-Z0-9 ]{3})-", "PMID", None),
}
# In Web of Science these have an item on each line. Any other field is wrapped text.
_ITEM_PER_LINE = {"AU", "AF", "BA", "BF", "BE", "CA", "CR", "C1"}


def tagged_table(file: InputFile, encoding: str | None) -> Table:
    """As in a TSV export, the tags name the columns, and semicolons join repeated values."""
    with reading(file.name):
        encoding, notes = text_encoding(file, encoding)
        text = re.sub(r"\r\n?", "\n", "".join(text_lines(file, encoding)))
    text = text.replace("\ufeff", "")  # exports that were joined into one file each bring a byte order mark
    rows = list(map(_row, _records(text, file)))
    return replace(Table.from_records(rows, file.name), notes=notes)


def _records(text: str, file: InputFile) -> Iterator[dict[str, list[str]]]:
    pattern, first, last = _LAYOUTS[file.format]
    _, *parts = re.split(f"(?m)^{pattern}", text)
    fields = list(zip(map(str.strip, parts[::2]), parts[1::2], strict=True))
    starts = [place for place, (tag, _) in enumerate(fields) if tag == first]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        record: dict[str, list[str]] = {}
        for tag, value in fields[start:end]:
            if tag == last:
                break
            lines = list(filter(None, map(str.strip, value.split("\n"))))
            is_list = file.format == "wos" and tag in _ITEM_PER_LINE
            record.setdefault(tag, []).extend(lines if is_list else [" ".join(lines)])
        else:
            if last:
                raise InputError(
                    f"{file.name}: a record has no end ({last}), so the file was cut short. Export it again."
                )
        yield record


def _row(record: dict[str, list[str]]) -> dict[str, str]:
    row = {tag: "; ".join(values) for tag, values in record.items()}
    # A year is written as 2024///, or as 2024 Jan 5.
    row |= {tag: row[tag][:4] for tag in ("PY", "Y1", "DP") if tag in row}
    # PubMed has no tag for the DOI, but marks it among an article's other identifiers.
    dois = [one for tag in ("AID", "LID") for one in record.get(tag, ()) if one.endswith("[doi]")]
    return row | {"DOI": dois[0].removesuffix("[doi]").strip()} if dois else row
