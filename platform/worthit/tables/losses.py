"""The loss that a model minimises, by which it is stopped and judged."""

from typing import Any

import numpy as np

from worthit import registry
from worthit.analysis import row_losses
from worthit.experiments import Metric


def own_metric(model: Any) -> Metric | None:
    """The metric that a model names as `learns`. None means half the squared error, or the log-loss."""
    spec = getattr(model, "learns", None)
    return registry.create("metric", spec) if spec else None


def own_loss(metric: Metric | None, y: np.ndarray, predictions: np.ndarray, weights: Any) -> float:
    if metric is None:
        return float(np.average(row_losses(y, predictions), weights=weights))
    return float(metric.as_loss(metric.score(y, predictions, weights)))


def best_constant(metric: Metric | None, y: np.ndarray, weights: Any, n_classes: int) -> np.ndarray:
    """The prediction for one row of the best model that ignores the features."""
    from worthit.analysis import guesses
    from worthit.training import Batch

    level = {"mae": 0.5, "pinball": getattr(metric, "quantile", None)}.get(getattr(metric, "name", ""))
    if level is None:
        return guesses(Batch(None, y, weights), 1, n_classes)
    return np.quantile(y, [level], weights=weights, method="inverted_cdf")
