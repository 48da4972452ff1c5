"""What a model leans on and where it does worst, on held-out rows and by the user's own columns."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from worthit.analysis import losses_by_row
from worthit.data import Dataset, as_ranks, shown
from worthit.experiments import HeldOut, Metric
from worthit.reporting import rounded
from worthit.tables.metrics import labels_in, objective_of
from worthit.tables.model import TableModel

_FEWEST_ROWS, _MOST_ROWS = 100, 2000
_MOST_COLUMNS = 1000
_VALUES_AT_ONCE = 4_000_000
_MOST_SEGMENT_ROWS, _MOST_SEGMENT_COLUMNS = 20_000, 200
_SEGMENTS, _RANGES, _LEAST_SEGMENT_ROWS = 5, 5, 20
# A segment's loss must be this many times the others', and this many standard errors above it.
_WORSE, _SURE = 1.2, 3.0


@dataclass(frozen=True)
class Importance:
    """The share by which the held-out loss rises when the column's cells are shuffled, with its standard error."""

    column: str
    rise: float
    error: float


@dataclass(frozen=True)
class Segment:
    """Rows whose `column` is as `value` says. `ratio` is their mean loss over that of the other rows."""

    column: str
    value: str
    rows: int
    ratio: float
    share_of_loss: float


def importance(model: TableModel, dataset: Dataset, metric: Metric, seconds: float = 0.2) -> list[Importance]:
    """Of the last fold's model, largest first. It takes the rows that the `seconds` allow, or is empty."""
    fold, random = dataset.folds[-1], np.random.default_rng(0)
    cells, names = fold.held_out.cells, list(model.features.inputs)
    if cells.height < _LEAST_SEGMENT_ROWS or len(names) > _MOST_COLUMNS:
        return []
    cells = cells[random.permutation(cells.height)[:_MOST_ROWS]]
    model.estimates(cells.head(1))
    started = time.thread_time()
    usual = model.estimates(cells)
    affordable = seconds * cells.height / ((time.thread_time() - started) * len(names) + 1e-9)
    if affordable < _FEWEST_ROWS / 10:
        return []
    # In steps, so that a model gives the same figures on most machines.
    cells = cells.head(
        max(_MOST_ROWS >> max(int(np.ceil(np.log2(_MOST_ROWS / affordable))), 0), _FEWEST_ROWS)
    )
    truth, weights = labels_in(fold, cells), fold.encoder.plan.weights(cells)
    objective = objective_of(metric, dataset.classes)
    weights = np.ones(len(truth)) if weights is None else weights / weights.mean()
    before, found = losses_by_row(objective, truth, usual[: cells.height]) * weights, []
    step = max(int(_VALUES_AT_ONCE / (cells.height * max(model.features.values_per_row, cells.width))), 1)
    for batch in (names[start : start + step] for start in range(0, len(names), step)):
        # The rows are in a random order, so each may take its neighbour's cell.
        shuffled = pl.concat(
            [cells.with_columns(cells[name].gather(np.roll(np.arange(cells.height), 1))) for name in batch]
        )
        for name, predictions in zip(batch, np.split(model.estimates(shuffled), len(batch)), strict=True):
            rises = (losses_by_row(objective, truth, predictions) * weights - before) / (
                abs(before.mean()) or 1.0
            )
            found.append(Importance(name, float(rises.mean()), float(rises.std() / len(rises) ** 0.5)))
    return sorted(found, key=lambda one: -one.rise)


def worst_segments(dataset: Dataset, rows: HeldOut, predictions: np.ndarray, metric: Metric) -> list[Segment]:
    """At most one for each column, ordered by how much loss they have beyond their share."""
    if rows.in_sample:
        return []
    kept = np.arange(0, len(rows), len(rows) // _MOST_SEGMENT_ROWS + 1)
    cells, scale, rows = dataset.held_out.cells, len(rows) / len(kept), rows.take(kept)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    losses = losses_by_row(objective_of(metric, rows.classes), rows.truth, predictions[kept])
    found = []
    for name, kind in list(dataset.features.inputs.items())[:_MOST_SEGMENT_COLUMNS]:
        if kind in ("text", "vector") or losses.min() < 0:
            continue
        codes, labels = (
            _categories(dataset, name, kept)
            if kind == "category"
            else _ranges(cells[name].gather(kept), kind)
        )
        found += sorted(_worse(name, codes, labels, losses, weights, scale), key=lambda one: -one[0])[:1]
    return [segment for _, segment in sorted(found, key=lambda one: -one[0])[:_SEGMENTS]]


def _worse(
    name: str, codes: np.ndarray, labels: list[str], losses: np.ndarray, weights: np.ndarray, scale: float
) -> Iterator[tuple[float, Segment]]:
    counts, sizes, sums, squares = (
        np.bincount(codes, each) for each in (None, weights, weights * losses, weights * losses**2)
    )
    # A value may have no rows among these.
    with np.errstate(all="ignore"):
        own, others = sums / sizes, (sums.sum() - sums) / (sizes.sum() - sizes)
        error = np.sqrt(
            np.maximum(squares / sizes - own**2, 0) / counts + losses.var() / (len(codes) - counts)
        )
    is_large = (counts >= _LEAST_SEGMENT_ROWS) & (len(codes) - counts >= _LEAST_SEGMENT_ROWS)
    for code in np.flatnonzero(
        is_large & (others > 0) & (own > _WORSE * others) & (own - others > _SURE * error)
    ):
        ratio, share = float(own[code] / others[code]), float(sums[code] / sums.sum())
        yield (
            share - sizes[code] / sizes.sum(),
            Segment(name, labels[code], round(counts[code] * scale), ratio, share),
        )


def _categories(dataset: Dataset, name: str, kept: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each is named as its first row writes it."""
    codes = np.nan_to_num(as_ranks(dataset.held_out.cells[name].gather(kept))).astype(np.intp)
    present, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    written = dataset.held_out.written[name].gather(kept[first])
    return codes, [shown(cell) if code else "missing" for code, cell in zip(present, written, strict=True)]


def _ranges(cells: pl.Series, kind: str) -> tuple[np.ndarray, list[str]]:
    values, known = cells.to_numpy(), np.sort(cells.drop_nulls().to_numpy())
    if not len(known):
        return np.zeros(len(values), np.intp), ["missing"]
    tops = np.unique(known[np.arange(1, _RANGES + 1) * (len(known) - 1) // _RANGES])
    bottoms = known[np.append(0, known.searchsorted(tops[:-1], side="right"))]

    def written(value: float) -> str:
        if kind == "date":
            return str(np.datetime64(int(value), "s").astype("datetime64[D]"))
        return str(int(value)) if value == int(value) and abs(value) < 1e15 else rounded(float(value))

    labels = [" to ".join(dict.fromkeys(map(written, ends))) for ends in zip(bottoms, tops, strict=True)]
    return tops.searchsorted(values), [*labels, "missing"]
