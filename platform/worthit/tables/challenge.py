"""What the champion makes of a new table, and the faults of its columns that only the champion can show."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from worthit import data
from worthit.data import Column, Dataset
from worthit.errors import InputError
from worthit.experiments import Challenge, HeldOut, KnownRows, Reference, soundness
from worthit.reporting import rounded
from worthit.tables.metrics import labels_in, mean_loss
from worthit.tables.model import TableModel

_FEWEST_ROWS, _MOST_ROWS = 20, 2000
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
    dataset: Dataset, rows: HeldOut, ours: np.ndarray, champion: TableModel, reference: Reference | None
) -> Challenge:
    """`ours` are the challenger's predictions for the held-out `rows`."""
    old, new, profile = champion.target, dataset.target, champion.origin["profile"]
    findings = data.compare_profiles(profile, dataset.profile)
    if data.name_key(old.name) != data.name_key(new.name) or bool(old.classes) != bool(new.classes):
        obstacle = f"the champion's target is {old.name!r}, {old.task}, and not {new.name!r}, {new.task}"
        return Challenge(obstacle=obstacle, findings=findings)
    written = dataset.validation_rows
    matches = data.match_columns(written.columns, champion.input_columns)
    frame = pl.DataFrame(
        {
            name: written[matches[name]] if name in matches else [None] * len(rows)
            for name in champion.input_columns
        }
    )
    faults = [soundness.row_count(profile["rows"], dataset.rows)]
    try:
        theirs = predictions_of(champion, frame, new.classes)
        unseen = None if reference else ~data.may_have_trained_on(champion.origin["split"], written)
    except InputError as error:
        obstacle = f"the champion cannot score the new rows ({str(error).rstrip('.')})"
        return Challenge(faults=faults, obstacle=obstacle, findings=findings)
    known = _as_the_champion_knows(dataset, reference)
    is_new = reference.recognise(known.held_out_keys)[2] if reference and known else unseen
    parsed = {column.name: column.parse(frame[column.name]) for column in champion.features.columns}
    leaks = _champion_leaks(dataset, rows, champion, reference, parsed)
    ours_used = data.match_columns(list(dataset.features.inputs), champion.input_columns)
    discredited = [
        name for name in leaks if name not in ours_used and not _is_emptied(parsed[name], name in matches)
    ]
    error = np.square(
        ours - (np.eye(len(new.classes))[rows.truth.astype(int)] if new.classes else rows.truth)
    ).mean()
    for name, cells in parsed.items():
        dropped = matches.get(name) in {column.name for column in dataset.recipe.plan.unused}
        described = profile["columns"].get(name)
        if name in discredited or dropped or described is None:
            continue
        fault, where = (
            _damage(name, cells, described, is_new) if name in matches else (f"column {name!r} is gone", None)
        )
        if fault:
            effect = _effect(champion, frame if where is None else frame.filter(where), name, described)
            if reference is None and name not in matches and effect > 0.9 * np.var(_expected(rows)):
                # Such a champion kept no record of its leaks, but it leaned on nothing else.
                discredited.append(name)
            elif effect > _MATTERS * error:
                faults.append(f"{fault}, and the champion relies on it")
    if not new.classes and reference is None and is_new is not None:
        before = np.array(profile["columns"][old.name].get("quantiles", []))
        faults.append(soundness.moved_unit(theirs[is_new], rows.truth[is_new], before, are_quantiles=True))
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
    dataset: Dataset,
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
    added = [
        name
        for name in dataset.features.inputs
        if not data.match_columns(champion.features.original.columns, [name])
    ]
    suspects = leaks if leaks and share < _TOO_GOOD_WITH_LEAK else added if share < _TOO_GOOD else []
    if not suspects:
        return ""
    return f"{data.listed(suspects)} cuts the loss to {share:.1%} of the champion's, which suggests a leak"


def _is_emptied(cells: pl.Series, is_present: bool) -> bool:
    return is_present and cells.n_unique() == 1


def _damage(
    name: str, cells: pl.Series, before: Mapping[str, Any], is_new: np.ndarray | None
) -> tuple[str, np.ndarray | None]:
    """How a column has broken since the champion's profile, in all rows or else in the new ones, and in which."""
    sizes = np.abs(before.get("quantiles", [])) if before["kind"] == "number" else np.zeros(0)
    for where, rows in (("", None), (" in the new rows", is_new)):
        part = cells if rows is None else cells.filter(rows)
        if part.len() < _FEWEST_ROWS:
            continue
        if part.null_count() / part.len() >= (1 + before["missing"]) / 2 and before["missing"] < 0.7:
            return f"column {name!r} is {part.null_count() / part.len():.0%} empty{where}", rows
        if rows is None and part.n_unique() == 1 and before["kind"] != "date" and _has_varied(before):
            return f"column {name!r} has the same value in every row", rows
        if sizes.size and part.count():
            low, high = np.quantile(part.drop_nulls().abs().to_numpy(), [0.25, 0.75])
            usual = np.quantile(sizes, [0.25, 0.5, 0.75])
            if low > soundness.OTHER_UNIT * sizes.max() > 0 or soundness.OTHER_UNIT * high < usual[0] * (
                sizes.min() > 0
            ):
                typical = rounded(float(np.median(part.drop_nulls().abs().to_numpy())))
                return f"column {name!r} is about {typical}{where}, where it was {rounded(usual[1])}", rows
    return "", None


def _has_varied(described: Mapping[str, Any]) -> bool:
    quantiles = described.get("quantiles")
    return (
        quantiles[5] != quantiles[-6]
        if quantiles
        else max(described.get("levels", {}).values(), default=1) < 0.9
    )


def _effect(champion: TableModel, frame: pl.DataFrame, name: str, before: Mapping[str, Any]) -> float:
    """The mean square by which the champion's predictions move, if the column is filled with values as it had them."""
    frame, random = frame.head(_MOST_ROWS), np.random.default_rng(0)
    if before["kind"] == "number" and "quantiles" in before:
        drawn = random.choice(before["quantiles"], frame.height)
    elif shares := before.get("levels"):
        drawn = random.choice(
            list(shares), frame.height, p=np.array(list(shares.values())) / sum(shares.values())
        )
    else:
        # A profile has no examples of dates or of text, so these are taken to matter.
        return np.inf
    frames = frame, frame.with_columns(pl.Series(name, drawn))
    now, usual = (champion.estimates_of(each) for each in frames)
    return float(np.square(now - usual).mean())


def _expected(rows: HeldOut) -> np.ndarray:
    return rows.truth == 0 if rows.classes else rows.truth
