"""`train`: fit, compare with the version before, and publish the next one."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nsl_nodenet import storage
from nsl_nodenet.api.nodenet import NodeNet
from nsl_nodenet.api.retraining import Retraining, compare_versions
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.features.text_model import suggestion
from nsl_nodenet.graph import Role
from nsl_nodenet.progress import log
from nsl_nodenet.readers.files import as_paths
from nsl_nodenet.serving.card import finished_versions
from nsl_nodenet.serving.commands import serving_commands
from nsl_nodenet.serving.layout import REPORT_FILE
from nsl_nodenet.serving.loading import load
from nsl_nodenet.serving.model import Model

CHECKPOINT_FILE = ".checkpoint-{seed}.npz"
_SAMPLED_ROWS = 1000


@dataclass(frozen=True, repr=False)
class Training:
    """What `train` did.

    Attributes:
        version: The folder that it wrote. None if the model was withheld, or this worker is not the chief.
        retraining: How the model compares with the version before, if there was one.
        withheld: Whether `if_better` kept the model from being published.
    """

    model: NodeNet
    version: str | None = None
    retraining: Retraining | None = None
    withheld: bool = False

    def to_json(self) -> dict[str, Any]:
        report = self.version and storage.join(self.version, REPORT_FILE)
        retraining = self.retraining and self.retraining.to_json()
        return {"model": self.version, "report": report, "retraining": retraining} | self.model.card_

    def __repr__(self) -> str:
        lines = [repr(self.model), "", f"Trained in {self.model.fit_seconds_:.1f} s."]
        if self.retraining:
            lines.append(str(self.retraining))
        if self.withheld:
            lines.append("Not published: the earlier version stays in use.")
        elif self.retraining and self.retraining.worse:
            lines.append(f"Published all the same. {option('if_better', True)} would have withheld it.")
        if self.version:
            lines += [
                f"Model: {self.version}",
                f"Report: {storage.join(self.version, REPORT_FILE)}",
                f"Use it: {shlex.join(['nsl-nodenet', 'predict', self.version, 'NEW_DOCUMENTS'])}",
                f"Try it: {shlex.join(['nsl-nodenet', 'serve', storage.folder_of(self.version)])}",
                f"Serve it with TF Serving:\n{serving_commands(self.version)}",
            ]
        return "\n".join(lines)


def train(
    source: Any,
    edges: Any = None,
    *,
    out: storage.Location | None = None,
    if_better: bool = False,
    tensorboard: storage.Location | None = None,
    **keywords: Any,
) -> Training:
    """Does what the command `train` does. An interrupted call resumes from a checkpoint in `out`.

        train("papers.csv", label="topic", out="saved_models/topics", if_better=True)

    Args:
        out: Gets the next numbered version. The default is saved_models/ and the source's name.
        if_better: Withholds a model that is clearly worse than the latest version in `out`.
        tensorboard: A folder for the loss curves.
        keywords: Those of `NodeNet` and of its `fit`.
    """
    out = os.fspath(out or Path("saved_models", _model_name(source)))
    for folder in filter(None, (out, tensorboard)):
        storage.check_not_an_input(folder, source, edges)
        storage.check_destination(folder)
    model = NodeNet()
    # `links` may name a column, so it goes to `fit`, which takes False as well.
    parameters = model.get_params().keys() - {"links"}
    model.set_params(**{name: keywords.pop(name) for name in parameters & keywords.keys()})
    model.checkpoint = model.checkpoint or storage.join(out, CHECKPOINT_FILE.format(seed=model.seed))
    earlier = _latest_version(out, required=if_better)

    model.fit(source, edges=edges, rival=earlier if if_better else None, **keywords)
    if not model.is_chief:
        return Training(model)
    if model.model_.encoder.text_model is None and model.continue_from is None:
        _suggest_text_model(model)
    if tensorboard:
        model.write_tensorboard(tensorboard)
    retraining = None if earlier is None else compare_versions(model.fit_, earlier)
    if retraining:
        model.card_["retraining"] = retraining.to_json()
        if if_better and retraining.worse:
            model.discard_checkpoint()
            return Training(model, None, retraining, withheld=True)
    return Training(model, model.export(out), retraining)


def _latest_version(out: str, required: bool) -> Model | None:
    """A version that cannot be read stops training only if the comparison was asked for."""
    if not finished_versions(storage.list_names(out)):
        return None
    try:
        return load(out)
    except InputError as error:
        if required:
            raise InputError(
                f"{option('if_better', True)} cannot compare with the latest version. {error}"
            ) from error
        log.warning(f"Not compared with the latest version. {error}")
        return None


def _suggest_text_model(model: NodeNet) -> None:
    taught = model.split_.rows(Role.TRAIN, Role.VALIDATION)
    if advice := suggestion(model.fit_.source.sample(taught, _SAMPLED_ROWS), len(taught)):
        log.info(advice)


def _model_name(source: Any) -> str:
    paths = as_paths(source)
    stem = Path(paths[0]).absolute().resolve().name.partition(".")[0] if paths else ""
    return re.sub(r"[^\w-]+", "_", stem).strip("_") or "model"
