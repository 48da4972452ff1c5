"""What every model that trains itself has to do."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from worthit.tables import State, TableLearner, TableRows
from worthit.testing.kit import require, require_close
from worthit.testing.table_rows import example_rows, stored_and_loaded, strange_cells

_ROUNDS = 20


def predicts_each_row(learner: TableLearner) -> None:
    for rows, state, _ in _cases(learner):
        predict = learner.predictor(state, rows.features)
        predictions = np.asarray(predict(rows.cells))
        shape = (len(rows), rows.n_classes) if rows.n_classes else (len(rows),)
        require(predictions.shape == shape, f"it must predict the shape {shape}, not {predictions.shape}")
        if rows.n_classes:
            require(predictions.min() >= 0, "a probability is negative")
            require_close(predictions.sum(axis=1), np.ones(len(rows)), "probabilities must add up to 1", 1e-5)
        require_close(
            predict(rows.cells[-1:]), predictions[-1:], "a row's prediction depends on the other rows", 1e-5
        )
        strange = predict(strange_cells(rows))
        require(np.isfinite(strange).all(), "it must answer for missing values and new categories")


def a_round_is_stored_as_it_was_measured(learner: TableLearner) -> None:
    for rows, state, watched in _cases(learner):
        with tempfile.TemporaryDirectory() as folder:
            loaded = stored_and_loaded(Path(folder), learner, state)
        problem = "an earlier round's stored state predicts otherwise than that round did"
        require_close(learner.predictor(loaded, rows.features)(rows.cells), watched, problem, 1e-4)


def a_seed_decides_the_result(learner: TableLearner) -> None:
    for rows, _, watched in _cases(learner):
        require_close(_learned(learner, rows)[1], watched, "one seed gives two results")


def honours_weights(learner: TableLearner) -> None:
    for rows, _, watched in _cases(learner):
        favoured = rows.y > (0 if rows.n_classes else np.median(rows.y))
        weighted = _learned(learner, replace(rows, weights=np.where(favoured, 10.0, 1.0)))[1]
        rise = watched[:, 0] - weighted[:, 0] if rows.n_classes else weighted - watched
        require(rise.mean() > 0, "weights must draw the predictions towards the heavier rows")


def _cases(learner: TableLearner) -> Iterator[tuple[TableRows, State, np.ndarray]]:
    for task in learner.tasks:
        rows = example_rows(task)
        yield rows, *_learned(learner, rows)


def _learned(learner: TableLearner, rows: TableRows) -> tuple[State, np.ndarray]:
    """The state and predictions of a round in the middle, with the state taken after the last."""
    rounds = islice(learner.learn(rows, [rows.cells], 0, 1), _ROUNDS)
    seen = [(one.state, np.array(one.predictions()[0])) for one in rounds]
    require(seen, "it must yield at least one round")
    state, predictions = seen[len(seen) // 2]
    return state(), predictions
