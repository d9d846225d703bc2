"""From settings to a fitted network, with the optional search of `--tune`."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log
from nsl_nodenet.training.auto import fit_student, teach
from nsl_nodenet.training.loop import Runtime
from nsl_nodenet.training.networks import Start
from nsl_nodenet.training.plain import fit_plain
from nsl_nodenet.training.problem import Fitted, Problem
from nsl_nodenet.training.settings import Settings


def fit_recipe(problem: Problem, given: Settings, start: Start, runtime: Runtime) -> Fitted:
    if given.tune and (not problem.validation.any() or runtime.strategy.cluster_resolver is not None):
        raise InputError(
            "--tune needs validation nodes and a single worker. Tune first, then pass its settings."
        )
    course = teach(problem, given.resolved(), start, runtime) if given.recipe == "auto" else None

    def fit(settings: Settings, runtime: Runtime) -> Fitted:
        if course is None:
            return fit_plain(problem, settings.resolved(), start, runtime)
        return fit_student(problem, course, settings.resolved(), start, runtime)

    began = time.monotonic()
    fitted = fit(given, runtime)
    if given.tune:
        fitted = _tune(fit, given, fitted, runtime, time.monotonic() - began)
    if start.exported is not None or start.base_model is not None:
        # The recipe's layers were never built, so the model card must not list them.
        fitted = replace(fitted, chosen=fitted.chosen | {"hidden": None, "batch_norm": None})
    return fitted


def _tune(
    fit: Callable[[Settings, Runtime], Fitted],
    given: Settings,
    best: Fitted,
    runtime: Runtime,
    trial_seconds: float,
) -> Fitted:
    """Tries other values of what the user left open, while another trial is likely to fit in the budget."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    deadline = time.monotonic() + given.tune
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=runtime.seed, n_startup_trials=5))
    default, teachers = best.chosen, [run for run in runtime.runs if run.name.startswith("teacher")]
    while (began := time.monotonic()) + trial_seconds <= deadline:
        trial = study.ask()
        tried = {
            name: value
            for name, value in _suggest(trial, given, default).items()
            if getattr(given, name) is None
        }
        # A clock decides which trials run, so they cannot be replayed from a checkpoint.
        apart = Runtime(runtime.seed, runtime.strategy)
        fitted = fit(replace(given, **tried), apart)
        study.tell(trial, fitted.validation_loss)
        if fitted.validation_loss < best.validation_loss:
            best, runtime.runs = replace(fitted, chosen=tried | fitted.chosen), teachers + apart.runs
        trial_seconds = max(trial_seconds, time.monotonic() - began)
    log.info(f"Tried {len(study.trials)} further settings; a trial takes up to {trial_seconds:.0f} s.")
    return replace(best, chosen=best.chosen | {"trials": len(study.trials)})


def _suggest(trial: Any, given: Settings, default: dict[str, Any]) -> dict[str, Any]:
    def around(name: str, centre: float, factor: float) -> float:
        return float(centre * trial.suggest_float(name, 1 / factor, factor, log=True))

    settings, widening = given.resolved(), trial.suggest_categorical("width", (0.5, 1, 2))
    return {
        "hidden": tuple(max(1, int(width * widening)) for width in default["hidden"]),
        "dropout": trial.suggest_float("dropout", 0, 0.7),
        "learning_rate": around("learning_rate", settings.learning_rate or default["learning_rate"], 3),
        "weight_decay": around("weight_decay", default["weight_decay"], 10),
        "alpha": (around("alpha", settings.alpha[0] if settings.alpha else 0.05, 10),) * 3,
    }
