"""Scores each prediction before its event is learned, beside the trivial baselines. Compiled into the loop."""

import math
from typing import Any

from worthit.online.features import observe
from worthit.online.state import CALIBRATION_BINS

_SMALLEST_PROBABILITY = 1e-15


def score_class(memory: Any, probabilities: Any, label: int) -> float:
    """Returns the log-loss."""
    totals = memory.totals
    best = 0
    for index in range(1, memory.classes):
        if probabilities[index] > probabilities[best]:
            best = index
    # A class cannot have been predicted before its first event.
    totals.hits += best == label and memory.class_events[label] > 0
    totals.prior_hits += memory.majority == label and totals.events > 0
    totals.previous_hits += memory.previous == label and totals.events > 0
    totals.prior_loss -= math.log((memory.class_events[label] + 1.0) / (totals.events + memory.classes))
    loss = _add_loss(totals, -math.log(max(probabilities[label], _SMALLEST_PROBABILITY)))
    totals.target += label == 0
    totals.target_squared += label == 0

    watched = 1 if memory.classes == 2 else best
    if not math.isnan(probabilities[watched]):
        where = min(int(probabilities[watched] * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        totals.bin_events[where] += 1.0
        totals.bin_predicted[where] += probabilities[watched]
        totals.bin_happened[where] += watched == label

    memory.class_events[label] += 1.0
    if memory.class_events[label] > memory.class_events[memory.majority]:
        memory.majority = label
    memory.previous = label
    totals.events += 1.0
    return loss


def score_number(memory: Any, prediction: float, value: float) -> float:
    """Returns half the squared error."""
    totals, loss = memory.totals, 0.0
    if totals.events == 0:
        # Nothing tells the target's units yet, so the first event is not scored.
        memory.first = value
    else:
        totals.hits += abs(prediction - value)
        totals.prior_hits += abs(memory.target.mean - value)
        totals.previous_hits += abs(memory.previous - value)
        totals.prior_loss += 0.5 * (memory.target.mean - value) ** 2
        loss = _add_loss(totals, 0.5 * (prediction - value) ** 2)
        totals.target += value - memory.first
        totals.target_squared += (value - memory.first) ** 2
    observe(memory.target, value)
    memory.previous = value
    totals.events += 1.0
    return loss


def _add_loss(totals: Any, loss: float) -> float:
    totals.scored += 1.0
    totals.loss += loss
    totals.loss_squared += loss * loss
    return loss
