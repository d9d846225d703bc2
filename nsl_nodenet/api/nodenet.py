"""The estimator: fit a graph, then predict, evaluate and export."""

import html
import os
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from nsl_nodenet.api import estimator_inputs, fitting, history, lineage
from nsl_nodenet.api.report.page import Report
from nsl_nodenet.api.report.plots import Plot, loss_charts
from nsl_nodenet.api.sources import open_source
from nsl_nodenet.api.summary import summary
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Split, SplitOptions
from nsl_nodenet.metrics import Scores
from nsl_nodenet.serving.loading import load
from nsl_nodenet.serving.model import Model
from nsl_nodenet.serving.page import Page
from nsl_nodenet.training.settings import Settings


class NotTrainedError(InputError, NotFittedError):
    """Both this package's callers and scikit-learn's can catch it."""


@dataclass(eq=False, repr=False)
class NodeNet(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that learns from a graph and predicts without one.

        model = NodeNet().fit("papers.csv", "citations.csv", label="topic")
        model.predict("new_papers.csv")
        model.export("saved_models/topics")

    The arguments from `recipe` to `text_model` are the fields of `Settings`, where None leaves one to the
    recipe. Those from `split` to `seed` are the fields of `SplitOptions`. `fit` checks them.

    Args:
        base_model: Replaces the MLP: a Sequential or functional Keras model from dense features to
            logits, or a function of (input_width, class_count) that builds one. A copy is trained.
        continue_from: An exported model to start from. Its vocabulary and scaling are kept.
        checkpoint: A file in which a long fit keeps its progress, and from which it resumes.
        strategy: A tf.distribute strategy. By default TF_CONFIG's cluster, or all local GPUs.
    """

    recipe: str = Settings.recipe
    _: KW_ONLY
    hidden: Any = None
    dropout: float | None = None
    batch_norm: bool | None = None
    alpha: Any = None
    distance: str | None = None
    layer: str = Settings.layer
    scaling: str | None = None
    class_weight: str = Settings.class_weight
    steps: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    refit: bool = Settings.refit
    tune: float = Settings.tune
    links: bool = Settings.links
    text_model: str | None = None
    split: str | None = None
    test_size: float = SplitOptions.test_size
    validation_size: float = SplitOptions.validation_size
    labelled: float | None = None
    seed: int = SplitOptions.seed
    base_model: Any = None
    continue_from: str | os.PathLike[str] | None = None
    checkpoint: str | os.PathLike[str] | None = None
    strategy: Any = None

    def fit(
        self,
        source: Any,
        y: Any = None,
        edges: Any = None,
        *,
        stream: bool | None = None,
        rival: Model | None = None,
        **reading: Any,
    ) -> Self:
        """Trains on anything that `read_graph` reads, and scores the held-out nodes.

        Args:
            y: A label for each row; -1 and None are unlabelled. Edges may stand in its place.
            stream: Whether a packed folder stays on disk. By default it does if it is too large.
            rival: A loaded model that this one will be compared with. What it has learnt is not held out.
            reading: The keywords of `read_graph`.
        """
        for learnt in ("_fit", "_report", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(learnt, None)
        settings = self._settings(links=reading.get("links") is not False)
        options = SplitOptions(self.split, self.test_size, self.validation_size, self.labelled, self.seed)
        continued = None if self.continue_from is None else load(self.continue_from)
        self._given_y = y is not None and (edges is not None or estimator_inputs.is_target(y))
        self._given_indicator = self._given_y and estimator_inputs.is_indicator(y)
        if self._given_y:
            if reading.get("label") is not None:
                raise InputError(
                    "The labels were given twice: as the second argument, and as label. Leave one out."
                )
            source = estimator_inputs.checked_documents(self, source, fitting=True)
            reading["label"] = estimator_inputs.checked_target(y)
        elif y is not None:
            edges = y

        opened = open_source(source, edges, stream, options, continued, **reading)
        split = lineage.deal(opened, options, continued, rival)
        training = {"base_model": self.base_model, "checkpoint": self.checkpoint, "strategy": self.strategy}
        self._fit, self._discard = fitting.fit(opened, split, settings, options.seed, continued, **training)
        return self

    def _settings(self, links: bool) -> Settings:
        if isinstance(self.links, str):
            raise InputError(f"links is True or False here. Name the column in fit(links={self.links!r}).")
        settings = Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)})
        fixed = ("hidden", "batch_norm", "scaling", "text_model", "base_model")
        if self.continue_from is not None and (given := [n for n in fixed if getattr(self, n) is not None]):
            raise InputError(
                f"{option('continue_from')} keeps the model's layers and features. "
                f"Leave out {option(given[0])}."
            )
        return replace(settings, links=settings.links and links)

    @property
    def fit_(self) -> fitting.Fit:
        if not self.__sklearn_is_fitted__():
            raise NotTrainedError("This NodeNet has not been trained. Call fit first.")
        return self._fit

    @property
    def model_(self) -> Model:
        """The trained model, as `load` would give it after an export."""
        return self.fit_.model

    @property
    def classes_(self) -> np.ndarray:
        """In the type that the labels came in."""
        return self.model_.schema.typed(self.model_.classes)

    @property
    def scores_(self) -> dict[str, Scores | None]:
        """Under "in_graph", "new_linked", "new" and "in_graph_mlp"; None where nothing was measured."""
        return self.fit_.scores

    @property
    def card_(self) -> dict[str, Any]:
        """The data, settings and results, as the export stores them."""
        return self.model_.card

    @property
    def graph_(self) -> Graph:
        return self.fit_.source.graph

    @property
    def split_(self) -> Split:
        return self.fit_.split

    @property
    def fit_seconds_(self) -> float:
        return float(self.card_["fit_seconds"])

    @property
    def history_(self) -> pd.DataFrame:
        """The losses, a row per run, term and step."""
        return self.fit_.history

    @property
    def curves_(self) -> pd.DataFrame:
        """Those of the exported network alone, with its runs laid end to end."""
        return history.exported_curves(self.history_)

    @property
    def is_chief(self) -> bool:
        """Whether this is the one worker of a cluster that should export."""
        from nsl_nodenet.training.distribution import default_strategy, is_chief

        return is_chief(self.strategy or default_strategy())

    def predict(self, source: Any, **options: Any) -> np.ndarray:
        """Each document's label or list of labels; a 0/1 matrix if `y` was one."""
        labels = self.model_.predict(self._documents(source), **options)
        if not self._given_indicator:
            return labels
        given = (each if self.model_.multi else [each] for each in labels)
        return np.array([np.isin(self.classes_, each or []) for each in given], int)

    def predict_proba(self, source: Any, **reading: Any) -> np.ndarray:
        """[documents, classes], in the order of `classes_`."""
        return self.model_.predict_proba(self._documents(source), **reading)

    def embed(self, source: Any, **reading: Any) -> np.ndarray:
        """[documents, units]: the latent layer."""
        return self.model_.embed(self._documents(source), **reading)

    def explain(self, source: Any, **reading: Any) -> pd.DataFrame:
        """The words, columns and references behind each prediction."""
        return self.model_.explain(self._documents(source), **reading)

    def evaluate(self, source: Any, **reading: Any) -> Scores:
        """Scores the labelled documents that the model has not learnt."""
        return self.model_.evaluate(source, **reading)

    def score(self, source: Any, y: Any = None, sample_weight: Any = None, **reading: Any) -> float:
        """The accuracy against `y`, or without it that of `evaluate` on the source's own labels."""
        if y is None:
            return self.evaluate(source, **reading).accuracy
        return estimator_inputs.accuracy(self.predict(source, **reading), y, sample_weight)

    def report(self) -> Page:
        """One HTML page on how the model does and why. A notebook displays it, and `.save(path)` keeps it."""
        return self._report.page

    def doubtful_labels(self) -> pd.DataFrame:
        """The labels that look wrong, the most doubtful first."""
        return self._report.doubts.to_pandas()

    def write_tensorboard(self, folder: str | os.PathLike[str]) -> None:
        """Writes `history_` as event files, for `tensorboard --logdir folder`."""
        history.write_tensorboard(self.history_, folder)

    def export(self, folder: str | os.PathLike[str]) -> str:
        """Writes the next numbered SavedModel and its report under `folder`, and returns their path."""
        from nsl_nodenet.export.version_folder import export

        version = export(self.model_, folder, self._report.files())
        self.discard_checkpoint()
        return version

    def discard_checkpoint(self) -> None:
        """`export` does this. Call it to give up a fit without exporting it."""
        if discard := self.__dict__.pop("_discard", None):
            discard()

    @cached_property
    def _report(self) -> Report:
        return Report(self.fit_)

    def _documents(self, source: Any) -> Any:
        return estimator_inputs.checked_documents(self, source, fitting=False) if self._given_y else source

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.classifier_tags.multi_label = True
        tags.target_tags.required = False  # a source may hold its own labels
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_discard"}

    def __repr__(self) -> str:
        return summary(self.scores_, self.card_) if self.__sklearn_is_fitted__() else super().__repr__()

    def _repr_html_(self) -> str:
        text = f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'
        return text + (Plot(loss_charts(self.curves_))._repr_html_() if self.__sklearn_is_fitted__() else "")

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """scikit-learn's own would show the parameters in place of the results."""
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
