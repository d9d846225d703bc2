"""What a fit measured, in plain words. `train` prints them, and the report opens with them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nsl_nodenet.api.held_out import MLP_ALONE, SITUATIONS, headline
from nsl_nodenet.errors import option
from nsl_nodenet.metrics import Scores

BySituation = Mapping[str, Scores | None]

# An interval wider than this makes a single figure misleading.
_WIDEST_INTERVAL = 0.2
_USEFUL_ROC_AUC = 0.7
_MOST_CLASSES = 40


def figure(value: float, multi: bool) -> str:
    """An accuracy or, with `multi`, a micro-F1."""
    return f"{value:.3f}" if multi else f"{value:.1%}"


def warning(scores: BySituation) -> str | None:
    """Says so if the model is no better than a fixed answer."""
    if (shown := scores.get(headline(scores) or "")) is None or shown.beats_majority:
        return None
    fixed = "the commonest labels" if shown.multi else "the largest class"
    own, majority = (figure(value, shown.multi) for value in (shown.micro_f1, shown.majority))
    ahead = shown.micro_f1 > shown.majority
    verb, chance = ("may be", ", a gap that chance could explain") if ahead else ("is", "")
    sentence = (
        f"This model {verb} no better than naming {fixed}: it scores {own} against {majority} "
        f"on {shown.count:,} held-out documents{chance}."
    )
    if (shown.roc_auc or 0) >= _USEFUL_ROC_AUC:
        return f"{sentence} Its probabilities do rank the documents, with ROC AUC {shown.roc_auc:.2f}."
    return sentence


def what_to_expect(scores: BySituation, card: Mapping[str, Any]) -> list[str]:
    """One sentence, and then any on how its figures came about."""
    method = card["data"]["split"]["method"]
    if (new := scores["new"]) is None:
        if scores["in_graph"] is None:
            return ["No labels were held out, so accuracy was not measured."]
        remedy = "more labels" if method == "random" else option("split", "random")
        return [
            "This holds for documents that were in the training graph. On new documents expect less; "
            f"{remedy} would measure that too."
        ]
    expected = _roughly(new)
    if (linked := scores["new_linked"]) is not None:
        expected = f"{_roughly(linked)} if they come with their links, and {expected} from content alone"
    measure = "a micro-F1 of " if new.multi else ""
    sentences = [f"In production, on documents the model has never seen, expect {measure}{expected}."]
    if any(each and _is_vague(each) for each in (new, linked)):
        sentences.append("Too few were held out to tell more closely.")
    if method == "time":
        sentences.append(
            "The split was by time: these were the newest documents, with links to older ones only."
        )
    if later := card["data"]["new_of_later_classes"]:
        sentences.append(f"Those of classes that no older document has ({later:,}) are not counted.")
    if card["learnt_held_out"]:
        sentences.append("After scoring, the model also learnt the held-out documents.")
    return sentences


def summary(scores: BySituation, card: Mapping[str, Any]) -> str:
    """The score in each situation, which to expect, and the classes one by one."""
    measure = "scores" if card["data"]["multi_label"] else "accuracy"
    titles = {
        "in_graph": f"In-graph {measure}:",
        "new_linked": f"New-node {measure}, with links:",
        "new": f"New-node {measure}, content alone:",
    }
    lines = [*filter(None, [warning(scores)])]
    lines += [f"{title:<33} {scores[name]}" for name, title in titles.items() if scores[name]]
    in_graph, alone = scores["in_graph"], scores[MLP_ALONE]
    if in_graph and alone and alone != in_graph:
        lines.append(
            "The in-graph figure is the graph's answer for its own documents. "
            f"The MLP alone scores {figure(alone.micro_f1, alone.multi)} on them."
        )
    lines += what_to_expect(scores, card)
    if (name := headline(scores)) is None or (shown := scores[name]) is None:
        return "\n".join(lines)
    if _neglects_small_classes(shown):
        lines.append(f"The classes are unbalanced: their mean recall is {shown.balanced_accuracy:.1%}.")
        if card["settings"]["class_weight"] == "none":
            lines[-1] += f" {option('class_weight', 'balanced')} favours the small ones."
    shown = replace(shown, per_class=tuple(row for row in shown.per_class if row.support))
    if len(shown.per_class) > _MOST_CLASSES:
        return "\n".join([*lines, f"The model card has the scores of all {len(shown.per_class):,} classes."])
    return "\n".join([*lines, "", f"By class ({SITUATIONS[name]}):", shown.class_table()])


def _is_vague(scores: Scores) -> bool:
    low, high = scores.micro_f1_interval
    return high - low > _WIDEST_INTERVAL


def _roughly(scores: Scores) -> str:
    form = "{:.2f}".format if scores.multi else "{:.0%}".format
    if _is_vague(scores):
        return "anything from " + " to ".join(map(form, scores.micro_f1_interval))
    return f"about {form(scores.micro_f1)}"


def _neglects_small_classes(scores: Scores) -> bool:
    sizes = [row.support for row in scores.per_class if row.support]
    unbalanced = not scores.multi and max(sizes) > 3 * min(sizes)
    return unbalanced and scores.accuracy - scores.balanced_accuracy > 0.1
