"""Estimates how many labels are wrong, and which, from out-of-fold predictions.

A model's mistakes grow rarer as it grows surer. Wrong labels do not: they leave a floor under the rate of mistakes
even among the surest rows. The height of that floor is the share of wrong labels, and its likelihood tells it from a
task that is merely hard. Like confident learning, this takes the surest rows for anchors.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtr, ndtri

from worthit import advice, analysis, tables
from worthit_plugins.models.trees.boosted import Boosted

_PARTS, _MOST_CUTS, _ROUNDS = 5, 3, (10, 20, 35, 55, 80)
_PROBE = Boosted(lr=0.1, leaves=16, min_leaf=20, l2=5.0, time="level")
_RATES = np.arange(0, 0.41, 0.02)
_MOST_TRAINING_ROWS, _MOST_FITTED_ROWS = 20_000, 6000
# Twice the log-likelihood by which a rate may trail the likeliest and be in its 90% interval.
_PLAUSIBLE = 2.7
# And that by which a rate of 0 must trail, for 99.5%: most tables have no wrong labels to speak of.
_CONVINCING = 6.6
# Where less of a number's variance can be predicted, any label fits any row, and a long tail passes for noise.
_LEAST_EXPLAINED = 0.28
# Clean tables have floors of up to this height, from outcomes that are truly chance, and small ones of this many rows.
_NATURAL, _FEWEST_WRONG = 0.06, 30
# How much of a floor under classes is such chance: as a rule, at most, and at least.
_EXCEPTIONS = 0.015, 0.04, 0.0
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
    # For each row, one whose label it might have been given by mistake.
    donors: np.ndarray
    # The share of the labels that are wrong at random. Numbers in another unit are no part of it.
    rate: float


def label_noise(rows: tables.TableRows, seed: int, seconds: float) -> Noise:
    return _of_classes(rows, seed, seconds) if rows.n_classes else _of_numbers(rows, seed, seconds)


def _of_classes(rows: tables.TableRows, seed: int, seconds: float) -> Noise:
    """P(a mistake) = ρ + (1 − ρK / (K − 1)) σ(a z + b), where z is the normal score of the model's sureness."""
    predicted, count = _predicted(rows, seed, seconds), rows.n_classes
    expected, sureness = predicted.argmax(axis=1), np.zeros(len(rows))
    agrees = expected == rows.y
    if count == 2:
        # One curve runs through both classes, so the rows in between tell how steep it is where it is sure.
        signs = 1 - 2.0 * expected
        terms = np.stack([signs * _normal_scores(predicted[:, 1], seed), signs])
    else:
        for label in np.unique(expected):
            sureness[expected == label] = _normal_scores(predicted[expected == label, label], seed)
        odds = (np.bincount(expected, ~agrees, count) + 0.5) / (np.bincount(expected, agrees, count) + 0.5)
        terms = np.stack([-sureness, np.ones(len(rows)), np.log(odds)[expected]])

    def mixture(rate: float, free: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        error = expit(free @ terms[:, kept])
        right = np.where(agrees[kept], 1 - error, error)
        return (1 - rate) * right, rate * np.where(agrees[kept], error / (count - 1), 1 - error / (count - 1))

    start = np.array([1.0, 0.0, 1.0])[: len(terms)]
    chances = _chances(mixture, start, [np.ones(len(rows), bool)], rows)
    # The floor also holds the true exceptions, and to take those for wrong labels would make the model too sure.
    likeliest, fewest, most = (
        one * max(1 - share / (one.mean() or 1), 0) for one, share in zip(chances, _EXCEPTIONS, strict=True)
    )
    _, firsts, own = np.unique(rows.y, return_index=True, return_inverse=True)
    others = own + np.random.default_rng(seed).integers(1, len(firsts), len(rows))
    return Noise(likeliest, fewest, most, expected, firsts[others % len(firsts)], likeliest.mean())


def _of_numbers(rows: tables.TableRows, seed: int, seconds: float) -> Noise:
    """On normal scores, a right label scatters about its prediction, and a wrong one is any other row's."""
    scores = _normal_scores(rows.y, seed)
    predicted = _predicted(replace(rows, y=scores), seed, seconds)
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
    chances = _chances(mixture, start, [is_low, ~is_low], rows)
    if np.var(scores - predicted) > 1 - _LEAST_EXPLAINED:
        chances[:2] = 0
    likeliest, fewest, most = np.maximum(chances, _in_another_unit(rows.y, expected))
    donors = np.random.default_rng(seed).permutation(len(rows))
    return Noise(likeliest, fewest, most, expected, donors, chances[0].mean())


def _chances(
    mixture: Mixture, start: np.ndarray, sides: list[np.ndarray], rows: tables.TableRows
) -> np.ndarray:
    """At the likeliest rate, and at both ends of its interval. Each of the sides must bear some noise out."""
    every = np.arange(len(rows))
    found = [_rates(mixture, start, every[side], rows.units) for side in sides]
    rates = np.mean(found, axis=0)
    if min(likeliest for likeliest, _, _ in found) <= max(_NATURAL, _FEWEST_WRONG / len(rows)):
        rates = np.array([0.0, 0.0, min(most for _, _, most in found)])
    parts = [mixture(rate, _fitted(mixture, rate, start, _thinned(every))[1], every) for rate in rates]
    return np.array([wrong / (right + wrong + 1e-300) for right, wrong in parts])


def _rates(mixture: Mixture, start: np.ndarray, kept: np.ndarray, units: np.ndarray) -> list[float]:
    """The likeliest, which is 0 unless the rows speak against that, and the ends of its interval."""
    kept, costs = _thinned(kept), []
    for rate in _RATES:
        cost, start = _fitted(mixture, rate, start, kept)
        costs.append(cost)
        if cost.sum() > min(one.sum() for one in costs) + 3 * _PLAUSIBLE:
            break
    totals = np.sum(costs, axis=1)
    # Wrong labels strike row by row. Surprises that come group by group are fewer pieces of evidence.
    evidence = costs[0] - costs[totals.argmin()]
    evidence -= evidence.mean()
    by_unit = np.bincount(np.unique(units[kept], return_inverse=True)[1], evidence)
    behind = 2 * (totals - totals.min()) / max((by_unit @ by_unit) / (evidence @ evidence + 1e-12), 1)
    plausible = _RATES[np.flatnonzero(behind <= _PLAUSIBLE)]
    likeliest = _RATES[totals.argmin()] * (behind[0] > _CONVINCING)
    return [likeliest, max(plausible.min() - 0.01, 0), plausible.max() + 0.01]


def _fitted(
    mixture: Mixture, rate: float, start: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's negative log-likelihood under the parameters that make their sum least, and those parameters."""

    def costs(free: np.ndarray) -> np.ndarray:
        return -np.log(np.add(*mixture(rate, free, kept)) + 1e-12)

    best = minimize(lambda free: costs(free).sum(), start, method="L-BFGS-B", tol=1e-6).x
    return costs(best), best


def _thinned(places: np.ndarray) -> np.ndarray:
    return places[:: len(places) // _MOST_FITTED_ROWS + 1]


def _in_another_unit(y: np.ndarray, expected: np.ndarray) -> np.ndarray:
    if y.min() <= 0:
        return np.zeros(len(y))
    ratios = np.abs(np.log(y / expected))
    return (ratios > max(np.log(_GROSS), _DEVIATIONS * 1.48 * np.median(ratios))).astype(float)


def _predicted(rows: tables.TableRows, seed: int, seconds: float) -> np.ndarray:
    """In a small table, the luck of how it was cut into parts would decide, so several cuts are averaged."""
    started = time.time()
    first = _cross_fitted(rows, seed, seconds)
    count = int(min(_MOST_FITTED_ROWS / len(rows), _MOST_CUTS, seconds / (time.time() - started + 1e-3)))
    return np.mean([first, *(_cross_fitted(rows, seed + cut, np.inf) for cut in range(1, count))], axis=0)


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
