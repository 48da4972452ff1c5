"""One step of `newton`."""

from dataclasses import replace

import numpy as np

from worthit.training import ArraySource, Memory, Objective, Vector
from worthit_plugins.optimizers import preconditioning, quasi_newton

# A sample to start from is this many times smaller than the data, and has at least this many rows a parameter.
_SHRINK = 16
_ROWS_PER_PARAMETER = 20


def step(objective: Objective, parameters: Vector, memory: Memory, pairs: int) -> Vector | None:
    if not memory and (start := _optimum_of_sample(objective, parameters, memory, pairs)) is not None:
        return start
    value, gradient = objective(parameters)
    if preconditioning.refresh(objective, parameters, memory):
        quasi_newton.forget(memory)
    has_hessian = preconditioning.has_hessian(memory)
    direction = quasi_newton.direction(
        gradient, memory, lambda vector: preconditioning.solve(objective, memory, vector)
    )
    gain, earlier = -0.5 * float(gradient @ direction), float(memory.get("gain", 0.0))
    memory["gain"] = np.array(gain)
    # Classes that can be separated have no optimum without a penalty: the loss only nears 0.
    enough = objective.tolerance * value + (1e-12 if objective.source.n_classes and value < 1e-9 else 0.0)
    if not gain > 0 or (gain <= enough and (has_hessian or _is_surely_close(objective, value, gradient))):
        if not has_hessian or not gain > 0:
            return None
    # Gains are falling so fast that this step is the last, and its outcome is known without a pass.
    elif not (
        has_hessian and gain < 1e-4 * value and gain < 0.1 * earlier and gain * gain <= enough * earlier
    ):
        return quasi_newton.advance(objective, parameters, direction, memory, pairs)
    objective.assume(parameters + direction, value - gain, np.zeros_like(gradient))
    return parameters + direction


def _is_surely_close(objective: Objective, value: float, gradient: Vector) -> bool:
    """Small steps alone prove nothing in a narrow valley. With a penalty λ, the gap is at most ‖g‖² / 2λ."""
    penalty = max(float(np.max(objective.penalty)), 0.01 / objective.total_weight)
    return bool(gradient @ gradient / (2 * penalty) <= 500 * objective.tolerance * value)


def _optimum_of_sample(objective: Objective, parameters: Vector, memory: Memory, pairs: int) -> Vector | None:
    source = objective.source
    count = min(objective.n_rows // _SHRINK, len(objective.sample), max(500 * len(parameters), 20_000))
    if (
        count < _ROWS_PER_PARAMETER * len(parameters)
        or preconditioning.pass_cost(objective, parameters) < 5e5
    ):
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
    memory["gain"] = np.array(0.0)
    return parameters
