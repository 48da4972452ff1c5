"""Decides when a Hessian is worth its cost, and from how many rows.

The latest convergence rate tells how many passes are left without one. A Hessian of P parameters from s rows
leaves about P / s of the gap after each pass. Each one is taken from more rows than the last, so a problem that
samples mislead soon has the exact one. Costs are counted, not timed, so that every run gives the same result; their
unit is about a nanosecond.
"""

from math import log

from worthit.training import Memory, Objective, values_per_row

_MOST_PARAMETERS = 3000
_CALL_COST = 60_000


def pass_cost(objective: Objective, size: int) -> float:
    sample, scores = objective.sample, size / (objective.source.n_features + 1)
    per_value = (1.5 * scores if sample.is_sparse else 0.15 + 0.05 * scores) + 3.0 * (
        not objective.source.in_memory
    )
    return objective.n_rows * (values_per_row(sample) * per_value + 3 * scores) + 30 * size + _CALL_COST


def rows_worth_measuring(
    objective: Objective, size: int, gains: list[float], excess: float, memory: Memory
) -> int:
    """0 if going on as before is cheapest. The gap must shrink `excess` times; `gains` are those since the last."""
    if size > _MOST_PARAMETERS:
        return 0
    n_rows, one_pass, to_go = objective.n_rows, pass_cost(objective, size), log(min(excess, 1e30))
    row_cost, fixed_cost = _row_cost(objective, size), 0.007 * size**3 + 5 * size**2 + 1.5 * _CALL_COST
    if n_rows * row_cost + fixed_cost < 3 * _CALL_COST:
        return n_rows
    # Classifiers take a few steps even with exact Hessians.
    fewest = 2.0 if objective.source.n_classes else 1.0
    best_rows, best_cost = 0, _passes_left(gains, to_go, memory) * one_pass
    least, most = 3 * int(memory.get("rows", 0)), min(len(objective.sample), n_rows / 2)
    for rows in [*(rows for power in range(8) if least <= (rows := 10 * size * 3**power) <= most), n_rows]:
        # The last step needs no pass after it.
        passes = fewest if rows == n_rows else max(1.3 * to_go / log(rows / size) - 1, fewest)
        rereading = rows == n_rows and not objective.source.in_memory
        cost = rows * row_cost + fixed_cost + (passes + rereading) * one_pass
        if cost < best_cost:
            best_rows, best_cost = rows, cost
    return best_rows


def _row_cost(objective: Objective, size: int) -> float:
    """Of one row in a Hessian. Sparse rows, and those of a model with several scores, are first written out."""
    if objective.sample.is_sparse or size > objective.source.n_features + 1:
        return 0.012 * size**2 + 2 * size + 60
    return 0.004 * size**2 + 0.3 * size + (10 if objective.source.n_classes else 3)


def _passes_left(gains: list[float], to_go: float, memory: Memory) -> float:
    if len(gains) == 1:
        return 0.0 if "rows" in memory else 20.0 if memory.get("was_hard") else 4.0
    span = min(len(gains) - 1, 5)
    convergence_rate = log(max(gains[-1 - span], 1e-300) / gains[-1]) / span
    # The first few steps say little, so they cannot justify a great expense.
    return min(to_go / max(convergence_rate, 1e-3), 6.0 * len(gains))
