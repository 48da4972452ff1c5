"""What the champion makes of a new table, and the faults of its columns that only the champion can show."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from worthit import data
from worthit.data import Column, Dataset
from worthit.errors import InputError
from worthit.experiments import Challenge, HeldOut, KnownRows, Metric, Reference, soundness
from worthit.tables.column_faults import damage, effect, scrambled
from worthit.tables.metrics import labels_in, mean_loss
from worthit.tables.model import TableModel

# A column that moves the champion's predictions by this share of the target's variance is all that it has.
_LEANS_WHOLLY = 0.9
# A column matters if it moves the champion's predictions by this share of a model's squared error.
_MATTERS = 0.05
# Shares of the champion's loss under which a loss is too good: with a column that seems to leak, and with any new one.
_TOO_GOOD_WITH_LEAK, _TOO_GOOD = 0.8, 0.05


def row_keys(cells: pl.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """The hash by which a reference knows these parsed rows."""
    return data.HoldoutRule(columns, 0, 0).hashes(cells)


def known_rows(
    dataset: Dataset, columns: Sequence[Column] | None = None, class_weighted: bool = False
) -> KnownRows:
    """Keyed by these of its columns, and by default by all of its inputs. `class_weighted` is how it was scored."""
    columns = dataset.features.columns if columns is None else columns
    scored = dataset.held_out.cells if dataset.held_out.cells.height else dataset.cells
    weight, factors = dataset.recipe.plan.weight, dataset.train.class_weights
    details = {
        "columns": list(map(asdict, columns)),
        "leaks": _leaks(dataset),
        "split": dataset.split.to_json(),
        "weight": weight and asdict(weight),
        "class_weights": factors.tolist() if class_weighted and factors is not None else None,
    }
    labels = labels_in(dataset.folds[-1], dataset.cells)
    return KnownRows(
        row_keys(dataset.cells, columns), labels, row_keys(scored, columns), dataset.rows, details
    )


def challenge(
    dataset: Dataset,
    rows: HeldOut,
    ours: np.ndarray,
    champion: TableModel,
    reference: Reference | None,
    metric: Metric,
) -> Challenge:
    """`ours` are the challenger's predictions for the held-out `rows`."""
    old, new, profile = champion.target, dataset.target, champion.origin["profile"]
    findings = data.compare_profiles(profile, dataset.profile)
    if data.name_key(old.name) != data.name_key(new.name) or bool(old.classes) != bool(new.classes):
        obstacle = f"the champion's target is {old.name!r}, {old.task}, and not {new.name!r}, {new.task}"
        return Challenge(obstacle=obstacle, findings=findings)
    written, faults = dataset.validation_rows, [soundness.row_count(profile["rows"], dataset.rows)]
    matches = data.match_columns(written.columns, champion.input_columns)
    gone = {name for name in champion.input_columns if name not in matches}
    frame = pl.DataFrame(
        {name: written[matches[name]] for name in matches} | {name: [None] * len(rows) for name in gone}
    )
    try:
        theirs = champion.as_scored(predictions_of(champion, frame, new.classes), metric)
        unseen = None if reference else ~data.may_have_trained_on(champion.origin["split"], written)
    except InputError as error:
        obstacle = f"the champion cannot score the new rows ({str(error).rstrip('.')})"
        return Challenge(faults=faults, obstacle=obstacle, findings=findings)
    known = _as_the_champion_knows(dataset, reference)
    is_new = reference.recognise(known.held_out_keys)[2] if reference and known else unseen
    parsed = {column.name: column.parse(frame[column.name]) for column in champion.features.columns}
    leaks = _champion_leaks(rows, champion, reference, parsed)
    used = data.match_columns(list(dataset.features.inputs), champion.input_columns)
    # A leak that the user has taken out discredits the champion. One that is there but empty is a broken export.
    discredited = [
        name for name in leaks if name not in used and (name in gone or parsed[name].n_unique() > 1)
    ]
    dropped = {column.name for column in dataset.recipe.plan.unused}
    targets = np.eye(len(new.classes))[rows.truth.astype(int)] if new.classes else rows.truth
    matters = _MATTERS * np.square(ours - targets).mean()

    for name in parsed:
        if name in discredited or matches.get(name) in dropped:
            continue
        before = profile["columns"][name]
        fault, where = (
            (f"column {name!r} is gone", None) if name in gone else damage(name, parsed[name], before, is_new)
        )
        size = (
            effect(champion, frame if where is None else frame.filter(where), name, before) if fault else 0.0
        )
        if reference is None and name in gone and _LEANS_WHOLLY * targets.var(axis=0).mean() < size < np.inf:
            # Such a champion kept no record of its leaks.
            discredited.append(name)
        elif size > matters:
            faults.append(f"{fault}, and the champion relies on it")
    name, size = scrambled(champion, parsed | {old.name: old.column.parse(written[new.name])}, theirs)
    if size > matters and name not in discredited and matches.get(name) not in dropped:
        faults.append(f"column {name!r} has changed in rows that the champion knows, and it relies on it")
    if unseen is not None:
        faults.append(soundness.reversed_labels(rows.take(~unseen), theirs[~unseen]))
    if unseen is not None and not new.classes:
        quantiles = np.array(profile["columns"][old.name]["quantiles"])
        faults.append(soundness.moved_unit(theirs[unseen], rows.truth[unseen], quantiles, are_quantiles=True))
    faults.append(
        _new_leak(dataset, champion, leaks, mean_loss(rows, ours) / max(mean_loss(rows, theirs), 1e-300))
    )
    cause = (
        f"the champion relies on {data.listed(discredited)}, which gives the target away"
        if discredited
        else ""
    )
    return Challenge(theirs, known, unseen, faults, discredited=cause, findings=findings)


