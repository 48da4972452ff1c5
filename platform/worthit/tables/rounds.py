"""Runs a learner round by round: it measures the curves, and stops when they turn or the time is up."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from worthit import registry
from worthit.analysis import best_constant, own_loss, own_metric
from worthit.data import Dataset, TableFold
from worthit.errors import WorthitError
from worthit.experiments import TrialContext
from worthit.findings import Finding
from worthit.tables import rows as table_rows
from worthit.tables.learner import State, TableLearner, TableRows
from worthit.training import History, usable_cores

_FEWEST_ROWS_TO_STOP_ON = 30
_ROUNDS_WITHOUT_STOPPING = 100
_SHARE_TO_STOP_ON, _MOST_ROWS_TO_STOP_ON = 0.15, 30_000
_MOST_CURVE_ROWS = 5000
# Losses are measured whenever the rounds have grown by this share.
_SPACING = 0.08
_LEAST_PATIENCE, _PATIENCE_SHARE = 40, 0.5
# A loss must fall by this share to renew the patience.
_LEAST_GAIN = 2e-4
# On fewer cells, threads spend longer waiting for each other than they save.
_LEAST_THREADED_CELLS = 2_000_000


@dataclass
class RoundHistory:
    """One entry for each round that was measured. `predictions` are for the rows that it stopped on, if kept."""

    rounds: list[int] = field(default_factory=list)
    states: list[Callable[[], State]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    predictions: list[np.ndarray] = field(default_factory=list)
    history: History = field(default_factory=History)

    @property
    def best(self) -> int:
        return int(np.argmin(self.losses)) if self.losses else len(self.rounds) - 1


def threads_for(rows: TableRows) -> int:
    return usable_cores() if len(rows) * len(rows.kinds) >= _LEAST_THREADED_CELLS else 1


def run_rounds(
    learner: TableLearner,
    train: TableRows,
    context: TrialContext,
    *,
    stop_on: TableRows | None = None,
    curves: Sequence[TableRows] = (),
    limit: int | None = None,
    at_least: int = 0,
    keep_predictions: bool = False,
) -> RoundHistory:
    """`curves` are the rows for the training loss, and then those for the validation loss."""
    metric, limit = own_metric(learner), limit or learner.rounds
    watched = [*curves, *([stop_on] if stop_on and stop_on not in curves else [])]
    history = History(rows=len(train), planned_epochs=limit, stopped="converged")
    trained, started = RoundHistory(history=history), time.perf_counter()

    def measure(number: int, predictions: Sequence[np.ndarray]) -> list[float]:
        losses = [
            own_loss(metric, rows.y, one, rows.weights)
            for rows, one in zip(watched, predictions, strict=True)
        ]
        history.examples.append(number * len(train))
        history.seconds.append(time.perf_counter() - started if number else 0.0)
        for curve, loss in zip(
            (history.train_loss, history.validation_loss), losses[: len(curves)], strict=False
        ):
            curve.append(loss)
        return losses

    guess = best_constant(metric, train.y, train.weights, train.n_classes)
    measure(0, [guess.repeat(len(rows), axis=0) for rows in watched])
    number, due, renewed, lowest = 0, 1, 0, np.inf
    rounds = learner.learn(train, [rows.cells for rows in watched], context.seed, threads_for(train))
    latest = None
    for number, latest in enumerate(islice(rounds, limit), 1):
        is_last = number == limit or context.should_stop
        if number < due and not is_last:
            continue
        due = number + 1 + min(int(_SPACING * number), (learner.patience or limit) // 4)
        predictions = latest.predictions() if watched else []
        losses = measure(number, predictions)
        trained.rounds.append(number)
        trained.states.append(latest.state)
        if not np.isfinite(losses).all():
            history.stopped = "diverged"
            break
        if stop_on:
            trained.losses.append(losses[-1])
            trained.predictions += [np.array(predictions[-1], np.float32)] if keep_predictions else []
            if losses[-1] + _LEAST_GAIN * abs(losses[-1]) < lowest:
                renewed, lowest = number, losses[-1]
            patience = learner.patience or max(_LEAST_PATIENCE, _PATIENCE_SHARE * renewed)
            if number - renewed >= patience and number >= at_least:
                history.stopped = "early"
                break
        context.on_progress(number / min(limit, number + 300), history if curves else None)
        if is_last:
            history.stopped = "epochs"
            break
    if latest is None:
        raise WorthitError(f"The model {learner.name} gave no round.")
    history.epochs, history.objective = number, history.train_loss
    history.kept = trained.best + 1
    history.optimizer = registry.spec_of(learner)
    return trained


def fit_learner(
    learner: TableLearner,
    dataset: Dataset,
    fold: TableFold,
    context: TrialContext,
    curves: bool,
    rounds: int | None,
) -> tuple[State, History, list[Finding]]:
    """It stops on a part of its training rows, unless it is told how many `rounds` to run."""
    rows, held_out, findings = sides_of(learner, dataset, fold)
    train, stop_on = rows, None
    if rounds is None and learner.stops_early:
        aside = rows_to_stop_on(dataset, rows)
        if aside is None:
            rounds = min(learner.rounds, _ROUNDS_WITHOUT_STOPPING)
        else:
            train, stop_on = rows.take(~aside), rows.take(aside)
    # The latest rows tell most about the future, so they are trained on once the rounds are known.
    again = stop_on is not None and dataset.split.ordered
    sides = (
        [train.spread(_MOST_CURVE_ROWS), *([held_out.spread(_MOST_ROWS_TO_STOP_ON)] if held_out else [])]
        if curves
        else []
    )
    trained = run_rounds(
        learner, train, context.share(2.2) if again else context, stop_on=stop_on, curves=sides, limit=rounds
    )
    history, state = trained.history, trained.states[trained.best]
    history.sampled = len(train) > _MOST_CURVE_ROWS
    if again and history.stopped != "diverged" and not context.should_stop:
        quiet = replace(context, on_progress=lambda fraction, history: None)
        whole = run_rounds(learner, rows, quiet, limit=trained.rounds[trained.best])
        history.seconds[-1] += whole.history.seconds[-1]
        state = whole.states[-1] if 2 * whole.rounds[-1] >= trained.rounds[trained.best] else state
    return state(), history, findings


def sides_of(
    learner: TableLearner, dataset: Dataset, fold: TableFold
) -> tuple[TableRows, TableRows | None, list[Finding]]:
    """The fold's training and held-out rows, with the learner's own class weights where the run has none."""
    (rows, findings), held_out = (
        table_rows.training_rows(dataset, fold),
        table_rows.held_out_rows(dataset, fold),
    )
    if learner.class_weight and rows.n_classes and fold.encoder.plan.class_weights is None:
        rows, held_out = table_rows.balanced(rows, held_out)  # type: ignore[assignment]
    return rows, held_out, findings


def rows_to_stop_on(dataset: Dataset, rows: TableRows) -> np.ndarray | None:
    """None if there are too few."""
    if len(rows) < _FEWEST_ROWS_TO_STOP_ON:
        return None
    share = min(_SHARE_TO_STOP_ON, _MOST_ROWS_TO_STOP_ON / len(rows))
    aside = replace(dataset.split, units=rows.units).within(np.ones(len(rows), bool), share)
    if not 0 < aside.mean() <= 0.5:
        aside = np.arange(len(rows)) % 7 == 0
    if rows.n_classes:
        # A class is never set aside whole.
        aside &= np.isin(rows.y, rows.y[~aside])
    return aside if aside.any() else None


def best_round(history: History) -> int:
    return max(history.examples[history.kept] // history.rows, 1)


def rounds_for_all(learner: TableLearner, histories: Sequence[History], rows: int) -> int:
    """For a fit on this many rows: the mean of these fits' best rounds. More rows bear more rounds."""
    rounds = np.mean([best_round(one) * (rows / one.rows) ** 0.5 for one in histories])
    return min(round(rounds), learner.rounds) if learner.stops_early else 1
