"""Grows symmetric trees on binned columns, by Newton's method."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.tables import Round, State
from worthit_plugins.models.trees.problem import BoostingProblem, Side

_MOST_WORDS = 200
_ROW_SHARE = 0.8
_LEAST_COLUMNS = 4
# The largest change of a score by one leaf, before the learning rate, where the loss is no parabola.
_LONGEST_STEP = 4.0


def grow(model: Any, problem: BoostingProblem, watched: Sequence[Side], seed: int) -> Iterator[Round]:
    side, random = problem.side, np.random.default_rng(seed)
    counts = np.zeros(0) if side.words is None else side.words.getnnz(axis=0)
    words = np.argsort(-counts, kind="stable")[:_MOST_WORDS]
    columns = _columns(side, words)
    edges = [_edges(column, model.bins) for column in columns]
    sizes = np.array([len(each) + 1 for each in edges])
    binned = np.array(
        [each.searchsorted(column) for each, column in zip(edges, columns, strict=True)], np.uint8
    )
    thresholds = np.array(
        [np.pad(each, (0, model.bins - len(each)), constant_values=np.inf) for each in edges]
    )
    scores, levels = side.start.copy(), np.arange(model.depth)
    others = [(_columns(each, words), each.start.copy()) for each in watched]
    trees: list[tuple[np.ndarray, ...]] = []
    tried = min(max(round(model.column_share * len(columns)), _LEAST_COLUMNS), len(columns))
    truth = np.eye(scores.shape[1])[problem.y.astype(int)] if scores.shape[1] > 1 else problem.y[:, None]
    weights = np.ones(len(truth)) if problem.weights is None else problem.weights
    weights, root = weights[:, None], np.sqrt(weights[:, None] + 1e-30)
    pairs, merit = np.zeros(scores.T.shape, np.complex64), np.zeros(model.bins)
    sums = np.zeros(model.bins << (model.depth - 1), np.complex64)
    longest, applied = np.inf if problem.loss == "squared" else _LONGEST_STEP, 0

    def predictions() -> list[np.ndarray]:
        nonlocal applied
        if applied < len(trees):
            new = _stacked(trees[applied:])
            for values, totals in others:
                _add_trees(values, *new, np.zeros(len(totals), np.uint32), totals)
            applied = len(trees)
        return [problem.frame.link(totals) for _, totals in others]

    def state(rounds: int) -> State:
        return dict(
            zip(("columns", "thresholds", "values"), _stacked(trees[:rounds]), strict=True), words=words
        )

    while True:
        slopes, curvatures = _derivatives(problem.loss, problem.frame.link(scores), truth, model.quantile)
        slopes, curvatures = slopes * weights, curvatures * weights
        offered = np.ascontiguousarray(random.random((len(levels), len(columns))).argsort(axis=1)[:, :tried])
        chance = model.noise * random.standard_normal((len(levels), tried))
        seen = random.random(len(truth)) < _ROW_SHARE
        pairs.real, pairs.imag = (slopes * seen[:, None]).T, (curvatures * seen[:, None]).T
        # A useless split gains about this much for each leaf.
        luck = float(np.square(slopes / root).sum() / (curvatures.sum() + 1e-12))
        chance *= luck * np.sqrt(2.0 * 2**levels * len(pairs))[:, None]
        splits, leaf = np.zeros((2, len(levels)), np.int64), np.zeros(len(truth), np.uint32)
        _choose_splits(binned, sizes, pairs, offered, chance, np.float32(model.l2), sums, merit, splits, leaf)
        totals = [
            [np.bincount(leaf, one, 2 ** len(levels)) for one in each.T] for each in (slopes, curvatures)
        ]
        values = (
            model.lr
            * (-np.array(totals[0]) / (np.array(totals[1]) + model.l2)).clip(-longest, longest).T.copy()
        )
        scores += values.take(leaf, axis=0)
        trees.append((splits[0], thresholds[splits[0], splits[1]], values))
        yield Round(predictions, partial(state, len(trees)))


def scores_of(state: State, side: Side) -> np.ndarray:
    totals = np.zeros(side.start.shape)
    trees = state["columns"], state["thresholds"], state["values"]
    _add_trees(_columns(side, state["words"]), *trees, np.zeros(len(totals), np.uint32), totals)
    return totals


def _stacked(trees: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.array(part) for part in zip(*trees, strict=True)]


def _columns(side: Side, words: np.ndarray) -> np.ndarray:
    """A line for each column. A missing value is lower than all others."""
    columns = (
        side.matrix.T if side.words is None else np.vstack([side.matrix.T, side.words[:, words].toarray().T])
    )
    return np.ascontiguousarray(np.where(np.isnan(columns), -np.inf, columns), np.float32)


def _edges(column: np.ndarray, bins: int) -> np.ndarray:
    """Halfway between neighbouring values, at even shares of the rows."""
    distinct, counts = np.unique(column[:: len(column) // 20_000 + 1], return_counts=True)
    # The root keeps a very common value from using up the bins.
    mass = np.cumsum(np.sqrt(counts))
    below = np.unique(mass.searchsorted(np.arange(1, bins) / bins * mass[-1]))
    below = np.arange(len(distinct) - 1) if len(distinct) <= bins else below[below < len(distinct) - 1]
    return distinct[below] / 2 + distinct[below + 1] / 2


def _derivatives(
    loss: str, predicted: np.ndarray, truth: np.ndarray, quantile: float
) -> tuple[np.ndarray, ...]:
    """The loss's first and second derivative by each score."""
    error = predicted - truth
    if loss in ("binary", "multiclass"):
        return error, predicted * (1 - predicted)
    if loss == "poisson":
        return error, predicted
    if loss == "gamma":
        return error / predicted, np.ones_like(error)
    if loss == "quantile":
        # This loss has no curvature, so steps are sized by the errors that are left.
        return ((error > 0) - quantile) * np.abs(error).mean() / min(
            quantile, 1 - quantile
        ) ** 0.5, np.ones_like(error)
    return error, np.ones_like(error)


