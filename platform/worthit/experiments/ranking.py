"""Orders trials by one metric, marks those that cannot be told from the best, and corrects the winner's estimate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np

from worthit.analysis import VERDICTS
from worthit.experiments.held_out import HeldOut
from worthit.experiments.intervals import Estimate, Score, estimate, margin, score
from worthit.experiments.metric import Metric
from worthit.experiments.trial import Trial, TrialResult
from worthit.findings import Finding

Status = Literal["completed", "diverged", "stopped", "failed"]

# Scores that differ by less than this share are tied, however sure the difference is.
TIE = 0.001
_RESAMPLES = 1000
# Past this many values in all, only a trial that may still win keeps its predictions.
_MOST_PREDICTIONS = 50_000_000


@dataclass(eq=False)
class Entry:
    """A trial and what came of it. It has a `score` only if it completed; one that raised has no `result`."""

    trial: Trial
    result: TrialResult | None = None
    error: Exception | None = None
    score: Score | None = None
    run_id: str = ""

    @property
    def status(self) -> Status:
        if self.result and self.result.stopped:
            return "stopped"
        return "completed" if self.score else "diverged" if self.result else "failed"

    @property
    def seconds(self) -> float:
        return self.result.metrics["seconds"] if self.result else 0.0


@dataclass
class Ranking:
    """The trials so far. `entries` has the tied ones first, by speed, then the others by score.

    `baselines` were fixed beforehand, so they take no part in the correction for having been picked.
    """

    metric: Metric
    held_out: HeldOut | None = None
    added: list[Entry] = field(default_factory=list)
    baselines: set[Trial] = field(default_factory=set)

    def add(self, trial: Trial, outcomes: Sequence[TrialResult | Exception]) -> Entry:
        """Takes a trial's outcome under each seed. It counts as its worst seed does."""
        entry = Entry(trial, error=next((one for one in outcomes if isinstance(one, Exception)), None))
        if entry.error is None:
            results = [self._scored(one) for one in outcomes if isinstance(one, TrialResult)]
            entry.result = _merged([result for result, _ in results])
            if scores := [each for _, each in results if each] if entry.result.verdict != "diverged" else []:
                entry.score = Score.mean(scores)
        self.added.append(entry)
        self._release_memory(entry)
        for name in ("tied", "entries", "optimism"):
            vars(self).pop(name, None)
        return entry

    def loss(self, entry: Entry) -> float:
        return self.metric.as_loss(entry.score.value) if entry.score else math.inf

    @property
    def contenders(self) -> list[Entry]:
        return [entry for entry in self.added if entry.trial not in self.baselines]

    @property
    def best(self) -> Entry | None:
        return self.entries[0] if self.tied else None

    @cached_property
    def tied(self) -> list[Entry]:
        """The trial with the best score, and those whose paired difference from it could be chance."""
        completed = sorted((entry for entry in self.added if entry.score), key=self.loss)
        return [entry for entry in completed if self._is_tied(entry, completed[0])]

    @cached_property
    def entries(self) -> list[Entry]:
        tied = set(self.tied)
        others = [entry for entry in self.added if entry not in tied]
        others.sort(key=lambda entry: (self.loss(entry), entry.status != "stopped", entry.result is None))
        return sorted(self.tied, key=lambda entry: entry.seconds) + others

    @cached_property
    def optimism(self) -> float:
        """How much the best score flatters itself, as a loss.

        This is Tsamardinos, Greasidou and Borboudakis' bootstrap: the winner is picked inside each resample of the
        blocks, or else of the seeds, and scored on those that were left out.
        """
        scores = [entry.score for entry in self.contenders if entry.score]
        losses = self.metric.as_loss(
            np.array([each.by_block if len(each.by_block) > 1 else each.by_seed for each in scores])
        )
        if len(scores) < 2 or (size := losses.shape[1]) < 2:
            return 0.0
        drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
        drawn = drawn[(drawn == 0).any(axis=1)]
        # Against the best on the same blocks, which cancels the luck of the resample.
        behind = losses - losses[losses.mean(axis=1).argmin()]
        picked = behind[(drawn @ losses.T).argmin(axis=1)]
        return max(float(np.mean((picked * (drawn == 0)).sum(axis=1) / (drawn == 0).sum(axis=1))), 0.0)

    def estimate(self, entry: Entry) -> Estimate | None:
        """No trial is promised more than the corrected best. None if it failed, or if nothing was held out."""
        if entry.score is None or (self.held_out is not None and self.held_out.in_sample):
            return None
        shortfall = 0.0
        if entry.trial not in self.baselines:
            shortfall = max(min(map(self.loss, self.contenders)) + self.optimism - self.loss(entry), 0.0)
        return estimate(self.metric, entry.score, self.held_out, self.metric.as_loss(shortfall))

    def _is_tied(self, entry: Entry, best: Entry) -> bool:
        assert entry.score
        assert best.score
        reach = 0.0
        if self.held_out is None or not self.held_out.in_sample:
            reach = margin(entry.score - best.score, self.held_out, paired=True) or 0.0
        return self.loss(entry) - self.loss(best) <= max(reach, TIE * abs(best.score.value))

    def _scored(self, result: TrialResult) -> tuple[TrialResult, Score | None]:
        if result.verdict == "diverged" or result.stopped:
            return result, None
        if self.held_out is None or result.predictions is None:
            scored = Score.plain(result.metrics.get(self.metric.name, math.nan))
        else:
            scored = score(self.metric, self.held_out, result.predictions)
        if math.isfinite(scored.value):
            return replace(result, metrics=result.metrics | {self.metric.name: scored.value}), scored
        finding = Finding("diverged", f"Diverged: its {self.metric.title} is {scored.value}.")
        if (
            math.isnan(scored.value)
            and result.predictions is not None
            and np.isfinite(result.predictions).all()
        ):
            message = (
                f"Its {self.metric.title} has no value on the scored rows, as when they all have one class."
            )
            finding = Finding("diverged", message, "Choose another --metric, or another split.")
        others = (each for each in result.findings if each.code not in VERDICTS)
        return replace(result, verdict="diverged", findings=(finding, *others)), None

    def _release_memory(self, new: Entry) -> None:
        """A trial that is both worse and slower than another is most unlikely to win, so its model can go."""
        for one, other in (pair for old in self.added[:-1] for pair in ((old, new), (new, old))):
            beaten = self.loss(other) <= self.loss(one) and other.seconds <= one.seconds
            if one.result and beaten and other.result and other.result.model is not None:
                predictions = one.result.predictions
                large = predictions is not None and predictions.size * len(self.added) > _MOST_PREDICTIONS
                if one.result.model is not None or large:
                    one.result = replace(one.result, model=None, predictions=None if large else predictions)


def _merged(results: Sequence[TrialResult]) -> TrialResult:
    """The first seed's curves and model, the worst seed's verdict, and the means of the metrics."""
    worst = max(results, key=lambda result: VERDICTS.index(result.verdict))
    shared = [key for key in results[0].metrics if all(key in result.metrics for result in results)]
    means = {key: fmean(result.metrics[key] for result in results) for key in shared}
    metrics = means if len(results) > 1 else worst.metrics
    return replace(results[0], verdict=worst.verdict, findings=worst.findings, metrics=metrics)
