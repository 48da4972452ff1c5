"""The loss of predictions, whatever made them, and of the model that ignores the features."""

import numpy as np

# A probability of 0 for the true class would make the mean infinite.
_SMALLEST_PROBABILITY = 1e-15


def mean_loss(y: np.ndarray, predictions: np.ndarray) -> float:
    """Half the mean squared error of numbers, or the mean log-loss of one probability a row and class."""
    if predictions.ndim == 1:
        return float(np.mean((predictions - y) ** 2) / 2)
    chances = predictions[np.arange(len(y)), y.astype(int)]
    return float(-np.log(np.maximum(chances, _SMALLEST_PROBABILITY)).mean())


def guessing_loss(train_y: np.ndarray, y: np.ndarray, n_classes: int) -> float:
    """The loss on `y` of always predicting the training mean, or the training shares of the classes."""
    if not n_classes:
        return mean_loss(y, np.full(len(y), train_y.mean(dtype=float)))
    shares = np.bincount(train_y.astype(int), minlength=n_classes) / len(train_y)
    return mean_loss(y, np.broadcast_to(shares, (len(y), n_classes)))
