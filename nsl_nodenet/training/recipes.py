"""The recipes: what the exported network learns, and in which runs. See docs/method.md.

Each first selects, with the validation nodes kept out of all learning. Then it learns further labels:
the validation labels where the split allows it, and in the end perhaps the held-out ones.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nsl_nodenet.serving.link_network import LinkNetwork
from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.data import TrainingData
from nsl_nodenet.training.link_tables import Links, LinkTables, fit_link_network, node_runs, validated
from nsl_nodenet.training.student import Lessons, Student
from nsl_nodenet.training.teachers import Opinions
from nsl_nodenet.training.validation import to_logits

ALPHA = (0.1, 0.1, 0.1)
# The graph's part in a labelled node's target at first. It softens labels that nothing else supports.
_SOFTENING = 0.6
# Its own label's part in the answer that is stored for a labelled node. Above a half, the label always leads.
_OWN_LABEL = 0.6
# The share of every target that is spread over all classes.
_SMOOTHING = 0.04
# The lengths of the later runs, as shares of the first.
_SHARPENING, _TRIAL, _REFIT, _LAST_PASS = 0.3, 0.08, 0.45, 0.25
# How often a node that was learnt earlier is met in a later run, for each time that a fresh one is.
_REHEARSAL = 0.6


@dataclass(frozen=True, eq=False)
class Selection:
    """What the validation nodes decided, before any of them was learnt.

    Attributes:
        loss: The network's, on them.
        logits: Calibrated ones for those nodes, by situation.
        links: Reads a new document's links beside this network's logits.
        chosen: For the model card.
    """

    student: Student
    alpha: tuple[float, ...]
    temperature: float
    loss: float
    logits: dict[str, np.ndarray]
    links: LinkNetwork | None = None
    chosen: dict[str, Any] = field(default_factory=dict)


class GraphAnswer(NamedTuple):
    """The graph's probabilities for every node, float16, and the tables that they came from."""

    probabilities: np.ndarray
    tables: LinkTables


