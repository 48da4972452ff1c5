"""A trend over time, which trees cannot carry into the future by themselves."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from worthit.tables import TableRows

_STRETCHES = 3
_MOST_ROWS = 20_000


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
