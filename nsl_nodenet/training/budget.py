"""How long and in what batches to train, from the size of the problem alone."""

import math
from dataclasses import replace

from nsl_nodenet.training.loop import Schedule
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.settings import Settings

# A GNN's mini-batches are mostly neighbours, so they pay off later than those of a graph-free network.
FULL_GRAPH_NODES_GNN = 40_000
FULL_GRAPH_NODES_MLP = 10_000
FULL_GRAPH_EDGES = 2_000_000
BATCH_SIZE = 1024

# Neighbours sampled at each hop of a mini-batch.
GNN_FANOUTS = (5.0, 2.0)
GRAPH_TERM_FANOUT = 2.0
STUDENT_FANOUT = 0.25


def supervised_schedule(
    problem: Problem, settings: Settings, full_graph: Schedule, node_limit: int
) -> Schedule:
    """That schedule or, for a large graph, its like in mini-batches."""
    fits = problem.node_count <= node_limit and problem.adjacency.nnz <= FULL_GRAPH_EDGES
    if settings.batch_size is None and fits and not problem.corpus.streams:
        return full_graph
    size = settings.batch_size or BATCH_SIZE
    steps = round(full_graph.steps * max(1.5, math.sqrt(problem.train.sum() / size)))
    return replace(full_graph, steps=steps, batch_size=size, final_rate=0.1, check_every=max(10, steps // 20))


def student_size(problem: Problem, input_width: int) -> tuple[int, ...]:
    """The student must hold the teachers' answer for each node. Few inputs leave it few weights for that."""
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


def student_schedule(problem: Problem, settings: Settings, hidden: tuple[int, ...]) -> Schedule:
    """The student needs no neighbourhoods, so mini-batches are the faster way at any size."""
    size = settings.batch_size or BATCH_SIZE
    epoch = problem.node_count / size
    usual = 85 * math.sqrt(epoch)
    steps = settings.steps or round(max(100, usual, min(26 * epoch, 2 * usual)))
    decay = 0.25 / max(problem.node_count, 500) if settings.weight_decay is None else settings.weight_decay
    rate = settings.learning_rate or (
        0.03 if len(hidden) == 1 else 0.01 * min(1, 256 / max(hidden, default=1))
    )
    return Schedule(steps, rate, decay, size, final_rate=0.2)


def weight_decay(problem: Problem, strength: float) -> float:
    """The prior that weight decay stands for matters less as labels grow in number."""
    return strength / math.sqrt(problem.train.sum())


def refit_steps(best_step: int) -> int:
    return max(10, best_step // 3)
