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
from worthit.tables.learning import FoldFit, fit_fold, without_patience
from worthit.tables.metrics import few_of_a_class, held_out_of, labels_in, mean_loss, quality, scored_cells
from worthit.tables.model import TableModel
from worthit.tables.planning import estimator_code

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
        self.findings = dataset.findings + few_of_a_class(self.held_out, dataset.target.name)

    @property
    def baseline_loss(self) -> float:
        return mean_loss(self.weighted, self.weighted.baseline)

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
        for index in reversed(range(0 if main.diverged else last)):
            other, predictions = self._fit(trial, index, context)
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
        metrics |= quality(self.unweighted, predictions) | effort
        return TrialResult(history, judgement.verdict, findings, metrics, predictions, main.model)

    def model(self, trial: Trial, result: TrialResult, context: TrialContext) -> TableModel:
        dataset, optimizer = self.dataset, trial["optimizer"]
        stops_early = bool(optimizer and optimizer.patience)
        if self.refit and (
            dataset.split.name not in ("file", "none") or (stops_early and not dataset.streamed)
        ):
            trial, epochs = without_patience(trial, result.history) if stops_early else (trial, self.epochs)
            fitted = fit_fold(trial, dataset, dataset.whole(), context, name="refit", epochs=epochs)
            if fitted.diverged:
                raise WorthitError(
                    f"{trial.name} diverged when it was trained on all rows. Try a smaller lr."
                )
            model = fitted.model
        else:
            model = result.model or self._fit(trial, len(dataset.folds) - 1, context)[0].model
        return replace(model, origin={"profile": dataset.profile})

    def known_rows(self) -> KnownRows | None:
        return challenge.known_rows(self.dataset, class_weighted=self.held_out is self.weighted)

    def challenge(
        self, champion: TableModel, reference: Reference | None, predictions: np.ndarray
    ) -> Challenge:
        return challenge.challenge(self.dataset, self.weighted, predictions, champion, reference)

    def _fit(self, trial: Trial, index: int, context: TrialContext) -> tuple[FoldFit, np.ndarray]:
        dataset, count = self.dataset, len(self.dataset.folds)
        fold, done = dataset.folds[index], count - 1 - index

        def on_progress(fraction: float, history: Any) -> None:
            context.on_progress((done + fraction) / count, history)

        scaled = replace(context, on_progress=on_progress)
        fitted = fit_fold(
            trial, dataset, fold, scaled, name=f"fold-{index}", epochs=self.epochs, curves=not done
        )
        source = fold.validation or (None if dataset.streamed else fold.train)
        with np.errstate(all="ignore"):
            rows = source.sample() if source else fold.encoder.batch(scored_cells(fold))
            predictions = fitted.model.estimates(rows.X)
        if done and count * dataset.rows * dataset.features.values_per_row > _MOST_KEPT_VALUES:
            fold.release()
        return fitted, predictions
