"""Records whose lines start with a tag: RIS, Web of Science's plain text and PubMed's own format."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any

import rispy

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile, reading
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.text import text_encoding, text_lines

# In Web of Science these have an item on each line. Any other field is wrapped text.
_ITEM_PER_LINE = "AU AF BA BF BE CA CR C1"


class _PubMedParser(rispy.RisParser):
    START_TAG = "PMID"

    def parse_line(self, line: str) -> Any:
        if not line.strip():
            return self.END_TAG, ""
        has_tag = line[4:5] == "-" and line[0] != " "
        return (line[:4].strip(), line[6:].strip()) if has_tag else (None, line.strip())


def tagged_table(file: InputFile, encoding: str | None) -> Table:
    """As in a TSV export, the tags name the columns, and semicolons join repeated values."""
    with reading(file.name, KeyError):
        encoding, notes = text_encoding(file, encoding)
        text = re.sub(r"\r\n?", "\n", "".join(text_lines(file, encoding))).replace("\ufeff", "")
        parser: Any = {"ris": rispy.RisParser, "wos": rispy.WokParser, "medline": _PubMedParser}[file.format]
        if file.format == "wos":
            tags, lists = re.findall(r"(?m)^(\S\S)", text), _ITEM_PER_LINE.split()
            text = re.sub(r"\n\s*\n", "\n", text)
        else:
            # Any tag may be repeated, so all are read as lists, once wrapped lines are joined again.
            tag = r"[A-Z][A-Z0-9](?=  -)" if file.format == "ris" else r"[A-Z][A-Z0-9 ]{3}(?=-)"
            text = re.sub(
                rf"\n(?!{tag})[ \t]*(?=\S)" if file.format == "medline" else rf"\n(?!{tag})[ \t]*", " ", text
            )
            tags = lists = [name.strip() for name in set(re.findall(f"(?m)^{tag}", text))]
        mapping = {name: name for name in [*tags, parser.START_TAG]}
        reader = parser(mapping=mapping, list_tags=set(lists), delimiter_tags_mapping={})
        records = reader.parse_lines(chain(text.split("\n"), [""] * (file.format == "medline")))
    if len(records) < len(re.findall(rf"(?m)^{parser.START_TAG}[ -]", text)):
        raise InputError(
            f"{file.name}: a record has no end (ER), so the file was cut short. Export it again."
        )
    rows = [
        {tag: "; ".join(value) if isinstance(value, list) else value for tag, value in record.items()}
        for record in records
    ]
    for row in rows:
        # A year is written as 2024///, or as 2024 Jan 5.
        row |= {tag: row[tag][:4] for tag in ("PY", "Y1", "DP") if tag in row}
    return replace(Table.from_records(rows, file.name), notes=notes)
