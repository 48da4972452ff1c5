"""The compiled loop: predict an event, score the prediction, take one step with the rule.

    score of class k = Σᵢ w[(keyᵢ + k) mod size] xᵢ + Σⱼ gainⱼ trend[k, j]

Probabilities are the softmax of the scores; with two classes the first score stays 0. A numeric target is its
running mean plus the score in running standard deviations. `trend` holds running means of the latest errors. Their
gains are learned like any weight, so they stay near 0 unless errors come in runs.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from worthit.compiling import Kernel, kernel
from worthit.online.features import standardised, write_features
from worthit.online.packed import TOO_LARGE, read_packed
from worthit.online.scoring import score_class, score_number
from worthit.online.state import TREND_RATES
from worthit.simd import pointer, prefetch

# The label that asks for a prediction only.
UNLABELLED = math.inf
# Logarithms of the factor on the step size.
_SLOWEST_PACE, _FASTEST_PACE = -1.0, 1.7
_TRENDS = len(TREND_RATES)
_TREND_SCALES = tuple(2.0 * rate**-0.25 for rate in TREND_RATES)


class Loop(NamedTuple):
    one: Kernel
    many: Kernel
    predict_many: Kernel


@cache
def loop_for(apply: Callable[..., None]) -> Loop:
    """The kernels that update weights with one compiled rule."""

    @kernel(_nrt=False)
    def handle(state: Any, table: Any, options: Any, tokens: Any, start: int, end: int, label: float) -> bool:
        """Leaves the prediction in `state.answer` if unlabelled. False if the event has too many features."""
        memory = state.memory
        count = write_features(state, tokens, start, end, label != UNLABELLED)
        if count < 0:
            return False
        if memory.classes and label != UNLABELLED:
            memory.classes = max(memory.classes, int(label) + 1)
        _predict(state, table, count)
        if label == UNLABELLED:
            return True
        _score_and_leave_errors(state, label)
        _adjust_pace(state)
        step, rate = memory.totals.events, _rate(state, count)
        first, last = _outputs(memory)
        for output in range(first, last):
            error = state.answer[output]
            for index in range(np.uint64(count)):
                row = _row(state, index, output)
                apply(table, row, error * state.values[index], rate, step, options)
        for trend in range(_TRENDS):
            gradient = 0.0
            for output in range(first, last):
                gradient += state.answer[output] * memory.trend[output, trend] * _TREND_SCALES[trend]
                change = -state.answer[output] - memory.trend[output, trend]
                memory.trend[output, trend] += TREND_RATES[trend] * change
            apply(table, len(table) - _TRENDS + trend, gradient, rate, step, options)
        return True

    @kernel(nogil=False, _nrt=False)
    def one(states: Any, table: Any, options: Any, packed: bytes, label: float) -> int:
        """Returns `NOT_FLAT` or `TOO_LARGE`, which are negative, or else the number of tokens."""
        state = states[0]
        count = read_packed(state, state.tokens, packed)
        if count >= 0 and not handle(state, table, options, state.tokens[:count], 0, count, label):
            return TOO_LARGE
        return count

    @kernel(_nrt=False)
    def many(
        tokens: Any,
        offsets: Any,
        labels: Any,
        event: int,
        until: float,
        states: Any,
        table: Any,
        options: Any,
    ) -> int:
        """Learns from `event` on, skipping NaN labels, and returns the first event that it did not handle.

        It stops when `until` events have been learned in all, or at one with too many features.
        """
        state = states[0]
        while event < len(labels) and state.memory.totals.events < until:
            label, start, end = labels[event], offsets[event], offsets[event + 1]
            _fetch_weights(state, table, tokens, end, offsets[min(event + 2, len(labels))])
            if not math.isnan(label) and not handle(state, table, options, tokens, start, end, label):
                break
            event += 1
        return event

    @kernel(_nrt=False)
    def predict_many(tokens: Any, offsets: Any, answers: Any, states: Any, table: Any, options: Any) -> int:
        """Fills `answers`, and returns the first event that it did not handle."""
        state, unlabelled = states[0], np.float64(UNLABELLED)
        for event in range(len(answers)):
            if not handle(state, table, options, tokens, offsets[event], offsets[event + 1], unlabelled):
                return event
            for output in range(answers.shape[1]):
                answers[event, output] = state.answer[output]
        return len(answers)

    return Loop(one, many, predict_many)


def _outputs(memory: Any) -> tuple[int, int]:
    """The range of the scores that have weights."""
    return (1 if memory.classes == 2 else 0), max(memory.classes, 1)


def _row(state: Any, feature: Any, output: int) -> np.uint64:
    return _row_of_key(state, state.keys[feature], output)


def _row_of_key(state: Any, key: np.uint64, output: int) -> np.uint64:
    return ((key >> np.uint64(8)) + np.uint64(output)) & state.mask


@kernel(_nrt=False, fastmath={"contract"})
def _dot(state: Any, table: Any, count: int, output: int) -> float:
    """In two sums of fixed order. Left free, the compiler uses gather instructions, which are slower."""
    even = odd = 0.0
    for index in range(np.uint64(count // 2)):
        first, second = np.uint64(2) * index, np.uint64(2) * index + np.uint64(1)
        even += table[_row(state, first, output), 0] * state.values[first]
        odd += table[_row(state, second, output), 0] * state.values[second]
    if count % 2:
        even += table[_row(state, count - 1, output), 0] * state.values[count - 1]
    return even + odd


def _fetch_weights(state: Any, table: Any, tokens: Any, start: int, end: int) -> None:
    first = _outputs(state.memory)[0]
    for index in range(np.uint64(start), np.uint64(end)):
        row = _row_of_key(state, tokens[index].key, first)
        prefetch(pointer(table, np.int64(row) * table.shape[1]))


def _predict(state: Any, table: Any, count: int) -> None:
    memory, answer = state.memory, state.answer
    first, last = _outputs(memory)
    highest = -math.inf
    for output in range(first, last):
        score = _dot(state, table, count, output)
        for trend in range(_TRENDS):
            score += (
                table[len(table) - _TRENDS + trend, 0] * memory.trend[output, trend] * _TREND_SCALES[trend]
            )
        answer[output] = state.scores[output] = score
        highest = max(highest, score)
    if memory.classes == 0:
        answer[0] = memory.target.mean + answer[0] * math.sqrt(memory.target.variance)
    elif memory.classes == 2:
        answer[1] = 1.0 / (1.0 + math.exp(-answer[1]))
        answer[0] = 1.0 - answer[1]
    else:
        total = 0.0
        for output in range(last):
            answer[output] = math.exp(answer[output] - highest)
            total += answer[output]
        for output in range(last):
            answer[output] /= total


def _score_and_leave_errors(state: Any, label: float) -> None:
    """Replaces the prediction in `state.answer` by the loss's derivative for each score."""
    memory, answer = state.memory, state.answer
    if memory.classes:
        score_class(memory, answer, int(label))
        answer[int(label)] -= 1.0
    else:
        score_number(memory, answer[0], label)
        error = -standardised(memory.target, memory.target.mean + label - answer[0])
        answer[0] = error if math.isfinite(answer[0]) else math.nan


