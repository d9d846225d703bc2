"""The report: one HTML page that needs no network and runs no script."""

import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.exceptions import ConvergenceWarning

from nsl_nodenet import storage
from nsl_nodenet.api import summary
from nsl_nodenet.api.fitting import Fit
from nsl_nodenet.api.held_out import SITUATIONS, assess_baseline, headline
from nsl_nodenet.api.history import exported_curves
from nsl_nodenet.api.report import accuracy
from nsl_nodenet.api.report.charts import colour, render
from nsl_nodenet.api.report.content import embedding_map, top_terms
from nsl_nodenet.api.report.doubts import doubtful_labels
from nsl_nodenet.api.report.plots import loss_charts
from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph import Column, Role
from nsl_nodenet.graph.columns import stack_columns
from nsl_nodenet.serving.layout import REPORT_FILE
from nsl_nodenet.serving.page import Page
from nsl_nodenet.serving.writers import table_writer
from nsl_nodenet.training.baselines import quick_baseline
from nsl_nodenet.version import __version__

DOUBTS_FILE = "doubtful_labels.csv"
_MOST_CLASSES = 20
_MOST_SHOWN_DOUBTS = 10
_MOST_CHECKED, _MOST_CHECKED_PAIRS = 120_000, 6_000_000
_MOST_SAMPLED = 5_000
_MOST_MAPPED, _ENOUGH_HELD_OUT = 1_200, 100


class Report:
    """Of one fit. It names documents by id alone, because it travels with the model."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._graph = fit, fit.source.graph
        self._labelled = np.flatnonzero(self._graph.labels.known)
        most = _MOST_SAMPLED if fit.source.streams else _MOST_CHECKED  # what streams does not fit in memory
        most = min(most, _MOST_CHECKED_PAIRS // len(self._graph.labels.classes))
        self._checked = spread_sample(self._labelled, most)
        # A model that was asked to hold no training ids must not bring them in its report either.
        self._names_ids = fit.model.card["settings"]["links"]

    def files(self) -> dict[str, bytes]:
        """For the export."""
        files = {REPORT_FILE: self.page.html.encode(errors="replace")}
        if self._names_ids and len(self.doubts):
            with storage.writing("the list of doubtful labels"), tempfile.TemporaryDirectory() as folder:
                with table_writer(path := Path(folder, DOUBTS_FILE)) as write:
                    write([self.doubts])
                files[DOUBTS_FILE] = path.read_bytes()
        return files

    @cached_property
    def doubts(self) -> pa.Table:
        return doubtful_labels(self._graph, self._checked, self._fit.features.take(self._checked))

    @cached_property
    def page(self) -> Page:
        fit, graph, card = self._fit, self._graph, self._fit.model.card
        by_size = np.argsort(-graph.labels.sizes, kind="stable")
        listed = by_size[:_MOST_CLASSES].tolist()
        # The linear SVM takes longer than all the rest, on one core, so the rest is done meanwhile.
        # Warning filters are shared by all threads, so its own filter could be lifted too early.
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            ThreadPoolExecutor() as pool,
        ):
            tested = pool.submit(self._tested, by_size)
            if fit.source.streams:
                tested.result()  # two passes over the records at once would need twice the memory
            doubts, content = self.doubts, self._content(by_size, listed)
        html = render(
            "report.html",
            version=__version__,
            today=date.today(),
            card=card,
            graph=graph,
            model=fit.model,
            scores=fit.scores,
            figure=lambda value: summary.figure(value, graph.labels.multi),
            warning=summary.warning(fit.scores),
            expectation=summary.what_to_expect(fit.scores, card),
            listed=[(code, graph.labels.classes[code], colour(rank)) for rank, code in enumerate(listed)],
            precision=accuracy.precision_chart(fit.model.decisions),
            losses=loss_charts(exported_curves(fit.history)),
            checked=len(self._checked),
            doubt_count=len(doubts),
            doubts=doubts[:_MOST_SHOWN_DOUBTS].to_pylist() if self._names_ids else [],
            doubts_file=DOUBTS_FILE,
            **tested.result(),
            **content,
        )
        return Page(html)

    def _tested(self, by_size: np.ndarray) -> dict[str, Any]:
        graph, tests, split = self._graph, self._fit.tests, self._fit.split
        if (name := headline(tests)) is None:
            return {"tested": None}
        shown = {situation: tests[situation] for situation in SITUATIONS if situation in tests}
        test, labels = tests[name], graph.labels
        answers, learnt = quick_baseline(graph, split, self._fit.features)
        return {
            "linear": assess_baseline(answers, labels, split),
            "linear_sample": learnt if learnt < len(split.rows(Role.TRAIN)) else None,
            "tested": test.scores,
            "tested_title": SITUATIONS[name],
            "confusion": accuracy.decision_counts(test)
            if labels.multi
            else accuracy.confusion(test, labels.classes, by_size),
            "calibration": accuracy.calibration_chart(shown),
            "degrees": accuracy.degree_chart(shown, graph.adjacency) if graph.edge_count else None,
            "years": accuracy.year_chart(shown, graph.times),
        }

    def _content(self, by_size: np.ndarray, listed: list[int]) -> dict[str, Any]:
        """The map shows held-out nodes if there are enough, as training nodes lie flatteringly far apart."""
        model, labels = self._fit.model, self._graph.labels
        held_out = np.intersect1d(self._fit.split.rows(Role.TEST, Role.NEW), self._labelled)
        unlearnt = len(held_out) >= _ENOUGH_HELD_OUT and not model.card["learnt_held_out"]
        mapped, mapped_columns = self._documents(held_out if unlearnt else self._labelled, _MOST_MAPPED)
        rows, columns = self._documents(self._labelled, _MOST_SAMPLED)
        return {
            "map": embedding_map(model, mapped_columns, labels.take(mapped), by_size),
            "mapped": len(mapped),
            "mapped_unlearnt": unlearnt,
            "terms": top_terms(model, columns, labels.take(rows), listed),
        }

    def _documents(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, tuple[Column, ...]]:
        """An even sample of these nodes, and its columns."""
        chunks, columns = zip(*self._fit.source.chunks(spread_sample(rows, most)), strict=True)
        return np.concatenate(chunks), stack_columns(columns)
