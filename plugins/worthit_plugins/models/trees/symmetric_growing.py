"""Grows symmetric trees on binned columns, by Newton's method."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.tables import Round, State
from worthit_plugins.models.trees.problem import Problem, Side

_MOST_WORDS = 200
_ROW_SHARE = 0.8
_LEAST_COLUMNS = 4
# The largest change of a score by one leaf, before the learning rate, where the loss is no parabola.
_LONGEST_STEP = 4.0


def grow(model: Any, problem: Problem, watched: Sequence[Side], seed: int) -> Iterator[Round]:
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
    longest, applied = np.inf if problem.loss == "squared" else _LONGEST_STEP, 0

    def predictions() -> list[np.ndarray]:
        nonlocal applied
        if applied < len(trees):
            new = _stacked(trees[applied:])
            for values, totals in others:
                _add_trees(values, *new, totals)
            applied = len(trees)
        return [problem.frame.link(totals) for _, totals in others]

    def state(rounds: int) -> State:
        return dict(
            zip(("columns", "thresholds", "values"), _stacked(trees[:rounds]), strict=True), words=words
        )

    while True:
        slopes, curvatures = _derivatives(problem.loss, problem.frame.link(scores), truth, model.quantile)
        offered = np.ascontiguousarray(random.random((len(levels), len(columns))).argsort(axis=1)[:, :tried])
        chance = model.noise * random.standard_normal((len(levels), tried))
        seen = random.random(len(truth)) < _ROW_SHARE
        splits, values = np.zeros((2, len(levels)), np.int64), np.zeros((2 ** len(levels), scores.shape[1]))
        _grow_tree(
            binned, sizes, slopes, curvatures, weights, seen, offered, chance, model.l2, model.lr, longest, splits,
            values, scores,
        )  # fmt: skip
        trees.append((splits[0], thresholds[splits[0], splits[1]], values))
        yield Round(predictions, partial(state, len(trees)))


def scores_of(state: State, side: Side) -> np.ndarray:
    totals = np.zeros(side.start.shape)
    _add_trees(_columns(side, state["words"]), state["columns"], state["thresholds"], state["values"], totals)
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
def _grow_tree(
    binned: np.ndarray,
    sizes: np.ndarray,
    slopes: np.ndarray,
    curvatures: np.ndarray,
    weights: np.ndarray,
    seen: np.ndarray,
    offered: np.ndarray,
    chance: np.ndarray,
    l2: float,
    lr: float,
    longest: float,
    splits: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fills in each level's column and bin and each leaf's value, and adds the tree to the scores."""
    rows, outputs = slopes.shape
    leaf, pairs = np.zeros(rows, np.uint32), np.zeros((outputs, rows), np.complex64)
    squares, total = 0.0, 1e-12
    for row in range(rows):
        weight = weights[row] * seen[row]
        for k in range(outputs):
            pairs[k, row] = complex(weight * slopes[row, k], weight * curvatures[row, k])
            squares += weight * slopes[row, k] ** 2
            total += weight * curvatures[row, k]
    sums, merit = np.zeros(128 * len(values), np.complex64), np.zeros(256)
    penalty = np.float32(l2)
    for level in range(len(offered)):
        leaves, best = 1 << level, -1e300
        for place in range(offered.shape[1]):
            column = offered[level, place]
            size, bins = sizes[column], binned[column]
            for cut in range(size):
                merit[cut] = 0.0
            for k in range(outputs):
                own = pairs[k]
                for cell in range(size * leaves):
                    sums[cell] = 0
                for row in range(rows):
                    sums[np.uint32((np.uint32(bins[row]) << level) + leaf[row])] += own[row]
                for cell in range(leaves, size * leaves):
                    sums[np.uint32(cell)] += sums[np.uint32(cell - leaves)]
                for cut in range(size - 1):
                    gain = np.float32(0)
                    for node in range(leaves):
                        left = sums[np.uint32(cut * leaves + node)]
                        right = sums[np.uint32((size - 1) * leaves + node)] - left
                        gain += left.real * left.real / (left.imag + penalty)
                        gain += right.real * right.real / (abs(right.imag) + penalty)
                    merit[cut] += gain
            # A useless split gains about squares / total for each leaf.
            luck = chance[level, place] * squares / total * np.sqrt(2.0 * leaves * outputs)
            for cut in range(size - 1):
                if merit[cut] + luck > best:
                    best, splits[0, level], splits[1, level] = merit[cut] + luck, column, cut
        bins, cut = binned[splits[0, level]], splits[1, level]
        for row in range(rows):
            leaf[row] += np.uint32(leaves * (bins[row] > cut))
    masses = np.zeros(values.shape)
    for row in range(rows):
        for k in range(outputs):
            values[leaf[row], k] -= weights[row] * slopes[row, k]
            masses[leaf[row], k] += weights[row] * curvatures[row, k]
    for node in range(len(values)):
        for k in range(outputs):
            values[node, k] = lr * min(max(values[node, k] / (masses[node, k] + l2), -longest), longest)
    for row in range(rows):
        for k in range(outputs):
            scores[row, k] += values[leaf[row], k]


@kernel(fastmath=False)
def _add_trees(
    inputs: np.ndarray, columns: np.ndarray, thresholds: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    leaf = np.zeros(len(totals), np.uint32)
    for tree in range(len(columns)):
        for row in range(len(leaf)):
            leaf[row] = 0
        for level in range(columns.shape[1]):
            line, threshold = inputs[columns[tree, level]], thresholds[tree, level]
            for row in range(len(leaf)):
                leaf[row] += np.uint32((line[row] > threshold) << level)
        for k in range(totals.shape[1]):
            for row in range(len(leaf)):
                totals[row, k] += values[tree, leaf[row], k]
