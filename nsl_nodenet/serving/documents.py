"""Reading the documents that a model is asked about, and telling the user what was noticed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph
from nsl_nodenet.progress import log, progress_bar
from nsl_nodenet.readers import read_documents
from nsl_nodenet.serving.drift import Drift, empty_cells, with_links

if TYPE_CHECKING:
    from nsl_nodenet.serving.model import Model
    from nsl_nodenet.serving.predictions import Answers


def open_documents(source: Any, model: "Model", **reading: Any) -> Iterator[Graph]:
    """Chunks of rows, of which there is at least one."""
    if model.links is None:
        if reading.get("edges") is not None or reading.get("links"):
            log.warning("This model keeps nothing about links, so it goes by the content alone.")
        reading |= {"links": False, "edges": None, "edge_source": None, "edge_target": None}
    count, bar = 0, None
    with ExitStack() as stack:
        for chunk in read_documents(source, model.schema, classes=model.classes, **reading):
            if count:  # a bar takes longer to import than one chunk takes to classify
                if bar is None:
                    bar = stack.enter_context(progress_bar("Classifying", None, " documents"))
                bar.update(count - bar.n)
            if chunk.node_count:
                count += chunk.node_count
                yield chunk
    if not count:
        raise InputError("The source holds no documents. Give one with at least one row.")


def answered(
    model: "Model", chunks: Iterable[Graph], precision: float | None = None
) -> Iterator[tuple[Graph, "Answers"]]:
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
