"""The loop for solvers, and for rules on full batches: every step sees all the data, through the executor."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from worthit.errors import InputError
from worthit.training import step_sizes
from worthit.training.aliases import Vector
from worthit.training.history import Fitted
from worthit.training.optimizer import Solver
from worthit.training.run import Run
from worthit.training.stepping import Stepper
from worthit.training.steps import rate_at

_CALM_STEPS = 3
_blas: dict[str, Any] = {"lock": threading.Lock(), "users": 0}


def solve(run: Run, solver: Solver, parameters: Vector, epochs: int | None) -> Fitted:
    objective = run.objective
    objective.tol = solver.tol
    run.plan(epochs, step_sizes.default_steps(objective, len(parameters), solver.default_steps))
    _repeat(run, parameters, lambda current: solver.step(objective, current, run.memory))
    return run.result(run.arrays["parameters"], ())


def descend_on_all(run: Run, stepper: Stepper, parameters: Vector, epochs: int | None) -> Fitted:
    objective, history, rule = run.objective, run.history, stepper.rule
    # Descent creeps, so a small step says less about what is left than a solver's does.
    objective.tol = 1e-12
    if step_sizes.is_damped(rule):
        run.wildness = 1e15
    run.plan(epochs, step_sizes.default_steps(objective, len(parameters), 1000))
    if not history.examples:
        step_sizes.choose_rate(run, rule, parameters)
        run.arrays["table"] = stepper.table(parameters)
        history.rates.append(rate_at(step_sizes.schedule_of(history, rule), 0))
    schedule, table = step_sizes.schedule_of(history, rule), run.arrays["table"]

    def step(current: Vector) -> Vector:
        gradient = objective(np.array(table[:, 0]))[1]
        losses = history.objective
        # A measured step size can be too large: the sample missed an outlier, or the curvature has grown.
        if step_sizes.is_damped(rule) and len(losses) > 1 and losses[-1] > max(1.5 * min(losses), losses[-2]):
            run.values["shrink"] = run.values.get("shrink", 1.0) * min(0.5, (losses[-2] / losses[-1]) ** 0.5)
        history.rates.append(rate_at(schedule, objective.steps) * run.values.get("shrink", 1.0))
        stepper.apply(table, gradient, history.rates[-1], objective.steps + 1.0)
        averaged = objective.steps + 1 - history.planned_epochs // 2
        return (
            current + (table[:, 0] - current) / averaged
            if rule.average and averaged > 1
            else table[:, 0].copy()
        )

    _repeat(run, parameters, step)
    return run.result(
        run.arrays["parameters"], stepper.findings(history.seconds[-1] / max(history.epochs, 1))
    )


def _repeat(run: Run, parameters: Vector, step: Callable[[Vector], Vector | None]) -> None:
    objective, history, values = run.objective, run.history, run.values
    with _one_blas_thread():
        if not history.examples:
            _begin(run, parameters)
        else:
            objective.assume(run.arrays["parameters"], values["value"], run.arrays["gradient"])
            objective.know_size(*values["size"])
        while history.stopped == "running":
            objective.steps, objective.examples = history.epochs, 0
            before = objective.passes
            run.start_clock()
            moved = step(run.arrays["parameters"].copy())
            if moved is None:
                run.stop_clock()
                history.stopped = "converged"
            else:
                if np.shape(moved) != parameters.shape:
                    raise InputError(
                        f"{history.optimizer}: step must return None or {len(parameters)} parameters."
                    )
                value, gradient = objective(moved)
                run.stop_clock()
                calm = abs(value - values["value"]) <= objective.tolerance * abs(value)
                values["calm"] = values["calm"] + 1 if calm else 0
                _keep(run, moved, value, gradient)
                # A step that took no pass of its own still used the one that gave its gradient.
                seen = objective.examples + objective.n_rows * (objective.passes == before)
                run.record(moved, history.examples[-1] + seen, value, gradient)
                if history.stopped == "running" and values["calm"] >= _CALM_STEPS:
                    history.stopped = "converged"
                run.end_epoch(moved)
            history.executor_seconds = dict(objective.workers.seconds)
            run.report(history.epochs / history.planned_epochs)


def _begin(run: Run, parameters: Vector) -> None:
    # Without curves, a solver that starts from a sample is spared a pass at the starting point.
    value, gradient = (
        run.objective(parameters) if run.curves else (run.objective.estimate(parameters), parameters)
    )
    run.values["calm"] = 0
    _keep(run, parameters, value, gradient)
    run.record(parameters, 0, value, gradient)


def _keep(run: Run, parameters: Vector, value: float, gradient: Vector) -> None:
    run.arrays.update(parameters=parameters, gradient=gradient)
    run.values.update(value=value, size=[run.objective.n_rows, run.objective.total_weight])


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The shards already use every core, and BLAS threads that spin while they wait would slow them."""
    with _blas["lock"]:
        if not _blas["users"]:
            _blas["threads"] = [pool.get_num_threads() for pool in _thread_pools()]
            for pool in _thread_pools():
                pool.set_num_threads(1)
        _blas["users"] += 1
    try:
        yield
    finally:
        with _blas["lock"]:
            _blas["users"] -= 1
            if not _blas["users"]:
                for pool, threads in zip(_thread_pools(), _blas["threads"], strict=True):
                    pool.set_num_threads(threads)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS is not numpy's, and is found only once loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
