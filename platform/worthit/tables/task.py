"""A table as a task on the experiment path."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from worthit import analysis, registry
from worthit.data import Dataset
from worthit.errors import WorthitError
from worthit.experiments import (
    Challenge,
    HeldOut,
    KnownRows,
    LearningTask,
    Reference,
    Trial,
    TrialContext,
    TrialResult,
    choose_metric,
    is_plugin,
)
from worthit.findings import Finding
from worthit.tables import challenge
from worthit.tables.column_faults import sample_rows
from worthit.tables.decisions import Residuals, as_decided, choose_threshold, usual_threshold
from worthit.tables.ensemble import refitted, result_of
from worthit.tables.learner import TableLearner
from worthit.tables.learning import FoldFit, fit_fold, predict_scored, without_patience
from worthit.tables.metrics import few_of_a_class, held_out_of, labels_in, mean_loss, quality
from worthit.tables.model import TableModel
from worthit.tables.planning import estimator_code
from worthit.tables.portfolio import Portfolio
from worthit.tables.racing import Race
from worthit.tables.rounds import rounds_for_all
from worthit.training import History, Rule, in_threads, usable_cores

# The folds' matrices are kept from one trial to the next while they hold no more values than this between them.
_MOST_KEPT_VALUES = 50_000_000
# In seconds. Ctrl-C waits for a thread's fit to end.
_LONGEST_FIT_IN_A_THREAD = 3
_THRESHOLDS = "threshold/by_part"


class TableTask(LearningTask):
    """`held_out` has the weights by which trials are ranked: class weights count in the log-loss alone.

    Under a metric of decisions between two classes, a trial's predictions are moved so that the metric sees what its
    threshold decides. `chances` gives the true probabilities.
    """

    held_out: HeldOut

    def __init__(
        self, dataset: Dataset, metric: Any = None, epochs: int | None = None, refit: bool = True
    ) -> None:
        self.dataset, self.epochs, self.refit = dataset, epochs, refit
        self.split, self.sources = dataset.split, dataset.sources
        self.parameters = {"epochs": epochs, "target": dataset.target.name, "data": dataset.name}
        self.metric = choose_metric(
            metric, dataset.task, labels_in(dataset.folds[-1], dataset.cells), dataset.classes
        )
        self.weighted = held_out_of(dataset)
        self.unweighted = (
            self.weighted if dataset.recipe.class_weight is None else held_out_of(dataset, False)
        )
        self.held_out = self.weighted if self.metric.name == "log-loss" else self.unweighted
        self.chooses_threshold = (
            dataset.task == "binary"
            and usual_threshold(self.metric) is not None
            and not self.held_out.in_sample
        )
        self.refit_cost = 1.3 / len(dataset.folds) if refit else 0.0
        self.findings = dataset.findings + few_of_a_class(self.held_out, dataset.target.name)

    @property
    def baseline_loss(self) -> float:
        return mean_loss(self.weighted, self.weighted.baseline)

    def keeps_deadline(self, trial: Trial) -> bool:
        return is_plugin(trial["model"])

    def other_inputs(self, trials: Sequence[Trial]) -> str:
        models = [trial["model"] for trial in trials]
        code = {estimator_code(model) for model in models if not is_plugin(model)}
        if any(isinstance(model, Portfolio) for model in models):
            code |= {
                plugin.code_hash for kind in ("model", "transform") for plugin in registry.available(kind)
            }
        return " ".join(sorted(code))

    def setup(self, trial: Trial) -> str:
        inputs = [column.name for column in self.dataset.recipe.plan.inputs]
        return f"{trial.parameters}{getattr(trial['model'], 'digest', '')} {self.epochs} {inputs}"

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        if isinstance(trial["model"], Portfolio):
            race = Race(trial, self.dataset, self.weighted, self.metric, context, self._refits(True))
            race.run()
            return self._scored(result_of(race))
        return self._scored(self._on_every_fold(trial, context))

    def chances(self, result: TrialResult) -> np.ndarray:
        """The trial's held-out predictions, as its models gave them."""
        assert result.predictions is not None
        if _THRESHOLDS not in result.curves:
            return result.predictions
        return as_decided(
            self.metric, self.held_out, result.predictions, result.curves[_THRESHOLDS][1], undo=True
        )

    def _scored(self, result: TrialResult) -> TrialResult:
        if (predictions := result.predictions) is None:
            return result
        metrics = (
            {} if self.held_out.in_sample else {"validation_loss": mean_loss(self.weighted, predictions)}
        )
        metrics |= quality(self.unweighted, predictions)
        if self.chooses_threshold:
            threshold, by_part = choose_threshold(self.metric, self.held_out, predictions)
            predictions = as_decided(self.metric, self.held_out, predictions, by_part)
            is_right = usual_threshold(self.metric).decide(predictions) == self.held_out.truth  # type: ignore[union-attr]
            metrics |= {
                "threshold": threshold.value,
                "accuracy": float(np.average(is_right, weights=self.held_out.weights)),
            }
            result = replace(
                result, predictions=predictions, curves={_THRESHOLDS: (list(range(len(by_part))), by_part)}
            )
        return replace(result, metrics=result.metrics | metrics)

    def _on_every_fold(self, trial: Trial, context: TrialContext) -> TrialResult:
        """The last fold comes first, since it gives the curves and the verdict."""
        last = len(self.dataset.folds) - 1
        main, predictions = self._fit(trial, last, context)
        assert main.judgement
        history, judgement, by_fold = main.history, main.judgement, [predictions]
        histories = [history]
        others = range(0 if main.diverged else last)[::-1]
        threads = usable_cores() if self._leaves_cores_idle(trial, history, context) else 1
        fits = in_threads(lambda index: self._fit(trial, index, context), others, threads)
        for index in others:
            context.report(last - index, self._loss_so_far(np.concatenate(by_fold)))
            other, predictions = next(fits)
            histories.append(other.history)
            by_fold.insert(0, predictions)
            if other.diverged:
                finding = Finding(
                    "diverged", f"Diverged on fold {index + 1}.", "Try a smaller lr, or leave it out."
                )
                judgement = analysis.Judgement("diverged", (finding,))
                break
        findings = (*judgement.findings, *main.findings)
        metrics = {"train_loss": history.train_loss[history.kept]}
        effort = {"seconds": history.seconds[-1], "examples": history.examples[-1]}
        if judgement.verdict == "diverged":
            return TrialResult(history, "diverged", findings, metrics | effort)
        if isinstance(trial["model"], TableLearner):
            metrics["rounds"] = rounds_for_all(trial["model"], histories, self.dataset.rows)
        return TrialResult(
            history, judgement.verdict, findings, metrics | effort, np.concatenate(by_fold), main.model
        )

    def _leaves_cores_idle(self, trial: Trial, history: History, context: TrialContext) -> bool:
        """A built-in rule takes its small steps on one core. Other code may not be safe in threads."""
        rule = trial["optimizer"]
        is_own = all(type(one).__module__.startswith("worthit_plugins.") for one in trial.plugins)
        in_steps = isinstance(rule, Rule) and history.batch_size < history.rows
        is_alone = context.executor is None and not self.dataset.streamed
        return is_own and in_steps and is_alone and history.seconds[-1] < _LONGEST_FIT_IN_A_THREAD

    def model(self, trial: Trial, result: TrialResult, context: TrialContext) -> TableModel:
        if isinstance(trial["model"], Portfolio):
            model = result.model or self.fit(trial, context).model
            model = refitted(model, self.dataset, context.seed) if self._refits(True) else model
        else:
            model = self._refitted(trial, result, context) or result.model
            model = model or self._fit(trial, len(self.dataset.folds) - 1, context)[0].model
        threshold, residuals = usual_threshold(self.metric) if self.dataset.task == "binary" else None, None
        if threshold and self.chooses_threshold:
            threshold = replace(threshold, value=result.metrics["threshold"])
        if not (self.dataset.classes or self.held_out.in_sample or result.predictions is None):
            residuals = Residuals.of(self.held_out, result.predictions)
        origin = {"profile": self.dataset.profile, "sample_rows": sample_rows(self.dataset, model)}
        return replace(model, origin=origin, threshold=threshold, residuals=residuals)

    def _refits(self, stops_early: bool) -> bool:
        """Where no row of the table was held out, only a model that set some aside has more to learn."""
        has_held_out = self.dataset.split.name not in ("file", "none")
        return self.refit and (has_held_out or (stops_early and not self.dataset.streamed))

    def _refitted(self, trial: Trial, result: TrialResult, context: TrialContext) -> TableModel | None:
        patient = bool(trial["optimizer"] and trial["optimizer"].patience)
        rounds = int(result.metrics.get("rounds", 0)) or None
        if not self._refits(patient or (rounds or 0) > 1):
            return None
        trial, epochs = without_patience(trial, result.history) if patient else (trial, self.epochs)
        fitted = fit_fold(
            trial, self.dataset, self.dataset.whole(), context, name="refit", epochs=epochs, rounds=rounds
        )
        if fitted.diverged:
            raise WorthitError(f"{trial.name} diverged when it was trained on all rows. Try a smaller lr.")
        # A refit that the budget cut short is worse than the last fold's model.
        is_cut = context.should_stop and fitted.history.epochs < 0.7 * (rounds or result.history.epochs)
        return None if is_cut and result.model else fitted.model

    def known_rows(self) -> KnownRows | None:
        return challenge.known_rows(self.dataset, class_weighted=self.held_out is self.weighted)

    def challenge(
        self, champion: TableModel, reference: Reference | None, predictions: np.ndarray
    ) -> Challenge:
        return challenge.challenge(self.dataset, self.weighted, predictions, champion, reference, self.metric)

    def _loss_so_far(self, predictions: np.ndarray) -> float:
        """On the last folds, which these predictions are for."""
        rows = self.held_out.take(np.arange(len(self.held_out) - len(predictions), len(self.held_out)))
        with np.errstate(all="ignore"):
            return self.metric.as_loss(self.metric.score(rows.truth, predictions, rows.weights))

    def _fit(self, trial: Trial, index: int, context: TrialContext) -> tuple[FoldFit, np.ndarray]:
        dataset, count = self.dataset, len(self.dataset.folds)
        fold, done = dataset.folds[index], count - 1 - index

        def on_progress(fraction: float, history: Any) -> None:
            context.on_progress((done + fraction) / count, history)

        scaled = replace(context.share(index + 1), on_progress=on_progress)
        fitted = fit_fold(
            trial, dataset, fold, scaled, name=f"fold-{index}", epochs=self.epochs, curves=not done
        )
        predictions = predict_scored(fitted.model, dataset, fold)
        if done and count * dataset.rows * dataset.features.values_per_row > _MOST_KEPT_VALUES:
            fold.release()
        return fitted, predictions
