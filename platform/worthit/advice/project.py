"""What an action is given: today's setup with its held-out predictions, and the means to try something else."""

import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from worthit import analysis, experiments, registry
from worthit.advice.action import NotMeasuredError
from worthit.advice.commands import Command
from worthit.errors import InputError, WorthitError
from worthit.experiments import Budget, Entry, Estimate, Gain, HeldOut, Metric, Ranking, Trial, TrialResult
from worthit.reporting import rounded

# An action may go past its own part of the time, up to this share of all that is left.
_LARGEST_SHARE = 0.55
# Of a curve's sizes, counted from the largest, the order in which they are measured. A wide span shows the slope best.
_SIZE_ORDER = 0, 2, 4, 1, 3, 5, 6
_STRETCHES = 5
# Of a 90% interval.
_DEVIATIONS_WIDE = 3.29


@dataclass(frozen=True)
class Prices:
    """In any one currency: a new row, the checking of a label, and what one point of the metric is worth."""

    cost_per_example: float | None = None
    cost_per_label: float | None = None
    point_worth: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name.replace('_', '-')} must be a number above 0, but got {value!r}.")
        if self.point_worth and not (self.cost_per_example or self.cost_per_label):
            raise InputError("--point-worth needs a price to weigh: --cost-per-example or --cost-per-label.")


