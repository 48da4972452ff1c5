"""What can be seen of an estimator's progress, as a History."""

import math
from typing import Any

import numpy as np

from worthit.analysis import guessing_loss, mean_loss
from worthit.external.fitted import FittedExternal
from worthit.external.model import budget_of
from worthit.training import Batch, History

_MOST_ROWS = 50_000
_POINTS = 50


def history_of(
    fitted: FittedExternal, train: Batch, validation: Batch | None, seconds: float, scale: float
) -> History:
    """The first point is the model that ignores the features. Boosting then has a point every few rounds."""
    estimator = fitted.estimator
    staged = getattr(estimator, "staged_predict_proba" if fitted.n_classes else "staged_predict", None)
    rounds = _rounds(estimator, staged is not None)
    points = sorted({*range(0, rounds, math.ceil(rounds / _POINTS) if staged else rounds), rounds})

    def losses(rows: Batch) -> list[float]:
        stages = enumerate(staged(fitted.inputs(rows.X)), 1) if staged else [(rounds, fitted.predict(rows.X))]
        shaped = fitted.shaped if staged else np.asarray
        later = [mean_loss(rows, shaped(output)) for done, output in stages if done in points]
        return [scale * loss for loss in (guessing_loss(train, rows, fitted.n_classes), *later)]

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
