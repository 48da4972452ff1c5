"""The compiled loops of the `factorization` model."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.training import Batch, CompiledRule, Schedule, Steps, rate_at


def products(vectors: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    out = np.empty(len(pairs))
    _products(np.ascontiguousarray(vectors, float), _checked(pairs, len(vectors)), out)
    return out


def loss_gradient(vectors: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
    gradient = np.zeros(vectors.shape)
    pairs = _checked(batch.X, len(vectors))
    loss = _loss_gradient(np.ascontiguousarray(vectors, float), pairs, *_targets_and_weights(batch), gradient)
    return loss, gradient.ravel()


def stepper(rule: CompiledRule, rank: int) -> Callable[[Steps], None]:
    """A step touches only the vectors in its batch, so each example carries its share of their penalty."""
    loop = _loop(rule.apply, rank)
    prepared: list[Any] = [None]

    def take(steps: Steps) -> None:
        batch, rows = steps.batch, len(steps.table) // rank
        if prepared[0] is not batch:
            pairs = _checked(batch.X, rows)
            uses = np.maximum(np.bincount(pairs.ravel(), minlength=rows), 1)
            prepared[:] = (
                batch,
                pairs,
                *_targets_and_weights(batch),
                steps.penalty[::rank] * len(batch) / uses,
            )
        room = min(2 * steps.batch_size, rows)
        scratch = np.zeros((room, rank)), np.empty(room, np.int64), np.full(rows, -1, np.int32)
        order = steps.order.astype(np.int64, copy=False)
        arguments = steps.batch_size, steps.table, steps.schedule, steps.done, steps.costs, rule.options
        loop(*prepared[1:], order, *arguments, *scratch)

    return take


def _checked(pairs: np.ndarray, rows: int) -> np.ndarray:
    if pairs.shape[1:] != (2,) or (len(pairs) and not 0 <= pairs.min() <= pairs.max() < rows):
        raise ValueError(f"factorization takes pairs of row numbers from 0 to {rows - 1}.")
    return np.ascontiguousarray(pairs, np.int32).view(np.uint32)


def _targets_and_weights(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    weights = np.empty(0) if batch.weights is None else np.ascontiguousarray(batch.weights, float)
    return np.ascontiguousarray(batch.y, float), weights


def _product(vectors: np.ndarray, user: int, item: int) -> float:
    product = 0.0
    for k in range(vectors.shape[1]):
        product += vectors[user, k] * vectors[item, k]
    return product


@kernel
def _products(vectors: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(pairs)):
        out[row] = _product(vectors, pairs[row, 0], pairs[row, 1])


@kernel
def _loss_gradient(
    vectors: np.ndarray, pairs: np.ndarray, y: np.ndarray, weights: np.ndarray, gradient: np.ndarray
) -> float:
    loss = 0.0
    for row in range(len(pairs)):
        user, item = pairs[row, 0], pairs[row, 1]
        error = _product(vectors, user, item) - y[row]
        slope = weights[row] * error if len(weights) else error
        loss += slope * error / 2
        for k in range(vectors.shape[1]):
            gradient[user, k] += slope * vectors[item, k]
        for k in range(vectors.shape[1]):
            gradient[item, k] += slope * vectors[user, k]
    return loss


@cache
def _loop(apply: Callable[..., None], rank: int) -> Callable[..., None]:
    @kernel
    def loop(
        pairs: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        penalties: np.ndarray,
        order: np.ndarray,
        batch_size: int,
        table: np.ndarray,
        schedule: Schedule,
        done: int,
        costs: np.ndarray,
        options: Any,
        gradients: np.ndarray,
        touched: np.ndarray,
        slots: np.ndarray,
    ) -> None:
        for start in range(0, len(order), batch_size):
            stop, count = min(start + batch_size, len(order)), 0
            for position in range(start, stop):
                row = order[position]
                error = -y[row]
                for k in range(rank):
                    error += (
                        table[np.uint64(pairs[row, 0] * rank + k), 0]
                        * table[np.uint64(pairs[row, 1] * rank + k), 0]
                    )
                slope = weights[row] * error if len(weights) else error
                costs[position] = slope * error / 2
                for side in range(2):
                    own, other = pairs[row, side], pairs[row, 1 - side]
                    if slots[own] < 0:
                        slots[own], touched[count] = count, own
                        count += 1
                    slot, penalty = np.uint32(slots[own]), penalties[own]
                    for k in range(rank):
                        pull = penalty * table[np.uint64(own * rank + k), 0]
                        gradients[slot, k] += slope * table[np.uint64(other * rank + k), 0] + pull
            rate, share = rate_at(schedule, done), 1 / (stop - start)
            done += 1
            for place in range(count):
                slots[touched[place]] = -1
                for k in range(rank):
                    apply(
                        table,
                        np.uint64(touched[place] * rank + k),
                        gradients[place, k] * share,
                        rate,
                        float(done),
                        options,
                    )
                    gradients[place, k] = 0.0

    return loop
