"""Whether a fresh model is clearly worse than the version that it would replace.

The fair test is paired, on held-out documents that neither has learnt. It is not always enough: the earlier
version may have learnt every document, and if the new labels are noise, both models miss them equally often.
In those cases each model's own held-out score decides.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nsl_nodenet.api import lineage
from nsl_nodenet.api.fitting import Fit
from nsl_nodenet.api.held_out import MLP_ALONE, HeldOut, headline, predict_as_new, score_held_out
from nsl_nodenet.metrics import Z_95, Difference, Scores, paired_difference, unpaired_difference
from nsl_nodenet.serving.model import Model

# One guessing model in a thousand agrees with the labels by this many standard errors.
_BEYOND_CHANCE = 3


@dataclass(frozen=True)
class Retraining:
    """A fresh model against the earlier version.

    Attributes:
        earlier: That version's folder.
        paired: The fresh model's lead on documents that neither has learnt, if there are any.
        recorded: Its lead over the held-out score in the earlier card, where that was consulted.
        text: The same in sentences.
    """

    earlier: str
    worse: bool
    paired: Difference | None
    recorded: Difference | None
    text: str

    def to_json(self) -> dict[str, Any]:
        differences = {"paired": self.paired, "recorded": self.recorded}
        stored = {name: each and each.to_json() for name, each in differences.items()}
        return {"earlier": self.earlier, "worse": self.worse} | stored

    def __str__(self) -> str:
        return self.text


def compare_versions(fit: Fit, earlier: Model) -> Retraining:
    path = str(earlier.path)
    if (situation := headline(fit.tests)) is None:
        return Retraining(path, False, None, None, f"Not compared with {path}, as nothing was held out.")
    test = fit.tests[situation]
    unlearnt = ~lineage.learnt_by(earlier, fit.source)[test.rows]
    paired = _paired(fit, earlier, situation, unlearnt)
    lines, worse = [f"Against {path}:"], False
    if paired is not None:
        worse = paired.high < 0
        lines.append(f"On documents that neither has learnt: {paired}.")
        if not unlearnt.all():
            lines.append("It has learnt some that this model was scored without, which works in its favour.")
    elif unlearnt.any():
        lines.append("It reads other columns or labels, so the two cannot be scored on the same documents.")
    else:
        lines.append("It has learnt every held-out document, so the two cannot be scored on the same ones.")

    # Scores on different documents are comparable if these are mostly the old ones, split the same way.
    methods = {card.get("data", {}).get("split", {}).get("method") for card in (earlier.card, fit.model.card)}
    alike = len(methods) == 1 and (paired is None or unlearnt.mean() < 0.5)
    guessing, recorded = _may_be_guessing(test), None
    # A paired lead does not excuse a guessing model: on noise, naming the largest class beats real skill.
    if guessing or (alike and not (paired is not None and paired.low > 0)):
        if (pair := _recorded_scores(fit, earlier)) is not None:
            recorded = unpaired_difference(*pair)
            lines.append(f"Going by each one's own held-out score: {recorded}.")
            worse |= recorded.high < 0
            if not worse and (worse := _ranks_worse(*pair)):
                lines.append(f"ROC AUC fell from {pair[1].roc_auc:.3f} to {pair[0].roc_auc:.3f}: worse.")
        elif guessing and not test.scores.beats_majority:
            worse = True
            lines.append("It has no score on record, and this model has learnt nothing measurable: worse.")
    return Retraining(path, worse, paired, recorded, "\n  ".join(lines))


def _paired(fit: Fit, earlier: Model, situation: str, unlearnt: np.ndarray) -> Difference | None:
    labels = fit.source.graph.labels
    needed, given = (
        {(spec.name, spec.kind, spec.width) for spec in each.schema.columns} for each in (earlier, fit.source)
    )
    if not needed <= given or earlier.multi != labels.multi or not unlearnt.any():
        return None
    # The graph's answer needs the fresh model's graph, so in-graph nodes are compared by the networks alone.
    test = fit.tests[MLP_ALONE if situation == "in_graph" else situation]
    linked = situation != "in_graph"
    answers = predict_as_new(earlier, fit.source, fit.split, test.rows[unlearnt], linked=linked)
    theirs = score_held_out(
        answers.get(situation, answers["new"]), earlier.classes, earlier.decisions, labels, fit.split
    )
    return paired_difference(test.decided[unlearnt], theirs.decided, theirs.truth, labels.multi)


def _may_be_guessing(test: HeldOut) -> bool:
    """Whether the answers agree with the labels no more than if they were dealt out at random.

    The largest class is no yardstick: a sound model loses to it if one class fills the newest year.
    """
    agreement = np.vecdot(test.decided - test.decided.mean(axis=0), test.truth - test.truth.mean(axis=0))
    return bool(agreement.sum() <= _BEYOND_CHANCE * np.linalg.norm(agreement))


def _recorded_scores(fit: Fit, earlier: Model) -> tuple[Scores, Scores] | None:
    """Both models' held-out scores, in a situation that both measured."""
    stored = earlier.card.get("scores", {})
    if (name := headline({name: stored.get(name) for name in fit.tests})) is None:
        return None
    ours, theirs = fit.tests[name].scores, stored[name]
    # Format 1 has an interval for the accuracy only.
    shifted = np.add(theirs["interval"], theirs["micro_f1"] - theirs["accuracy"])
    interval = tuple(theirs.get("micro_f1_interval", shifted))
    return ours, replace(
        ours, micro_f1=theirs["micro_f1"], micro_f1_interval=interval, roc_auc=theirs["roc_auc"]
    )


def _ranks_worse(ours: Scores, theirs: Scores) -> bool:
    """With a rare class, a good model and a useless one have about the same accuracy."""
    if ours.roc_auc is None or theirs.roc_auc is None:
        return False
    # An upper bound on the variance of ROC AUC (van Dantzig's).
    rarest = min(row.support for row in ours.per_class)
    variance = sum(auc * (1 - auc) for auc in (ours.roc_auc, theirs.roc_auc)) / rarest
    return bool(theirs.roc_auc - ours.roc_auc > Z_95 * np.sqrt(variance))
