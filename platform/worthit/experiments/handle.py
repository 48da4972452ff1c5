"""The `trial` that a user's experiment is given."""

import math
import numbers
import tempfile
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from worthit.errors import InputError
from worthit.experiments.trial import ARTIFACTS, Curves, Stop, TrialContext


class TrialHandle:
    """One run of an experiment, under one seed. Use `seed` for every random choice."""

    def __init__(self, context: TrialContext, metric: str, sign: float = 1.0) -> None:
        self.seed = context.seed
        self._context, self._metric, self._sign = context, metric, sign
        self._started = time.perf_counter()
        self._seconds: dict[int, float] = {}
        self._stop: Stop | None = None
        self._is_late = self._asks = self._was_told = False

    def log(self, step: int, /, **values: Any) -> None:
        """Records numbers at a step, such as an epoch: `trial.log(epoch, validation_loss=loss)`.

        If the trial should have stopped, and the function never looks at `should_stop`, this ends it.
        """
        if not (isinstance(step, numbers.Real) and 0 <= float(step) < 2**63 and step == math.floor(step)):
            raise InputError(f"trial.log takes a whole step from 0 up, and then names, but got {step!r}.")
        if (self._stop or self._is_late) and not self._asks:
            raise self._stop or OutOfTime
        point = {name: _number(name, value) for name, value in values.items()}
        self._seconds[math.floor(step)] = time.perf_counter() - self._started
        self._context.add_point(math.floor(step), point)
        if self._metric in point and not self._stop:
            self._is_late = self._context.should_stop
            try:
                self._context.report(math.floor(step), self._sign * point[self._metric])
            except Stop as stop:
                self._stop = stop

    @property
    def should_stop(self) -> bool:
        """True once a search has found this trial weak, or the budget is spent. Save what you need, and return."""
        self._asks = True
        self._was_told |= bool(self._stop) or (
            self._context.should_stop and self._metric in self._context.curves
        )
        return self._was_told

    @cached_property
    def folder(self) -> Path:
        """For artifacts and checkpoints. What is in it goes to MLflow at the end, and is still there after a kill."""
        if self._context.folder is None:
            self._scratch = tempfile.TemporaryDirectory()
            return Path(self._scratch.name)
        (self._context.folder / ARTIFACTS).mkdir(parents=True, exist_ok=True)
        return self._context.folder / ARTIFACTS

    def play(self, experiment: Any) -> bool:
        """Runs the experiment, and logs what it returns. Says whether the budget cut it short."""
        try:
            returned = experiment(self)
        except OutOfTime:
            return True
        if self._stop and self._was_told:
            raise self._stop
        self._context.add_point(self.last_step, _final_values(returned, self._metric, self._context.curves))
        return self._was_told

    @property
    def last_step(self) -> int:
        return max(self._seconds, default=0)

    def seconds_at(self, steps: list[int]) -> list[float]:
        return [self._seconds.get(step, time.perf_counter() - self._started) for step in steps]


class OutOfTime(BaseException):
    """Ends an experiment's function, past any `except Exception` in it."""


def _number(name: str, value: Any) -> float:
    try:
        # PyTorch warns when float() is given a tensor that has a gradient.
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"trial.log takes single numbers, but {name} is {repr(value)[:60]}.") from None


def _final_values(returned: Any, metric: str, curves: Curves) -> dict[str, float]:
    """A returned number stands for the metric if that was never logged. NaN always does."""
    if isinstance(returned, Mapping):
        values = {str(key): _plain(value) for key, value in returned.items()}
        return {key: value for key, value in values.items() if value is not None}
    if (number := _plain(returned)) is None:
        return {}
    return {metric if metric not in curves or not math.isfinite(number) else "returned": number}


def _plain(value: Any) -> float | None:
    is_number = isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()
    return float(value.item() if hasattr(value, "item") else value) if is_number else None