@kernel
def _choose_splits(
    binned: np.ndarray,
    sizes: np.ndarray,
    pairs: np.ndarray,
    offered: np.ndarray,
    chance: np.ndarray,
    l2: np.float32,
    sums: np.ndarray,
    merit: np.ndarray,
    splits: np.ndarray,
    leaf: np.ndarray,
) -> None:
    """Fills in each level's column and bin, and each row's leaf. `sums` and `merit` are room to work in.

    A slope and its curvature are held as one complex number, so that one addition serves both.
    """
    for level in range(len(offered)):
        leaves, best = 1 << level, -1e300
        for place in range(offered.shape[1]):
            column = offered[level, place]
            size = sizes[column]
            for cut in range(size):
                merit[cut] = chance[level, place]
            for k in range(len(pairs)):
                for cell in range(size * leaves):
                    sums[cell] = 0
                for row in range(len(leaf)):
                    sums[np.uint32((np.uint32(binned[column, row]) << level) + leaf[row])] += pairs[k, row]
                for cell in range(leaves, size * leaves):
                    sums[np.uint32(cell)] += sums[np.uint32(cell - leaves)]
                for cut in range(size - 1):
                    gain = np.float32(0)
                    for node in range(leaves):
                        left = sums[np.uint32(cut * leaves + node)]
                        right = sums[np.uint32((size - 1) * leaves + node)] - left
                        gain += left.real * left.real / (left.imag + l2)
                        gain += right.real * right.real / (abs(right.imag) + l2)
                    merit[cut] += gain
            for cut in range(size - 1):
                if merit[cut] > best:
                    best, splits[0, level], splits[1, level] = merit[cut], column, cut
        column, cut = splits[0, level], splits[1, level]
        for row in range(len(leaf)):
            leaf[row] += np.uint32(leaves * (binned[column, row] > cut))


@kernel(fastmath=False)
def _add_trees(
    inputs: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    values: np.ndarray,
    leaf: np.ndarray,
    totals: np.ndarray,
) -> None:
    for tree in range(len(columns)):
        for row in range(len(leaf)):
            leaf[row] = 0
        for level in range(columns.shape[1]):
            column, threshold = columns[tree, level], thresholds[tree, level]
            for row in range(len(leaf)):
                leaf[row] += np.uint32((inputs[column, row] > threshold) << level)
        for k in range(totals.shape[1]):
            for row in range(len(leaf)):
                totals[row, k] += values[tree, leaf[row], k]
