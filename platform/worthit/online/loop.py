"""The compiled loop: the learner predicts an event, the prediction is scored, and the learner updates."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from worthit.compiling import Kernel, kernel
from worthit.online.contracts import Learner
from worthit.online.features import write_features
from worthit.online.packed import TOO_LARGE, read_packed
from worthit.online.scoring import score_class, score_number
from worthit.online.state import outputs_of, row_of
from worthit.simd import pointer, prefetch

# Labels that ask for a prediction only. With the second, the event is about to be learned.
UNLABELLED, TO_BE_LABELLED = math.inf, -math.inf


@cache
def loop_for(learner: Learner, apply: Callable[..., None]) -> tuple[Kernel, Kernel]:
    """The kernels of a learner and a compiled rule: for one event, and for many."""
    predict, update = learner.functions(apply)

    @kernel(_nrt=False)
    def handle(state: Any, table: Any, options: Any, tokens: Any, start: int, end: int, label: float) -> bool:
        """Leaves the prediction in `state.answer` if unlabelled. False if the event has too many features."""
        memory, labelled = state.memory, not math.isinf(label)
        state.count = write_features(state, tokens, start, end, labelled)
        if state.count < 0:
            return False
        if memory.classes and labelled:
            memory.classes = max(memory.classes, int(label) + 1)
        predict(state, table)
        if labelled:
            if memory.classes:
                loss = score_class(memory, state.answer, int(label))
            else:
                loss = score_number(memory, state.answer[0], label)
            update(state, table, options, label, loss)
        return True

    @kernel(nogil=False, _nrt=False)
    def one(states: Any, table: Any, options: Any, packed: bytes, label: float) -> int:
        """Returns `NOT_FLAT` or `TOO_LARGE`, which are negative, or else the number of tokens."""
        state = states[0]
        count = read_packed(state, state.tokens, packed, label != UNLABELLED)
        if count >= 0 and not handle(state, table, options, state.tokens[:count], 0, count, label):
            return TOO_LARGE
        return count

    @kernel(_nrt=False)
    def many(
        tokens: Any,
        offsets: Any,
        labels: Any,
        answers: Any,
        event: int,
        until: float,
        states: Any,
        table: Any,
        options: Any,
    ) -> int:
        """Learns from `event` on, skipping NaN labels, and returns the first event that it did not handle.

        It stops when `until` events have been learned in all, or at one with too many features. Predictions go to
        `answers`, if that has columns.
        """
        state = states[0]
        while event < len(labels) and state.memory.totals.events < until:
            label, start, end = labels[event], offsets[event], offsets[event + 1]
            _fetch_weights(state, table, tokens, end, offsets[min(event + 2, len(labels))])
            if not math.isnan(label) and not handle(state, table, options, tokens, start, end, label):
                break
            for output in range(answers.shape[1]):
                answers[event, output] = state.answer[output]
            event += 1
        return event

    return one, many


def _fetch_weights(state: Any, table: Any, tokens: Any, start: int, end: int) -> None:
    first = outputs_of(state)[0]
    for index in range(np.uint64(start), np.uint64(end)):
        prefetch(pointer(table, np.int64(row_of(state, tokens[index].key, first)) * table.shape[1]))
