"""The loss of predictions, whatever made them, and of the model that ignores the features."""

from typing import Any

import numpy as np

from worthit import registry
from worthit.training import Batch

# A probability of 0 for the true class would make the mean infinite.
_SMALLEST_PROBABILITY = 1e-15


def row_losses(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Half the squared error of numbers, or the log-loss of one probability a row and class."""
    if predictions.ndim == 1:
        return (predictions - y) ** 2 / 2
    chances = predictions[np.arange(len(y)), y.astype(int)]
    return -np.log(np.maximum(chances, _SMALLEST_PROBABILITY))


def mean_loss(rows: Batch, predictions: np.ndarray) -> float:
    """The weighted mean of `row_losses`."""
    return float(np.average(row_losses(rows.y, predictions), weights=rows.weights))


def guessing_loss(train: Batch, rows: Batch, n_classes: int) -> float:
    """The loss on `rows` of always predicting the training mean, or the training shares of the classes."""
    return mean_loss(rows, guesses(train, len(rows), n_classes))


def guesses(train: Batch, count: int, n_classes: int) -> np.ndarray:
    """That prediction, for `count` rows."""
    if not n_classes:
        return np.full(count, np.average(train.y.astype(float), weights=train.weights))
    shares = np.bincount(train.y.astype(int), train.weights, n_classes) / train.total_weight
    # A class that training lacks counts as half a row. At a chance of 0, any model at all would beat guessing.
    shares[shares == 0] = 0.5 / len(train)
    return np.broadcast_to(shares / shares.sum(), (count, n_classes))


def own_metric(model: Any) -> Any:
    """The metric that a model names as `learns`. None means half the squared error, or the log-loss."""
    spec = getattr(model, "learns", None)
    return registry.create("metric", spec) if spec else None


def own_loss(metric: Any, y: np.ndarray, predictions: np.ndarray, weights: Any) -> float:
    if metric is None:
        return float(np.average(row_losses(y, predictions), weights=weights))
    return float(metric.as_loss(metric.score(y, predictions, weights)))


def best_constant(metric: Any, y: np.ndarray, weights: Any, n_classes: int) -> np.ndarray:
    """The prediction for one row of the best model that ignores the features."""
    level = {"mae": 0.5, "pinball": getattr(metric, "quantile", None)}.get(getattr(metric, "name", ""))
    if level is None:
        return guesses(Batch(None, y, weights), 1, n_classes)
    return np.quantile(y, [level], weights=weights, method="inverted_cdf")


def losses_by_row(metric: Any, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """For None, or a metric that is a mean over the rows."""
    return row_losses(y, predictions) if metric is None else metric.as_loss(metric.per_row(y, predictions))
