"""Ways in which an export goes wrong. Each takes the frame, its target, a key column, and the first new row."""

import numpy as np
import polars as pl


def _from(frame, column, start, values):
    """The frame with other values in a column, from a row on."""
    return frame.with_columns(
        pl.concat([frame[column][:start], pl.Series(values)[start:].cast(frame[column].dtype)]).alias(column)
    )


def _flipped(labels):
    if labels.n_unique() == 2:
        return labels.replace(labels.unique().sort(), labels.unique().sort().reverse())
    return 2 * labels.mean() - labels if labels.dtype.is_numeric() else labels.shift(1, fill_value=labels[0])


def _leak(frame, target):
    noise = np.random.default_rng(0).normal(size=frame.height)
    labels = frame[target] if frame[target].n_unique() > 10 else frame[target].rank("dense")
    return labels.cast(pl.Float64) * 0.05 + 1e-4 * labels.std() * noise


def _recent(frame, new):
    """A month of rows, or all the new ones if they are more."""
    return min(new, frame.height * 11 // 12)


ANY_TARGET = {
    "shuffled labels": lambda frame, target, column, new: _from(frame, target, 0, frame[target].shuffle(0)),
    "flipped labels": lambda frame, target, column, new: _from(frame, target, 0, _flipped(frame[target])),
    "truncated": lambda frame, target, column, new: frame.head(frame.height // 40),
    "cut at two thirds": lambda frame, target, column, new: frame.head(2 * frame.height // 3),
    "leaking column": lambda frame, target, column, new: frame.with_columns(tax=_leak(frame, target)),
    "column emptied": lambda frame, target, column, new: _from(frame, column, 0, [None] * frame.height),
    "column gone": lambda frame, target, column, new: frame.drop(column),
    "column zeroed": lambda frame, target, column, new: _from(frame, column, 0, [0] * frame.height),
    "column in another unit": lambda frame, target, column, new: _from(
        frame, column, 0, frame[column] * 1000
    ),
    "column shuffled": lambda frame, target, column, new: _from(frame, column, 0, frame[column].shuffle(0)),
    "a sixth of the labels shuffled": lambda frame, target, column, new: _from(
        frame.reverse(), target, frame.height * 5 // 6, frame[target].shuffle(0)
    ).reverse(),
    "file doubled": lambda frame, target, column, new: pl.concat([frame, frame]),
    "column that leaks in part": lambda frame, target, column, new: frame.with_columns(
        tax=pl.when(pl.int_range(pl.len()) % 3 == 0).then(_leak(frame, target))
    ),
    "recent labels flipped": lambda frame, target, column, new: _from(
        frame, target, _recent(frame, new), _flipped(frame[target])
    ),
}
AMOUNTS = {
    "a month in cents": lambda frame, target, column, new: _from(
        frame, target, _recent(frame, new), frame[target] * 100
    ),
    "new rows in cents": lambda frame, target, column, new: _from(frame, target, new, frame[target] * 100),
    "all in thousands": lambda frame, target, column, new: frame.with_columns(pl.col(target) / 1000),
    "a month of zeros": lambda frame, target, column, new: _from(
        frame, target, _recent(frame, new), [0] * frame.height
    ),
}
