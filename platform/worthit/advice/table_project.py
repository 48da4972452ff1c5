"""A table as a project to advise on."""

import contextlib
import copy
import math
import time
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from worthit import tables
from worthit.advice.commands import Command
from worthit.advice.project import Prices, Project, spec_of
from worthit.data import Dataset, Pool, TableFold, open_table, unambiguous
from worthit.data.examples import Examples
from worthit.errors import WorthitError
from worthit.experiments import Budget, Trial, TrialContext, TrialResult
from worthit.tables import TableModel, TableTask
from worthit.tables.decisions import as_decided, choose_threshold
from worthit.tables.learning import FoldFit
from worthit.tables.metrics import labels_in
from worthit.tables.rounds import best_round, threads_for
from worthit.tables.rows import sampled_rows
from worthit.training import History, usable_cores

# Of the budget: what today's setup should take, what it may take to score rows enough, and what for two folds.
_USUAL_SHARE, _FAIR_SHARE, _LARGEST_SHARE = 0.08, 0.2, 0.45
_PORTFOLIO_SHARE = 0.4
# Of the time that is left, an action may take this share before it gives up folds.
_SHARE_FOR_FOLDS = 0.25
# With this many scored rows, more folds are not worth the time that they take from the actions.
_ENOUGH_SCORED = 5000
_WARM_UP_ROWS = 100


@dataclass(frozen=True, eq=False)
class FoldModels:
    """One trial's model for each fold, and their predictions for the held-out rows.

    `estimates` are those before any threshold: see `TableProject.decided`.
    """

    trial: Trial
    models: list[TableModel]
    histories: list[History]
    estimates: np.ndarray
    predictions: np.ndarray


