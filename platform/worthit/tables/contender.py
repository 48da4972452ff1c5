"""One candidate's way over the folds, and what it costs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from worthit import analysis
from worthit.data import Dataset, TableFold
from worthit.errors import WorthitError
from worthit.experiments import Trial, TrialContext
from worthit.tables.learner import TableLearner
from worthit.tables.learning import fit_fold, learned_model, predict_scored, without_patience
from worthit.tables.model import TableModel
from worthit.tables.rounds import RoundHistory, best_round, run_rounds, sides_of
from worthit.tables.transforming import transformed_fold
from worthit.training import History

_CURVE_ROWS = 1000


@dataclass(eq=False)
class Contender:
    """It runs its folds from the last to the first, so the lists are in that order.

    Over several folds, a learner watches each fold's held-out rows and keeps its predictions for them round by
    round. Each fold is then scored at the round that was best on the other folds.
    """

    trial: Trial
    epochs: int | None
    dataset: Dataset
    seconds: list[float] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    judgement: analysis.Judgement | None = None
    error: Exception | None = None
    # Why it left the race early.
    dropped: str = ""
    _by_fold: list[RoundHistory] = field(default_factory=list)
    _predictions: list[np.ndarray] = field(default_factory=list)
    _last_model: Callable[[], TableModel] | None = None

    @property
    def folds_done(self) -> int:
        return len(self.seconds)

    @property
    def is_complete(self) -> bool:
        return self.folds_done == len(self.dataset.folds)

    @property
    def has_hardly_begun(self) -> bool:
        """Whether its only fold so far was cut short at once."""
        first = self.histories[0]
        return self.folds_done == 1 and first.stopped == "epochs" and first.epochs <= 1 < first.planned_epochs

    def start_again(self) -> None:
        self.seconds, self.histories, self._by_fold, self._predictions = [], [], [], []

    def run_fold(self, context: TrialContext) -> None:
        started, model = time.perf_counter(), self.trial["model"]
        fold = self.dataset.folds[-1 - self.folds_done]
        if isinstance(model, TableLearner) and model.stops_early and len(self.dataset.folds) > 1:
            history = self._watch(model, fold, context)
        else:
            fitted = fit_fold(
                self.trial,
                self.dataset,
                fold,
                context,
                name="race",
                epochs=self.epochs,
                curves=not self.seconds,
            )
            history = replace(fitted.history, stopped="diverged") if fitted.diverged else fitted.history
            self._predictions.append(predict_scored(fitted.model, self.dataset, fold))
            if not self.seconds:
                self.judgement, self._last_model = fitted.judgement, lambda: fitted.model
        if history.stopped == "diverged" or not all(np.isfinite(one).all() for one in self._predictions):
            raise WorthitError(f"{self.trial.name} diverged.")
        self.histories.append(history)
        self.seconds.append(time.perf_counter() - started)

    def predictions(self) -> np.ndarray:
        """For the held-out rows of the folds so far, in the dataset's order."""
        if not self._by_fold:
            return np.concatenate(self._predictions[::-1])
        chosen = [
            trained.predictions[min(self._best_point(without=trained), len(trained.predictions) - 1)]
            for trained in self._by_fold
        ]
        return np.concatenate(chosen[::-1]).astype(float)

    def last_model(self) -> TableModel:
        """The model of the last fold, which has not learned from that fold's held-out rows."""
        assert self._last_model
        return self._last_model()

    @property
    def rounds(self) -> int | None:
        """For a learner's fit on every row. More rows bear more rounds."""
        model = self.trial["model"]
        if not isinstance(model, TableLearner):
            return None
        best = best_round(self.histories[0])
        if self._by_fold:
            best = max(self._by_fold, key=lambda trained: len(trained.rounds)).rounds[self._best_point()]
        return min(round(best * self._growth**0.5), model.rounds)

    @property
    def refit_seconds(self) -> float:
        rounds, run = self.rounds, sum(history.epochs for history in self.histories)
        # The first fold also pays for imports and for curves.
        usual = float(np.mean(self.seconds[1:] or self.seconds))
        return self._growth * usual * (max(rounds * self.folds_done / run, 0.3) if rounds else 1)

    def refit_plan(self) -> tuple[Trial, int | None, int | None]:
        """The trial, epochs and rounds of a fit on every row."""
        if self.trial["optimizer"] and self.trial["optimizer"].patience:
            return *without_patience(self.trial, self.histories[0]), None
        return self.trial, self.epochs, self.rounds

    @property
    def _growth(self) -> float:
        return self.dataset.rows / float(np.mean([history.rows for history in self.histories]))

    def _watch(self, learner: TableLearner, fold: TableFold, context: TrialContext) -> History:
        if self.trial["transform"]:
            fold = transformed_fold(self.trial["transform"], self.dataset, fold)
        train, held_out, _ = sides_of(learner, self.dataset, fold)
        assert held_out
        curves = [] if self._by_fold else [train.spread(_CURVE_ROWS), held_out]
        # It runs at least to the round at which the other folds will have it scored.
        at_least = (
            max(self._by_fold, key=lambda one: len(one.rounds)).rounds[self._best_point()]
            if self._by_fold
            else 0
        )
        trained = run_rounds(
            learner, train, context, stop_on=held_out, curves=curves, at_least=at_least, keep_predictions=True
        )
        if self._by_fold:
            trained.states.clear()
        else:
            self.judgement = analysis.judge(trained.history, None, learner)

            def last_model() -> TableModel:
                point = min(self._best_point(without=trained), len(trained.states) - 1)
                return learned_model(learner, trained.states[point](), fold)

            self._last_model = last_model
        self._by_fold.append(trained)
        return trained.history

    def _best_point(self, without: RoundHistory | None = None) -> int:
        """By the summed losses of these folds. One that stopped earlier counts with its last."""
        others = [trained for trained in self._by_fold if trained is not without] or self._by_fold
        longest = max(len(trained.losses) for trained in others)
        padded = [np.pad(trained.losses, (0, longest - len(trained.losses)), "edge") for trained in others]
        return int(np.sum(padded, axis=0).argmin())
