"""What a trained model offers, whether it is in memory or was loaded from an export."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column, Graph, Schema
from nsl_nodenet.metrics import Scores
from nsl_nodenet.serving.documents import open_documents
from nsl_nodenet.serving.evaluation import evaluate
from nsl_nodenet.serving.explanations import Differentiable, explanations
from nsl_nodenet.serving.predictions import PredictOptions, prediction_columns
from nsl_nodenet.serving.writers import table_writer


class Predictor:
    """A `source` is anything `train` reads. It needs no edges, and results keep its row order.

    Further keywords say how to read it: `id`, `label`, `sheet`, `encoding`, `decimal`, `date_order`.
    """

    schema: Schema
    encoder: Encoder
    classes: tuple[str, ...]
    multi: bool
    card: dict[str, Any]

    def probabilities(self, columns: Sequence[Column]) -> np.ndarray:
        """float32 [rows, classes], for columns in the schema's order."""
        raise NotImplementedError

    def embeddings(self, columns: Sequence[Column]) -> np.ndarray:
        """float32 [rows, units]: the latent layer, in which linked documents lie close."""
        raise NotImplementedError

    @property
    def _differentiable(self) -> Differentiable:
        raise NotImplementedError

    def predict(self, source: Any, *, threshold: float = 0.0, **reading: Any) -> np.ndarray:
        """Each document's class name, or its list of names; None where confidence is below `threshold`."""
        tables = self.tables(self._read(source, **reading), PredictOptions(top_k=1, threshold=threshold))
        return np.fromiter((label for table in tables for label in table["label"].to_pylist()), object)

    def predict_proba(self, source: Any, **reading: Any) -> np.ndarray:
        """float32 [documents, classes], in the order of `classes`."""
        return np.concatenate([self.probabilities(chunk.columns) for chunk in self._read(source, **reading)])

    def embed(self, source: Any, **reading: Any) -> np.ndarray:
        """float32 [documents, units]."""
        return np.concatenate([self.embeddings(chunk.columns) for chunk in self._read(source, **reading)])

    def explain(self, source: Any, **reading: Any) -> pd.DataFrame:
        """id, label, confidence and explanation: a list of {feature, weight}, strongest first."""
        frame = self.predictions(source, top_k=1, explain=True, **reading)
        return frame[["id", "label", "confidence", "explanation"]]

    def evaluate(self, source: Any, **reading: Any) -> Scores:
        """Scores the labelled documents; of a source that brings a split, only the held-out ones."""
        chunks = self._read(source, labels=True, classes=self.classes, **reading)
        return evaluate(chunks, self.probabilities, self.classes, self.multi)

    def predictions(self, source: Any, **options: Any) -> pd.DataFrame:
        """The table that `nsl-nodenet predict` writes. Takes the fields of `PredictOptions` as well."""
        chosen = _take_options(options)
        return pa.concat_tables(self.tables(self._read(source, **options), chosen)).to_pandas()

    def write_predictions(self, source: Any, out: str | os.PathLike[str], **options: Any) -> None:
        """Streams `predictions` to a .csv, .tsv, .parquet or .jsonl file, in bounded memory."""
        chosen = _take_options(options)
        with table_writer(out, source) as write:
            write(self.tables(self._read(source, **options), chosen))

    def tables(self, chunks: Iterable[Graph], options: PredictOptions) -> Iterator[pa.Table]:
        """The predictions for each chunk that `open_documents` gave."""
        for chunk in chunks:
            columns = {"id": pa.array(chunk.ids, pa.string())}
            columns |= prediction_columns(
                self.probabilities(chunk.columns), self.classes, self.multi, options
            )
            if options.explain:
                columns["explanation"] = explanations(
                    self.encoder, self._differentiable, chunk.columns, self.multi
                )
            if options.embeddings:
                vectors = self.embeddings(chunk.columns)
                columns["embedding"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            yield pa.table(columns)

    def _read(self, source: Any, **reading: Any) -> Iterator[Graph]:
        return open_documents(source, self.schema, **reading)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.encoder.width:,} features, {len(self.classes):,} classes)"


def _take_options(options: dict[str, Any]) -> PredictOptions:
    """Removes what is not about reading from `options`."""
    return PredictOptions(
        **{f.name: options.pop(f.name) for f in fields(PredictOptions) if f.name in options}
    )
