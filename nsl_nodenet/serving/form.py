"""The page at `/`: a form made from the model's columns, and the answer with its reasons."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import ColumnSpec, Kind
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.explanations import reasons
from nsl_nodenet.serving.inputs import Input
from nsl_nodenet.serving.signatures import Signatures
from nsl_nodenet.serving.versions import Served

_POLICY = (
    b"default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
PAGE_HEADERS = (
    (b"content-type", b"text/html; charset=utf-8"),
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
)
_SHOWN_CLASSES = 6
_HINTS = {
    Kind.NUMBER: "a number, such as 12.5",
    Kind.DATE: "a date, such as 2024-01-31",
    Kind.TOKENS: "a list, as in your file",
    Kind.MATRIX: "all {width:,} numbers, or position:value pairs such as 0:1 2:0.5",
}
_LINKS_FIELD = {
    "name": layout.LINKS_INPUT,
    "label": "References",
    "kind": "links",
    "hint": "ids or DOIs, one on each line",
}


def form_page(name: str, served: Served, body: bytes | None) -> tuple[str, int]:
    """The HTML and its status. `body` is the submitted form, if any."""
    model = served.signatures.model
    typed = dict(parse_qsl((body or b"").decode(errors="replace")))
    inputs = served.signatures.columns[: len(model.schema.columns)]
    fields = [
        {"name": each.name, "label": each.spec.name, "kind": each.spec.kind, "hint": _hint(each.spec)}
        for each in sorted(inputs, key=lambda each: each.spec.kind is not Kind.TEXT)
    ]
    if model.links is not None:
        fields.append(_LINKS_FIELD)
    shown = {"name": name, "version": served.version, "classes": model.classes, "fields": fields}
    try:
        answer = None if body is None else _answer(served.signatures, inputs, typed)
    except InputError as error:
        return _template().render(shown, typed=typed, problem=str(error)), 400
    return _template().render(shown, typed=typed, answer=answer), 200


def _answer(signatures: Signatures, inputs: Sequence[Input], typed: dict[str, str]) -> dict[str, Any]:
    model = signatures.model
    if not any(value.strip() for value in typed.values()):
        raise InputError("Fill in at least one field.")
    arrays = {layout.LINKS_INPUT: np.array([typed.get(layout.LINKS_INPUT, "")], object)}
    arrays |= {each.name: _cell(each.spec, typed.get(each.name, "").strip()) for each in inputs}
    columns, references, bad = signatures.documents(layout.LINKED, arrays)
    if bad[0]:
        raise InputError(f"A date cannot be read. Give {_HINTS[Kind.DATE]}.")
    answers = model.new_answers(columns, references)
    decided = model.decisions.decide(answers.probabilities, model.multi, answers.situations)
    words, links = (
        [
            (*name.partition(": ")[::2], weight)
            for name, weight in zip(each.names, each.weights.tolist(), strict=True)
        ]
        for each in reasons(model, answers, decided)
    )
    (probabilities,), (chosen,) = answers.probabilities, decided
    ranking = np.lexsort((-probabilities, ~chosen))[: max(_SHOWN_CLASSES, chosen.sum())]
    return {
        "classes": [(model.classes[each], float(probabilities[each]), chosen[each]) for each in ranking],
        "words": words,
        "references": links,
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
