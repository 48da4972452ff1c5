"""Estimates how many labels are wrong, and which, from out-of-fold predictions.

A model's mistakes grow rarer as it grows surer. Wrong labels do not: they leave a floor under the rate of mistakes
even among the surest rows. The height of that floor is the share of wrong labels, and its likelihood tells it from a
task that is merely hard. Like confident learning, this takes the surest rows for anchors.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtr, ndtri

from worthit import advice, analysis, tables
from worthit_plugins.models.trees.boosted import Boosted

_PARTS, _ROUNDS = 5, (10, 20, 35, 55, 80)
_PROBE = Boosted(lr=0.1, leaves=16, min_leaf=20, l2=5.0)
_RATES = np.array([0, 0.005, 0.01, 0.015, *np.arange(0.02, 0.41, 0.02)])
_MOST_TRAINING_ROWS, _MOST_FITTED_ROWS = 20_000, 6000
# Twice the log-likelihood by which a rate may trail the likeliest and be in its 90% interval.
_PLAUSIBLE = 2.7
# Where less of a number's variance can be predicted, any label fits any row, and a long tail passes for noise.
_LEAST_EXPLAINED = 0.28
# Clean tables have floors of up to this height, from outcomes that are truly chance.
_NATURAL = 0.04
# A number is in the wrong unit if it is this many times too large or small, and this many deviations.
_GROSS, _DEVIATIONS = 5.0, 8.0

# From a rate and a model's parameters, each row's likelihood as a right label and as a wrong one.
Mixture = Callable[[float, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Noise:
    """For each row, the chance that its label is wrong: as is likeliest, and with the fewest and most wrong labels."""

    chances: np.ndarray
    fewest: np.ndarray
    most: np.ndarray
    # The label that the other rows suggest.
    expected: np.ndarray


def label_noise(rows: tables.TableRows, seed: int, seconds: float) -> Noise:
    return _of_classes(rows, seed, seconds) if rows.n_classes else _of_numbers(rows, seed, seconds)


def _of_classes(rows: tables.TableRows, seed: int, seconds: float) -> Noise:
    """P(a mistake) = ρ + (1 − ρK / (K − 1)) σ(a z + b), where z ranks the rows of a predicted class by sureness."""
    predicted, count = _cross_fitted(rows, seed, seconds), rows.n_classes
    expected, sureness = predicted.argmax(axis=1), np.zeros(len(rows))
    for label in np.unique(expected):
        sureness[expected == label] = _normal_scores(predicted[expected == label, label], seed)
    agrees = expected == rows.y
    level = np.bincount(expected, ~agrees, count) + 0.5
    level = np.log(level / (np.bincount(expected, agrees, count) + 0.5))[expected]

    def mixture(rate: float, free: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        error = expit(free[0] * sureness[kept] + free[1] + free[2] * level[kept])
        right = np.where(agrees[kept], 1 - error, error)
        return (1 - rate) * right, rate * np.where(agrees[kept], error / (count - 1), 1 - error / (count - 1))

    likeliest, fewest, most = _chances(mixture, np.array([-1.0, 0.0, 1.0]), [np.ones(len(rows), bool)])
    return Noise(likeliest, fewest, most, expected)


def _of_numbers(rows: tables.TableRows, seed: int, seconds: float) -> Noise:
    """On normal scores, a right label scatters about its prediction, and a wrong one is any other row's."""
    scores = _normal_scores(rows.y, seed)
    predicted = _cross_fitted(replace(rows, y=scores), seed, seconds)
    expected, anywhere = np.quantile(rows.y, ndtr(predicted)), np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)

    def mixture(rate: float, free: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at = predicted[kept]
        scale = np.exp(np.clip(free[2] + free[3] * at + free[4] * at**2, -6, 3))
        distance = (scores[kept] - free[0] * at - free[1]) / scale
        # Student's, with 4 degrees of freedom.
        density = 0.375 * (1 + distance**2 / 4) ** -2.5 / scale
        return (1 - rate) * density, rate * anywhere[kept]

    # A skewed target strays on one side by nature. Wrong labels stray on both.
    start, is_low = np.array([1.0, 0.0, np.log(np.std(scores - predicted) + 1e-3), 0.0, 0.0]), predicted < 0
    chances = _chances(mixture, start, [is_low, ~is_low])
    if np.var(scores - predicted) > 1 - _LEAST_EXPLAINED:
        chances[:2] = np.zeros((2, len(rows)))
    likeliest, fewest, most = np.maximum(chances, _in_another_unit(rows.y, expected))
    return Noise(likeliest, fewest, most, expected)


def _chances(mixture: Mixture, start: np.ndarray, sides: list[np.ndarray]) -> list[np.ndarray]:
    """At the rate that all the sides bear out, and at both ends of its interval."""
    every = np.arange(len(sides[0]))
    ends = []
    for side in sides:
        costs = np.array([cost for cost, _ in _profile(mixture, start, every[side], _RATES)])
        behind = 2 * (costs - costs.min())
        plausible = _RATES[behind <= _PLAUSIBLE]
        ends.append(
            (
                _RATES[costs.argmin()] * (behind[0] > _PLAUSIBLE),
                max(plausible.min() - 0.01, 0),
                plausible.max() + 0.01,
            )
        )
    likeliest, fewest, most = np.min(ends, axis=0)
    rates = [likeliest, fewest, most] if likeliest > _NATURAL else [0.0, 0.0, most]
    parts = [
        mixture(rate, free, every)
        for rate, (_, free) in zip(rates, _profile(mixture, start, every, rates), strict=True)
    ]
    return [wrong / (right + wrong + 1e-300) for right, wrong in parts]


def _profile(
    mixture: Mixture, start: np.ndarray, kept: np.ndarray, rates: Iterable[float]
) -> list[tuple[float, np.ndarray]]:
    """For each rate, the least negative log-likelihood, and the parameters that reach it."""
    kept, found = kept[:: len(kept) // _MOST_FITTED_ROWS + 1], []

    def cost(free: np.ndarray, rate: float) -> float:
        return float(-np.log(np.add(*mixture(rate, free, kept)) + 1e-12).sum())

    for rate in rates:
        best = minimize(cost, start, (rate,), "L-BFGS-B", tol=1e-6)
        found.append((float(best.fun), start := best.x))
    return found


def _in_another_unit(y: np.ndarray, expected: np.ndarray) -> np.ndarray:
    if y.min() <= 0:
        return np.zeros(len(y))
    ratios = np.abs(np.log(y / expected))
    return (ratios > max(np.log(_GROSS), _DEVIATIONS * 1.48 * np.median(ratios))).astype(float)


def _cross_fitted(rows: tables.TableRows, seed: int, seconds: float) -> np.ndarray:
    """Small boosted trees predict each row from the others, with the rows of one unit kept together."""
    units = np.unique(rows.units, return_inverse=True)[1]
    part = np.random.default_rng(seed).permutation(units.max() + 1)[units] % _PARTS
    shape, predicted = (len(rows), *[rows.n_classes] * bool(rows.n_classes)), dict[int, np.ndarray]()
    deadline, most = time.time() + seconds / _PARTS, _ROUNDS[-1]
    for held_out in (part == one for one in np.unique(part)):
        train = rows.take(~held_out).spread(_MOST_TRAINING_ROWS)
        for number, latest in enumerate(
            islice(_PROBE.learn(train, [rows.cells.filter(held_out)], seed, 1), most), 1
        ):
            if number in _ROUNDS:
                predicted.setdefault(number, np.zeros(shape))[held_out] = latest.predictions()[0]
            # The fewest rounds may overrun a little, since without them there is no answer.
            if time.time() > deadline + (0 if predicted else seconds / _PARTS):
                break
        if not predicted:
            raise advice.NotMeasuredError("The budget left no time to predict each row from the others.")
        # The first part has shown how many rounds there is time for.
        deadline, most = np.inf, max(predicted)
    # Later rounds learn the wrong labels too.
    return min(predicted.values(), key=lambda one: analysis.row_losses(rows.y, one).mean())


def _normal_scores(values: np.ndarray, seed: int) -> np.ndarray:
    """Equal values are ranked at random."""
    order = np.random.default_rng(seed).permutation(len(values))
    return ndtri((order[values[order].argsort(kind="stable")].argsort() + 0.5) / len(values))
