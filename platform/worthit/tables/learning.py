"""Fits one trial's model to one fold of a table."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from worthit import analysis, external, training
from worthit.data import Dataset, TableFold
from worthit.experiments import Trial, TrialContext
from worthit.findings import Finding
from worthit.tables.learner import State, TableLearner, TableRows
from worthit.tables.metrics import scored_cells
from worthit.tables.model import TableModel
from worthit.tables.predictors import Learned, TablePredictor, Weights
from worthit.tables.rounds import fit_learner, rows_to_stop_on
from worthit.tables.rows import held_out_rows, sampled_rows, training_rows
from worthit.tables.transformed import kinds_of, plain_features
from worthit.tables.transforming import transformed_fold
from worthit.training import ArraySource, Batch, History, Progress, Source

_FEWEST_ROWS_TO_STOP_ON = 10


@dataclass(frozen=True, eq=False)
class FoldFit:
    """`judgement` is None unless the fit was asked for its curves."""

    model: TableModel
    history: History
    findings: tuple[Finding, ...]
    judgement: analysis.Judgement | None

    @property
    def diverged(self) -> bool:
        return self.judgement.verdict == "diverged" if self.judgement else self.history.stopped == "diverged"


def fit_fold(
    trial: Trial,
    dataset: Dataset,
    fold: TableFold,
    context: TrialContext,
    *,
    name: str,
    epochs: int | None = None,
    curves: bool = False,
    rounds: int | None = None,
) -> FoldFit:
    """Nothing of the fold's held-out rows reaches the model, not even when to stop. `name` names the checkpoint.

    A learner runs exactly `rounds`, if those are given.
    """
    if trial["transform"]:
        fold = transformed_fold(trial["transform"], dataset, fold)
    model, optimizer, encoder = trial["model"], trial["optimizer"], fold.encoder
    judge = partial(analysis.judge, validates_later=dataset.split.ordered)
    if isinstance(model, TableLearner):
        learned, history, noticed = fit_learner(model, dataset, fold, context, curves, rounds)
        judgement = judge(history, None, model) if curves else None
        return FoldFit(learned_model(model, learned, fold), history, tuple(noticed), judgement)
    predictor: TablePredictor
    if optimizer is None:
        predictor = fitted = _fit_estimator(model, dataset, fold, context.seed, curves)
        history, findings = fitted.history, fitted.findings
        judgement = judge(history, None, model) if curves else None
    else:
        watched = fold.validation if curves else None
        train, watched = _stopping_sides(dataset, fold) if optimizer.patience else (fold.train, watched)
        checkpoint = context.checkpoint(name)

        def report(progress: Progress) -> None:
            if checkpoint:
                checkpoint.save(progress)
            context.on_progress(progress.fraction, progress.history if curves else None)

        state = checkpoint.load() if checkpoint else None
        result = training.fit(
            model,
            optimizer,
            train,
            watched,
            executor=context.executor,
            epochs=epochs,
            seed=context.seed,
            state=state,
            on_progress=report,
            curves=curves,
            deadline=context.deadline,
        )
        predictor, history, findings = (
            Weights.of(model, result.parameters, train),
            result.history,
            result.findings,
        )
        if state:
            findings += (Finding("resumed", "Training went on from the checkpoint of an interrupted run."),)
        judgement = (
            judge(history, optimizer, model, train=train, parameters=result.parameters) if curves else None
        )
    return FoldFit(TableModel(encoder.features, encoder.target, predictor, {}), history, findings, judgement)


def _fit_estimator(
    model: external.ExternalModel, dataset: Dataset, fold: TableFold, seed: int, curves: bool
) -> external.FittedExternal:
    kinds, aside, sides = None, None, None
    if external.encodes_columns(model.build()):
        train, held_out = training_rows(dataset, fold)[0], held_out_rows(dataset, fold)
        kinds = kinds_of(fold.encoder.features)
        sides = [_cell_source(rows, fold, kinds) if rows else None for rows in (train, held_out)]
    if model.patience and not dataset.streamed:
        aside = rows_to_stop_on(dataset, sampled_rows(dataset, fold))
    source, watched = sides or (fold.train, fold.validation if curves else None)
    assert source
    return external.train_external(
        model, source, watched, seed=seed, labels=dataset.classes, curves=curves, aside=aside, kinds=kinds
    )


def _cell_source(rows: TableRows, fold: TableFold, kinds: dict[str, str]) -> Source:
    target = fold.encoder.target
    y = rows.y if rows.n_classes else (rows.y - target.mean) / target.scale
    source = ArraySource(Batch(external.cell_matrix(rows.cells, kinds), y, rows.weights))
    fold.encoder.describe(source)
    return source


def learned_model(learner: TableLearner, state: State, fold: TableFold) -> TableModel:
    features = fold.encoder.features
    return TableModel(features, fold.encoder.target, Learned(learner, state, plain_features(features)), {})


def without_patience(trial: Trial, history: History) -> tuple[Trial, int]:
    """For a fit on every row: the trial that runs for as many epochs as were best, and their number."""
    optimizer = trial["optimizer"]
    epochs = max(history.epochs - optimizer.patience * (history.stopped == "early"), 1)
    return Trial.of(
        trial.name, **dict(trial.parts) | {"optimizer": replace(optimizer, patience=None)}
    ), epochs


def _stopping_sides(dataset: Dataset, fold: TableFold) -> tuple[Source, Source | None]:
    """Early stopping watches a part of the training rows. A streamed table's holdout is too large to be flattered."""
    if dataset.streamed or fold.validation is None or np.count_nonzero(fold.chosen) < _FEWEST_ROWS_TO_STOP_ON:
        return fold.train, fold.validation
    cells, aside = fold.training_cells, dataset.split.within(fold.chosen)
    if aside.all():
        aside = np.arange(len(aside)) % 7 == 0
    return fold.encoder.source(cells.filter(~aside)), fold.encoder.source(cells.filter(aside))


def predict_scored(model: TableModel, dataset: Dataset, fold: TableFold) -> np.ndarray:
    """For the fold's held-out rows, or if it has none, its training rows."""
    source = None
    if model.reads_matrix and model.features is fold.encoder.features:
        source = fold.validation or (None if dataset.streamed else fold.train)
    with np.errstate(all="ignore"):
        return model.estimates(scored_cells(fold), source.sample().X if source else None)
