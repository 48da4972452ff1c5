"""A step size for any model, from the curvature of its loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from worthit.training.aliases import Vector
from worthit.training.batch import Batch


def top_eigenvalue(multiply: Callable[[Vector], Vector], size: int, rounds: int) -> float:
    """The largest eigenvalue of a symmetric matrix, by power iteration."""
    direction, length = np.random.default_rng(0).standard_normal(size), 0.0
    for _ in range(rounds):
        direction = multiply(direction / np.linalg.norm(direction))
        length = float(np.linalg.norm(direction))
        if not length > 0:
            return 0.0
    return length


def measured_rate(model: Any, parameters: Vector, sample: Batch, batch_size: int, penalty: Vector) -> float:
    """A share of 1 / L, where L is the steepest curvature of a typical batch, measured by differences.

    A network's curvature grows as it learns, so the share leaves room.
    """
    size = min(batch_size, len(sample), 2048)
    rows = sample.spread(size * max(1, min(16, 256 // size)))
    count = len(rows) // size

    def steepest(batch: Batch) -> float:
        gradient = model.loss_gradient(parameters, batch)[1]

        def multiply(direction: Vector) -> Vector:
            moved = (parameters + 1e-2 * direction).astype(parameters.dtype)
            return (model.loss_gradient(moved, batch)[1] - gradient) / (1e-2 * (batch.total_weight or 1.0))

        return top_eigenvalue(multiply, len(parameters), rounds=8)

    curvature = np.mean([steepest(rows.take(np.arange(size) * count + first)) for first in range(count)])
    return float((0.25 if batch_size < 32 else 0.5) / max(curvature + penalty.max(), 1e-3))
