"""Progressive metrics: over everything, and over windows that widen so that memory stays flat."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from worthit import experiments, registry
from worthit.online.state import TOTALS

# Who predicted, by the prefix of a metric's name.
PREDICTORS = {
    "": "model",
    "majority_": "the usual label",
    "mean_": "the mean so far",
    "previous_": "the previous label",
}
_FIRST_WIDTH = 100
_WINDOWS_IN_A_CALL = 128
_EARLIER_WINDOWS = 32
_STRETCHES = 5


@dataclass(frozen=True)
class Window:
    """The events after the first `start`, up to number `end`. `sums` has the fields of `state.TOTALS`."""

    start: int
    end: int
    sums: Any

    @classmethod
    def between(cls, before: Any, after: Any) -> "Window":
        difference = np.frombuffer(after.tobytes()) - np.frombuffer(before.tobytes())
        return cls(int(before["events"]), int(after["events"]), difference.view(TOTALS)[0])

    @classmethod
    def joined(cls, windows: Sequence["Window"]) -> "Window":
        """One window for several that follow each other."""
        sums = np.sum([np.frombuffer(window.sums.tobytes()) for window in windows], axis=0)
        return cls(windows[0].start, windows[-1].end, sums.view(TOTALS)[0])

    def mean(self, field: str) -> tuple[float, float]:
        """The mean of "loss" or "target" over the scored events, and its standard error."""
        count = max(1.0, float(self.sums["scored"]))
        mean = float(self.sums[field]) / count
        return mean, (max(0.0, float(self.sums[f"{field}_squared"]) / count - mean * mean) / count) ** 0.5

    def metrics(self, classifying: bool) -> dict[str, float]:
        """The model's scores, then those of always answering the usual label, and of repeating the last."""
        if not self.sums["scored"]:
            return {}
        loss, hits = ("log_loss", "accuracy") if classifying else ("loss", "mae")
        usual = "majority" if classifying else "mean"
        names = {
            loss: "loss",
            hits: "hits",
            f"{usual}_{loss}": "prior_loss",
            f"{usual}_{hits}": "prior_hits",
            f"previous_{hits}": "previous_hits",
        }
        return {name: float(self.sums[field] / self.sums["scored"]) for name, field in names.items()}


def curves_of(windows: Sequence[Window], classifying: bool) -> experiments.Curves:
    """Each metric, against the events so far."""
    points = {window.end: metrics for window in windows if (metrics := window.metrics(classifying))}
    return {
        name: (list(points), [each[name] for each in points.values()])
        for name in next(iter(points.values()), ())
    }


def estimate_of(windows: Sequence[Window], classifying: bool) -> experiments.Estimate | None:
    """The progressive log-loss or RMSE, with the interval of a split by time in which each window is a row."""
    scored = [window for window in windows if window.sums["scored"]]
    if not scored:
        return None
    losses, order = np.array([window.mean("loss")[0] for window in scored]), np.arange(len(scored))
    counts = np.array([window.sums["scored"] for window in scored], float)
    rows = experiments.HeldOut(
        0 * losses, losses, counts, order, _STRETCHES * order // len(scored), ordered=True
    )
    # The rows that would give these losses: a true class of this probability, or an error of this size.
    predicted = np.exp(-losses)[:, None] if classifying else np.sqrt(2 * losses)
    metric = registry.create("metric", "log-loss" if classifying else "rmse")
    return experiments.estimate(metric, experiments.score(metric, rows, predicted), rows)


@dataclass(frozen=True)
class StreamEvidence:
    """The windows of this call, after the last few of earlier calls. `new_from` events were learned before it."""

    classifying: bool
    windows: Sequence[Window]
    new_from: int = 0


class Marks:
    """Copies of the running totals at the end of each window."""

    def __init__(self, earlier: np.ndarray | None = None) -> None:
        self._earlier = [] if earlier is None else list(earlier[:-1])
        self._marks = [np.zeros(1, TOTALS)[0] if earlier is None else earlier[-1]]
        self._width = _FIRST_WIDTH

    @property
    def due(self) -> float:
        """The number of events at which the next window ends."""
        return float(self._marks[-1]["events"] + self._width)

    def add(self, totals: Any) -> None:
        self._marks.append(totals.copy())
        if len(self._marks) > _WINDOWS_IN_A_CALL:
            self._marks, self._width = self._marks[::2], 2 * self._width

    def windows(self, totals: Any, after: float = 0) -> list[Window]:
        """The windows that end past event `after`. The last may be unfinished."""
        marks = [*self._earlier, *self._marks, totals]
        return [
            Window.between(first, last)
            for first, last in pairwise(marks)
            if last["events"] > max(after, first["events"])
        ]

    def to_array(self, totals: Any) -> np.ndarray:
        """The latest windows, with which a later call compares its own. Short calls share a window."""
        marks = [*self._earlier, *self._marks]
        if len(marks) > 1 and marks[-1]["events"] - marks[-2]["events"] < _FIRST_WIDTH:
            marks.pop()
        return np.array([*marks[-_EARLIER_WINDOWS:], totals], TOTALS)
