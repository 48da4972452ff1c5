"""The arithmetic of `mlp`. Each layer's parameters are a row for each input, then a row of biases."""

from itertools import pairwise
from typing import Any

import numpy as np

from worthit.training import Array, Batch, Generator, Vector

# Rows are worked on in blocks, so that the activations stay small.
_BLOCK = 2048


def initial(sizes: list[int], rng: Generator) -> Vector:
    """Glorot's uniform weights."""
    layers = [
        rng.uniform(-1, 1, (inputs + 1) * outputs) * np.sqrt(6 / (inputs + outputs))
        for inputs, outputs in pairwise(sizes)
    ]
    return np.concatenate(layers)


def predict(parameters: Vector, inner: list[int], activation: str, X: Any) -> Array:
    scores = _scores(layers_of(parameters, inner), activation, X)
    return scores[:, 0] if scores.shape[1] == 1 else np.exp(_log_softmax(scores))


def loss(parameters: Vector, inner: list[int], activation: str, batch: Batch) -> float:
    losses = _costs(_scores(layers_of(parameters, inner), activation, batch.X), batch.y)[0]
    return float(losses.sum() if batch.weights is None else losses @ batch.weights)


def loss_gradient(
    parameters: Vector, inner: list[int], activation: str, batch: Batch
) -> tuple[float, Vector]:
    total, gradient = 0.0, np.zeros_like(parameters)
    layers, sums = layers_of(parameters, inner), layers_of(gradient, inner)
    for start in range(0, len(batch), _BLOCK):
        rows = batch if len(batch) <= _BLOCK else batch.take(slice(start, start + _BLOCK))
        *inputs, scores = _forward(layers, activation, rows.X)
        losses, slopes = _costs(scores, rows.y)
        if rows.weights is not None:
            losses, slopes = losses * rows.weights, slopes * rows.weights[:, None]
        total += float(losses.sum())
        for depth in reversed(range(len(layers))):
            below = inputs[depth]
            sums[depth][:-1] += below.T @ slopes
            sums[depth][-1] += slopes.sum(axis=0)
            if depth:
                slopes = (slopes @ layers[depth][:-1].T) * (
                    below > 0 if activation == "relu" else 1 - below**2
                )
    return total, gradient


def layers_of(parameters: Vector, inner: list[int]) -> list[Array]:
    """Views of the parameters. The last layer takes what is left, which tells the number of outputs."""
    layers, start = [], 0
    for inputs, outputs in pairwise(inner):
        layers.append(parameters[start : start + (inputs + 1) * outputs].reshape(-1, outputs))
        start += layers[-1].size
    return [*layers, parameters[start:].reshape(inner[-1] + 1, -1)]


def _scores(layers: list[Array], activation: str, X: Any) -> Array:
    starts = range(0, max(X.shape[0], 1), _BLOCK)
    return np.vstack([_forward(layers, activation, X[start : start + _BLOCK])[-1] for start in starts])


def _forward(layers: list[Array], activation: str, X: Any) -> list[Array]:
    values = [X]
    for layer in layers:
        scores = values[-1] @ layer[:-1]
        scores += layer[-1]
        if layer is not layers[-1]:
            scores = (
                np.maximum(scores, 0, out=scores) if activation == "relu" else np.tanh(scores, out=scores)
            )
        values.append(scores)
    return values


def _costs(scores: Array, y: Array) -> tuple[Vector, Array]:
    if scores.shape[1] == 1:
        errors = scores - y[:, None]
        return 0.5 * errors[:, 0] ** 2, errors
    logs = _log_softmax(scores)
    truth = np.arange(len(y)), y.astype(np.intp)
    slopes = np.exp(logs)
    slopes[truth] -= 1
    return -logs[truth], slopes


def _log_softmax(scores: Array) -> Array:
    # scipy's takes five times as long on a small batch.
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
