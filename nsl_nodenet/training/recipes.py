"""The recipes: what the exported network learns, and in which runs. See docs/method.md.

Each first selects, with the validation nodes kept out of all learning. Then it learns further labels:
the validation labels where the split allows it, and in the end perhaps the held-out ones.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nsl_nodenet.serving.link_network import LinkNetwork
from nsl_nodenet.serving.network import to_probabilities
from nsl_nodenet.training.data import TrainingData
from nsl_nodenet.training.link_tables import Links, LinkTables, fit_link_network
from nsl_nodenet.training.sources import CHUNK
from nsl_nodenet.training.student import Lessons, Student
from nsl_nodenet.training.teachers import Opinions
from nsl_nodenet.training.validation import bounded

ALPHA = (0.05, 0.05, 0.05)
# The graph's part in a labelled node's target. It softens labels that nothing else supports.
_SOFTENING = 0.4
# How often a node that was learnt earlier is met in a later run, for each time that a fresh one is.
_REHEARSAL = 0.6
_EVENING = 0.0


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


@dataclass(frozen=True, eq=False)
class GraphAnswer:
    """The graph's calibrated logits for every node, and the tables that they came from."""

    logits: np.ndarray
    tables: LinkTables

    def probabilities(self, multi: bool) -> np.ndarray:
        found = np.empty_like(self.logits)
        for start in range(0, len(found), CHUNK):
            rows = slice(start, start + CHUNK)
            found[rows] = to_probabilities(self.logits[rows].astype(np.float32), multi)
        return found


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
        self._data, self._opinions, self._network = data, opinions, None
        # Weighted classes are those of a world in which they are that much commoner.
        self._shift = 0 if class_weights is None else np.log(class_weights)
        self._links, self._tables = Links(data), None
        checked = data.labelled(data.validation)
        logits = opinions.own(checked.rows, data.train)
        if data.has_links:
            labels, examples = self._links.hidden_examples(opinions)
            self._tables = self._links.tables(opinions, data.train)
            checks = self._tables.examples(checked.rows, logits)
            self._network = fit_link_network(labels, examples, checked, checks)
            self._as_new = self._tables.examples(checked.rows, logits, as_new=True)
            # Validation has the last word on how far links are trusted.
            factors = checked.blend([logits, self._network(*checks) - logits], (1, 1))
            self._in_graph_network = self._network.scaled(*factors)
            logits = self._in_graph_network(*checks)
        self._validation_logits = logits + self._shift
        self._lessons: Lessons | None = self._taught(data, data.train, self._answer(data, self._tables))
        self._tables = None

    def select(self, student: Student, alpha: tuple[float, ...] | None) -> Selection:
        assert self._lessons is not None
        lessons, schedule, validation = self._lessons, student.plan.network, student.validation
        student.learn("student", lessons, alpha or ALPHA, schedule)
        if alpha is None:
            alpha = (
                self._alpha(student, lessons) if self._data.adjacency.nnz and len(validation.rows) else ALPHA
            )
        logits = student.validation_logits()
        temperature = validation.cautious_temperature(logits)
        found, links = {"new": logits / np.float32(temperature)}, None
        if self._network is not None:
            own = found["new"]
            linked = self._as_new.counts.any(axis=1)
            added = self._network(*self._as_new._replace(logits=own)) - own
            links = self._network.scaled(*validation.take(linked).blend([own[linked], added[linked]], (1, 1)))
            found["new_linked"] = np.where(linked[:, None], links(*self._as_new._replace(logits=own)), own)
            found["in_graph"] = self._validation_logits
        chosen = {"teachers": self._opinions.blend}
        return Selection(
            student, alpha, temperature, validation.calibrated_loss(logits), found, links, chosen
        )

    def _alpha(self, student: Student, lessons: Lessons) -> tuple[float, ...]:
        """Both trials go on from the same weights on the same batches. The graph term must clearly lose to go."""
        schedule = replace(student.plan.network.continued(student.plan.network.steps / 8), seed=0)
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

    def learn_more(
        self, name: str, selection: Selection, data: TrainingData, learnt: np.ndarray
    ) -> GraphAnswer | None:
        """`learnt` marks the nodes whose labels earlier runs had."""
        self._lessons = None
        links = self._links if data is self._data else Links(data)
        tables = None if self._network is None else links.tables(self._opinions, data.learnable)
        answer = self._answer(data, tables)
        lessons = self._taught(data, data.learnable, answer)
        fresh = (data.learnable & ~learnt) | (data.present & ~self._data.present)
        chances = data.present * np.where(fresh | (not fresh.any()), 1, _REHEARSAL)
        schedule = selection.student.plan.network
        share = 0.4 if data is self._data else 0.25
        selection.student.learn(
            name,
            replace(lessons, chances=chances),
            selection.alpha,
            schedule.continued(share * schedule.steps),
        )
        return None if tables is None else GraphAnswer(answer + np.float16(self._shift), tables)

    def _answer(self, data: TrainingData, tables: LinkTables | None) -> np.ndarray:
        if tables is None:
            return self._opinions.own(slice(None), self._data.train)
        return tables.logits(self._in_graph_network, self._opinions, self._data.train)

    def _taught(self, data: TrainingData, known: np.ndarray, answer: np.ndarray) -> Lessons:
        targets = np.empty(answer.shape, np.float16)
        weights = 1 if data.multi else np.maximum(data.class_sizes, 1).astype(np.float32) ** -_EVENING
        for start in range(0, len(targets), CHUNK):
            rows = slice(start, start + CHUNK)
            said = to_probabilities(bounded(answer[rows].astype(np.float32), data.multi), data.multi)
            said = np.where(known[rows, None], said * weights, said)
            said /= 1 if data.multi else said.sum(axis=1, keepdims=True)
            targets[rows] = np.where(
                known[rows, None], said + (1 - _SOFTENING) * (data.truth[rows] - said), said
            )
        return Lessons(data, targets, data.present & (known | ~data.validation), known)


def _labels_of(data: TrainingData, known: np.ndarray) -> Lessons:
    return Lessons(data, data.truth & known[:, None], known, known)
