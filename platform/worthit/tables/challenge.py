"""Scores a new table model and the champion on the same rows, which neither trained on."""

import numpy as np

from worthit import data
from worthit.analysis import guesses, row_losses
from worthit.data import Dataset
from worthit.errors import InputError
from worthit.tables.metrics import fair_sample
from worthit.tables.model import Predictor, TableModel
from worthit.tracking import Contest


def model_of(predictor: Predictor, dataset: Dataset) -> TableModel:
    origin = {"profile": dataset.profile, "split": dataset.split}
    return TableModel(dataset.features, dataset.target, predictor, origin)


def contest(challenger: TableModel, champion: TableModel | None, dataset: Dataset) -> Contest:
    """The challenger's validation rows, less any that the champion may have learned from."""
    if dataset.validation is None:
        return Contest(
            np.zeros(0), np.zeros(0), obstacle="it was trained on all rows, so none is left to judge it"
        )
    train, rows = dataset.train, fair_sample(dataset.validation)
    # With weights of mean 1, a plain mean of the losses is the weighted one.
    scale = (
        np.full(len(rows), train.loss_scale)
        if rows.weights is None
        else train.loss_scale * rows.weights / rows.weights.mean()
    )
    ours = row_losses(rows.y, challenger.predictor.predict(rows.X)) * scale
    trivial = row_losses(rows.y, guesses(fair_sample(train), len(rows), train.n_classes)) * scale
    if champion is None:
        return Contest(ours, trivial)
    try:
        theirs = _champion_losses(champion, dataset) * scale / train.loss_scale
        unseen = ~data.may_have_trained_on(champion.origin["split"], dataset.validation_rows)
    except InputError as error:
        return Contest(
            ours, trivial, obstacle=f"the champion cannot score the new rows ({str(error).rstrip('.')})"
        )
    obstacle = "the champion may have trained on every row that the new model held out"
    return Contest(ours[unseen], trivial[unseen], theirs[unseen], obstacle)


def _champion_losses(champion: TableModel, dataset: Dataset) -> np.ndarray:
    old, new = champion.target, dataset.target
    if data.name_key(old.name) != data.name_key(new.name) or bool(old.classes) != bool(new.classes):
        raise InputError(f"its target is {old.name!r}, {old.task}, and not {new.name!r}, {new.task}")
    y = np.asarray(old.encode(dataset.validation_rows[new.name]), dtype=float)
    estimates = champion.estimates(champion.features.read(dataset.validation_rows)[0])
    if not old.classes:
        return row_losses(y, estimates)
    # It gives no chance to a class that it has never seen.
    return row_losses(np.nan_to_num(y, nan=len(old.classes)), np.pad(estimates, [(0, 0), (0, 1)]))
