"""Care with time: whether trees should see it at all, and the trend that they cannot carry on by themselves."""

from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from worthit.analysis import own_loss, own_metric
from worthit.tables import TableRows

_STRETCHES = 3
_MOST_ROWS = 20_000
_PROBE_ROWS, _PROBE_ROUNDS, _PROBE_STARTS = 3000, 20, (0.55, 0.7, 0.85)


def time_helps(model: Any, rows: TableRows) -> bool:
    """By quick fits that each forecast the next stretch of these rows.

    Where other columns carry the season, trees would rather learn it from the date, which tells nothing of the future.
    """
    rows, losses = rows.spread(_PROBE_ROWS), {"trend": 0.0, "ignore": 0.0}
    cuts = [*np.quantile(rows.units, _PROBE_STARTS, method="higher"), np.inf]
    for start, end in pairwise(cuts):
        past, future = rows.take(rows.units < start), rows.take((rows.units >= start) & (rows.units < end))
        for time in losses if len(past) >= 20 and len(future) else ():
            rounds = replace(model, time=time, lr=0.3).learn(past, [future.cells], 0, 1)
            [predictions] = list(islice(rounds, _PROBE_ROUNDS))[-1].predictions()
            losses[time] += own_loss(own_metric(model), future.y, predictions, future.weights)
    return losses["trend"] <= losses["ignore"]


def steady_slope(rows: TableRows, target: np.ndarray) -> float:
    """The target's change for one unit of time, the other features held equal.

    It is the median of the slopes in three stretches, or 0 if they differ in sign, as those of a season do.
    """
    assert rows.time
    times = rows.cells.get_column(rows.time).to_numpy()
    chosen = ~np.isnan(times) & (np.arange(len(rows)) % (len(rows) // _MOST_ROWS + 1) == 0)
    if len(np.unique(times[chosen])) <= _STRETCHES:
        return 0.0
    times, target, start, span = times[chosen], target[chosen], times[chosen].min(), np.ptp(times[chosen])
    ramps = ((times[:, None] - start) / span * _STRETCHES - np.arange(_STRETCHES)).clip(0, 1)
    features = rows.features.encode(rows.cells.filter(chosen))
    names = rows.features.numeric.names
    own = [index for index, name in enumerate(names) if name in (rows.time, f"{rows.time} (days)")]
    others = sparse.csr_matrix(features)[:, np.setdiff1d(np.arange(features.shape[1]), own)]
    # The ramps and the intercept are enlarged, so that the penalty spares them.
    free = 10 * np.column_stack([ramps - ramps.mean(axis=0), np.ones(len(times))])
    root = (
        np.ones(len(times)) if rows.weights is None else np.sqrt(rows.weights[chosen] / rows.weights.mean())
    )
    design = sparse.hstack([free, others], format="csr").multiply(root[:, None]).tocsr()
    rises = 10 * lsqr(design, (target - target.mean()) * root, damp=2.0, iter_lim=100)[0][:_STRETCHES]
    return float(np.median(rises) * _STRETCHES / span) if abs(np.sign(rises).sum()) == _STRETCHES else 0.0
