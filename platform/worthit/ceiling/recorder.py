"""Keeps the few numbers of each example that the analysis needs, and the best examples for the galleries."""

import heapq
from array import array
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from worthit.ceiling.call_cache import described
from worthit.ceiling.contracts import Pipeline
from worthit.ceiling.example_run import ExampleRun, ScoredOutput
from worthit.ceiling.results import FailureCount, Fix


class Recorder:
    def __init__(self, pipeline: Pipeline, gallery: int) -> None:
        self.pipeline = pipeline
        self.examples = 0
        self.failures: dict[str, FailureCount] = {}
        self.lacking: dict[str, FailureCount] = {}
        self.skipped: FailureCount | None = None
        self._gallery = gallery
        self._scores = array("d")
        self._bypassed: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._seconds: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._fixes: dict[str, list[tuple[float, int, Fix]]] = defaultdict(list)

    def add(self, example: str, run: ExampleRun) -> None:
        self.examples += 1
        self._scores.extend(number for outcome in run.outcomes for number in outcome.score)
        for name, outcome in run.bypassed.items():
            self._bypassed[name].extend(outcome.score)
        for name, seconds in run.seconds.items():
            self._seconds[name].append(seconds)
        for troubles, causes in (self.failures, run.errors), (self.lacking, run.lacking):
            for name, cause in causes.items():
                troubles[name] = _counted(troubles.get(name), name, example, cause)
        for stage, (before, after) in zip(self.pipeline.stages, pairwise(run.outcomes), strict=True):
            self._offer(self._fixes[stage.name], example, before, after, run.truth)

    def skip(self, example: str, cause: str) -> None:
        self.skipped = _counted(self.skipped, "prepare", example, cause)

    def scores(self) -> np.ndarray:
        """Perfect stages (from none to all) × examples × (earned, possible)."""
        return np.reshape(self._scores, (self.examples, -1, 2)).swapaxes(0, 1)

    def bypassed(self) -> dict[str, np.ndarray]:
        return {name: np.reshape(scores, (-1, 2)) for name, scores in self._bypassed.items()}

    def seconds(self) -> dict[str, float]:
        """A stage's first call is left out, since it may load a model or compile code."""
        calls = {stage.name: self._seconds[stage.name] for stage in self.pipeline.stages}
        return {name: float(np.mean(each[1:] or each or 0)) for name, each in calls.items()}

    def fixes(self, stages: list[str]) -> list[Fix]:
        ranked = sorted((each for name in stages for each in self._fixes[name]), key=lambda each: each[:2])
        return [fix for *_, fix in reversed(ranked)][: self._gallery]

    def _offer(
        self,
        best: list[tuple[float, int, Fix]],
        example: str,
        before: ScoredOutput,
        after: ScoredOutput,
        truth: Any,
    ) -> None:
        rise = (after.score.fraction - before.score.fraction) * max(
            after.score.possible, before.score.possible
        )
        if rise <= 0 or not self._gallery or (len(best) == self._gallery and rise <= best[0][0]):
            return
        shown = self._shown(before, truth, "(a stage threw)"), self._shown(after, truth, "(the right answer)")
        fix = Fix(example, before.score.fraction, after.score.fraction, *shown)
        keep = heapq.heappush if len(best) < self._gallery else heapq.heappushpop
        keep(best, (rise, -self.examples, fix))

    def _shown(self, outcome: ScoredOutput, truth: Any, otherwise: str) -> Any:
        try:
            return self.pipeline.show(outcome.output.copy(), truth) if outcome.output else otherwise
        except Exception as error:
            return f"(cannot be shown: {described(error)})"


def _counted(trouble: FailureCount | None, name: str, example: str, cause: str) -> FailureCount:
    return replace(trouble, count=trouble.count + 1) if trouble else FailureCount(name, 1, example, cause)
