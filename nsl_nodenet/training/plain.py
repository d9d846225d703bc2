"""The `paper`, `ngl` and `mlp` recipes: one network, trained on the labels and the graph term."""

from dataclasses import replace

import numpy as np

from nsl_nodenet.models.regularization import NodeNetRegularization, edge_weights, graph_config
from nsl_nodenet.training import budget
from nsl_nodenet.training.batches import Task
from nsl_nodenet.training.loop import Runtime, Schedule, Trainer
from nsl_nodenet.training.networks import Start, logits_reader
from nsl_nodenet.training.problem import Fitted, Problem
from nsl_nodenet.training.settings import Settings

HIDDEN = (128,)
STEPS = 100
DECAY = 0.06


def fit_plain(problem: Problem, settings: Settings, start: Start, runtime: Runtime) -> Fitted:
    encoder, nodes = problem.encoded(start.encodings(problem, settings)[0])
    class_weights = problem.class_weights(settings.class_weight)
    hidden = HIDDEN if settings.hidden is None else settings.hidden
    uses_graph = any(settings.alpha) and problem.adjacency.nnz > 0
    with runtime.strategy.scope():
        network = start.network(problem, settings, nodes.width, hidden, runtime.seed)
        config = graph_config(str(settings.distance), multiplier=float(uses_graph))
        model = NodeNetRegularization(
            network, config, layer=settings.layer, multi=problem.multi, class_weights=class_weights
        )

    def task(known: np.ndarray) -> Task:
        edges = edge_weights(problem.adjacency, known, settings.alpha)
        active, fanouts = (np.ones_like(known), (budget.GRAPH_TERM_FANOUT,)) if uses_graph else (known, ())
        return Task(nodes, edges, *problem.labels_of(known), active, fanouts)

    decay = budget.weight_decay(problem, DECAY) if settings.weight_decay is None else settings.weight_decay
    full_graph = Schedule(STEPS, settings.learning_rate or 0, decay)
    schedule = budget.supervised_schedule(problem, settings, full_graph, budget.FULL_GRAPH_NODES_MLP)
    schedule = replace(schedule, steps=settings.steps or schedule.steps)
    judge = problem.judge(problem.validation, class_weights)
    logits = logits_reader(network, nodes, judge.rows)
    trainer = Trainer(model, runtime)
    run = trainer.run(settings.recipe, task(problem.train), schedule, judge.watching(logits))
    temperature = judge.cautious_temperature(logits()) if logits else 1.0
    if settings.refit and problem.may_refit:
        onward = schedule.continued(budget.refit_steps(run.best_step))
        trainer.run("with validation labels", task(problem.train | problem.validation), onward)
    chosen = {
        "scaling": encoder.scaling,
        "hidden": hidden,
        "weight_decay": decay,
        "steps": run.best_step or run.step,
    }
    return Fitted(encoder, network, temperature, run.best_loss, chosen)