def _adjust_pace(state: Any) -> None:
    """Lengthens the steps while scaling all scores up would lower the loss, and shortens them otherwise.

    Scores that are too timid need longer steps, and ones that are too bold are mostly the noise of long steps.
    """
    memory = state.memory
    first, last = _outputs(memory)
    pull = 0.0
    for output in range(first, last):
        pull += state.answer[output] * state.scores[output]
    events = memory.totals.events
    memory.pull_variance += (pull * pull - memory.pull_variance) / min(events, 1000.0)
    # After a drift the scores are too bold because they are stale, which shorter steps would not mend.
    if memory.pull_variance > 0 and memory.boost < 1.0:
        change = 0.25 * pull / math.sqrt(memory.pull_variance * min(events + 100.0, 10_000.0))
        memory.pace = max(_SLOWEST_PACE, min(memory.pace - change, _FASTEST_PACE))


def _rate(state: Any, count: int) -> float:
    events = state.memory.totals.events
    if state.rate_delay > 0:
        return state.rate / (state.rate_delay + events - 1)
    boost = (1.0 + state.memory.boost) * math.exp(state.memory.pace) if state.adapts else 1.0
    if state.rate > 0:
        return state.rate * boost
    # A rule whose step is proportional to the gradient gets a share of the step that would fit this event.
    length = 1.0
    for index in range(np.uint64(count)):
        length += state.values[index] ** 2
    first, last = _outputs(state.memory)
    for output in range(first, last):
        for trend in range(_TRENDS):
            length += (state.memory.trend[output, trend] * _TREND_SCALES[trend]) ** 2
    curvature = 0.25 if state.memory.classes else 1.0
    return min(0.25, boost * max(0.01, 0.25 / math.sqrt(1.0 + events / 100.0))) / (curvature * length)
