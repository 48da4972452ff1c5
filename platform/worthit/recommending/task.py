"""Ratings, or a log of views or purchases, as a task on the experiment path."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from worthit import registry
from worthit.errors import InputError
from worthit.experiments import (
    Challenge,
    Entry,
    HeldOut,
    KnownRows,
    LearningTask,
    Ranking,
    Reference,
    Trial,
    TrialContext,
    TrialResult,
)
from worthit.recommending import challenge
from worthit.recommending.evaluating import MOST_USERS, RATINGS, Scorer, metric_for, subject_of
from worthit.recommending.fitting import DivergedError, TrainingSet
from worthit.recommending.model import RecommenderModel
from worthit.recommending.period import Period
from worthit.recommending.planning import plan_trials
from worthit.recommending.problem import RatingsProblem
from worthit.recommending.splitting import pair_keys
from worthit.recommending.training import Training
from worthit.recommending.verdicts import judged

_MOST_KEPT_PAIRS = 1000


class RatingsTask(LearningTask):
    """Lists have `top` items. Without `lists`, as for a learning curve, only predicted ratings are scored.

    No baseline is kept because all the other trials failed.
    """

    held_out: HeldOut

    def __init__(
        self,
        problem: RatingsProblem,
        metric: Any = None,
        top: int = 10,
        liked: float | None = None,
        refit: bool = True,
        lists: bool = True,
    ) -> None:
        self.metric = metric_for(metric, problem.whole)
        self.subject = subject_of(self.metric)
        self._prepare(problem, top, liked)
        if self.subject not in self.scorer.subjects and metric is None and problem.split.name != "file":
            cause = "No held-out item is new to its user, so nothing is held out."
            self._prepare(problem.without_validation(cause), top, liked)
        self.scorer.require(self.subject)
        if not lists:
            if self.problem.validation is None or self.subject != RATINGS:
                raise InputError(
                    "A learning curve measures the error of predicted ratings, so it needs held-out ratings."
                )
            self.scorer.relevant.clear()
        self.held_out = self.scorer.held_out(self.subject, self.training_set.blank)
        self.split, self.sources, self.findings = self.problem.split, problem.sources, self.problem.findings
        self.parameters = {"data": problem.name, "top": top}
        self.refit = refit and self.problem.train is not self.problem.whole
        self.refit_cost = 1.2 * self.refit
        is_shop = not problem.whole.rated and self.training_set.for_the_future
        names = ["best-sellers", "buy-again"] if is_shop else []
        self.baselines = plan_trials([*names, "popular"] * lists, None, None, problem.whole)
        self.baseline_may_win = True
        self._kept_spec = ""

    def _prepare(self, problem: RatingsProblem, top: int, liked: float | None) -> None:
        self.problem, train = problem, problem.train
        self.training_set = TrainingSet(train, problem.items, problem.is_for_the_future)
        scored = problem.validation or train.take(train.users % -(-train.n_users // MOST_USERS) == 0)
        self.scorer = Scorer(self.training_set.blank, scored, top, liked, in_sample=not problem.validation)

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        data, recommender, model = self.training_set, trial["recommender"], None
        training = _training(context)
        training.train, training.validation = map(data.curve_pairs, (data.given, self.problem.validation))
        with suppress(DivergedError):
            model = data.train(recommender, training, likely=False)
        history, judgement = training.history, judged(training)
        findings, metrics = (*judgement.findings, *training.findings), {"seconds": history.seconds[-1]}
        if model is None or judgement.verdict == "diverged":
            return TrialResult(history, "diverged", findings, metrics)
        if history.train_loss:
            metrics["train_loss"] = history.train_loss[history.kept]
        if model.ranking == "likely" and self.scorer.relevant:
            started = perf_counter()
            model = data.with_weights(model, recommender)
            # In a log, the item weights are all that there is to learn.
            metrics["seconds"] += 0 if model.scale else perf_counter() - started
        if self.held_out.in_sample:
            predictions = self.scorer.predict(self.subject, model)
        else:
            scores = self.scorer.scores(model)
            metrics, predictions = scores.metrics | metrics, scores.predictions[self.subject]
        return TrialResult(
            history, judgement.verdict, findings, metrics, predictions, None if self.refit else model
        )

    def choose(self, ranking: Ranking) -> Entry | None:
        succeeded = [entry for entry in ranking.entries if entry.score and entry.trial not in self.baselines]
        return None if not succeeded else ranking.best if self.baseline_may_win else succeeded[0]

    def model(self, trial: Trial, result: TrialResult, context: TrialContext) -> RecommenderModel:
        recommender, optimizer, data = trial["recommender"], trial["optimizer"], self.training_set
        self._kept_spec = registry.spec_of(recommender)
        if self.refit:
            self._affinity  # noqa: B018 (it needs what the trials shared, which now makes room for the refit)
            self.training_set, data = replace(data), replace(data, given=self.problem.whole)
        if result.model is None and optimizer and optimizer.patience:
            # Nothing is held out now to tell when to stop, so it runs as long as was best before.
            history = result.history
            epochs = max(history.epochs - optimizer.patience * (history.stopped == "early"), 1)
            spec = registry.spec_of(replace(optimizer, patience=None))
            recommender = replace(recommender, optimizer=spec, epochs=epochs)
        model = result.model or data.train(recommender, _training(context), likely=False)
        columns = self.problem.columns["user"], self.problem.columns["item"]
        return replace(data.with_weights(model, recommender), spec=self._kept_spec, columns=columns)

    @cached_property
    def _affinity(self) -> float:
        """How clearly held-out pairs go with their users' histories, by which the next version's ids are judged."""
        data, validation = self.training_set, self.problem.validation
        return (
            challenge.sure_affinity(replace(data.blank, weights=data.shared_weights), validation)
            if validation
            else 0.0
        )

    def known_rows(self) -> KnownRows:
        """A recommender keeps all its pairs, so a few stand for them here."""
        whole, period = self.problem.whole, Period.of(self.problem.whole.times)
        few = whole.take(np.arange(len(whole)) < _MOST_KEPT_PAIRS)
        details = {
            "top": self.scorer.n,
            "liked": self.scorer.liked,
            "until": period and period.now,
            "affinity": self._affinity,
        }
        return KnownRows(
            pair_keys(few), few.values, np.zeros(len(self.held_out), np.uint64), len(whole), details
        )

    def challenge(
        self, champion: RecommenderModel, reference: Reference | None, predictions: np.ndarray
    ) -> Challenge:
        """The champion has usually learned from the held-out period, or from pairs that the challenger had to lack.

        It would then win against any retrain, so its recommender is trained on the challenger's rows to stand for it.
        """
        if bool(champion.scale) != self.problem.whole.rated:
            return Challenge(
                obstacle="of it and the champion, one learned from ratings and the other from a log"
            )
        if fault := challenge.data_fault(champion, reference, self.problem.whole):
            return Challenge(faults=[fault])
        test, every = self.scorer.test, np.ones(len(self.held_out), bool)
        if self.subject == RATINGS and self.problem.split.name == "file":
            unseen = champion.trained.seen.find(*champion.numbers_of(test)) < 0
            return Challenge(self.scorer.predict(RATINGS, champion), unseen=unseen)
        try:
            recommender = registry.create("recommender", champion.spec)
            if champion.spec != self._kept_spec:
                model = self.training_set.train(recommender, Training(), self.subject != RATINGS)
                predictions = self.scorer.predict(self.subject, model)
        except (InputError, DivergedError) as error:
            return Challenge(
                obstacle=f"the champion's recommender cannot be trained to compare them ({error})"
            )
        return Challenge(predictions, unseen=every, retrained=True)

    def subset_losses(self, trial: Trial, rows: int, seed: int) -> tuple[float, float]:
        """The training and validation loss with this many of the training ratings. One seed's subsets are nested."""
        train = self.problem.train
        data = TrainingSet(
            train.take(np.random.default_rng(seed).permutation(len(train)) < rows), self.problem.items
        )
        predictor = data.train(
            trial["recommender"], Training(seed, is_rough=True), likely=False
        ).trained.predictor
        own, held_out = data.curve_pairs(data.given), data.curve_pairs(self.problem.validation)
        assert own
        assert held_out
        return own.loss(predictor), held_out.loss(predictor)


def _training(context: TrialContext) -> Training:
    training = Training(context.seed, context.executor)
    training.on_progress = lambda fraction: context.on_progress(fraction, training.history)
    return training