def predictions_of(model: TableModel, frame: pl.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """For raw rows, with one column for each of these classes. One that the model never saw has no chance."""
    estimates = model.estimates_of(frame)
    if not classes:
        return estimates
    places = np.nan_to_num(model.target.encode(pl.Series(classes)), nan=estimates.shape[1]).astype(int)
    return np.pad(estimates, [(0, 0), (0, 1)])[:, places]


def _as_the_champion_knows(dataset: Dataset, reference: Reference | None) -> KnownRows | None:
    """None if a column of its keys is gone, or was not read."""
    if reference is None:
        return None
    names = [column["name"] for column in reference.details["columns"]]
    parsed = {
        column.name: column for column in dataset.recipe.plan.columns if column.name in dataset.held_out.cells
    }
    matches = data.match_columns(list(parsed), names)
    return (
        known_rows(dataset, [parsed[matches[name]] for name in names]) if len(matches) == len(names) else None
    )


def _leaks(dataset: Dataset) -> list[str]:
    return [str(finding.evidence["column"]) for finding in dataset.findings if finding.code == "target-leak"]


def _champion_leaks(
    rows: HeldOut,
    champion: TableModel,
    reference: Reference | None,
    parsed: Mapping[str, pl.Series],
) -> list[str]:
    """The champion's columns that gave the target away when it was trained."""
    if reference:
        return [name for name in reference.details["leaks"] if name in parsed]
    found = data.find_leaks(
        champion.features.columns, pl.DataFrame(parsed), rows.truth, len(rows.classes), ""
    )
    return [str(finding.evidence["column"]) for finding in found]


def _new_leak(dataset: Dataset, champion: TableModel, known_leaks: list[str], share: float) -> str:
    """`share` is the challenger's loss over the champion's."""
    leaks = [name for name in _leaks(dataset) if not data.match_columns(known_leaks, [name])]
    former = data.match_columns(champion.features.original.columns, dataset.features.inputs)
    added = [name for name in dataset.features.inputs if name not in former]
    suspects = leaks if leaks and share < _TOO_GOOD_WITH_LEAK else added if share < _TOO_GOOD else []
    if not suspects:
        return ""
    return f"{data.listed(suspects)} cuts the loss to {share:.1%} of the champion's, which suggests a leak"
