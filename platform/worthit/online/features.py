"""Turns an event's tokens into the features that a learner sees. Compiled into the learning loop.

A number gives its distance from its column's running mean, in running standard deviations. A whole number may
be a count or an id, so it also gives a category for its exact value and one for its order of magnitude.
A cross gives the product of every feature of one column with every feature of the other.
"""

import math
from typing import Any

import numpy as np

from worthit.data.hashing import mix
from worthit.online.contracts import MAX_FEATURES
from worthit.online.state import NUMBER_COLUMNS
from worthit.online.tokens import HASH, NUMBER, TAG

_PROBES = 8
# After this many values a column keeps its scale, on which its weight depends.
_SETTLED = 100
_MAX_DEVIATIONS = 8.0
_INTERCEPT = np.uint64(0)
_MAGNITUDE = 0.5


def write_features(state: Any, tokens: Any, start: int, end: int, learning: bool) -> int:
    """Fills `state.keys` and `state.values`, and returns their number, or -1 if they do not fit."""
    count = _add(state, 0, _INTERCEPT, 1.0)
    for index in range(np.uint64(start), np.uint64(end)):
        if count + 3 > MAX_FEATURES:
            return -1
        key, value = tokens[index].key, tokens[index].value
        count = (
            _add_number(state, count, key, value, learning)
            if key & NUMBER
            else _add(state, count, key, value)
        )
    single = count
    for cross in range(state.cross_count):
        count = _add_cross(state, count, single, state.crosses[cross, 0], state.crosses[cross, 1])
        if count < 0:
            break
    return count


def observe(moments: Any, value: float) -> None:
    """Welford's update. A wild value is pulled in so that it cannot more than double the variance."""
    moments.count += 1.0
    share = 1.0 / moments.count
    distance = value - moments.mean
    limit = moments.variance * max(moments.count, 100.0)
    if moments.count > 5.0 and distance * distance > limit > 0.0:
        distance = math.copysign(math.sqrt(limit), distance)
    moments.mean += share * distance
    moments.variance = (1.0 - share) * (moments.variance + share * distance * distance)


def _standardised(moments: Any, value: float) -> float:
    if moments.variance <= 0.0:
        return 0.0
    distance = (value - moments.mean) / math.sqrt(moments.variance)
    return max(-_MAX_DEVIATIONS, min(distance, _MAX_DEVIATIONS))


def _add_number(state: Any, count: int, key: np.uint64, value: float, learning: bool) -> int:
    is_whole = value == np.floor(value)
    for probe in range(_PROBES):
        moments = state.numbers[(np.int64(key >> np.uint64(40)) + probe) & (NUMBER_COLUMNS - 1)]
        if moments.key == key or moments.key == 0:
            # A column of whole numbers alone may hold codes, whose distances are noise.
            scale = 1.0 if moments.fractional else state.memory.whole_amount
            count = _add(state, count, key, scale * _standardised(moments, value))
            if learning:
                moments.key = key
                moments.fractional |= not is_whole and moments.count < _SETTLED
                observe(moments, value)
            break
    if is_whole:
        # Adding 0 turns -0 into 0.
        bits = np.float64(value + 0.0).view(np.uint64)
        count = _add(state, count, _category(key, bits), state.memory.whole_category)
        # The sign and the exponent.
        count = _add(state, count, _category(key, ~(bits >> np.uint64(52))), _MAGNITUDE)
    return count


def _add(state: Any, count: int, key: np.uint64, value: float) -> int:
    state.keys[np.uint64(count)], state.values[np.uint64(count)] = key, value
    return count + 1


def _category(key: np.uint64, bits: np.uint64) -> np.uint64:
    return (mix((key & HASH) ^ bits) & HASH) | (key & TAG)


def _add_cross(state: Any, count: int, single: int, left: np.uint64, right: np.uint64) -> int:
    for first in range(single):
        if state.keys[first] & TAG != left:
            continue
        scrambled = mix(state.keys[first] & HASH)
        for second in range(first if left == right else 0, single):
            if state.keys[second] & TAG == right:
                if count == MAX_FEATURES:
                    return -1
                count = _add(
                    state, count, scrambled ^ state.keys[second], state.values[first] * state.values[second]
                )
    return count
