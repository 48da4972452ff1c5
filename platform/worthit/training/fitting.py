"""`fit`, which trains any model with any optimizer."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral

import numpy as np

from worthit import registry
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training.aliases import Vector
from worthit.training.descending import Descent
from worthit.training.executor import Executor
from worthit.training.history import Fitted, History, Progress, State
from worthit.training.model import Model, task_of
from worthit.training.objective import Objective
from worthit.training.optimizer import Optimizer, Rule, Solver
from worthit.training.run import RunState
from worthit.training.solving import descend_on_all, solve
from worthit.training.source import Source
from worthit.training.stepping import Stepper
from worthit.training.weighting import as_seen_by


def fit(
    model: Model | str,
    optimizer: Optimizer | str,
    train: Source,
    validation: Source | None = None,
    *,
    executor: Executor | str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    state: State | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    initial: Vector | None = None,
    curves: bool = True,
    compiled: bool = True,
    deadline: float = math.inf,
) -> Fitted:
    """Trains a model. Plugins are given as instances or SPECs, and the same seed gives the same result.

    Args:
        executor: Where sums over all the data are computed. By default, in threads of this process.
        epochs: Passes of a rule, or the most steps of a solver. By default it suits the data's size.
        state: Where to continue from: a `Progress.state()` or `Fitted.state` of the same call.
        on_progress: Called after each epoch, streamed chunk or solver's step.
        initial: Parameters to start from, in place of the model's own.
        curves: Whether to measure the loss at about thirty points. Without, no pass is spent on measuring, and a
            rule's training loss is the mean cost of the examples since the point before.
        compiled: False applies a rule to numpy arrays even where it could be compiled.
        deadline: A `time.time()` soon after which the run ends, as if its epochs had run out.
    """
    chosen_model: Model = registry.create("model", model)
    asked: Optimizer = registry.create("optimizer", optimizer)
    _check(chosen_model, asked, train, validation, epochs, seed)
    chosen = asked.choose(chosen_model, train, epochs)
    if not isinstance(chosen, Rule | Solver):
        raise InputError(
            f"The optimizer {chosen.name} must be a subclass of worthit.training.Rule or Solver."
        )
    epochs, seed = epochs and int(epochs), int(seed)
    given = train
    train, validation = as_seen_by(chosen_model, train, validation)
    parameters = _starting_point(chosen_model, train, seed, initial)
    history = History(
        optimizer=registry.spec_of(chosen), rows=int(train.n_rows), batch_size=int(train.n_rows)
    )
    in_batches = isinstance(chosen, Rule) and chosen.batch_size != "all"
    if isinstance(chosen, Rule) and chosen.batch_size != "all":
        history.batch_size = min(chosen.batch_size, history.rows)
    history.sampled = in_batches and not train.in_memory
    place: Executor | None = None if executor is None else registry.create("executor", executor)

    with place.start(train.shards()) if place and not in_batches else nullcontext() as workers:
        objective = Objective(chosen_model, train, workers, seed)
        run = RunState(objective, validation, chosen.patience, curves, on_progress, history, deadline)
        if state is not None:
            run.resume(state, len(parameters))
        # Overflow is how a run diverges, and the history reports that.
        with np.errstate(all="ignore"):
            if isinstance(chosen, Solver):
                return solve(run, chosen, parameters, epochs)
            stepper = Stepper(chosen_model, chosen, train, len(parameters), compiled)
            if not in_batches:
                return descend_on_all(run, stepper, parameters, epochs)
            fitted = Descent(run, stepper).train(parameters, epochs)
    unused = (_unused(place, chosen),) if place and place.name != "serial" else ()
    return replace(fitted, findings=(*fitted.findings, *given.findings, *unused))


def _check(
    model: Model,
    optimizer: Optimizer,
    train: Source,
    validation: Source | None,
    epochs: int | None,
    seed: int,
) -> None:
    if epochs is not None and (not isinstance(epochs, Integral) or epochs < 1):
        raise InputError(f"epochs must be a whole number of at least 1, but got {epochs!r}.")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number from 0 to 2^63 - 1, but got {seed!r}.")
    if not train.n_rows or not train.total_weight > 0:
        raise InputError("There is nothing to train on: no rows, or all their weights are zero.")
    if validation is not None and (not validation.n_rows or validation.n_features != train.n_features):
        raise InputError(
            f"The validation data has {validation.n_rows} rows of {validation.n_features} features, "
            f"but needs at least one row of {train.n_features}."
        )
    if optimizer.patience and validation is None:
        raise InputError(f"{optimizer.name}: patience needs validation data to tell when to stop.")
    task = task_of(train.n_classes)
    if model.tasks and task not in model.tasks:
        able = [
            plugin.name for plugin in registry.available("model") if task in getattr(plugin.cls, "tasks", ())
        ]
        wanted = "regression" if task == "regression" else f"{train.n_classes} classes"
        raise InputError(f"The model {model.name} is not for {wanted}. Choose from: {', '.join(able)}.")


def _starting_point(model: Model, train: Source, seed: int, initial: Vector | None) -> Vector:
    parameters = model.initial(train, np.random.default_rng(seed))
    if initial is None:
        return parameters
    if np.shape(initial) != parameters.shape:
        raise InputError(
            f"initial must hold {len(parameters)} parameters, but has the shape {np.shape(initial)}."
        )
    return np.array(initial, parameters.dtype)


def _unused(executor: Executor, optimizer: Optimizer) -> Finding:
    return Finding(
        "executor-unused",
        f"{optimizer.name} takes each small step after the one before, so it ran in this process and did not use "
        f"the {executor.name} executor.",
        "Use newton, lbfgs, batch, or batch_size=all, whose gradients are summed over shards.",
    )
