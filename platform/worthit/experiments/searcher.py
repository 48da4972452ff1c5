"""The contract of a `searcher` plugin: from the trials so far to the next one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from worthit.registry import MAX_TRIALS, Range, option

USUAL_TRIALS = 30
# A trial goes on only if it is among the best one in this many.
_KEPT = 3
_FEWEST_RIVALS = 3


@dataclass(frozen=True)
class Tried:
    """A trial of a search. Its `loss` is None while it runs, and infinite if it failed or was `stopped`.

    `losses` are those that it reported on its way, one for each fold or step. Lower is always better.
    """

    values: Mapping[str, float]
    loss: float | None = None
    losses: Sequence[float] = ()
    stopped: bool = False


@dataclass(frozen=True, kw_only=True)
class Searcher(ABC):
    """A `searcher` plugin. It keeps nothing between calls, which is what lets a search resume."""

    name: ClassVar[str]
    # Whether the first trial has the options' defaults, where those lie in their ranges.
    starts_at_defaults: ClassVar[bool] = True

    trials: int | None = option(
        None,
        f"How many trials to try of each SPEC. By default {USUAL_TRIALS}, or as many as a budget allows.",
        at_least=1,
        at_most=MAX_TRIALS,
    )
    prune: bool = option(True, "Stop weak trials after their first folds or steps.")

    @abstractmethod
    def propose(
        self, space: Mapping[str, Range], tried: Sequence[Tried], seed: int
    ) -> Mapping[str, float] | None:
        """A value for each range, or None when nothing is left to try. The same arguments give the same values."""

    def limit(self, has_budget: bool) -> int:
        """The most trials of one SPEC."""
        return self.trials or (MAX_TRIALS if has_budget else USUAL_TRIALS)

    def bars(self, tried: Sequence[Tried]) -> dict[int, float]:
        """For some counts of folds or steps, the loss above which the next trial is stopped there.

        This is successive halving: after a ninth and after a third of its way, only the best third go on.
        """
        completed = [one for one in tried if one.loss is not None and math.isfinite(one.loss)]
        if not (self.prune and completed):
            return {}
        length = len(min(completed, key=lambda one: one.loss or 0.0).losses)
        bars = {}
        for count in {math.ceil(length / _KEPT**2), math.ceil(length / _KEPT)} - {length}:
            losses = [one.losses[count - 1] for one in tried if len(one.losses) >= count]
            rivals = sorted(filter(math.isfinite, losses))
            if len(rivals) >= _FEWEST_RIVALS:
                bars[count] = rivals[len(rivals) // _KEPT]
        return bars
