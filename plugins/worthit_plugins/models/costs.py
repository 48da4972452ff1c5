"""The cost of one example, and its slope by each score, for the compiled loops."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from worthit.simd import across, exp_negative, log1p_unit, padded

# The width over which the pinball loss is rounded, in deviations of the target.
_CORNER = 0.002


def squared(score: float, target: float) -> tuple[float, float]:
    error = score - target
    return 0.5 * error * error, error


def poisson(score: float, target: float) -> tuple[float, float]:
    predicted = math.exp(score)
    return predicted - target + (
        target * (math.log(target) - score) if target > 0 else 0.0
    ), predicted - target


@cache
def pinball(quantile: float) -> Callable[[float, float], tuple[float, float]]:
    def cost(score: float, target: float) -> tuple[float, float]:
        error = score - target
        slope = min(max(error / _CORNER, -quantile), 1 - quantile)
        return slope * (error - slope * _CORNER / 2), slope

    return cost


def logistic(score: float, target: float) -> tuple[float, float]:
    small = exp_negative(-abs(score))
    probability = (1.0 if score > 0 else small) / (1.0 + small)
    return (score if score > 0 else 0.0) - target * score + log1p_unit(small), probability - target


def _exponentiate(k: int, scores: Any, count: int, top: float) -> tuple[float]:
    scores[k] = exp_negative(scores[k] - top) if k < count else 0.0
    return (scores[k],)


def _subtract_truth(k: int, scores: Any, share: float, target: int) -> None:
    scores[k] = scores[k] * share - (1.0 if k == target else 0.0)


def softmax(scores: Any, count: int, target: float) -> float:
    if not 0 <= target < count:
        return math.nan
    top = scores[0]
    for k in range(1, count):
        top = scores[k] if scores[k] > top else top
    shortfall = top - scores[int(target)]
    total = across(_exponentiate, padded(count), (scores, count, top))[0]
    across(_subtract_truth, padded(count), (scores, 1.0 / total, int(target)))
    return shortfall + math.log(total)
