"""The default recipe: NodeNet's MLP, taught by a blend of teachers that read the graph.

Selection runs first, with part of the validation set cut out of the graph to stand for new documents.
Then those nodes return, and training finishes on everything it may use. See docs/method.md.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph.splits import stratified_sample
from nsl_nodenet.models.noise import Dropout
from nsl_nodenet.models.regularization import edge_weights, graph_config
from nsl_nodenet.models.student import Student
from nsl_nodenet.training import budget
from nsl_nodenet.training.batches import Task
from nsl_nodenet.training.loop import Runtime, Trainer
from nsl_nodenet.training.networks import Start, logits_reader
from nsl_nodenet.training.nodes import CHUNK
from nsl_nodenet.training.problem import Fitted, Problem
from nsl_nodenet.training.selection import to_probabilities
from nsl_nodenet.training.settings import Settings
from nsl_nodenet.training.teachers import Teacher, View

NEW_SHARE = 0.4
STRENGTHS = (0.0, 0.05, 0.3)
# Nodes without a label are the ones to get right, so the clean view is mostly spent on them.
LABELLED_CLEAN_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Lesson:
    """Targets [nodes, classes] for the nodes that are `present` (a bool mask) in the view."""

    view: View
    present: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True, eq=False)
class Course:
    """All that the teachers have to give, so that several students can be tried without them."""

    encoding: str | Encoder
    blend: dict[str, float]
    selecting: Lesson
    final: Lesson


def teach(problem: Problem, settings: Settings, start: Start, runtime: Runtime) -> Course:
    """Trains the teachers, and chooses the scaling and their blend."""
    present = np.ones(problem.node_count, bool)
    rng = np.random.default_rng(runtime.seed)
    present[
        stratified_sample(problem.truth.argmax(axis=1), np.flatnonzero(problem.validation), NEW_SHARE, rng)
    ] = False
    mask = sparse.diags_array(present.astype(np.float32))
    view = View(sparse.csr_array(mask @ problem.adjacency @ mask).sorted_indices(), problem.train)

    encodings = start.encodings(problem, settings)
    content = Teacher("content", problem, encodings[0], settings, runtime)
    content.fit(view, problem.judge(problem.validation), encodings)
    problem.keep_encoding(content.encoding)
    teachers, judge = [content], problem.judge(problem.validation & present)
    opinions = [content.logits(view)]
    for kind in budget.graph_teachers(problem):
        teachers.append(Teacher(kind, problem, content.encoding, settings, runtime, opinions[0]))
        teachers[-1].fit(view, judge)
        opinions.append(teachers[-1].logits(view))
    blend = judge.blend([logits[judge.rows] for logits in opinions]).astype(np.float32)
    selecting = Lesson(view, present, _targets(problem, view, blend, opinions))

    refits = settings.refit and problem.may_refit
    view = View(problem.adjacency, problem.train | problem.validation if refits else problem.train)
    for index, teacher in enumerate(teachers):
        if blend[index]:
            if refits or (teacher is not content and not present.all()):
                teacher.refit(view)
            opinions[index] = teacher.logits(view)
    final = Lesson(view, np.ones_like(present), _targets(problem, view, blend, opinions))
    weights = {teacher.kind: round(float(weight), 3) for teacher, weight in zip(teachers, blend, strict=True)}
    return Course(content.encoding, weights, selecting, final)


def _targets(problem: Problem, view: View, blend: np.ndarray, opinions: list[np.ndarray]) -> np.ndarray:
    """The blend's probabilities, mixed for a labelled node with its label. `opinions[0]` is the content's."""
    targets, share = np.empty_like(problem.truth), budget.content_share(problem)
    for start in range(0, len(targets), CHUNK):
        rows = slice(start, start + CHUNK)
        summed = np.sum([weight * each[rows] for weight, each in zip(blend, opinions, strict=True)], axis=0)
        blended = to_probabilities(summed, problem.multi)
        labelled = (1 - share) * (blended + problem.truth[rows]) / 2
        labelled += share * to_probabilities(opinions[0][rows], problem.multi)
        targets[rows] = np.where(view.known[rows, None], labelled, blended)
    return targets


def fit_student(
    problem: Problem, course: Course, settings: Settings, start: Start, runtime: Runtime
) -> Fitted:
    """Trains the network that is exported, and chooses the graph term's strength and the temperature."""
    encoder, nodes = problem.encoded(course.encoding)
    class_weights = problem.class_weights(settings.class_weight)
    hidden = budget.student_size(problem, nodes.width) if settings.hidden is None else settings.hidden
    if settings.dropout is None:
        settings = replace(settings, dropout=budget.student_dropout(problem))
    with runtime.strategy.scope():
        network = start.network(problem, settings, nodes.width, hidden, runtime.seed)
        noise = Dropout(
            budget.student_word_dropout(problem) * problem.word_share(course.encoding), runtime.seed
        )
        options = {"layer": settings.layer, "multi": problem.multi, "class_weights": class_weights}
        trainer = Trainer(Student(network, noise, graph_config(str(settings.distance)), **options), runtime)

    judge = problem.judge(problem.validation, class_weights)

    def task(lesson: Lesson, alpha: tuple[float, ...]) -> Task:
        edges = edge_weights(lesson.view.adjacency, lesson.view.known, alpha)
        # Of the validation nodes, only those that judge have to be learnt as unlabelled ones are.
        settled = lesson.view.known | problem.validation
        settled[judge.rows] = lesson.view.known[judge.rows]
        chances = lesson.present * np.where(settled, budget.labelled_chance(problem), 1)
        weights = (lesson.present / chances.sum()).astype(np.float32)
        clean_shares = np.where(settled, LABELLED_CLEAN_SHARE, 1).astype(np.float32)[:, None]
        return Task(nodes, edges, lesson.targets, weights, chances, (budget.STUDENT_FANOUT,), clean_shares)

    logits = logits_reader(network, nodes, judge.rows)
    alphas = [settings.alpha] if settings.alpha else [(strength,) * 3 for strength in STRENGTHS]
    middle = alphas[len(alphas) // 2]
    if not problem.adjacency.nnz or not logits:
        alphas = [middle]
    schedule = budget.student_schedule(problem, settings, hidden)
    trainer.run(
        "student", task(course.selecting, middle), replace(schedule, steps=max(1, schedule.steps // 2))
    )

    # Every strength carries on from the same weights, on the same batches, so that only it differs.
    shared, trials = trainer.get_weights(), []
    onward = replace(schedule.continued(max(1, schedule.steps // 10)), seed=0)
    for alpha in alphas:
        trainer.set_weights(shared)
        run = trainer.run(f"student, alpha {alpha[0]:g}", task(course.selecting, alpha), onward)
        trials.append((judge.calibrated_loss(logits()) if logits else 0.0, alpha, run.weights))
    loss, alpha, weights = min(trials, key=lambda trial: trial[0])
    trainer.set_weights(weights)

    newcomers = problem.judge(~course.selecting.present, class_weights)
    new_logits = logits_reader(network, nodes, newcomers.rows)
    temperature = newcomers.cautious_temperature(new_logits()) if new_logits else 1.0
    trainer.run("student, final", task(course.final, alpha), schedule.continued(max(1, schedule.steps // 2)))
    chosen = {
        "scaling": encoder.scaling,
        "teachers": course.blend,
        "alpha": alpha,
        "hidden": hidden,
        "dropout": settings.dropout,
        "steps": schedule.steps,
        "learning_rate": schedule.learning_rate,
        "weight_decay": schedule.weight_decay,
    }
    return Fitted(encoder, network, temperature, loss, chosen)
