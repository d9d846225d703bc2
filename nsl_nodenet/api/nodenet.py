"""The estimator: fit a graph, then predict, evaluate and export."""

import html
import os
import time
from dataclasses import asdict, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nsl_nodenet.api import lineage, results
from nsl_nodenet.api.report.curves import exported_curves, loss_charts
from nsl_nodenet.api.report.page import report
from nsl_nodenet.api.report.plots import Plot
from nsl_nodenet.api.report.tensorboard import write_logs
from nsl_nodenet.api.sources import open_corpus
from nsl_nodenet.errors import InputError
from nsl_nodenet.export.version_folder import export
from nsl_nodenet.graph import SplitOptions, make_split
from nsl_nodenet.metrics import Scores
from nsl_nodenet.progress import log
from nsl_nodenet.serving.classifier import Classifier
from nsl_nodenet.serving.layout import REPORT_FILE
from nsl_nodenet.serving.loading import load
from nsl_nodenet.serving.page import Page
from nsl_nodenet.training.checkpoints import Checkpoints
from nsl_nodenet.training.distribution import default_strategy, is_chief, reporting_lost_workers
from nsl_nodenet.training.fingerprint import fingerprint
from nsl_nodenet.training.loop import Runtime
from nsl_nodenet.training.networks import Start
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.recipes import fit_recipe
from nsl_nodenet.training.settings import Settings

_SPLIT_DEFAULTS = SplitOptions()


