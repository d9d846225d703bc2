"""The table of predictions, and the notes that tell the user what was noticed on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Column, Graph
from nsl_nodenet.graph.arrow import from_numbers, from_strings
from nsl_nodenet.graph.references import References
from nsl_nodenet.progress import log
from nsl_nodenet.serving.drift import Drift, empty_cells, with_links
from nsl_nodenet.serving.explanations import explanations
from nsl_nodenet.serving.links import Matches

if TYPE_CHECKING:
    from nsl_nodenet.serving.model import Model


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model makes of some documents.

    Attributes:
        situations: Where each answer came from: "in_graph", "new_linked" or "new".
        content_logits: The network's, over its temperature, before any link is counted.
        columns: The documents as the encoder read them, with the text model's vector if there is one.
        matches: Those of the `references` that counted.
    """

    probabilities: np.ndarray
    situations: np.ndarray
    latent: np.ndarray
    content_logits: np.ndarray
    columns: Sequence[Column]
    references: References | None
    matches: Matches | None


@dataclass(frozen=True)
class PredictOptions:
    """What to give for each document besides its id, label and confidence.

    Attributes:
        top_k: The likeliest classes with their probabilities, in place of a column for every class.
        threshold: The least probability of a label. With several labels per document it replaces the
            model's own cut-offs, unless it is 0.
        embeddings: The latent layer.
        explain: The words, columns and references behind the prediction.
        precision: Gives only labels so confident that this share of them should be right.
    """

    top_k: int | None = None
    threshold: float = 0.0
    embeddings: bool = False
    explain: bool = False
    precision: float | None = None

    def __post_init__(self) -> None:
        if self.top_k is not None:
            check_top_k(self.top_k)
        if not 0 <= self.threshold <= 1:
            raise InputError(
                f"{option('threshold')} is {self.threshold}. Give a confidence from 0 to 1, such as 0.8."
            )


def check_top_k(top_k: int) -> None:
    if top_k < 1:
        raise InputError(f"{option('top_k')} is {top_k}. Give a whole number from 1 up.")


def answered(
    model: "Model", chunks: Iterable[Graph], precision: float | None = None
) -> Iterator[tuple[Graph, Answers]]:
    """Each chunk with its answers. At the end, says where the answers came from and what was unusual."""
    situations, blank, given = Counter[str](), 0, 0
    drift = model.usual and Drift(model, model.usual)
    for chunk in chunks:
        answers = model.answers(chunk)
        situations.update(answers.situations)
        new = answers.situations != "in_graph"
        blank += (empty_cells(chunk.columns).all(axis=1) & new).sum()
        given += (with_links(chunk) & new).sum()
        if drift:
            drift.add(chunk, answers.probabilities, answers.situations)
        yield chunk, answers

    count = situations.total()
    if situations["in_graph"]:
        log.info(
            f"Recognised {situations['in_graph']:,} of {count:,} documents as the training graph's own. "
            "They get the graph's answer."
        )
    if given:
        log.info(
            f"Of {given:,} new documents with links, {situations['new_linked']:,} link to an id "
            "that the model knows."
        )
    if blank:
        log.info(f"Empty in every column that the model reads: {blank:,} of {count:,} documents.")
    for sentence in model.decisions.describe(precision, situations) if precision else ():
        log.warning(sentence)
    for note in drift.notes() if drift else ():
        log.warning(note)


def prediction_tables(model: "Model", chunks: Iterable[Graph], options: PredictOptions) -> Iterator[pa.Table]:
    """One table for each chunk of documents."""
    if options.precision is not None:
        model.decisions.check_precision(options.precision)
    names, count, labelled, foreign = _class_array(model), 0, 0, 0
    threshold = options.threshold or None
    for chunk, answers in answered(model, chunks, options.precision):
        probabilities, situations = answers.probabilities, answers.situations
        decided = model.decisions.decide(probabilities, model.multi, situations, threshold, options.precision)
        if options.precision and model.usual is not None:
            # The precision was measured on documents like the training ones, and says nothing about others.
            unknown = model.usual.foreign(model, chunk.columns) & (situations == "new")
            decided[unknown], foreign = False, foreign + unknown.sum()
        count, labelled = count + len(decided), labelled + int(decided.any(axis=1).sum())
        columns = {"id": from_strings(chunk.ids).cast(pa.string())}
        columns |= _labels(probabilities, decided, names, model.multi, options)
        columns |= _probabilities(probabilities, names, model.classes, options.top_k)
        if options.explain:
            columns["explanation"] = explanations(model, answers, decided)
        if options.embeddings:
            vectors = from_numbers(answers.latent.ravel())
            columns["embedding"] = pa.FixedSizeListArray.from_arrays(vectors, answers.latent.shape[1])
        yield pa.Table.from_arrays(list(columns.values()), list(columns))
    if options.precision:
        reason = f" It knows almost nothing about {foreign:,} of those left." if foreign else ""
        log.info(f"The model labelled {labelled:,} of {count:,} documents at that precision.{reason}")


def _class_array(model: "Model") -> pa.Array:
    """The classes, in the type that the training labels had."""
    typed = model.schema.typed(model.classes)
    return from_strings(typed).cast(pa.string()) if typed.dtype == object else from_numbers(typed)


def _labels(
    probabilities: np.ndarray, decided: np.ndarray, names: pa.Array, multi: bool, options: PredictOptions
) -> dict[str, pa.Array]:
    """With `multi`, confidence is that of the least certain yes or no, and an empty list is an answer."""
    if multi:
        starts = from_numbers(np.append(0, decided.sum(axis=1).cumsum()).astype(np.int32))
        label = pa.ListArray.from_arrays(starts, names.take(from_numbers(decided.nonzero()[1])))
        confidence = np.where(decided, probabilities, 1 - probabilities).min(axis=1)
    else:
        best = probabilities.argmax(axis=1)
        label, confidence = names.take(from_numbers(best)), probabilities[np.arange(len(best)), best]
    if options.precision or (options.threshold and not multi):
        label = pc.if_else(from_numbers(decided.sum(axis=1) > 0), label, pa.nulls(len(label), label.type))
    return {"label": label, "confidence": from_numbers(confidence)}


def _probabilities(
    probabilities: np.ndarray, names: pa.Array, classes: tuple[str, ...], top_k: int | None
) -> dict[str, pa.Array]:
    if top_k is None:
        return {f"p_{name}": from_numbers(each) for name, each in zip(classes, probabilities.T, strict=True)}
    columns, rows, remaining = {}, np.arange(len(probabilities)), probabilities.copy()
    for rank in range(1, min(top_k, len(classes)) + 1):
        best = remaining.argmax(axis=1)
        columns[f"label_{rank}"] = names.take(from_numbers(best))
        columns[f"confidence_{rank}"] = from_numbers(remaining[rows, best])
        remaining[rows, best] = -1
    return columns
