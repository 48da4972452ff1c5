"""The linear learner's update, and the step size that tunes itself. Compiled into the loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from worthit.online import outputs_of, row_of
from worthit_plugins.online.deferring import defer, is_in_a_run, resume
from worthit_plugins.online.scores import TRENDS, error_of, fit_blend, predict, trend_value
from worthit_plugins.online.trends import TREND_RATES

# Logarithms of the factor on the step size. For classes it stays above 0, since averaging takes out the noise.
_LOWEST_LOG_STEP, _HIGHEST_LOG_STEP = -1.0, 1.7
_USUAL_FEATURES = 30.0
# The share of the step that the gains of recent errors take, for classes.
_TREND_STEP = 0.5
# A weight's average rests on about the latest quarter of its steps.
_AVERAGED_SHARE = 0.25
_RECENT_EVENTS, _USUAL_EVENTS = 200.0, 5000.0
_ALARM_DEVIATIONS, _MAX_BOOST = 4.0, 8.0


def update_with(apply: Callable[..., None]) -> Callable[..., None]:
    def step(state: Any, weights: Any, options: Any, label: float, tunes: bool) -> None:
        memory, learned, errors = state.memory, state.learned, state.scratch.plain
        first, last = outputs_of(state)
        for output in range(first, last):
            errors[output] = error_of(memory, errors, output, label)
        # While all labels are alike, any bolder model looks better.
        if tunes and not (memory.classes and memory.class_events[memory.majority] == memory.totals.events):
            fit_blend(state, label)
            _tune_step(state)
        events, rate, lags = memory.totals.events, _rate(state), weights.shape[1] - 2
        for output in range(first, last):
            for index in range(np.uint64(state.count)):
                row = row_of(state, state.keys[index], output)
                before, kept = weights[row, 0], weights[row, lags + 1]
                apply(weights, row, errors[output] * state.values[index], rate, events, options)
                weights[row, lags] = kept * (weights[row, lags] + before - weights[row, 0])
                weights[row, lags + 1] = kept + _AVERAGED_SHARE * (1.0 - kept) ** 2
        trend_rate = rate * (_TREND_STEP if memory.classes else 1.0)
        for trend in range(TRENDS):
            gradient = 0.0
            for output in range(first, last):
                gradient += errors[output] * trend_value(learned, output, trend)
                learned.trend[output, trend] -= TREND_RATES[trend] * (
                    errors[output] + learned.trend[output, trend]
                )
            apply(weights, np.uint64(len(weights) - TRENDS + trend), gradient, trend_rate, events, options)

    def update(state: Any, weights: Any, options: Any, label: float, loss: float) -> None:
        in_a_run = state.memory.classes == 2 and is_in_a_run(state, int(label))
        if not in_a_run:
            _watch_loss(state.learned, loss, state.memory.totals.scored)
        # One call of `step` for the event and for a deferred one, since each call is compiled in whole.
        taught, is_last = -1.0 if in_a_run and defer(state, int(label)) else label, in_a_run
        while not (in_a_run and taught < 0):
            step(state, weights, options, taught, state.adapts > 0 and not in_a_run)
            if is_last:
                break
            taught, is_last = resume(state), np.bool_(True)
            if taught < 0:
                break
            predict(state, weights)
        for trend in range(TRENDS if in_a_run else 0):
            state.learned.trend[1, trend] = 0.0

    return update


def _watch_loss(learned: Any, loss: float, scored: float) -> None:
    """Raises the step size while the recent loss is above the usual one by more than chance allows."""
    share = 1.0 / max(1.0, min(scored, _USUAL_EVENTS))
    learned.usual_loss += share * (loss - learned.usual_loss)
    learned.loss_variance += share * ((loss - learned.usual_loss) ** 2 - learned.loss_variance)
    learned.recent_loss += (loss - learned.recent_loss) * max(share, 1.0 / _RECENT_EVENTS)
    rise = learned.recent_loss - learned.usual_loss
    if rise > 0 and rise * rise * 2 * _RECENT_EVENTS > _ALARM_DEVIATIONS**2 * learned.loss_variance:
        learned.boost = min(learned.boost + 0.02, _MAX_BOOST)
    elif learned.boost > 1e-6:
        learned.boost *= 1.0 - 1.0 / _USUAL_EVENTS


def _tune_step(state: Any) -> None:
    """Lengthens the steps while scaling all scores up would lower the loss, and shortens them otherwise.

    Scores that are too timid need longer steps, and ones that are too bold are mostly the noise of long steps.
    """
    learned, events = state.learned, state.memory.totals.events
    first, last = outputs_of(state)
    pull = 0.0
    for output in range(first, last):
        pull += state.scratch.plain[output] * state.scratch.score[output]
    learned.pull_variance += (pull * pull - learned.pull_variance) / min(events, 1000.0)
    # After a drift the scores are too bold because they are stale, which shorter steps would not mend.
    if learned.pull_variance > 0 and learned.boost < 1.0:
        change = 0.25 * pull / math.sqrt(learned.pull_variance * min(events + 100.0, 10_000.0))
        lowest = 0.0 if state.memory.classes else _LOWEST_LOG_STEP
        learned.log_step = max(lowest, min(learned.log_step - change, _HIGHEST_LOG_STEP))


def _rate(state: Any) -> float:
    learned, events = state.learned, state.memory.totals.events
    if state.rate_delay > 0:
        return state.rate / (state.rate_delay + events - 1)
    boost = (1.0 + learned.boost) * math.exp(learned.log_step) if state.adapts else 1.0
    if state.rate > 0:
        # Many features move the score further than few do.
        share = min(2.0, math.sqrt(_USUAL_FEATURES / state.count))
        return state.rate * boost * (share if state.adapts and state.memory.classes else 1.0)
    # A rule whose step is proportional to the gradient gets a share of the step that would fit this event.
    length = 1.0
    for index in range(np.uint64(state.count)):
        length += state.values[index] ** 2
    first, last = outputs_of(state)
    for output in range(first, last):
        for trend in range(TRENDS):
            length += trend_value(learned, output, trend) ** 2
    curvature = 0.25 if state.memory.classes else 1.0
    return min(0.25, boost * max(0.01, 0.25 / math.sqrt(1.0 + events / 100.0))) / (curvature * length)
