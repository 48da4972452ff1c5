"""How low the objective of a linear model can go.

A flat curve looks the same whether the run has arrived or is stuck. A linear model has one optimum, and a few
Newton steps find it, so its verdict need not guess.
"""

import math
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from worthit.analysis.losses import guessing_loss
from worthit.training import ArraySource, History, LinearModel, Source, Vector, as_seen_by, fit

_MOST_STEPS = 60
# The trials of a comparison share their source, and so their optimum.
_optima: WeakKeyDictionary[Source, dict[LinearModel, float]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Landmarks:
    """The objective of the model that ignores the features, and the lowest known to be reachable."""

    baseline: float | None = None
    reachable: float | None = None
    is_approximate: bool = False


def landmarks(history: History, optimizer: Any, model: Any, train: Source, parameters: Vector) -> Landmarks:
    """Empty for a model that is not linear, and for a run that blew up."""
    final = history.objective[history.kept]
    if not isinstance(model, LinearModel) or not math.isfinite(final) or final > 2 * history.objective[0]:
        return Landmarks()
    if history.stopped == "converged" and history.optimizer in ("newton", "lbfgs"):
        return Landmarks(reachable=final)
    seen = as_seen_by(model, train)[0]
    chunks = list(islice(filter(len, seen.chunks(0, 0)), 2))
    # A model with a loss of its own says nothing of the squared error.
    is_own = model.raw_target or not (train.n_classes or model.is_quadratic)
    baseline = None if is_own else guessing_loss(chunks[0], chunks[0], train.n_classes) * seen.loss_scale
    # An L1 penalty inside the optimizer moves the optimum.
    if getattr(optimizer, "l1", 0):
        return Landmarks(baseline)
    if train.in_memory:
        known = _optima.setdefault(train, {})
        if model not in known:
            known[model] = fit(model, "newton", train, epochs=_MOST_STEPS, curves=False).history.objective[-1]
        return Landmarks(baseline, min(known[model], final))

    # Streamed data is not read again: the optimum of one sample is compared with the run on another.
    learnt_on, tested_on = chunks if len(chunks) > 1 else (chunks[0], chunks[0])
    penalised = replace(model, l2=max(model.l2, 1.0))
    rival = fit(
        penalised, "newton", ArraySource(learnt_on, train.n_classes), epochs=_MOST_STEPS, curves=False
    )
    lead = (
        model.loss(parameters, tested_on) - model.loss(rival.parameters, tested_on)
    ) / tested_on.total_weight
    return Landmarks(baseline, final - max(lead, 0.0) * seen.loss_scale, is_approximate=True)
