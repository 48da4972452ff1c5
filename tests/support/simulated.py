"""Tables whose truth is known: each maker returns rows to train on, and the rows that the model then meets."""

import numpy as np
import polars as pl

WEIGHTS = np.array([1.0, -0.7, 0.4, 0.2])


def _table(X, y, **others):
    return pl.DataFrame({**others, **{f"x{index}": column for index, column in enumerate(X.T)}, "y": y})


def independent(random, rows=1000, later=20_000):
    X = random.normal(size=(rows + later, 4))
    frame = _table(X, X @ WEIGHTS + random.standard_t(8, rows + later))
    return frame[:rows], frame[rows:]


def grouped(random, groups=150, later=4000):
    """Each patient has a level of their own, which no column gives away."""
    patient = np.repeat(np.arange(groups + later), random.integers(3, 12, groups + later))
    X = random.normal(size=(groups + later, 4))[patient] + 0.5 * random.normal(size=(len(patient), 4))
    y = X @ WEIGHTS + random.normal(size=groups + later)[patient] + 0.6 * random.normal(size=len(patient))
    frame = _table(X, y, patient_id=[f"p{number}" for number in patient])
    return frame.filter(patient < groups), frame.filter(patient >= groups)


def drifting(random, days=500, later=50, step=0.04):
    """The weights and the level wander from day to day."""
    day = np.repeat(np.arange(days + later), 4)
    paths = np.cumsum(random.normal(0, step, (days + later, 5)), axis=0)[day]
    X = random.normal(size=(len(day), 4))
    y = (X * (WEIGHTS + paths[:, :4])).sum(axis=1) + paths[:, 4] + random.normal(size=len(day))
    frame = _table(X, y, date=np.datetime64("2020-01-01") + day)
    return frame.filter(day < days), frame.filter(day >= days)
