"""One recommender, trained on one split, scored and judged."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from worthit import analysis, registry
from worthit.errors import InputError, unknown
from worthit.findings import Finding
from worthit.recommending.contracts import Recommender
from worthit.recommending.evaluating import evaluate
from worthit.recommending.fitting import DivergedError, Groundwork, chosen_recommender
from worthit.recommending.knowledge import HeldOut
from worthit.recommending.model import RecommenderModel
from worthit.recommending.problem import Problem
from worthit.recommending.ratings import Ratings
from worthit.recommending.splitting import pair_keys
from worthit.recommending.training import Training
from worthit.training import History

BASELINE = "popular"
METRICS = ("rmse", "mae", "ndcg", "recall")
_MOST_HELD_OUT = 500_000
# A sampler has settled when its second half adds this share of the whole gain.
_SETTLED = 0.03
_FEWEST_SWEEPS = 10


@dataclass(frozen=True)
class Trial:
    recommender: Recommender

    @property
    def name(self) -> str:
        return registry.spec_of(self.recommender)

    @property
    def plugins(self) -> tuple[Any, ...]:
        optimizer = getattr(self.recommender, "optimizer", None)
        return (self.recommender, *([registry.create("optimizer", optimizer)] if optimizer else []))

    @property
    def parameters(self) -> dict[str, Any]:
        return registry.parameters_of("recommender", self.recommender)


@dataclass(frozen=True)
class Settings:
    """What all trials share. They are ranked by `metric`, and lists have `top` items."""

    metric: str
    top: int = 10
    liked: float | None = None
    executor: Any = None
    seed: int = 0

    def check(self, rated: bool) -> None:
        usable = METRICS if rated else METRICS[2:]
        if self.metric not in usable:
            raise unknown("metric" if rated else "metric for a log without ratings:", self.metric, usable)
        if not isinstance(self.top, int) or not 1 <= self.top <= 1000:
            raise InputError(f"top must be a whole number from 1 to 1,000, but got {self.top!r}.")
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**63:
            raise InputError(f"seed must be a whole number of at least 0, but got {self.seed!r}.")


@dataclass(frozen=True)
class TrialResult:
    """`loss` ranks trials. `predictor` is the model itself where no more ratings are left to learn from."""

    history: History
    verdict: analysis.Verdict
    findings: tuple[Finding, ...]
    metrics: dict[str, float]
    loss: float = math.inf
    predictor: RecommenderModel | None = None
    held_out: HeldOut | None = None


def plan_trials(recommenders: Any, optimizers: Any, epochs: int | None, ratings: Ratings) -> list[Trial]:
    """Every recommender of these SPECs or instances. Optimizers and epochs go to those that have such an option."""
    plugins = [chosen_recommender(one, ratings) for one in registry.gather("recommender", recommenders)]
    given: dict[str, list[Any]] = {
        "optimizer": list(map(registry.spec_of, registry.gather("optimizer", optimizers))),
        "epochs": [epochs] * bool(epochs),
    }
    for option, values in given.items():
        takers = [plugin for plugin in plugins if hasattr(plugin, option)]
        if values and not takers:
            names = " or ".join(dict.fromkeys(plugin.name for plugin in plugins))
            raise InputError(
                f"--{option} means nothing to {names}. It is for --recommender joint, among others."
            )
        if len(plugins) + len(takers) * (len(values) - 1) > registry.MAX_TRIALS:
            raise InputError(f"These make more than {registry.MAX_TRIALS:,} trials, which is the limit.")
        plugins = [
            registry.create("recommender", replace(plugin, **changes))
            for plugin in plugins
            for changes in ([{option: value} for value in values] if values and plugin in takers else [{}])
        ]
    return list(map(Trial, dict.fromkeys(plugins)))


def run_trial(
    trial: Trial,
    groundwork: Groundwork,
    problem: Problem,
    settings: Settings,
    on_progress: Callable[[float], None] = lambda fraction: None,
) -> TrialResult:
    validation = problem.validation
    probes = groundwork.probe(problem.train), groundwork.probe(validation)
    training = Training(settings.seed, settings.executor, *probes, on_progress)
    model = None
    with suppress(DivergedError):
        model = groundwork.train(trial.recommender, training)
    history = training.history
    judgement = _judged(training)
    findings = (*judgement.findings, *training.findings)
    metrics = {"seconds": history.seconds[-1]}
    if model is None or judgement.verdict == "diverged":
        return TrialResult(history, "diverged", findings, metrics)
    if history.train_loss:
        metrics["train_loss"] = history.train_loss[history.kept]
    kept = model if problem.train is problem.whole else None
    if validation is None:
        return TrialResult(
            history, judgement.verdict, findings, metrics, metrics.get("train_loss", 0.0), kept
        )
    evaluation = evaluate(model, validation, settings.top, settings.liked)
    metrics |= evaluation.metrics
    if "rmse" in metrics:
        metrics["validation_loss"] = metrics["rmse"] ** 2 / 2
    if settings.metric not in metrics:
        raise InputError(
            f"No validation rating is high enough to count as liked, so there is no {settings.metric}."
        )
    loss = metrics[settings.metric] if settings.metric in METRICS[:2] else 1 - metrics[settings.metric]
    keys = pair_keys(validation)
    # The lowest hashes, so that two versions keep the same pairs.
    order = keys.argsort()[:_MOST_HELD_OUT]
    held_out = HeldOut(keys[order], evaluation.answers[order])
    return TrialResult(history, judgement.verdict, findings, metrics, loss, kept, held_out)


def refit(
    trial: Trial,
    result: TrialResult,
    problem: Problem,
    settings: Settings,
    on_progress: Callable[[float], None],
) -> RecommenderModel:
    """The trial's recommender, trained on all the ratings."""
    recommender: Any = trial.recommender
    if getattr(trial.plugins[-1], "patience", None):
        # Nothing is held out now to tell when to stop, so it runs as long as was best before.
        optimizer, history = trial.plugins[-1], result.history
        epochs = max(history.epochs - optimizer.patience * (history.stopped == "early"), 1)
        recommender = replace(
            recommender, optimizer=registry.spec_of(replace(optimizer, patience=None)), epochs=epochs
        )
    training = Training(settings.seed, settings.executor, on_progress=on_progress)
    return Groundwork(problem.whole, problem.items).train(recommender, training)


