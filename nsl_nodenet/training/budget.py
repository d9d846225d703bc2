"""How long, how wide and in what batches to train, from the size of the problem alone."""

import math
from dataclasses import replace
from typing import NamedTuple

from nsl_nodenet.training.loop import Schedule
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.settings import Settings

# A GNN's mini-batches are mostly neighbours, so they pay off later than those that hold seeds alone.
FULL_GRAPH_NODES_GNN = 40_000
FULL_GRAPH_NODES_MLP = 10_000
FULL_GRAPH_EDGES = 2_000_000
BATCH_SIZE = 1024

# With more nodes, or labels, than this, a network has too little room or time rather than too much.
PLENTY = 20_000

# Neighbours sampled at each hop of a mini-batch.
GNN_FANOUTS = (5.0, 2.0)
GRAPH_TERM_FANOUT = 2.0
STUDENT_FANOUT = 0.25


class Restraints(NamedTuple):
    """What keeps a teacher from overfitting."""

    word_dropout: float
    dropout: float
    decay_strength: float


def supervised_schedule(
    problem: Problem, settings: Settings, full_graph: Schedule, node_limit: int
) -> Schedule:
    """That schedule or, for a large graph, its like in mini-batches."""
    if settings.batch_size is None and _is_small(problem, node_limit) and not problem.corpus.streams:
        return full_graph
    size = settings.batch_size or BATCH_SIZE
    steps = round(full_graph.steps * max(1.5, math.sqrt(problem.train.sum() / size)))
    return replace(full_graph, steps=steps, batch_size=size, final_rate=0.1, check_every=max(10, steps // 20))


def weight_decay(problem: Problem, strength: float) -> float:
    """The prior that weight decay stands for matters less as labels grow in number."""
    return strength / math.sqrt(problem.train.sum())


def refit_steps(best_step: int) -> int:
    return max(10, best_step // 3)


def has_few_labels(problem: Problem) -> bool:
    """Whether most nodes are far from a label, so that long paths and unlabelled nodes repay their cost."""
    return bool(problem.train.mean() < 0.25)


def graph_teachers(problem: Problem) -> tuple[str, ...]:
    if not problem.adjacency.nnz:
        return ()
    # PageRank can only make neighbours alike, and a few validation nodes are too few to outvote it.
    if problem.links_disagree:
        return ("hops",)
    # Among many labels, nearby ones tell all that it could.
    worth_it = has_few_labels(problem) or _is_small(problem, FULL_GRAPH_NODES_MLP)
    return ("appnp", "hops") if worth_it else ("hops",)


def teacher_restraints(problem: Problem) -> Restraints:
    """Strong ones only underfit where labels are plenty, or no like neighbours make up for them."""
    restraints = Restraints(0.7, 0.5, 0.035) if problem.train.sum() <= PLENTY else Restraints(0.5, 0.2, 0.01)
    return Restraints(0.3, restraints.dropout, 0.01) if problem.links_disagree else restraints


def teacher_schedule(problem: Problem, settings: Settings, kind: str) -> Schedule:
    decay = weight_decay(problem, teacher_restraints(problem).decay_strength)
    full_graph = Schedule(80, 0.025, decay, check_every=10, patience=2)
    node_limit = FULL_GRAPH_NODES_MLP if kind in ("content", "hops") else FULL_GRAPH_NODES_GNN
    schedule = supervised_schedule(problem, settings, full_graph, node_limit)
    if schedule.batch_size is None:
        return schedule
    # Mini-batches are noisy until the rate has fallen, so only half a run without progress stops it.
    return replace(schedule, learning_rate=0.01, final_rate=0.02, check_every=schedule.steps // 8, patience=4)


def student_size(problem: Problem, input_width: int) -> tuple[int, ...]:
    """The student must hold the teachers' answer for each node. Few inputs leave it few weights for that."""
    if problem.node_count > PLENTY and input_width >= 64:
        # One wide layer can spare a unit for a few nodes, and so learns them at least cost to the rest.
        units = 10 * _unlabelled_count(problem) / input_width
        return (min(max(128 * round(units / 128), 128), 2048),)
    wanted = 4 * problem.node_count
    if 128 * input_width >= wanted:
        return (128,)
    width = 128
    while width < 512 and width * (input_width + width) < wanted:
        width *= 2
    return (width, width)


def student_dropout(problem: Problem) -> float:
    """A small graph is learnt by heart too easily. On a larger one the student needs all its units."""
    return round(0.5 * min(1, (2_800 / problem.node_count) ** 2), 1)


def student_word_dropout(problem: Problem) -> float:
    """Many documents are noise enough, and leave fewer passes in which to learn each."""
    return 0.65 * min(1, (4_000 / problem.node_count) ** 0.3)


def labelled_chance(problem: Problem) -> float:
    """How often the student meets a labelled node, for each time it meets an unlabelled one.

    The unlabelled ones take many passes to learn. The others need only keep the network general.
    """
    unlabelled = _unlabelled_count(problem)
    return min(1, max(PLENTY, unlabelled) / (problem.node_count - unlabelled))


def content_share(problem: Problem) -> float:
    """The content teacher's part in a labelled node's target. It steadies those that are seldom met."""
    return 0.5 if labelled_chance(problem) < 1 else 0.0


def student_schedule(problem: Problem, settings: Settings, hidden: tuple[int, ...]) -> Schedule:
    """The student needs no neighbourhoods, so mini-batches are the faster way at any size."""
    size, unlabelled = settings.batch_size or BATCH_SIZE, _unlabelled_count(problem)
    usual = 85 * math.sqrt(problem.node_count / size)
    one_pass = (unlabelled + labelled_chance(problem) * (problem.node_count - unlabelled)) / size
    steps = settings.steps or round(max(100, usual, min(26 * one_pass, 2 * usual)))
    decay = 0.25 / max(problem.node_count, 500) if settings.weight_decay is None else settings.weight_decay
    widest = max(hidden, default=1)
    rate = 0.03 if len(hidden) == 1 else 0.01 * min(1, 256 / widest)
    if problem.node_count > PLENTY:
        rate = min(rate, 0.005)
    return Schedule(steps, settings.learning_rate or rate, decay, size, final_rate=0.2)


def _is_small(problem: Problem, node_limit: int) -> bool:
    return problem.node_count <= node_limit and problem.adjacency.nnz <= FULL_GRAPH_EDGES


def _unlabelled_count(problem: Problem) -> int:
    return int((~(problem.train | problem.validation)).sum())
