"""A user's own experiments as a task on the experiment path."""

import math
import re
import time
from dataclasses import replace
from typing import Any

from worthit import analysis, registry
from worthit.errors import InputError, unknown
from worthit.experiments.handle import TrialHandle
from worthit.experiments.metric import Metric
from worthit.experiments.resuming import stamps_of
from worthit.experiments.task import LearningTask
from worthit.experiments.trial import Curves, Trial, TrialContext, TrialResult, labels_of
from worthit.findings import Finding
from worthit.reporting import rounded
from worthit.training import History

USUAL_METRIC = "validation_loss"
_TRAINING_LOSSES = ("train_loss", "training_loss", "loss")
_LOWER = re.compile(
    r"\b(loss|errors?|err|cost|regret|perplexity|ppl|nll|r?mse|rmsle|mae|s?mape|[wc]er|fid|brier|seconds|time|"
    r"latency|neg|negative)\b"
)
_HIGHER = re.compile(
    r"\b(accuracy|acc|auc|auroc|auprc|f1|r2|precision|recall|ndcg|mrr|m?ap|m?iou|dice|bleu|rouge|psnr|ssim|mcc|kappa|"
    r"rewards?|returns?|score|likelihood|elbo|correlation|throughput|profit|gain|quality|fitness|win|success)\b"
)


class LoggedMetric(Metric):
    """A number that each trial works out itself."""

    def __init__(
        self, name: str, higher_is_better: bool = False, bounds: tuple[float, float] = Metric.bounds
    ) -> None:
        vars(self).update(name=name, title=name, higher_is_better=higher_is_better, bounds=bounds)

    def score(self, truth: Any, predicted: Any, weights: Any = None) -> float:
        raise NotImplementedError


def is_higher_better(name: str) -> bool | None:
    """As far as the name tells."""
    words = re.sub(r"[\W_]+", " ", name.casefold())
    return False if _LOWER.search(words) else True if _HIGHER.search(words) else None


def trials_of(specs: Any) -> list[Trial]:
    """One for each experiment that these SPECs, instances or decorated functions stand for."""
    if not (experiments := registry.gather("experiment", specs)):
        raise InputError("sweep needs at least one experiment, such as bowl:x=1,3.")
    if len(experiments) > registry.MAX_TRIALS:
        raise InputError(
            f"These experiments make more than {registry.MAX_TRIALS:,} trials, which is the limit."
        )
    return [Trial.of(label, experiment=one) for one, label in labels_of(experiments).items()]


class FunctionTask(LearningTask):
    """Trials are ranked by the last value that they logged under the metric's name.

    The verdict is on a logged loss, if there is one, unless it `judges_metric`.
    """

    longest_overrun = 10.0

    def __init__(
        self, metric: str | None = None, maximize: bool | None = None, judges_metric: bool = False
    ) -> None:
        name = metric or USUAL_METRIC
        higher = is_higher_better(name) if maximize is None else maximize
        self.metric = LoggedMetric(name, bool(higher))
        self.judges_metric = judges_metric
        if higher is None:
            message = f"The lowest {name} ranks first, since its name does not tell which way is better."
            self.findings = [
                Finding("direction-assumed", message, "Settle it with --maximize or --minimize.")
            ]

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        name, curves, started = self.metric.name, context.curves, time.perf_counter()
        handle = TrialHandle(context, name, self.metric.as_loss(1.0))
        before = stamps_of(trial.options.values())
        is_cut_short = handle.play(trial["experiment"])
        seconds = time.perf_counter() - started
        metrics = {"seconds": seconds} | {key: values[-1] for key, (_, values) in curves.items()}
        if name not in metrics:
            error = unknown("logged name", name, curves)
            raise InputError(f"{error} Log it, as in trial.log(step, {name}=...), or rank by --metric NAME.")
        history, is_loss = _history({name: curves[name]} if self.judges_metric else curves, name, handle)
        judgement = self._judge(history, trial["experiment"], is_loss)
        findings = judgement.findings
        if is_cut_short:
            message = (
                f"The budget ended it at step {handle.last_step:,}, so it is ranked by its {name} there."
            )
            findings += (Finding("cut-short", message, "Give a larger --budget."),)
        shown = history if is_loss or self.judges_metric else replace(history, validation_loss=[])
        # A file that changed while the trial ran is one that it writes.
        inputs = dict(before.items() & stamps_of(before).items())
        return TrialResult(shown, judgement.verdict, findings, metrics, curves=curves, inputs=inputs)

    def _judge(self, history: History, experiment: Any, is_loss: bool) -> analysis.Judgement:
        """Checks read losses, and count on a training loss."""
        losses = history.validation_loss or history.train_loss
        if not is_loss:
            losses = [self.metric.as_loss(value) for value in losses]
        evidence = replace(history, validation_loss=losses, train_loss=history.train_loss or losses)
        judgement = analysis.judge(evidence, None, experiment)
        if is_loss or len(losses) < 2:
            return judgement
        first, *others = judgement.findings
        # A number that is no loss, such as the memory in use, may well grow.
        is_finite = math.isfinite(losses[-1])
        verdict: analysis.Verdict = (
            "stalled" if judgement.verdict == "diverged" and is_finite else judgement.verdict
        )
        start, end = (rounded(history.validation_loss[index]) for index in (0, -1))
        message = f"{verdict.capitalize()}: its {self.metric.name} went from {start} to {end}."
        return analysis.Judgement(verdict, (Finding(verdict, message, first.action), *others))


def _history(curves: Curves, metric: str, handle: TrialHandle) -> tuple[History, bool]:
    """The curve that gives the verdict, and whether it is a loss: where there is none, it is the metric's."""
    training = next((name for name in _TRAINING_LOSSES if name in curves), None)
    known = [name for name in (USUAL_METRIC, training, metric) if name in curves]
    # A loss that is logged only at the end tells less than another's curve.
    judged = next((name for name in known if len(curves[name][0]) > 2), metric if metric in curves else None)
    steps, values = curves[judged] if judged else ([0], [0.0])
    history = History(examples=list(steps), seconds=handle.seconds_at(steps), stopped="epochs")
    if judged and judged == training and judged != metric:
        return replace(history, train_loss=list(values)), True
    by_step = dict(zip(*curves[training], strict=True)) if training else {}
    train_loss = [by_step[step] for step in steps] if by_step.keys() >= set(steps) else []
    is_loss = "loss" in (judged or "").casefold()
    return replace(history, validation_loss=list(values), train_loss=train_loss if is_loss else []), is_loss
