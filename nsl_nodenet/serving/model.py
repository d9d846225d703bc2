"""A trained model, whether it was just fitted or was loaded from an export."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pyarrow as pa

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Schema
from nsl_nodenet.graph.references import References
from nsl_nodenet.metrics import Scores
from nsl_nodenet.progress import log, progress_bar
from nsl_nodenet.readers import read_documents
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.decisions import Decisions
from nsl_nodenet.serving.drift import Usual
from nsl_nodenet.serving.evaluation import Contrast, compare_models, evaluate
from nsl_nodenet.serving.known import KnownDocuments
from nsl_nodenet.serving.links import LinkTable, Matches
from nsl_nodenet.serving.network import Network, to_probabilities
from nsl_nodenet.serving.page import Page
from nsl_nodenet.serving.predictions import Answers, PredictOptions, answered, prediction_tables
from nsl_nodenet.serving.writers import table_writer

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Classifies documents from their content and, where they come with any, their links.

    A `source` is anything `train` reads, and results keep its row order. Further keywords say how to
    read it: `edges`, `links`, `id`, `label`, `sheet`, `encoding`, `decimal`, `date_order`.

    Attributes:
        temperature: What the network's logits are divided by, so that its confidence is calibrated.
        links: What is known of the ids that a document may link to.
        known: Recognises the documents of the training graph.
        usual: What the training documents were like, to notice drift.
        card: The data, settings and results of training.
        path: The version folder, if the model was loaded.
    """

    schema: Schema
    encoder: Encoder
    network: Network
    classes: tuple[str, ...]
    multi: bool
    temperature: float = 1.0
    links: LinkTable | None = None
    known: KnownDocuments | None = None
    decisions: Decisions = field(default_factory=Decisions)
    usual: Usual | None = None
    card: dict[str, Any] = field(default_factory=dict)
    path: str | None = None

    def predict(
        self, source: Any, *, threshold: float = 0.0, precision: float | None = None, **reading: Any
    ) -> np.ndarray:
        """Each document's label, or its list of labels; None where `threshold` or `precision` is not met."""
        tables = self._tables(source, top_k=1, threshold=threshold, precision=precision, **reading)
        labels = np.fromiter((label for table in tables for label in table["label"].to_pylist()), object)
        plain = not (self.multi or threshold or precision)
        typed = self.schema.typed(self.classes)
        return labels.astype(typed.dtype) if plain and typed.dtype.kind in "biuf" else labels

    def predict_proba(self, source: Any, **reading: Any) -> np.ndarray:
        """float32 [documents, classes], in the order of `classes`."""
        chunks = answered(self, self.documents(source, **reading))
        return np.concatenate([answers.probabilities for _, answers in chunks])

    def embed(self, source: Any, **reading: Any) -> np.ndarray:
        """float32 [documents, units]: the latent layer, in which linked documents lie close."""
        return np.concatenate([self.embeddings(chunk.columns) for chunk in self.documents(source, **reading)])

    def explain(self, source: Any, **reading: Any) -> "pd.DataFrame":
        """id, label, confidence and explanation: a list of {feature, weight}, strongest first."""
        frame = self.predictions(source, top_k=1, explain=True, **reading)
        return frame[["id", "label", "confidence", "explanation"]]

    @overload
    def evaluate(self, source: Any, *, against: None = None, **reading: Any) -> Scores: ...
    @overload
    def evaluate(self, source: Any, *, against: "Model | storage.Location", **reading: Any) -> Contrast: ...
    def evaluate(self, source: Any, *, against: Any = None, **reading: Any) -> Scores | Contrast:
        """Scores the labelled documents that the model has not learnt.

        Args:
            against: Another model or its folder, to compare with on the documents that neither has learnt.
        """
        from nsl_nodenet.serving.loading import load  # it imports this module

        chunks = self.documents(source, labels=True, **reading)
        if against is None:
            return evaluate(self, chunks)
        other = against if isinstance(against, Model) else load(against)
        return compare_models(self, chunks, other, other.documents(source, labels=True, **reading))

    def predictions(self, source: Any, **options: Any) -> "pd.DataFrame":
        """The table that `nsl-nodenet predict` writes. Takes the fields of `PredictOptions` as well."""
        return pa.concat_tables(self._tables(source, **options)).to_pandas()

    def write_predictions(self, source: Any, out: str | os.PathLike[str], **options: Any) -> int:
        """Streams `predictions` to a .csv, .tsv, .parquet or .jsonl file, and returns the number of rows."""
        with table_writer(out, source, options.get("edges"), self.path) as write:
            return write(self._tables(source, **options))

    def _tables(self, source: Any, **given: Any) -> Iterator[pa.Table]:
        options = {each.name: given.pop(each.name) for each in fields(PredictOptions) if each.name in given}
        return prediction_tables(self, self.documents(source, **given), PredictOptions(**options))

    def report(self) -> Page:
        """The report that training wrote."""
        if self.path is None or layout.REPORT_FILE not in storage.list_names(self.path):
            raise InputError(f"The model has no {layout.REPORT_FILE}. Its scores are in `.card`.")
        with storage.reading(self.path):
            return Page(storage.read_bytes(storage.join(self.path, layout.REPORT_FILE)).decode())

    def documents(self, source: Any, **reading: Any) -> Iterator[Graph]:
        """At least one chunk of a source, read as the training data was."""
        if self.links is None:
            if reading.get("edges") is not None or reading.get("links"):
                log.warning("This model keeps nothing about links, so it goes by the content alone.")
            reading |= {"links": False, "edges": None, "edge_source": None, "edge_target": None}
        count, bar = 0, None
        with ExitStack() as stack:
            for chunk in read_documents(source, self.schema, classes=self.classes, **reading):
                if count:  # a bar takes longer to import than one chunk takes to classify
                    if bar is None:
                        bar = stack.enter_context(progress_bar("Classifying", None, " documents"))
                    bar.update(count - bar.n)
                if chunk.node_count:
                    count += chunk.node_count
                    yield chunk
        if not count:
            raise InputError("The source holds no documents. Give one with at least one row.")

    def answers(self, chunk: Graph) -> Answers:
        """The graph's answer for the graph's own documents, and `new_answers` for the others."""
        # Without a column of ids, a document's id is only its row number.
        own_ids = chunk.ids if chunk.link_ids is None and chunk.id_column else chunk.link_ids
        answers = self.new_answers(chunk.columns, chunk.references, own_ids)
        if self.known is not None:
            rows, probabilities = self.known.answers(chunk)
            answers.probabilities[rows], answers.situations[rows] = probabilities, "in_graph"
        return answers

    def new_answers(
        self, columns: Sequence[Column], references: References | None = None, own_ids: Any = None
    ) -> Answers:
        """What the SavedModel answers, for columns in the schema's order."""
        columns = self.encoder.inputs(columns)
        latent, logits = self.network.run(self.encoder, columns)
        content = logits = logits / np.float32(self.temperature)
        situations = np.full(len(content), "new", object)
        matches: Matches | None = None
        if self.links is not None and references is not None:
            matches = self.links.match(references, own_ids)
            logits = self.links.logits(content, matches)
            situations[matches.documents] = "new_linked"
        return Answers(
            to_probabilities(logits, self.multi), situations, latent, content, columns, references, matches
        )

    def probabilities(self, columns: Sequence[Column], references: References | None = None) -> np.ndarray:
        """float32 [rows, classes], taking every document for new."""
        return self.new_answers(columns, references).probabilities

    def embeddings(self, columns: Sequence[Column]) -> np.ndarray:
        return self.network.run(self.encoder, columns)[0]

    def __repr__(self) -> str:
        links = "" if self.links is None else f", {len(self.links.rows):,} known ids"
        return f"Model({self.encoder.width:,} features, {len(self.classes):,} classes{links})"