class NodeNet:
    """A classifier that learns from a graph and predicts without one.

        model = NodeNet().fit("papers.csv", "citations.csv", label="topic")
        model.predict(["Title and abstract of a new paper"])
        model.export("saved_models/topics")

    Args:
        recipe, settings: The fields of `Settings`.
        split, test_size, validation_size, labelled, seed: Those of `SplitOptions`.
        base_model: Replaces the MLP: a Sequential or functional Keras model from dense features to
            logits, or a function of (input_width, class_count) that builds one. A copy is trained.
        continue_from: An exported model to start from. Its vocabulary and scaling are kept.
        checkpoint: A file in which a long fit keeps its progress, and from which it resumes.
        strategy: A tf.distribute strategy. By default TF_CONFIG's cluster, or all local GPUs.

    Attributes:
        classifier_: The trained model in memory.
        scores_: `Scores` under "in_graph" and "new", or None where the split holds out no such nodes.
        split_: Each node's `Role`.
        history_: The loss curves, a row per run, term and step.
        curves_: Those of the exported network alone, with its runs laid end to end.
        card_: The data, settings and results, as the export stores them.
    """

    def __init__(
        self,
        recipe: str = "auto",
        *,
        split: str | None = None,
        test_size: float = _SPLIT_DEFAULTS.test_size,
        validation_size: float = _SPLIT_DEFAULTS.validation_size,
        labelled: float | None = None,
        seed: int = _SPLIT_DEFAULTS.seed,
        base_model: Any = None,
        continue_from: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        strategy: Any = None,
        **settings: Any,
    ) -> None:
        known = [each.name for each in fields(Settings)]
        if unknown := sorted(set(settings) - set(known)):
            raise InputError(f"Unknown setting {unknown[0]!r}. Choose from {', '.join(known)}.")
        self.settings = Settings(recipe, **settings)
        self.split_options = SplitOptions(split, test_size, validation_size, labelled, seed)
        shaping = [name for name in ("hidden", "batch_norm", "scaling") if settings.get(name) is not None]
        if continue_from is not None and (shaping or base_model is not None):
            name = shaping[0].replace("_", "-") if shaping else "base_model"
            raise InputError(f"--continue-from keeps the model's layers and scaling. Leave out {name}.")
        self.base_model = base_model
        self.continue_from = continue_from
        self.checkpoint = checkpoint
        self.strategy = strategy or default_strategy()

    def fit(self, source: Any, edges: Any = None, *, stream: bool | None = None, **reading: Any) -> Self:
        """Trains on a Graph, or on anything that `read_graph` reads, and scores the held-out nodes.

        Args:
            stream: Whether a packed folder stays on disk. By default it does if it is too large.
        """
        exported = None if self.continue_from is None else load(self.continue_from)
        corpus = open_corpus(source, edges, stream, self.split_options, exported, **reading)
        began = time.perf_counter()
        split = make_split(corpus.graph, self.split_options)
        if exported is not None:
            split = lineage.keep_earlier_roles(split, corpus.graph, self.split_options, exported.path)
        log.info(f"Split: {results.describe_split(split)}")
        problem, start = Problem(corpus, split), Start(self.base_model, exported)
        with reporting_lost_workers(self.strategy):
            runtime = Runtime(self.split_options.seed, self.strategy, self._checkpoints(problem, start))
            fitted = fit_recipe(problem, self.settings, start, runtime)
        self.fit_seconds_ = time.perf_counter() - began

        classifier = fitted.classifier(problem)
        self.graph_, self.split_, self._runtime, self._corpus = corpus.graph, split, runtime, corpus
        self._sample = corpus.sample(problem.visible, 1)
        self.tests_ = results.score_held_out(
            problem, split, results.held_out_probabilities(problem, split, classifier.probabilities)
        )
        self.scores_ = results.scores_of(self.tests_)
        self.card_ = self._card(fitted.chosen)
        self._classifier = replace(classifier, card=self.card_)
        return self

    @property
    def classifier_(self) -> Classifier:
        if not hasattr(self, "_classifier"):
            raise InputError("This NodeNet has not been trained. Call fit first.")
        return self._classifier

    @property
    def classes_(self) -> tuple[str, ...]:
        return self.classifier_.classes

    @property
    def history_(self) -> pd.DataFrame:
        points = [
            (run.name, run.number, term, step, loss)
            for run in self._runtime.runs
            for term, curve in run.curves.items()
            for step, loss in curve
        ]
        return pd.DataFrame(points, columns=["run", "number", "term", "step", "loss"])

    @property
    def curves_(self) -> pd.DataFrame:
        alpha = self.classifier_.card["settings"]["alpha"]
        return exported_curves(self.history_, alpha[0])

    @property
    def is_chief(self) -> bool:
        """Whether this is the one worker of a cluster that should export."""
        return is_chief(self.strategy)

    def predict(self, source: Any, **options: Any) -> np.ndarray:
        """Each document's class name or, with several labels per node, its list of names."""
        return self.classifier_.predict(source, **options)

    def predict_proba(self, source: Any, **reading: Any) -> np.ndarray:
        """[documents, classes], in the order of `classes_`."""
        return self.classifier_.predict_proba(source, **reading)

    def embed(self, source: Any, **reading: Any) -> np.ndarray:
        """[documents, units]: the latent layer."""
        return self.classifier_.embed(source, **reading)

    def explain(self, source: Any, **reading: Any) -> pd.DataFrame:
        """The words or columns behind each prediction."""
        return self.classifier_.explain(source, **reading)

    def evaluate(self, source: Any, **reading: Any) -> Scores:
        """Scores other labelled documents. Those held out by `fit` are in `scores_`."""
        return self.classifier_.evaluate(source, **reading)

    def report(self) -> Page:
        """One HTML page on how the model does and why. A notebook displays it, and `.save(path)` keeps it."""
        return report(self.classifier_, self._corpus, self.tests_, self.curves_)

    def write_tensorboard(self, folder: str | os.PathLike[str]) -> None:
        """Writes `history_` as event files, for `tensorboard --logdir folder`."""
        write_logs(self.history_, folder)

    def export(self, folder: str | os.PathLike[str]) -> str:
        """Writes the next numbered SavedModel and its report under `folder`, and returns their path."""
        files = {REPORT_FILE: self.report().html.encode(errors="replace")}
        files |= lineage.roles_file(self.graph_, self.split_)
        version = export(self.classifier_, folder, self._sample, files)
        self._runtime.checkpoints.discard()
        return version

    def __repr__(self) -> str:
        if not hasattr(self, "_classifier"):
            return f"NodeNet({self.settings.recipe!r}), not yet trained"
        return results.summary(self.tests_, self.card_)

    def _repr_html_(self) -> str | None:
        if not hasattr(self, "_classifier"):
            return None
        summary = f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'
        return summary + Plot(loss_charts(self.curves_))._repr_html_()

    def _checkpoints(self, problem: Problem, start: Start) -> Checkpoints:
        if self.checkpoint is None:
            return Checkpoints()
        replicas = self.strategy.num_replicas_in_sync
        digests = fingerprint(problem, self.settings, start, self.split_options.seed, replicas)
        checkpoints = Checkpoints(os.fspath(self.checkpoint), digests, writes=self.is_chief)
        if checkpoints.runs:
            log.info(f"Resuming from {self.checkpoint}")
        return checkpoints

    def _card(self, chosen: dict[str, Any]) -> dict[str, Any]:
        graph = self.graph_
        return {
            "data": {
                "name": graph.name,
                "nodes": graph.node_count,
                "edges": graph.edge_count,
                "directed": graph.directed,
                "multi_label": graph.labels.multi,
                "edge_rows": asdict(graph.edge_counts),
                "split": {"method": self.split_.method} | self.split_.counts,
            },
            "settings": asdict(self.settings.resolved()) | chosen | {"seed": self.split_options.seed},
            "fit_seconds": self.fit_seconds_,
            "accuracy": {name: scores and scores.accuracy for name, scores in self.scores_.items()},
            "scores": {name: scores and scores.to_json() for name, scores in self.scores_.items()},
        }
