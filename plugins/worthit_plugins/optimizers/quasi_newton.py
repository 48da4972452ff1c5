"""L-BFGS's direction and line search, which `lbfgs` and `newton` share."""

from collections.abc import Callable

import numpy as np

from worthit.training import Memory, Objective, Vector

# Wide models keep fewer pairs, so that all of them fit in about this many numbers.
_MOST_VALUES = 40_000_000


def direction(
    gradient: Vector,
    memory: Memory,
    precondition: Callable[[Vector], Vector] | None = None,
) -> Vector:
    """−H g by the two-loop recursion, starting from `precondition`, rescaled to fit the latest pair."""
    pairs = [(memory[f"move{age}"], memory[f"change{age}"]) for age in range(len(memory.get("dots", ())))]
    if not pairs:
        return (
            -precondition(gradient) if precondition else -gradient / max(float(np.linalg.norm(gradient)), 1.0)
        )
    precondition = precondition or np.asarray
    result, shares, dots = -gradient, [], memory["dots"]
    for (move, change), dot in zip(pairs, dots, strict=True):
        shares.append(move @ result / dot)
        result -= shares[-1] * change
    result = precondition(result) * (dots[0] / (pairs[0][1] @ precondition(pairs[0][1])))
    for (move, change), dot, share in zip(pairs[::-1], dots[::-1], shares[::-1], strict=True):
        result += (share - change @ result / dot) * move
    return result


def advance(
    objective: Objective, parameters: Vector, direction: Vector, memory: Memory, pairs: int
) -> Vector | None:
    """Moves along the direction and remembers the move. None if the objective cannot be lowered that way."""
    value, gradient = objective(parameters)
    moved = _line_search(objective, parameters, direction, value, float(gradient @ direction))
    if moved is None:
        return None
    move, change = moved - parameters, objective(moved)[1] - gradient
    if move @ change > 0:
        kept = min(len(memory.get("dots", ())), pairs - 1, max(_MOST_VALUES // (2 * len(move)) - 1, 2))
        for age in range(kept, 0, -1):
            memory[f"move{age}"], memory[f"change{age}"] = (
                memory[f"move{age - 1}"],
                memory[f"change{age - 1}"],
            )
        memory.update(
            move0=move, change0=change, dots=np.array([move @ change, *memory.get("dots", ())[:kept]])
        )
    return moved


def forget(memory: Memory) -> None:
    memory["dots"] = np.zeros(0)


def _line_search(
    objective: Objective, start: Vector, direction: Vector, value: float, slope: float
) -> Vector | None:
    """A point that meets Wolfe's conditions: clearly lower, and clearly less steep."""
    if not slope < 0:
        return None
    low, high, length, best = 0.0, np.inf, 1.0, None
    rounding = (1e-8 if getattr(objective.sample.X, "dtype", None) == np.float32 else 1e-14) * abs(value)
    for _ in range(30):
        point = (start + length * direction).astype(start.dtype, copy=False)
        reached, gradient = objective(point)
        ending = float(gradient @ direction)
        # Near the optimum the values are equal to rounding, and only the slope still tells.
        if reached <= value + 1e-4 * length * slope or (
            reached <= value + rounding and abs(ending) < -0.5 * slope
        ):
            if ending >= 0.9 * slope:
                return point
            low, best = length, point
        elif -length * slope < rounding:
            break
        else:
            high = length
        if high == np.inf:
            length *= min(slope / (slope - ending), 100.0) if ending > slope else 10.0
        elif low:
            length = np.sqrt(low * high)
        else:
            # The lowest point of the parabola through what is known.
            lowest = -slope * length / (2 * (reached - value - slope * length))
            length *= min(max(lowest, 0.001), 0.5) if np.isfinite(reached) else 0.001
    return best