class Project(ABC):
    """Call `start` once, to train today's setup. `result` then has its predictions for `rows`.

    Gains are shares of `metric`, and `seconds` is what one pass over all the folds takes, one fold after another.
    """

    kind: ClassVar[str]
    # The command that trains, the one that advises, and what the data counts.
    verbs: ClassVar[tuple[str, str]]
    unit: ClassVar[str]
    # The role of the trial's part that learns.
    role: ClassVar[str]

    # Whether `learning_curve` can be drawn.
    has_curve: bool = True
    # How many fits `each` runs at once.
    workers: int = 1
    learning: Any
    result: TrialResult
    seconds: float

    def __init__(
        self, trial: Trial, command: Command, folder: Path, prices: Prices | None, seed: int
    ) -> None:
        self.trial, self.command, self.seed, self.prices = trial, command, seed, prices or Prices()
        self._folder, self.budget, self.deadline = folder, Budget(), math.inf
        # Whether the budget ended today's training, so that nothing can be compared with it.
        self.was_cut_short = False

    @abstractmethod
    def start(self, budget: Budget) -> None:
        """Trains today's setup on the folds."""

    @abstractmethod
    def rivals(self) -> list[Trial]:
        """The other models that are worth trying."""

    @abstractmethod
    def variant(self, **parts: Any) -> Trial:
        """Today's trial with these SPECs in some of its roles. They may hold ranges."""

    @abstractmethod
    def options_of(self, trial: Trial) -> dict[str, Any]:
        """The changes to today's command that make it train this trial."""

    @abstractmethod
    def subset_losses(self, rows: int, repeat: int) -> tuple[float, float]:
        """The training and validation loss, in `metric`, after training on this many of the `sizes` rows."""

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, int]:
        """The rows that a fold trains on, and those of the final model."""

    @property
    def rows(self) -> HeldOut:
        return self.learning.held_out

    @property
    def predictions(self) -> np.ndarray:
        assert self.result.predictions is not None
        return self.result.predictions

    @property
    def metric(self) -> Metric:
        is_usual = not self.command.options.get("metric") and self.learning.metric.name == "rmse"
        return experiments.UsualLoss() if is_usual else self.learning.metric

    @property
    def loss_name(self) -> str:
        """What a gain is a share of."""
        metric = self.metric
        if isinstance(metric, experiments.UsualLoss):
            return "the squared error"
        is_gap = metric.higher_is_better and self.scale == 1 and metric.bounds[1] < math.inf
        return f"what the {metric.title} lacks of {metric.bounds[1]:g}" if is_gap else f"the {metric.title}"

    @cached_property
    def estimate(self) -> Estimate:
        metric = self.learning.metric
        return experiments.estimate(metric, experiments.score(metric, self.rows, self.predictions), self.rows)

    @property
    def scale(self) -> float:
        """From a share of what is left to gain, to a share of `Metric.room`. They differ for a low NDCG, say."""
        value = self.metric.score(self.rows.truth, self.predictions, self.rows.weights)
        return experiments.loss_left(self.metric, value) / (self.metric.room(value) or 1.0) or 1.0

    @property
    def seconds_left(self) -> float:
        """Of the time that the action being measured has."""
        return max(self.deadline - time.time(), 0.0)

    def affording(self, passes: float, at_once: bool = True) -> Self:
        """The project on as many of its folds as leave time for this many passes over them, or a NotMeasuredError.

        `at_once` says that the fits go through `each`.
        """
        needed = self._seconds_for(passes, at_once)
        if needed > max(self.seconds_left, _LARGEST_SHARE * self.budget.seconds_left):
            raise NotMeasuredError(f"It needs about {math.ceil(needed):,} s, which the budget did not leave.")
        self.deadline = max(self.deadline, time.time() + needed)
        return self

    def each(self, fit: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Like `map`, on all the cores that today's model leaves idle."""
        if self.workers == 1:
            return list(map(fit, *arguments))
        with ThreadPoolExecutor(self.workers) as pool:
            return list(pool.map(fit, *arguments))

    def gain(
        self, after: np.ndarray, before: Any = None, rows: HeldOut | None = None, optimism: float = 0
    ) -> Gain:
        """Of other predictions, by default against today's and for all the held-out rows."""
        before, rows = self.predictions if before is None else before, rows or self.rows
        if rows.ordered and rows.n_folds < _STRETCHES - 1:
            # So few folds cannot tell how a gain moves over time, but their parts can.
            rows = replace(rows, folds=rows.blocks * _STRETCHES // (rows.blocks.max() + 1))
        return self.tempered(experiments.gain_of(self.metric, rows, before, after, optimism))

    def tempered(self, gain: Gain) -> Gain:
        """A measured gain as it is shown: drawn towards 0 by its own noise, or the luckiest would often come first."""
        if 0 < gain.value <= gain.high < 1 and gain.low < gain.value:
            fall, low, high = (-math.log1p(-one) for one in (gain.value, gain.low, gain.high))
            # Under a split by time the interval is for one stretch, but the gain is the mean of several.
            noise = ((high - low) / _DEVIATIONS_WIDE) ** 2 / (_STRETCHES + 1 if self.rows.ordered else 1)
            fall *= fall**2 / (fall**2 + noise)
            gain = replace(gain, value=max(-math.expm1(-fall), gain.low))
        return gain.times(self.scale)

    def search(self, trials: Sequence[Trial], searcher: Any = None, **task: Any) -> Ranking:
        """Runs the trials on the same folds, and searches their ranges, in the action's time. `task` takes `epochs`."""
        budget = Budget(self.seconds_left)
        found = experiments.search(
            self._task(**task), trials, budget=budget, searcher=searcher, seed=self.seed
        )
        ranking = Ranking(self.metric, self.rows)
        for entry in found.added:
            if entry.score and entry.result and entry.result.predictions is not None:
                ranking.add(entry.trial, [entry.result])
        if not ranking.tied:
            failed = [entry for entry in found.added if entry.status in ("failed", "diverged")]
            cause = experiments.cause_of(failed[0]) if failed else "No trial ended within the budget."
            raise NotMeasuredError(cause)
        return ranking

    def best_of(self, ranking: Ranking) -> tuple[Entry, Gain]:
        """The trial with the best score, and its gain after the correction for having been picked."""
        best = ranking.tied[0]
        assert best.result
        assert best.result.predictions is not None
        return best, self.gain(best.result.predictions, optimism=ranking.optimism)

    def learning_curve(self) -> "analysis.Assessment":
        """With as many sizes as the action's time allows."""
        size, total = self.sizes
        try:
            sizes = analysis.subset_sizes(size)[::-1]
        except InputError as error:
            raise NotMeasuredError(str(error)) from error
        measurements: list[analysis.Measurement] = []
        seconds, repeats = 0.0, range(self._repeats)
        for rows in (sizes[step] for step in _SIZE_ORDER if step < len(sizes)):
            started = time.time()
            if len(measurements) >= analysis.FEWEST_SIZES * len(repeats) and seconds > self.seconds_left:
                break
            # Some models cannot learn from so few rows.
            with contextlib.suppress(WorthitError):
                losses = self.each(partial(self.subset_losses, rows), repeats)
                measurements += [analysis.Measurement(rows, repeat, *losses[repeat]) for repeat in repeats]
            seconds = 1.5 * (time.time() - started)
        level = experiments.level_of(self.metric, self.rows, self.predictions)
        return analysis.assess_curve(measurements, rows=total, unit=self.unit, level=level, sampled=False)

    def score_after(self, gain: float) -> float:
        """The score that this gain would bring, in the metric that the user reads."""
        metric, value = self.learning.metric, self.estimate.value
        if metric is not self.metric:
            return value * math.sqrt(max(1 - gain, 0))
        return value - metric.as_loss(gain * metric.room(value))

    def change(self, gain: float) -> str:
        """Such as "the RMSE from 5.2 to 4.1"."""
        before, after = rounded(self.estimate.value), rounded(self.score_after(gain))
        return f"the {self.learning.metric.title} from {before} to {after}"

    def points(self, gain: float) -> float:
        """A point is 0.01 of a score that runs from 0 to 1, and otherwise 1% of gain."""
        metric = self.learning.metric
        return 100 * gain * (metric.room(self.estimate.value) if metric.bounds == (0, 1) else 1)

    def line(self, data: object = None, **changes: Any) -> str:
        """The command that trains today's setup, with these changes."""
        return self.command.line(self.verbs[0], data, **changes)

    def file(self, name: str) -> Path:
        """Where to write a file for the user."""
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder / name

    @property
    def _repeats(self) -> int:
        return 2

    def _seconds_for(self, passes: float, at_once: bool) -> float:
        return passes * self.seconds

    def _task(self) -> Any:
        return self.learning

    def _keep(self, result: TrialResult) -> None:
        ranking = Ranking(self.learning.metric, self.rows)
        if not ranking.add(self.trial, [result]).score:
            raise experiments.failure_of(ranking)
        self.result = result


def spec_of(part: Any) -> str:
    """Of a plugin, or of an outside estimator."""
    return registry.spec_of(part) if experiments.is_plugin(part) else part.spec
