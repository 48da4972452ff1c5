"""The linear learner's prediction, and the Newton steps on its blend. Compiled into the loop."""

import math
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.online import outputs_of, row_of
from worthit_plugins.online.trends import TREND_RATES

TRENDS = len(TREND_RATES)
_TREND_SCALES = tuple(2.0 * rate**-0.25 for rate in TREND_RATES)
# How firmly a and b are held at their starts, and the events after which their evidence fades.
_SCALE_PRIOR, _LAG_PRIOR, _BLEND_MEMORY = 4.0, 2.0, 10_000.0
_USUAL_DEVIATIONS = 4.0


# Not inlined: deferred events call it too, and a second copy in the loop takes seconds to compile.
@kernel(forceinline=False, _nrt=False)
def predict(state: Any, weights: Any) -> None:
    """Also leaves in `scratch.plain` the prediction without the blend."""
    memory, learned, scratch = state.memory, state.learned, state.scratch
    first, last = outputs_of(state)
    lags = weights.shape[1] - 2
    for output in range(first, last):
        score = lag = 0.0
        for index in range(np.uint64(state.count)):
            row = row_of(state, state.keys[index], output)
            score += weights[row, 0] * state.values[index]
            lag += weights[row, lags] * state.values[index]
        for trend in range(TRENDS):
            score += weights[len(weights) - TRENDS + trend, 0] * trend_value(learned, output, trend)
        scratch.score[output], scratch.lag[output] = score, lag
        if memory.classes and learned.uses_shares:
            score += math.log(odds_of(state, output))
        scratch.plain[output] = score
        state.answer[output] = score + learned.blend[0] * scratch.score[output] + learned.blend[1] * lag
    _link(memory, scratch.plain)
    _link(memory, state.answer)


def odds_of(state: Any, output: int) -> float:
    """Of a class against the first. They stand still between two long runs, when the counts lack the coming one."""
    if state.learned.deferred_size and state.learned.run_odds and state.memory.classes == 2:
        return state.learned.run_odds
    return (state.memory.class_events[output] + 0.5) / (state.memory.class_events[0] + 0.5)


def trend_value(learned: Any, output: int, trend: int) -> float:
    return learned.trend[output, trend] * _TREND_SCALES[trend]


def _link(memory: Any, scores: Any) -> None:
    """Turns scores into probabilities, or a score in standard deviations into the target's units."""
    if memory.classes == 0:
        scores[0] = memory.target.mean + scores[0] * math.sqrt(memory.target.variance)
    elif memory.classes == 2:
        scores[1] = 1.0 / (1.0 + math.exp(-scores[1]))
        scores[0] = 1.0 - scores[1]
    else:
        highest, total = -math.inf, 0.0
        for output in range(memory.classes):
            highest = max(highest, scores[output])
        for output in range(memory.classes):
            scores[output] = math.exp(scores[output] - highest)
            total += scores[output]
        for output in range(memory.classes):
            scores[output] /= total


def error_of(memory: Any, prediction: Any, output: int, label: float) -> float:
    """The loss's derivative by one score. A number's is in standard deviations, of which at most 8 count."""
    if memory.classes:
        return prediction[output] - (output == label)
    if not math.isfinite(prediction[0]):
        return math.nan
    if memory.target.variance <= 0.0:
        return 0.0
    return max(-8.0, min((prediction[0] - label) / math.sqrt(memory.target.variance), 8.0))


def fit_blend(state: Any, label: float) -> None:
    memory, learned, scratch = state.memory, state.learned, state.scratch
    first, last = outputs_of(state)
    # While a number's spread is catching up with a jump, such scores would outweigh all that come later.
    if (
        not memory.classes
        and max(abs(scratch.score[0]), abs(error_of(memory, state.answer, 0, label))) > _USUAL_DEVIATIONS
    ):
        learned.blend[0], learned.blend[1] = 0.9 * learned.blend[0], 0.9 * learned.blend[1]
        return
    by_scale = by_lag = mean_score = mean_lag = scores = products = lags = 0.0
    for output in range(first, last):
        score, lag = scratch.score[output], scratch.lag[output]
        error = error_of(memory, state.answer, output, label)
        chance = state.answer[output] if memory.classes else 1.0
        by_scale, by_lag = by_scale + error * score, by_lag + error * lag
        scores += chance * score**2
        products += chance * score * lag
        lags += chance * lag**2
        if memory.classes:
            mean_score, mean_lag = mean_score + chance * score, mean_lag + chance * lag
    curvature, kept = learned.curvature, 1.0 - 1.0 / _BLEND_MEMORY
    curvature[0] = kept * curvature[0] + scores - mean_score**2
    curvature[1] = kept * curvature[1] + products - mean_score * mean_lag
    curvature[2] = kept * curvature[2] + lags - mean_lag**2
    scale, both, lag = curvature[0] + _SCALE_PRIOR, curvature[1], curvature[2] + _LAG_PRIOR
    inverse = 1.0 / (scale * lag - both * both)
    learned.blend[0] = max(-1.0, min(learned.blend[0] - (lag * by_scale - both * by_lag) * inverse, 3.0))
    if learned.blend[0] < -0.75:
        # Scores that were misleading for a while must be able to earn their weight back soon.
        curvature[0], curvature[1] = 0.99 * curvature[0], 0.99 * curvature[1]
    moved = learned.blend[1] - (scale * by_lag - both * by_scale) * inverse
    learned.blend[1] = max(0.0, min(moved, 1.0 + learned.blend[0]))