class TableProject(Project):
    """Where time is short, `dataset` keeps only the last of its folds."""

    kind: ClassVar[str] = "table"
    verbs: ClassVar[tuple[str, str]] = "train", "advise"
    unit: ClassVar[str] = "rows"
    role: ClassVar[str] = "model"

    learning: TableTask

    def __init__(
        self, pool: Pool, trial: Trial, command: Command, folder: Path, prices: Prices | None = None
    ) -> None:
        super().__init__(trial, command, folder, prices, pool.seed)
        self.pool, self.epochs = pool, command.options.get("epochs")
        self.learning = self._task()

    @property
    def dataset(self) -> Dataset:
        return self.pool.dataset

    @property
    def sizes(self) -> tuple[int, int]:
        return self.pool.size, self.pool.total

    def start(self, budget: Budget) -> None:
        self.budget = budget
        if isinstance(self.trial["model"], tables.Portfolio):
            with budget.paused():
                self.trial["model"].warm_up()
            deadline = time.time() + _PORTFOLIO_SHARE * budget.seconds_left
            self._keep(self.learning.fit(self.trial, TrialContext(self.seed, deadline=deadline)))
            members = {
                trial: one.metrics for trial, one in self.result.children if isinstance(one, TrialResult)
            }
            self._member = max(members, key=lambda trial: members[trial]["weight"])
            self.seconds = members[self._member]["seconds"]
            return
        with budget.paused():
            self._warm_up()
        folds, started = self.dataset.folds, time.time()
        context = TrialContext(self.seed, deadline=budget.deadline)
        last = self._task(dataset=self._last_folds(1)).fit(self.trial, context)
        self.was_cut_short = context.should_stop and self.learning.keeps_deadline(self.trial)
        first = time.time() - started
        if isinstance(self.trial["model"], tables.TableLearner):
            self.workers = usable_cores() // threads_for(self.all_rows())
        count = 1 if last.predictions is None else self._affordable_folds(first)
        if count < len(folds):
            self._narrow(count)
        if last.predictions is None:
            self._keep(last)
        others = self.each(partial(self._fitted, self.trial), self.dataset.folds[:-1])
        self.seconds = first + (time.time() - started - first) * min(self.workers, len(others))
        self.fitted = self._fold_models(self.trial, [*others, last])
        self._keep(replace(last, predictions=self.fitted.predictions))

    @cached_property
    def fitted(self) -> FoldModels:
        """Today's models. For a blend, which takes a whole budget to train, its heaviest member stands in."""
        return self._fold_models(
            self._member, [self._fitted(self._member, one) for one in self.dataset.folds]
        )

    def affording(self, passes: float, at_once: bool = True) -> Self:
        project = self
        while (count := len(project.dataset.folds) - 1) and project._seconds_for(passes, at_once) > max(
            self.seconds_left, _SHARE_FOR_FOLDS * self.budget.seconds_left
        ):
            project = project._on_last(count)
        return super(TableProject, project).affording(passes, at_once)

    def fit(
        self,
        fold: TableFold,
        chosen: np.ndarray | None = None,
        cells: pl.DataFrame | None = None,
        same_rounds: bool = False,
    ) -> TableModel:
        """Today's model, trained on other rows than the fold's, or on changed cells. Both span all the rows.

        With `same_rounds`, one that stops by itself runs as long as it did today, which halves the time.
        """
        trial, history = self.fitted.trial, self.fitted.histories[self.dataset.folds.index(fold)]
        rounds = (
            best_round(history) if same_rounds and isinstance(trial["model"], tables.TableLearner) else None
        )
        chosen, cells = fold.chosen if chosen is None else chosen, fold.cells if cells is None else cells
        encoder = self.dataset.recipe.fit(cells.filter(chosen))[0]
        changed = replace(fold, encoder=encoder, cells=cells, chosen=chosen, source=None)
        return self._again(changed, rounds)

    def retrained(self, kept: Any = True, cells: pl.DataFrame | None = None) -> list[TableModel]:
        """Each fold's model again, from those of its rows that are `kept`."""
        return self.each(lambda fold: self.fit(fold, fold.chosen & kept, cells), self.dataset.folds)

    def predict(self, models: list[TableModel], *changes: pl.Expr) -> np.ndarray:
        """Each fold's held-out rows by its own model, after these changes to their cells."""
        return self.decided(self._estimates(models, *changes))

    def decided(self, estimates: np.ndarray) -> np.ndarray:
        """Under a metric of decisions, probabilities are moved by their best threshold, as those of any trial are."""
        if not self.learning.chooses_threshold:
            return estimates
        metric = self.learning.metric
        return as_decided(metric, self.rows, estimates, choose_threshold(metric, self.rows, estimates)[1])

    def all_rows(self) -> "tables.TableRows":
        """As a learner is given them."""
        return sampled_rows(self.dataset, self.dataset.whole())

    def held_out_places(self) -> np.ndarray | None:
        """Where each held-out row is among all the rows. None if they come from a file of their own."""
        if self.dataset.split.name == "file":
            return None
        labels, places = labels_in(self.dataset.folds[-1], self.dataset.cells), []
        for fold in self.dataset.split.folds:
            # A class that a fold did not train on is not scored.
            is_scored = np.isin(labels, labels[fold.train]) if self.dataset.classes else True
            places.append(np.flatnonzero(fold.test & is_scored))
        return np.concatenate(places)

    def source_rows(self) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
        """All the rows, read again: as they are written, with their numbers and dates typed, and their places."""
        options, plan = self.command.options, self.dataset.recipe.plan
        table = open_table(
            self.command.data, options.get("read"), [options["target"], *options.get("drop", ())]
        )
        parts = [plan.parse(rows) for rows in table.scan()]
        examples = Examples.joined([part for part, _ in parts])
        if not examples.cells.equals(self.dataset.cells):
            raise WorthitError(f"{table.name} changed while it was being read.")
        places = pl.Series([rows.place_of_line(line) for _, rows in parts for line in rows.block.lines])
        return examples.written, unambiguous(examples, plan.columns), places

    def rivals(self) -> list[Trial]:
        if isinstance(self.trial["model"], tables.Portfolio):
            return []
        metric = self.learning.metric if self.command.options.get("metric") else None
        class_weight = self.command.options.get("class_weight")
        return tables.plan_trials(tables.models_of("auto"), [], self.dataset, class_weight, metric=metric)

    def variant(self, **parts: Any) -> Trial:
        makers = {"model": tables.models_of, "optimizer": tables.optimizers_of}
        made = dict(self.trial.parts) | {role: makers[role](spec)[0] for role, spec in parts.items()}
        return Trial.of(" + ".join(map(spec_of, made.values())), **made)

    def options_of(self, trial: Trial) -> dict[str, Any]:
        """Rounds and patience are in the SPECs by now."""
        specs = {role: spec_of(part) for role, part in trial.parts}
        optimizer = specs.pop("optimizer", None)
        changes: dict[str, Any] = dict.fromkeys(dict(self.trial.parts)) | specs
        return changes | {
            "optimizer": None if optimizer == "auto" else optimizer,
            "epochs": self.epochs if optimizer else None,
            "patience": None,
        }

    def subset_losses(self, rows: int, repeat: int) -> tuple[float, float]:
        fitted, index = self.fitted, -1 - repeat % len(self.dataset.folds)
        if rows == self.pool.size:
            return tables.fold_losses(fitted.models[index], self.dataset.folds[index], self.metric)
        fold = self.pool.fold(rows, repeat)
        return tables.fold_losses(self._again(fold), fold, self.metric)

    @property
    def _repeats(self) -> int:
        return max(len(self.dataset.folds), 2)

    def _task(self, epochs: int | None = None, dataset: Dataset | None = None) -> TableTask:
        metric = self.command.options.get("metric")
        return TableTask(dataset or self.dataset, metric, epochs or self.epochs, refit=False)

    @np.errstate(all="ignore")
    def _estimates(self, models: list[TableModel], *changes: pl.Expr) -> np.ndarray:
        pairs = zip(models, self.dataset.folds, strict=True)
        return np.concatenate(
            [model.estimates(fold.held_out.cells.with_columns(changes)) for model, fold in pairs]
        )

    def _fold_models(self, trial: Trial, fits: list[Any]) -> FoldModels:
        models, histories = [fit.model for fit in fits], [fit.history for fit in fits]
        estimates = self._estimates(models)
        return FoldModels(trial, models, histories, estimates, self.decided(estimates))

    def _seconds_for(self, passes: float, at_once: bool) -> float:
        count, workers = len(self.dataset.folds), self.workers if at_once else 1
        return passes * self.seconds * math.ceil(count / workers) / count

    def _narrow(self, count: int) -> None:
        self.pool = replace(self.pool, dataset=self._last_folds(count))
        self.learning = self._task()

    def _on_last(self, count: int) -> Self:
        """A copy with only the last folds. Its `estimate` is still that of them all."""
        project, today = copy.copy(self), self.fitted
        project._narrow(count)
        project.estimate, project.seconds = self.estimate, self.seconds * count / len(self.dataset.folds)
        rows = slice(-len(project.rows), None)
        project.result = replace(self.result, predictions=self.predictions[rows])
        fits = today.models[-count:], today.histories[-count:]
        project.fitted = FoldModels(today.trial, *fits, today.estimates[rows], today.predictions[rows])
        return project

    def _last_folds(self, count: int) -> Dataset:
        dataset = self.dataset
        split = replace(dataset.split, folds=dataset.split.folds[-count:])
        return replace(dataset, folds=dataset.folds[-count:], split=split)

    def _affordable_folds(self, seconds: float) -> int:
        """Given the seconds that one took."""
        folds, budget = self.dataset.folds, self.budget.seconds
        enough = max(-(-_ENOUGH_SCORED // folds[-1].held_out.cells.height), 3 * self.dataset.split.ordered)
        usual, fair, most = (
            1 + self.workers * (share * budget / seconds - 1)
            for share in (_USUAL_SHARE, _FAIR_SHARE, _LARGEST_SHARE)
        )
        return max(int(min(max(enough, usual), max(fair, 1 + self.workers), most, len(folds))), 1)

    def _again(self, fold: TableFold, rounds: int | None = None) -> TableModel:
        """On other rows, early stopping may come many times later than today, and those rounds gain next to nothing."""
        trial, deadline = self.fitted.trial, math.inf
        if isinstance(trial["model"], tables.TableLearner):
            deadline = max(self.deadline, time.time() + max(self.seconds / len(self.dataset.folds), 1))
        return self._fitted(trial, fold, rounds, deadline).model

    def _fitted(
        self, trial: Trial, fold: TableFold, rounds: int | None = None, deadline: float = math.inf
    ) -> FoldFit:
        context = TrialContext(self.seed, deadline=deadline)
        fitted = tables.fit_fold(
            trial, self.dataset, fold, context, name="fold", epochs=self.epochs, rounds=rounds
        )
        if fitted.diverged:
            raise WorthitError(f"{trial.name} diverged. Try a smaller lr, or leave it out.")
        return fitted

    def _warm_up(self) -> None:
        """Imports and compiling are start-up, and must not pass for the time that a fit takes."""
        with contextlib.suppress(Exception):
            fold = self.pool.fold(min(_WARM_UP_ROWS, self.pool.size), 0)
            tables.fit_fold(
                self.trial, self.dataset, fold, TrialContext(), name="", epochs=1, curves=True, rounds=1
            )
