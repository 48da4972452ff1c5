"""Spreads a run of a rare label over the events that follow. Compiled into the loop.

Logs often have a batch's clicks at its end, because they arrive late. Learned in that order, they would leave a model
that expects a click every time. So an unlikely run is put on a stack, and taken off at the rate of its class.
"""

from typing import Any

import numpy as np

from worthit.online import MAX_FEATURES
from worthit_plugins.online.scores import odds_of

_RARE_SHARE, _UNLIKELY, _FEWEST_EVENTS = 0.36, 0.01, 100
# A run with this share of its class's events moves the odds noticeably.
_LONG_RUN = 0.1
_LEVEL_EVENTS, _TOO_LOW = 8, -0.5


def is_in_a_run(state: Any, label: int) -> bool:
    """Whether the label is rare, and has now come more often in a row than chance allows."""
    learned, count, events = state.learned, state.memory.class_events[label], state.memory.totals.events
    learned.run_length = learned.run_length + 1 if label == learned.run_label else 0
    learned.run_label = label
    if not learned.run_length or count > _RARE_SHARE * events or events < _FEWEST_EVENTS:
        return False
    return (count / events) ** float(learned.run_length) < _UNLIKELY


def defer(state: Any, label: int) -> bool:
    """Defers an event of a run, unless the model still expects too few of its class.

    Once the stack is full, the event only counts towards its class's share.
    """
    learned, counts = state.learned, state.memory.class_events
    learned.run_odds = (
        (learned.run_length > _LONG_RUN * counts[label]) * (counts[1] + 0.5) / (counts[0] + 0.5)
    )
    # Above 0, the model gives the label more than its share.
    score = state.scratch.score[1] if label else -state.scratch.score[1]
    learned.run_level += (score - learned.run_level) / min(learned.run_length, _LEVEL_EVENTS)
    if max(score, learned.run_level) < _TOO_LOW:
        return False
    top = learned.deferred_size + state.count
    if top < MAX_FEATURES:
        for index in range(state.count):
            learned.deferred_keys[learned.deferred_size + index] = state.keys[index]
            learned.deferred_values[learned.deferred_size + index] = state.values[index]
        learned.deferred_keys[top], learned.deferred_values[top] = state.count, label
        learned.deferred_size = top + 1
    return True


def resume(state: Any) -> float:
    """If a deferred event is due, makes it the event at hand and returns its label. Otherwise -1."""
    memory, learned = state.memory, state.learned
    if not learned.deferred_size or memory.classes != 2:
        return -1.0
    top = learned.deferred_size - 1
    label = np.float64(learned.deferred_values[top])
    events = np.uint64(memory.totals.events)
    odds = odds_of(state, 1)
    # By lot, since the recent errors would learn a regular beat.
    lot = (events * events * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2.0**53
    if learned.run_label == label or lot >= (odds if label else 1.0 / odds):
        return -1.0
    state.count = np.int64(learned.deferred_keys[top])
    learned.deferred_size = top - state.count
    for index in range(state.count + 1):
        place = learned.deferred_size + index
        state.keys[index], state.values[index] = learned.deferred_keys[place], learned.deferred_values[place]
        learned.deferred_keys[place], learned.deferred_values[place] = 0, 0.0
    return label