class PlainRecipe:
    """`paper`, `ngl` and `mlp`: the labels and the graph term, until the validation loss stops falling."""

    def __init__(self, name: str, data: TrainingData) -> None:
        self._name, self._data = name, data

    def select(self, student: Student, alpha: tuple[float, ...] | None) -> Selection:
        assert alpha is not None
        lessons = _labels_of(self._data, self._data.train)
        run = student.learn(self._name, lessons, alpha, student.plan.network, stops_early=True)
        logits = student.validation_logits()
        temperature = student.validation.cautious_temperature(logits)
        chosen = {"steps": run.best_step or student.plan.network.steps}
        return Selection(
            student, alpha, temperature, run.best_loss, {"new": logits / temperature}, None, chosen
        )

    def learn_more(
        self, name: str, selection: Selection, data: TrainingData, learnt: np.ndarray
    ) -> GraphAnswer | None:
        if (data.learnable & ~learnt).any():
            schedule = selection.student.plan.network.continued(max(10, selection.chosen["steps"] // 3))
            selection.student.learn(name, _labels_of(data, data.learnable), selection.alpha, schedule)
        return None


class TaughtRecipe:
    """`auto`: the network learns what the teachers and the links say about every node."""

    def __init__(self, data: TrainingData, opinions: Opinions, class_weights: np.ndarray | None) -> None:
        self._data, self._opinions, self._links = data, opinions, Links(data)
        self._network: LinkNetwork | None = None
        # Weighted classes are those of a world in which they are that much commoner.
        self._shift = 0 if class_weights is None else np.log(class_weights)
        tables = None
        if data.has_links:
            labels, examples = self._links.hidden_examples(opinions)
            checked = data.labelled(data.validation)
            logits = opinions.own(checked.rows, data.train)
            tables = self._links.tables(opinions, data.train, without=checked.rows)
            self._as_new = tables.examples(checked.rows, logits)
            del tables
            tables = self._links.tables(opinions, data.train)
            self._network = fit_link_network(labels, examples, checked, tables.examples(checked.rows, logits))
            parts = self._parts(tables, checked.rows)
            self._blend = checked.blend(parts, (0.7, 0.3)) if len(parts) > 1 else [1]
        self._answer = self._graphs_answer(tables)

    def select(self, student: Student, alpha: tuple[float, ...] | None) -> Selection:
        data, validation = self._data, student.validation
        lessons = self._lessons(data, data.train, _SOFTENING)
        student.learn("student", lessons, alpha or ALPHA, student.plan.network)
        if alpha is None:
            alpha = _alpha_for(student, lessons) if data.adjacency.nnz and len(validation.rows) else ALPHA
        del lessons
        softening = _SOFTENING * (1 - _sharpen(student, self._lessons(data, data.train, 0), alpha))

        logits = student.validation_logits()
        temperature = validation.cautious_temperature(logits)
        own, links = logits / np.float32(temperature), None
        found = {"new": own}
        if self._network is not None:
            examples = self._as_new._replace(logits=own)
            linked = examples.counts @ abs(self._network.weights["mix"]).sum(axis=0) > 0
            # Plain cross-entropy would undo any class weights.
            refits = data.may_refit and not np.any(self._shift)
            links = validated(self._network, validation.take(linked), examples.take(linked), refits)
            found["new_linked"] = np.where(linked[:, None], links(*examples), own)
            found["in_graph"] = self._answer[validation.rows].astype(np.float32) + self._shift
        chosen = {"teachers": self._opinions.blend, "softening": softening}
        return Selection(
            student, alpha, temperature, validation.calibrated_loss(logits), found, links, chosen
        )

    def learn_more(
        self, name: str, selection: Selection, data: TrainingData, learnt: np.ndarray
    ) -> GraphAnswer | None:
        """`learnt` marks the nodes whose labels earlier runs had."""
        student, is_last = selection.student, data is not self._data
        links = Links(data) if is_last else self._links
        tables = None if self._network is None else links.tables(self._opinions, data.learnable)
        self._answer = self._graphs_answer(tables)
        fresh = (data.learnable & ~learnt) | (data.present & ~self._data.present)
        chances = data.present * np.where(fresh | (not fresh.any()), 1, _REHEARSAL)
        lessons = replace(self._lessons(data, data.learnable, selection.chosen["softening"]), chances=chances)
        steps = (_LAST_PASS if is_last else _REFIT) * student.plan.network.steps
        student.learn(name, lessons, selection.alpha, student.plan.network.continued(steps))
        del lessons
        if tables is None:
            return None
        probabilities = np.empty_like(self._answer)
        for rows in node_runs(probabilities):
            said = to_probabilities(self._answer[rows].astype(np.float32) + self._shift, data.multi)
            probabilities[rows] = said + _OWN_LABEL * data.learnable[rows, None] * (data.truth[rows] - said)
        return GraphAnswer(probabilities, tables)

    def _graphs_answer(self, tables: LinkTables | None) -> np.ndarray:
        """Logits for every node, float16."""
        answer = np.empty(self._data.truth.shape, np.float16)
        for rows in node_runs(answer):
            if tables is None:
                answer[rows] = self._opinions.own(rows, self._data.train)
            else:
                answer[rows] = np.tensordot(self._blend, self._parts(tables, rows), 1)
        return answer

    def _parts(self, tables: LinkTables, rows: np.ndarray) -> list[np.ndarray]:
        """The link network's logits and, as that needs many labels, the PageRank teacher's own."""
        assert self._network is not None
        parts = [self._network(*tables.examples(rows, self._opinions.own(rows, self._data.train)))]
        if self._opinions.page_rank is not None:
            parts.append(to_logits(tables.rows[rows, -1].astype(np.float32), self._data.multi))
        return parts

    def _lessons(self, data: TrainingData, known: np.ndarray, softening: float) -> Lessons:
        targets = np.empty_like(self._answer)
        # Without this, softening would hand the labels of small classes over to large ones.
        evening = 0 if data.multi else 0.5 * np.log(np.maximum(data.class_sizes, 1), dtype=np.float32)
        for rows in node_runs(targets):
            labelled = known[rows, None]
            said = to_probabilities(self._answer[rows].astype(np.float32) - labelled * evening, data.multi)
            said += labelled * np.float32(1 - softening) * (data.truth[rows] - said)
            targets[rows] = said if data.multi else (1 - _SMOOTHING) * said + _SMOOTHING / said.shape[1]
        return Lessons(data, targets, data.present & (known | ~data.validation), known)


def _alpha_for(student: Student, lessons: Lessons) -> tuple[float, ...]:
    """Both trials go on from the same weights on the same batches. The graph term must clearly lose to go."""
    schedule = replace(student.plan.network.continued(_TRIAL * student.plan.network.steps), seed=0)
    shared = student.learner.get_weights()
    without = student.learn("student, without the graph term", lessons, (0.0,) * 3, schedule)
    logits, weights = student.validation_logits(), student.learner.get_weights()
    student.learner.set_weights(shared)
    within = student.learn("student, with the graph term", lessons, ALPHA, schedule)
    harms = student.trainer.first_workers(
        student.validation.is_better(logits, student.validation_logits(), 3)
    )
    (within if harms else without).kept = False
    if harms:
        student.learner.set_weights(weights)
    return (0.0,) * 3 if harms else ALPHA


def _sharpen(student: Student, lessons: Lessons, alpha: tuple[float, ...]) -> float:
    """Goes on with the labels as given, and keeps none, half or all of the change, as validation prefers.

    Soft targets suit noisy labels, and the labels themselves suit classes that rare terms tell apart.
    """
    before, soft = student.learner.get_weights(), student.validation_logits()
    schedule = student.plan.network.continued(_SHARPENING * student.plan.network.steps)
    run = student.learn("student, on the labels as given", lessons, alpha, schedule)
    change = student.validation_logits() - soft
    kept = min((0.5, 0.0, 1.0), key=lambda share: student.validation.calibrated_loss(soft + share * change))
    kept = student.trainer.first_workers(kept)
    run.kept = bool(kept)
    pairs = zip(before, student.learner.get_weights(), strict=True)
    student.learner.set_weights(
        [old + kept * (new - old) if new.dtype.kind == "f" else new for old, new in pairs]
    )
    return kept


def _labels_of(data: TrainingData, known: np.ndarray) -> Lessons:
    return Lessons(data, data.truth & known[:, None], known, known)
