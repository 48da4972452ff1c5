"""What can be seen of an estimator's progress, as a History."""

import math
from typing import Any

import numpy as np

from worthit.analysis import best_constant, own_loss
from worthit.external.fitted import FittedExternal
from worthit.external.model import budget_of
from worthit.external.rounds import has_stages, is_lightgbm, stages
from worthit.training import Batch, History, raw_values

_MOST_ROWS = 50_000
_POINTS = 50


def history_of(
    fitted: FittedExternal, train: Batch, validation: Batch | None, seconds: float, metric: Any
) -> History:
    """The first point is the model that ignores the features. Boosting then has a point every few rounds.

    The losses are those of `metric`, which is the one that it learns.
    """
    estimator, is_staged = fitted.estimator, has_stages(fitted.estimator)
    rounds = _rounds(estimator, is_staged)
    # LightGBM adds up all its trees again for each point.
    step = math.ceil(rounds / (_POINTS // 4 if is_lightgbm(estimator) else _POINTS))
    points = sorted({*range(0, rounds, step if is_staged else rounds), rounds})

    def in_user_units(values: np.ndarray) -> np.ndarray:
        return values if fitted.n_classes else raw_values(values, fitted.offset, fitted.scale)

    guess = best_constant(metric, in_user_units(train.y), train.weights, fitted.n_classes)

    def losses(rows: Batch) -> list[float]:
        staged = (
            stages(estimator, fitted.inputs(rows.X), points[1:], bool(fitted.n_classes))
            if is_staged
            else None
        )
        outputs = map(in_user_units, map(fitted.shaped, staged) if staged else [fitted.predict(rows.X)])
        y = in_user_units(rows.y)
        return [own_loss(metric, y, one, rows.weights) for one in (guess.repeat(len(y), axis=0), *outputs)]

    budget = budget_of(estimator)
    train_loss = losses(train.spread(_MOST_ROWS))
    return History(
        examples=[done * len(train) for done in points],
        seconds=[seconds * done / rounds for done in points],
        train_loss=train_loss,
        objective=train_loss,
        validation_loss=[] if validation is None else losses(validation),
        rows=len(train),
        epochs=rounds,
        planned_epochs=budget[1] if budget else rounds,
        stopped="epochs" if budget and rounds >= budget[1] else "converged",
        sampled=len(train) > _MOST_ROWS,
    )


def _rounds(estimator: Any, is_staged: bool) -> int:
    if getattr(estimator, "n_iter_", None) is not None:
        return max(int(np.max(estimator.n_iter_)), 1)
    return len(getattr(estimator, "estimators_", [None])) if is_staged else 1