def _judged(training: Training) -> analysis.Judgement:
    """The checks read a descent. A recommender that solves or samples keeps their other findings only."""
    history = training.history
    judgement = analysis.judge(history, training.optimizer) if history.train_loss else None
    is_solved = history.stopped == "converged" and training.optimizer is None
    if judgement and (history.stopped == "diverged" or not (is_solved or training.is_sampling)):
        return judgement
    if is_solved:
        verdict = Finding("converged", "Converged: it is solved in one pass.")
    elif history.stopped == "diverged":
        verdict = Finding("diverged", "Diverged: its scores are not finite.")
    else:
        verdict = _sampling_verdict(history)
    unfitting = {*analysis.VERDICTS, "overfitting"} if training.is_sampling else set(analysis.VERDICTS)
    others = [finding for finding in judgement.findings if finding.code not in unfitting] if judgement else []
    return analysis.Judgement(cast(analysis.Verdict, verdict.code), (verdict, *others))


def _sampling_verdict(history: History) -> Finding:
    # On few held-out ratings their curve wanders by chance, and the training curve is the steadier witness.
    for side, curve in {"validation": history.validation_loss, "training": history.train_loss}.items():
        if len(curve) > _FEWEST_SWEEPS and _has_settled(curve):
            change = f"from {curve[len(curve) // 2]:.4g} to {curve[-1]:.4g}"
            return Finding(
                "converged", f"Converged: the second half of the draws moved the {side} loss only {change}."
            )
    epochs = 4 * history.epochs
    message = f"After {history.epochs:,} passes, the loss is not known to have settled."
    return Finding("improving", message, f"Try --epochs {epochs}", {"try_epochs": epochs})


def _has_settled(curve: list[float]) -> bool:
    """The error of an average halves as the draws double, so what is left equals the second half's gain."""
    start, half, end = curve[0], curve[len(curve) // 2], curve[-1]
    return abs(half - end) <= max(_SETTLED * (start - end), 0.002 * end)
