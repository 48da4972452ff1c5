"""A table as a task on the experiment path."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from worthit import analysis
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
from worthit.tables.learner import TableLearner
from worthit.tables.learning import FoldFit, fit_fold, predict_scored, without_patience
from worthit.tables.metrics import few_of_a_class, held_out_of, labels_in, mean_loss, quality
from worthit.tables.model import TableModel
from worthit.tables.planning import estimator_code
from worthit.tables.rounds import best_round
from worthit.training import History

# The folds' matrices are kept from one trial to the next while they hold no more values than this between them.
_MOST_KEPT_VALUES = 50_000_000


class TableTask(LearningTask):
    """`held_out` has the weights by which trials are ranked: class weights count in the log-loss alone."""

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
        self.refit_cost = 1.3 / len(dataset.folds) if refit else 0.0
        self.findings = dataset.findings + few_of_a_class(self.held_out, dataset.target.name)

    @property
    def baseline_loss(self) -> float:
        return mean_loss(self.weighted, self.weighted.baseline)

    def keeps_deadline(self, trial: Trial) -> bool:
        return is_plugin(trial["model"])

    def other_inputs(self, trials: Sequence[Trial]) -> str:
        return " ".join(
            sorted({estimator_code(trial["model"]) for trial in trials if not is_plugin(trial["model"])})
        )

    def setup(self, trial: Trial) -> str:
        return (
            f"{trial.parameters} {self.epochs} {[column.name for column in self.dataset.recipe.plan.inputs]}"
        )

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        """The last fold comes first, since it gives the curves and the verdict."""
        last = len(self.dataset.folds) - 1
        main, predictions = self._fit(trial, last, context)
        assert main.judgement
        history, judgement, by_fold = main.history, main.judgement, [predictions]
        histories = [history]
        for index in reversed(range(0 if main.diverged else last)):
            context.report(last - index, self._loss_so_far(np.concatenate(by_fold)))
            other, predictions = self._fit(trial, index, context)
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
        predictions = np.concatenate(by_fold)
        if not self.held_out.in_sample:
            metrics["validation_loss"] = mean_loss(self.weighted, predictions)
        if isinstance(trial["model"], TableLearner):
            metrics["rounds"] = self._rounds_for_all(trial["model"], histories)
        metrics |= quality(self.unweighted, predictions) | effort
        return TrialResult(history, judgement.verdict, findings, metrics, predictions, main.model)

    def model(self, trial: Trial, result: TrialResult, context: TrialContext) -> TableModel:
        dataset, optimizer = self.dataset, trial["optimizer"]
        patient, rounds = bool(optimizer and optimizer.patience), int(result.metrics.get("rounds", 0)) or None
        stops_early, model = patient or (rounds or 0) > 1, None
        if self.refit and (
            dataset.split.name not in ("file", "none") or (stops_early and not dataset.streamed)
        ):
            whole, epochs = without_patience(trial, result.history) if patient else (trial, self.epochs)
            fitted = fit_fold(
                whole, dataset, dataset.whole(), context, name="refit", epochs=epochs, rounds=rounds
            )
            if fitted.diverged:
                raise WorthitError(
                    f"{trial.name} diverged when it was trained on all rows. Try a smaller lr."
                )
            # A refit that the budget cut short is worse than the last fold's model.
            is_whole = not context.should_stop or fitted.history.epochs >= 0.7 * (
                rounds or result.history.epochs
            )
            model = fitted.model if is_whole or result.model is None else None
        model = model or result.model or self._fit(trial, len(dataset.folds) - 1, context)[0].model
        return replace(model, origin={"profile": dataset.profile, "sample_rows": sample_rows(dataset, model)})

    def known_rows(self) -> KnownRows | None:
        return challenge.known_rows(self.dataset, class_weighted=self.held_out is self.weighted)

    def challenge(
        self, champion: TableModel, reference: Reference | None, predictions: np.ndarray
    ) -> Challenge:
        return challenge.challenge(self.dataset, self.weighted, predictions, champion, reference)

    def _loss_so_far(self, predictions: np.ndarray) -> float:
        """On the last folds, which these predictions are for."""
        rows = self.held_out.take(np.arange(len(self.held_out) - len(predictions), len(self.held_out)))
        with np.errstate(all="ignore"):
            return self.metric.as_loss(self.metric.score(rows.truth, predictions, rows.weights))

    def _rounds_for_all(self, learner: TableLearner, histories: Sequence[History]) -> int:
        """The mean of the folds' best rounds. More rows bear more rounds."""
        rounds = np.mean([best_round(one) * (self.dataset.rows / one.rows) ** 0.5 for one in histories])
        return min(round(rounds), learner.rounds) if learner.stops_early else 1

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
