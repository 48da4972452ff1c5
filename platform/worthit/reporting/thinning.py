"""Chooses the points of a long curve that are worth drawing."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

Numbers = Sequence[float] | np.ndarray

# A line that is this close to every point needs no more of them.
_CLOSE_ENOUGH = 1e-6


def thinned(x: Numbers, y: Numbers, points: int) -> list[int]:
    """The indices of at most so many finite points, whose straight lines follow the curve.

    The ends and the extremes of each stretch come first, which keeps the spikes of a noisy curve. The rest go where
    the line is furthest from the curve, as a share of its value.
    """
    finite = np.flatnonzero(np.isfinite(np.asarray(y, dtype=float)))
    if len(finite) <= points:
        return finite.tolist()
    x, y = np.asarray(x, dtype=float)[finite], np.asarray(y, dtype=float)[finite]
    # Even a straight line needs points that are spread over a logarithmic axis.
    spread = np.geomspace(1, len(y) - 1, points // 8).astype(int)
    kept = np.unique([0, len(y) - 1, *spread, *_extremes(y, max(points // 4, 1))])
    # Near zero, a share of the value means nothing.
    sizes = np.maximum(np.abs(y), 1e-300 if y.min() > 0 else max(np.ptp(y) / 100, 1e-300))
    while room := max(points - len(kept), 0):
        with np.errstate(over="ignore"):
            errors = np.abs(np.interp(x, x[kept], y[kept]) - y) / sizes
        errors[kept] = 0
        worst = np.maximum.reduceat(errors, kept[:-1])
        wanting = np.flatnonzero(worst > max(_CLOSE_ENOUGH, worst.max() / 4))
        if not len(wanting):
            break
        split = wanting[np.argsort(-worst[wanting])[:room]]
        kept = np.union1d(kept, [kept[at] + errors[kept[at] : kept[at + 1]].argmax() for at in split])
    return finite[kept].tolist()


def _extremes(y: np.ndarray, stretches: int) -> np.ndarray:
    """Each stretch's lowest and highest point, unless the curve only passes through it."""
    edges = np.linspace(0, len(y), stretches + 1).astype(int)
    found = np.array(
        [start + pick(y[start:stop]) for start, stop in pairwise(edges) for pick in (np.argmin, np.argmax)]
    )
    found = found[(found > 0) & (found < len(y) - 1)]
    return found[np.sign(y[found] - y[found - 1]) != np.sign(y[found + 1] - y[found])]
