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
from nsl_nodenet.api.held_out import MLP_ALONE, HeldOut, headline, predict_as_new, scored
from nsl_nodenet.metrics import Difference, paired_difference, unpaired_difference
from nsl_nodenet.serving.model import Model

# One guessing model in a thousand agrees with the labels by this many standard errors.
_GUESSING = 3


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
    lines, worse, paired = [f"Against {path}:"], False, None
    if both := _answers_of_both(fit, earlier, situation, unlearnt):
        ours, theirs = both
        paired = paired_difference(ours, theirs.decided, theirs.truth, earlier.multi)
        lines.append(f"On documents that neither has learnt: {paired}.")
        # One period's mix of classes is a single draw, and it favours whichever model happens to share it.
        luck = _chance_score(theirs.decided, theirs.truth) - _chance_score(ours, theirs.truth)
        worse = paired.high + (max(luck, 0) if fit.split.method == "time" else 0) < 0
        if paired.high < 0 and not worse:
            lines.append(
                f"The newest documents' mix of classes explains {100 * luck:.1f} of them: not clearly worse."
            )
        if not unlearnt.all():
            lines.append("It has learnt some that this model was scored without, which works in its favour.")
    elif unlearnt.any():
        lines.append("It reads other columns or labels, so the two cannot be scored on the same documents.")
    else:
        lines.append("It has learnt every held-out document, so the two cannot be scored on the same ones.")

    # Scores on different documents are comparable if these are mostly the old ones, split the same way.
    methods = {card.get("data", {}).get("split", {}).get("method") for card in (earlier.card, fit.model.card)}
    alike = len(methods) == 1 and (paired is None or unlearnt.mean() < 0.5)
    guessing, recorded = fit.model.card["beyond_chance"] < _GUESSING, None
    # A paired lead does not excuse a guessing model: on noise, naming the largest class beats real skill.
    consulted = guessing or (alike and not (paired is not None and paired.low > 0))
    if consulted and (recorded := _recorded_difference(fit, earlier)):
        lines.append(f"Going by each one's own held-out score: {recorded}.")
        worse |= recorded.high < 0
    if guessing and earlier.card.get("beyond_chance", 0) >= 2 * _GUESSING:
        lines.append("This model's answers cannot be told from guesses, and that one's could: worse.")
        worse = True
    return Retraining(path, worse, paired, recorded, "\n  ".join(lines))


def _answers_of_both(
    fit: Fit, earlier: Model, situation: str, unlearnt: np.ndarray
) -> tuple[np.ndarray, HeldOut] | None:
    """The fresh model's decisions for those documents, and the earlier one's answers, if it can read them."""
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
    theirs = answers.get(situation, answers["new"])
    return test.decided[unlearnt], scored(theirs, earlier.classes, earlier.decisions, labels, fit.split)


def _chance_score(decided: np.ndarray, truth: np.ndarray) -> float:
    """The accuracy, or micro-F1, of the same answers dealt out at random."""
    return float(2 * decided.mean(axis=0) @ truth.sum(axis=0) / (decided.sum() + truth.sum()))


def _recorded_difference(fit: Fit, earlier: Model) -> Difference | None:
    """Between both models' own held-out scores, in a situation that both measured."""
    stored = earlier.card.get("scores", {})
    if (name := headline({name: stored.get(name) for name in fit.tests})) is None:
        return None
    ours, theirs = fit.tests[name].scores, stored[name]
    # Format 1 has an interval for the accuracy only.
    shifted = np.add(theirs["interval"], theirs["micro_f1"] - theirs["accuracy"])
    interval = tuple(theirs.get("micro_f1_interval", shifted))
    return unpaired_difference(ours, replace(ours, micro_f1=theirs["micro_f1"], micro_f1_interval=interval))
