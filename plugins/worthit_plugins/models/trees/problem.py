"""A table as boosting sees it: inputs, a target of unit size, and the scores that the trees start from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from worthit import InputError
from worthit.tables import State, TableRows
from worthit_plugins.models.trees.inputs import TreeInputs

_LOG_LINKS = ("poisson", "gamma")
_SKEWED = 1.0


@dataclass(frozen=True, eq=False)
class Side:
    """Some rows' inputs. `start` has a column for each score."""

    matrix: np.ndarray
    words: Any
    start: np.ndarray


@dataclass(frozen=True, eq=False)
class Framing:
    """All that lies between cells and trees, and between scores and predictions."""

    inputs: TreeInputs
    state: State

    def side(self, cells: pl.DataFrame, matrix: np.ndarray | None = None) -> Side:
        state = self.state
        start = np.tile(state["start"], (cells.height, 1))
        if state["slope"]:
            first, last = state["times"]
            # A trend is carried on for no longer than it was seen.
            times = cells.get_column(state["time"]).cast(pl.Float64).fill_null(last).to_numpy()
            start += state["slope"] * (times.clip(first, 2 * last - first) - (first + last) / 2)[:, None]
        return Side(self.inputs.matrix(cells) if matrix is None else matrix, self.inputs.words(cells), start)

    def link(self, scores: np.ndarray) -> np.ndarray:
        loss = self.state["loss"]
        if loss == "multiclass":
            return softmax(scores, axis=1)
        return expit(scores) if loss == "binary" else np.exp(scores) if loss in _LOG_LINKS else scores

    def in_user_units(self, linked: np.ndarray) -> np.ndarray:
        if self.state["loss"] == "binary":
            return np.hstack([1 - linked, linked])
        if self.state["loss"] == "multiclass":
            return linked
        return linked[:, 0] * self.state["scale"] + self.state["offset"]


@dataclass(frozen=True, eq=False)
class BoostingProblem:
    """`weights` have a mean of 1, so that their unit does not change the strength of a penalty."""

    frame: Framing
    side: Side
    y: np.ndarray
    weights: np.ndarray | None
    loss: str

    @classmethod
    def of(cls, rows: TableRows, model: Any) -> "BoostingProblem":
        loss, weights, y = _loss(rows, model), _weights(rows, model.half_life), rows.y
        offset, scale, slope, times = 0.0, 1.0, 0.0, None
        if rows.n_classes:
            logs = np.log(np.bincount(y.astype(int), weights, rows.n_classes) + 0.01)
            start = logs[1:] - logs[0] if loss == "binary" else logs - logs.mean()
        elif loss in _LOG_LINKS:
            start, scale = np.zeros(1), float(np.average(y, weights=weights)) or 1.0
        else:
            start, offset, scale = np.zeros(1), float(np.average(y, weights=weights)), float(y.std()) or 1.0
            if loss == "quantile":
                offset = float(np.quantile(y, model.quantile, weights=weights, method="inverted_cdf"))
        y = (y - offset) / scale
        if rows.time and model.time == "trend" and not rows.n_classes:
            from worthit_plugins.models.trees.trend import steady_slope

            slope = steady_slope(rows, np.log(y + 0.1) if loss in _LOG_LINKS else y)
            times = [rows.cells.get_column(rows.time).min(), rows.cells.get_column(rows.time).max()]
        inputs, matrix = TreeInputs.fit(rows, model.most_native(rows), model.time != "ignore")
        own = {"loss": loss, "start": start, "offset": offset, "scale": scale, "slope": slope, "times": times}
        frame = Framing(inputs, {**inputs.state, **own})
        return cls(frame, frame.side(rows.cells, matrix), y, weights, loss)


def _loss(rows: TableRows, model: Any) -> str:
    if rows.n_classes:
        if model.loss:
            raise InputError(f"{model.name}: loss={model.loss} is for numbers, but the target has classes.")
        return "binary" if rows.n_classes == 2 else "multiclass"
    lowest = rows.y.min()
    if model.loss in _LOG_LINKS and (lowest < 0 or (model.loss == "gamma" and not lowest)):
        raise InputError(
            f"{model.name}: loss={model.loss} cannot learn a target that goes down to {lowest:g}."
        )
    if model.loss:
        return str(model.loss)
    # Effects on such a target mostly multiply. Like the squared error, the Poisson loss is least at the mean.
    skew = np.mean(((rows.y - rows.y.mean()) / (rows.y.std() or 1.0)) ** 3)
    return "poisson" if lowest >= 0 and skew > _SKEWED else "squared"


def _weights(rows: TableRows, half_life: float | None) -> np.ndarray | None:
    weights = rows.weights
    if rows.time and half_life:
        age = 1 - np.sort(rows.units).searchsorted(rows.units, side="right") / len(rows)
        weights = 0.5 ** (age / half_life) * (1 if weights is None else weights)
    return None if weights is None else weights / weights.mean()
