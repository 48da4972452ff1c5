"""Evidence on which checks are tried: the usual cases, and the awkward ones that real runs produce."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from worthit import analysis, ceiling, registry
from worthit.external import ExternalModel
from worthit.online.state import TOTALS
from worthit.online.windows import StreamEvidence, Window
from worthit.training import History


def examples_of(kind: str) -> dict[str, Any]:
    """Fresh evidence of one kind, by a description that fits into a sentence."""
    makers = {
        "trial": _trials,
        "sweep": _sweeps,
        "learning-curve": _curves,
        "ceiling": _ceilings,
        "stream": _streams,
    }
    return makers[kind]()


def _trials() -> dict[str, Any]:
    model, rule = registry.create("model", "linear"), registry.create("optimizer", "minibatch:lr=0.1")
    falling = [0.1 + 0.4 * 0.6**point for point in range(20)]

    def history(losses: list[float], **more: Any) -> History:
        points = range(len(losses))
        return History(
            [100 * point for point in points], [0.01 * point for point in points], list(losses), **more
        )

    def trial(losses: list[float], validation: list[float] | None = None, stopped: str = "epochs") -> Any:
        more = {"objective": list(losses), "validation_loss": validation or [], "stopped": stopped}
        sizes = {"rows": 100, "batch_size": 10, "epochs": len(losses) - 1, "planned_epochs": 19}
        steps = {"rates": [0.1] * len(losses), "lr": 0.1, "default_lr": 0.05, "schedule": "constant"}
        return analysis.TrialEvidence(history(losses, **more, **sizes, **steps), rule, model)

    boosting = ExternalModel("sklearn.ensemble.GradientBoostingRegressor")
    return {
        "a run that converged": trial(falling, [1.1 * loss for loss in falling]),
        "a run that overfits": trial(falling, [loss + 0.02 * point for point, loss in enumerate(falling)]),
        "a flat run without validation": trial([0.5] * 20),
        "a run that levels off above its start": trial([0.5] + [0.9] * 19),
        "a run that overflowed": trial([0.5, 1e30, math.nan], [0.5, 1e30, math.inf], "diverged"),
        "a run with a loss of 0": trial([0.5, 0.0, 0.0], [0.5, 0.0, 0.0], "converged"),
        "a run that took no step": trial([0.5], [0.5], "converged"),
        "a bare history, with no optimizer or model": analysis.TrialEvidence(history(falling)),
        "an estimator named by import path": analysis.TrialEvidence(
            history(falling, stopped="epochs"), None, boosting
        ),
    }


def _sweeps() -> dict[str, Any]:
    def sweep(*losses: float) -> analysis.SweepEvidence:
        rules = registry.expand("optimizer", "minibatch:lr=0.001,0.01,0.1")
        return analysis.SweepEvidence(
            [
                analysis.SweepPoint((rule,), loss, "converged" if math.isfinite(loss) else "diverged")
                for rule, loss in zip(rules, losses, strict=False)
            ]
        )

    return {
        "a sweep whose best is last": sweep(0.3, 0.2, 0.1),
        "a sweep with a failed trial": sweep(0.3, 0.2, math.inf),
        "a sweep in which every trial failed": sweep(math.inf, math.inf),
        "a sweep of one": sweep(0.3),
    }


def _curves() -> dict[str, Any]:
    def curve(losses: Callable[[int], tuple[float, float]], wanted: float | None = None, **more: Any) -> Any:
        measured = [analysis.Measurement(rows, 0, *losses(rows)) for rows in analysis.subset_sizes(1000)]
        return analysis.assess_curve(measured, analysis.Question((), wanted, 0.5), **more)

    return {
        "a falling curve": curve(lambda rows: (0.1, 0.2 + 5 / rows**0.5), 0.3, baseline_loss=1.0),
        "a flat curve of a sample": curve(lambda rows: (0.3, 0.3), 0.1, rows=10**6),
        "a rising curve with no training loss": curve(lambda rows: (math.nan, rows / 1000)),
        "a curve with a loss of 0": curve(lambda rows: (0.0, 0.0), 0.0),
    }


def _ceilings() -> dict[str, Any]:
    def analysed(first: Callable[[int], int]) -> ceiling.Analysis:
        stages = [
            ceiling.Stage("first", first, lambda value, truth: truth),
            ceiling.Stage("second", int, lambda value, truth: truth, bypass=int),
        ]
        pipeline = ceiling.Pipeline(stages, lambda output, truth: output == truth)
        return ceiling.analyse(pipeline, [(number, number) for number in range(30)], gallery=0)

    return {
        "a pipeline with a weak stage": analysed(lambda number: number - number % 2),
        "a perfect pipeline": analysed(int),
        "a pipeline with a stage that throws": analysed(lambda number: number * number // number),
    }


def _streams() -> dict[str, Any]:
    def stream(classifying: bool, losses: list[float]) -> StreamEvidence:
        windows = []
        for index, loss in enumerate(losses):
            sums = np.zeros(1, TOTALS)[0]
            sums["events"] = sums["scored"] = 1000
            sums["loss"], sums["loss_squared"], sums["prior_loss"] = 1000 * loss, 2000 * loss**2, 700
            sums["target"] = sums["target_squared"] = 500
            windows.append(Window(1000 * index, 1000 * (index + 1), sums))
        return StreamEvidence(classifying, windows)

    return {
        "a steady stream": stream(True, [0.3] * 40),
        "a stream of numbers that drifts": stream(False, [0.3] * 30 + [0.9] * 10),
        "a stream with no events": stream(True, []),
    }
