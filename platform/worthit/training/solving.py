"""The loop for solvers, and for rules on full batches: every step sees all the data, through the executor."""

from collections.abc import Callable

import numpy as np

from worthit.errors import InputError
from worthit.training import step_sizes
from worthit.training.aliases import Vector
from worthit.training.blas import one_blas_thread
from worthit.training.history import Fitted
from worthit.training.optimizer import Solver
from worthit.training.run import RunState
from worthit.training.stepping import Stepper
from worthit.training.steps import rate_at

_CALM_STEPS = 3


def solve(run: RunState, solver: Solver, parameters: Vector, epochs: int | None) -> Fitted:
    objective = run.objective
    objective.tol = solver.tol
    run.plan(epochs, step_sizes.default_steps(objective, len(parameters), solver.default_steps))
    _repeat(run, parameters, lambda current: solver.step(objective, current, run.memory))
    return run.result(run.arrays["parameters"], ())


def descend_on_all(run: RunState, stepper: Stepper, parameters: Vector, epochs: int | None) -> Fitted:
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
        with stepper.updater.updating(table, run.memory, objective.penalty) as update:
            update(gradient, history.rates[-1], objective.steps + 1.0, 1.0)
        moved = stepper.updater.parameters(table, run.memory)
        averaged = objective.steps + 1 - history.planned_epochs // 2
        return current + (moved - current) / averaged if rule.average and averaged > 1 else moved

    _repeat(run, parameters, step)
    return run.result(
        run.arrays["parameters"], stepper.findings(history.seconds[-1] / max(history.epochs, 1))
    )


def _repeat(run: RunState, parameters: Vector, step: Callable[[Vector], Vector | None]) -> None:
    objective, history, values = run.objective, run.history, run.values
    with one_blas_thread():
        if not history.examples:
            _begin(run, parameters)
        else:
            objective.assume(run.arrays["parameters"], values["value"], run.arrays["gradient"])
            objective.know_size(*values["size"])
            objective.unclaimed = tuple(values.get("unclaimed", (0, 0.0)))
        while history.stopped == "running":
            objective.steps, objective.examples, objective.claimed_seconds = history.epochs, 0, 0.0
            run.start_clock()
            moved = step(run.arrays["parameters"].copy())
            run.stop_clock()
            values["seconds"] += objective.claimed_seconds
            if moved is None:
                history.stopped = "converged"
            else:
                if np.shape(moved) != parameters.shape:
                    raise InputError(
                        f"{history.optimizer}: step must return None or {len(parameters)} parameters."
                    )
                value, gradient = objective.measure(moved)
                calm = abs(value - values["value"]) <= objective.tolerance * abs(value)
                values["calm"] = values["calm"] + 1 if calm else 0
                _keep(run, moved, value, gradient)
                run.record(moved, history.examples[-1] + objective.examples, value, gradient)
                if history.stopped == "running" and values["calm"] >= _CALM_STEPS:
                    history.stopped = "converged"
                run.end_epoch(moved)
            history.executor_seconds = dict(objective.workers.seconds)
            run.report(history.epochs / history.planned_epochs)


def _begin(run: RunState, parameters: Vector) -> None:
    # Without curves, a solver that starts from a sample is spared a pass at the starting point.
    value, gradient = (
        run.objective.measure(parameters) if run.curves else (run.objective.estimate(parameters), parameters)
    )
    run.values["calm"] = 0
    _keep(run, parameters, value, gradient)
    run.record(parameters, 0, value, gradient)


def _keep(run: RunState, parameters: Vector, value: float, gradient: Vector) -> None:
    run.arrays.update(parameters=parameters, gradient=gradient)
    run.values.update(value=value, size=[run.objective.n_rows, run.objective.total_weight])
    run.values["unclaimed"] = list(run.objective.unclaimed)
