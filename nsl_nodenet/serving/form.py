"""The page at `/`: a form made from the model's columns, and the answer with its reasons."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.explanations import REFERENCE_VERBS, explanations
from nsl_nodenet.serving.signatures import Signatures
from nsl_nodenet.serving.versions import Served

PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_SHOWN_CLASSES = 6
_HINTS = {
    Kind.NUMBER: "a number, such as 12.5",
    Kind.DATE: "a date, such as 2024-01-31",
    Kind.TOKENS: "a list, as in your file",
    Kind.MATRIX: "all {width:,} numbers, or position:value pairs such as 0:1 2:0.5",
}


@dataclass(frozen=True)
class _Field:
    name: str
    label: str
    kind: str
    hint: str
    value: str


def form_page(name: str, served: Served, body: bytes | None) -> tuple[str, int]:
    """The HTML and its status. `body` is the submitted form, if any."""
    signatures, model = served.signatures, served.signatures.model
    typed = dict(parse_qsl((body or b"").decode(errors="replace")))
    fields = [
        _Field(names.name, spec.name, spec.kind, _hint(spec), typed.get(names.name, ""))
        for names, spec in signatures.columns[: len(model.schema.columns)]
    ]
    fields.sort(key=lambda field: field.kind is not Kind.TEXT)
    if model.links is not None:
        links = typed.get(layout.LINKS_INPUT, "")
        fields.append(
            _Field(layout.LINKS_INPUT, "References", "links", "ids or DOIs, one on each line", links)
        )
    answer, problem = None, None
    try:
        answer = None if body is None else _answer(signatures, typed)
    except InputError as error:
        problem = str(error)
    shown = {"name": name, "version": served.version, "class_count": len(model.classes), "fields": fields}
    return _template().render(shown, answer=answer, problem=problem), 400 if problem else 200


def _answer(signatures: Signatures, typed: dict[str, str]) -> dict[str, Any]:
    model = signatures.model
    if not any(value.strip() for value in typed.values()):
        raise InputError("Fill in at least one field.")
    arrays = {
        names.name: _cell(spec, typed.get(names.name, "").strip())
        for names, spec in signatures.columns[: len(model.schema.columns)]
    }
    arrays.setdefault(layout.LINKS_INPUT, np.array([typed.get(layout.LINKS_INPUT, "")], object))
    columns, references, bad = signatures.documents(layout.LINKED, arrays)
    if bad[0]:
        raise InputError(f"A date cannot be read. Give {_HINTS[Kind.DATE]}.")
    answers = model.new_answers(columns, references)
    decided = model.decisions.decide(answers.probabilities, model.multi, answers.situations)
    (reasons,) = explanations(model, answers, decided).to_pylist()
    probabilities, (chosen,) = answers.probabilities[0], decided
    ranking = np.lexsort((-probabilities, ~chosen))[: max(_SHOWN_CLASSES, chosen.sum())]
    parts = [(*reason["feature"].partition(": ")[::2], reason["weight"]) for reason in reasons]
    return {
        "classes": [(model.classes[each], float(probabilities[each]), chosen[each]) for each in ranking],
        "words": [part for part in parts if part[0] not in REFERENCE_VERBS],
        "references": [part for part in parts if part[0] in REFERENCE_VERBS],
        "several_columns": len(model.encoder.transforms) > 1,
        "given_links": 0 if references is None else len(references.ids),
        "known_links": 0 if answers.matches is None else len(answers.matches.rows),
        "foreign": model.usual is not None and model.usual.foreign(model, columns)[0],
    }


def _cell(spec: ColumnSpec, text: str) -> np.ndarray:
    """One row of a column."""
    if spec.kind.holds_strings:
        return np.array([text], object)
    try:
        if spec.kind is not Kind.MATRIX:
            return np.array([text or "nan"], np.float32)
        items, row = text.strip("[]").replace(",", " ").split(), np.zeros((1, spec.width), np.float32)
        if not all(":" in item for item in items):
            return np.array(items, np.float32).reshape(row.shape)
        for position, _, value in (item.partition(":") for item in items):
            row[0, np.uint32(position)] = float(value)
        return row if items else row * np.nan
    except (ValueError, IndexError, OverflowError) as error:
        raise InputError(f"{spec.name} cannot be read. Give {_hint(spec) or '0 or 1'}.") from error


def _hint(spec: ColumnSpec) -> str:
    return _HINTS.get(spec.kind, "").format(width=spec.width)


@cache
def _template() -> Any:
    import jinja2  # slow to import, and the REST calls do without it

    source = Path(__file__).with_name("form.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
