"""The measures of quality that stand beside the loss."""

import numpy as np

from worthit.analysis import guessing_loss
from worthit.data import Dataset
from worthit.tables.model import Predictor
from worthit.training import Batch, Source, without_class_weights


def fair_sample(source: Source) -> Batch:
    """All the rows of a source in memory, and a chunk from all over one that is streamed."""
    return next(source.chunks(0, 0))


def quality(predictor: Predictor, source: Source) -> dict[str, float]:
    """RMSE, MAE and R² for numbers. For classes accuracy, and with two of them the area under the ROC curve.

    These describe the rows as they are, so class weights, which set the price of a mistake, have no part in them.
    """
    rows = without_class_weights(fair_sample(source), source.class_weights)
    predictions, weights = predictor.predict(rows.X), rows.weights
    if not source.n_classes:
        errors = predictions - rows.y.astype(float)
        squared = np.average(errors**2, weights=weights)
        spread = np.average((rows.y - np.average(rows.y, weights=weights)) ** 2, weights=weights)
        return {
            "rmse": float(np.sqrt(squared * source.loss_scale)),
            "mae": float(np.average(np.abs(errors), weights=weights) * np.sqrt(source.loss_scale)),
            **({"r2": float(1 - squared / spread)} if spread > 0 else {}),
        }
    metrics = {"accuracy": float(np.average(predictions.argmax(axis=1) == rows.y, weights=weights))}
    if source.n_classes == 2 and 0 < np.average(rows.y, weights=weights) < 1:
        metrics["auc"] = area_under_roc(rows.y, predictions[:, 1], weights)
    return metrics


def area_under_roc(y: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a positive row scores above a negative one, with ties counting half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    weights = np.ones(len(y)) if weights is None else weights
    positive, negative = (np.bincount(ranks, weights * (y == label)) for label in (1, 0))
    return float(positive @ (np.cumsum(negative) - negative / 2) / (positive.sum() * negative.sum()))


def baseline_loss(dataset: Dataset) -> float:
    """The loss of ignoring the features, on the rows by which trials are ranked."""
    train, scored = dataset.train, dataset.validation or dataset.train
    return guessing_loss(fair_sample(train), fair_sample(scored), train.n_classes) * train.loss_scale
