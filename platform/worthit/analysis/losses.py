"""The loss of predictions, whatever made them, and of the model that ignores the features."""

import numpy as np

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
