"""One step of `newton`."""

from dataclasses import replace
from functools import partial

import numpy as np

from worthit.training import ArraySource, Memory, Objective, Vector
from worthit_plugins.optimizers import hessian_budget, preconditioning, quasi_newton

# A sample to start from is this many times smaller than the data, and has at least this many rows a parameter.
_SHRINK = 16
_ROWS_PER_PARAMETER = 20


def step(objective: Objective, parameters: Vector, memory: Memory, pairs: int) -> Vector | None:
    if not memory and (start := _optimum_of_sample(objective, parameters, memory, pairs)) is not None:
        return start
    value, gradient = objective(parameters)
    if not gradient.any():
        return None
    if objective.sample.is_sparse and "diagonal" not in memory:
        preconditioning.measure_diagonal(objective, parameters, memory)
    # Classes that can be separated have no optimum without a penalty: the loss only nears 0.
    enough = objective.tolerance * value + (1e-12 if objective.source.n_classes and value < 1e-9 else 1e-300)

    direction, gain = _direction(objective, gradient, memory)
    gains = [*memory.get("gains", ()), gain]
    excess = _excess(objective, gradient, gains, memory) / enough
    if excess > 1 and (
        rows := hessian_budget.rows_worth_measuring(objective, len(parameters), gains, excess, memory)
    ):
        exact = preconditioning.measure_hessian(objective, parameters, memory, rows)
        quasi_newton.forget(memory)
        direction, gain = _direction(objective, gradient, memory)
        gains, memory["rows"] = [gain], np.array(rows)
        excess = _excess(objective, gradient, gains, memory) / enough
        # On a parabola the step leaves only what rounding the Hessian to float32 has hidden.
        if exact is not None and 1e-7 * (exact @ direction**2) < objective.tolerance * (value - gain):
            return _last_step(objective, parameters + direction, value - gain)
    memory["gains"] = np.array(gains)

    if not gain > 0 or (excess <= 1 and not preconditioning.has_hessian(memory)):
        return None
    if excess > 1 or gain > max(1e-4 * value, enough):
        return quasi_newton.advance(objective, parameters, direction, memory, pairs)
    return _last_step(objective, parameters + direction, value - gain)


def _last_step(objective: Objective, parameters: Vector, value: float) -> Vector:
    """Its outcome is known without a pass."""
    objective.assume(parameters, value, np.zeros_like(parameters))
    return parameters


def _direction(objective: Objective, gradient: Vector, memory: Memory) -> tuple[Vector, float]:
    """The step, and how much it promises to lower the objective."""
    direction = quasi_newton.direction(gradient, memory, partial(preconditioning.solve, objective, memory))
    return direction, -0.5 * float(gradient @ direction)


def _excess(objective: Objective, gradient: Vector, gains: list[float], memory: Memory) -> float:
    """How far the objective would stay above its optimum if this step were the last."""
    if preconditioning.is_trusted(memory):
        is_falling_fast = len(gains) > 1 and gains[-1] < 0.1 * gains[-2]
        return gains[-1] * (gains[-1] / gains[-2] if is_falling_fast else 1.0)
    # Small steps alone prove nothing in a narrow valley. With a penalty λ the gap is at most ‖g‖² / 2λ, which is so
    # seldom reached that it is held to a looser standard.
    penalty = max(float(np.asarray(objective.penalty).max()), 0.01 / objective.total_weight)
    return max(gains[-1], float(gradient @ gradient) / (2 * penalty) / 900)


def _optimum_of_sample(objective: Objective, parameters: Vector, memory: Memory, pairs: int) -> Vector | None:
    source = objective.source
    count = min(objective.n_rows // _SHRINK, len(objective.sample), max(500 * len(parameters), 20_000))
    # Solving a sample costs milliseconds however small it is, and saves a regression only about one pass.
    is_worth_it = hessian_budget.pass_cost(objective, len(parameters)) > (1e6 if source.n_classes else 4e6)
    if count < _ROWS_PER_PARAMETER * len(parameters) or not is_worth_it:
        return None
    rows = objective.sample.spread(count)
    if not rows.total_weight > 0:
        return None
    # Some penalty keeps the weights of features that are rare in the sample from running off.
    model = replace(objective.model, l2=max(float(np.max(objective.penalty)) * rows.total_weight, 1.0))  # type: ignore[call-arg]
    smaller = Objective(model, ArraySource(rows, source.n_classes))
    # The sample's optimum is itself about parameters / 2 rows away from the true one.
    smaller.tol = 0.05 * len(parameters) / count
    inner: Memory = {}
    for smaller.steps in range(50):
        if (moved := step(smaller, parameters, inner, pairs)) is None:
            break
        parameters = moved
    objective.examples += smaller.examples
    memory["was_hard"] = np.array(preconditioning.has_hessian(inner))
    return parameters
