"""Runs one example through the real pipeline, then with ever more oracles, then with each stage bypassed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from worthit.ceiling.call_cache import CallCache, Value, attempt, described
from worthit.ceiling.contracts import Pipeline, Ratio, Stage
from worthit.errors import InputError

NO_ORACLE = "it has no oracle"
_BYPASSED = " (bypassed)"


@dataclass(frozen=True)
class ScoredOutput:
    """The pipeline's output and its score. There is no output when a stage threw."""

    score: Ratio
    output: Value | None


@dataclass
class ExampleRun:
    """All that one example shows. `outcomes[k]` is its outcome with the first k stages perfect.

    The dictionaries are by stage name: `errors` has what a stage threw, and `lacking` why its oracle had no answer.
    """

    pipeline: Pipeline
    truth: Any
    cache: CallCache
    outcomes: list[ScoredOutput] = field(default_factory=list)
    bypassed: dict[str, ScoredOutput] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)

    def run(self, given: Value) -> None:
        stages = self.pipeline.stages
        self.outcomes.append(self._outcome(given, stages))
        self._run_oracles(given)
        errors = dict(self.errors)
        for place, stage in enumerate(stages):
            if stage.bypass:
                skipped = Stage(stage.name + _BYPASSED, stage.bypass)
                self.bypassed[stage.name] = self._outcome(
                    given, [*stages[:place], skipped, *stages[place + 1 :]]
                )

        # That a stage throws when the one before it is left out is no fault of its own.
        self.errors = errors | {
            name: error for name, error in self.errors.items() if name.endswith(_BYPASSED)
        }

    def _run_oracles(self, value: Value) -> None:
        stages = self.pipeline.stages
        for place, stage in enumerate(stages, 1):
            answer = attempt(stage.oracle, value.copy(), self.truth) if stage.oracle else None
            if answer and answer.value:
                value = answer.value
                self.outcomes.append(self._outcome(value, stages[place:]))
            elif place == len(stages):
                # Whatever a perfect last stage would return, it would score in full.
                possible = self.outcomes[-1].score.possible
                self.outcomes.append(ScoredOutput(Ratio(possible, possible), None))
            else:
                self.lacking[stage.name] = answer.error if answer else NO_ORACLE
                self.outcomes.append(self.outcomes[-1])
                # If the real stage throws, the next oracle may still answer from the truth alone.
                value = self._call(stage, value) or value

    def _outcome(self, given: Value, stages: Sequence[Stage]) -> ScoredOutput:
        value: Value | None = given
        for stage in stages:
            value = value and self._call(stage, value)
        if value is None:
            return ScoredOutput(as_ratio(self.pipeline.miss(self.truth)), None)
        try:
            score = self.pipeline.score(value.copy(), self.truth)
        except Exception as error:
            self.errors.setdefault("the score", described(error))
            score = self.pipeline.miss(self.truth)
        return ScoredOutput(as_ratio(score), value)

    def _call(self, stage: Stage, given: Value) -> Value | None:
        result = self.cache.call(stage.name, stage.run, given)
        self.seconds.setdefault(stage.name, result.seconds)
        if result.value is None:
            self.errors.setdefault(stage.name, result.error)
        return result.value


def as_ratio(score: Any) -> Ratio:
    """One example's score in the pooled form; an InputError if it is outside 0 to 1."""
    try:
        earned, possible = map(float, score if isinstance(score, Ratio) else (score, 1))
    except (TypeError, ValueError):
        earned = possible = math.nan
    if not 0 <= earned <= possible * (1 + 1e-9) < math.inf:
        raise InputError(
            f"A pipeline's score must be a number from 0 to 1, where 1 is best, or a Ratio of earned to possible, "
            f"but got {score!r}."
        )
    return Ratio(earned, possible)
