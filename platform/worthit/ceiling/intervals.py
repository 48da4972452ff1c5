"""Paired 90% intervals for differences between scores on the same examples.

A pooled score R = Σe / Σp is the mean of the examples' jackknife values uᵢ = R + (n − 1)(R − R₋ᵢ), once centred.
The difference of two scores is then the mean of the differences dᵢ, whose interval comes from the Bayesian
bootstrap. Half an example is added at each extreme. For right-or-wrong scores that is Jeffreys' interval, which
keeps its coverage when a stage fixes few examples or none; the plain bootstrap then claims certainty.
Student's t, and the variance that the bootstrap loses, widen it for small samples.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

_UPPER = 0.95
_DRAWS = 4_000
_GRID = 500


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


def contributions(ratios: np.ndarray) -> np.ndarray:
    """From rows of (earned, possible), one number for each example, whose mean is the pooled score."""
    earned, possible = ratios.T
    if not possible.any():
        return np.ones(len(ratios))
    pooled = earned.sum() / possible.sum()
    others = possible.sum() - possible
    pulls = (len(ratios) - 1) * (earned - pooled * possible) / np.where(others > 0, others, np.inf)
    return pooled + pulls - pulls.mean()


def paired_interval(
    differences: np.ndarray, seed: int = 0, *, unseen: tuple[float, float] = (-1, 1)
) -> Interval:
    """The mean of per-example differences. `unseen` is their range, for when they show no spread themselves."""
    differences = np.asarray(differences, float)
    mean, least, most = float(differences.mean()), differences.min(), differences.max()
    if most - least < 1e-9:
        least, most = min(unseen[0], least), max(unseen[1], most)
    # On a grid, the work does not grow with the number of examples.
    step = (most - least) / _GRID
    cells, counts = np.unique(np.round((differences - least) / step), return_counts=True)
    values = least + cells * step
    values += mean - np.average(values, weights=counts)
    weights = np.random.default_rng(seed).dirichlet([*counts, 0.5, 0.5], _DRAWS)
    ends = np.quantile(weights @ [*values, least, most], [1 - _UPPER, _UPPER])
    freedom = max(len(differences) - 1, 1)
    low, high = mean + (ends - mean) * np.sqrt(1 + 2 / freedom) * stdtrit(freedom, _UPPER) / ndtri(_UPPER)
    return Interval(mean, min(float(max(low, min(least, 0), -1)), mean), max(float(min(high, 1)), mean))
