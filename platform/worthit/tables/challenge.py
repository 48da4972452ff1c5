"""What the champion makes of a new table, and the faults of its columns that only the champion can show."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from worthit import data
from worthit.data import Column, Dataset
from worthit.errors import InputError
from worthit.experiments import Challenge, HeldOut, KnownRows, Metric, Reference, soundness
from worthit.findings import Finding
from worthit.tables.column_faults import damage, effect, scrambled, swapped
from worthit.tables.metrics import labels_in, mean_loss
from worthit.tables.model import TableModel

# A column that moves the champion's predictions by this share of the target's variance is all that it has.
_LEANS_WHOLLY = 0.9
# A column matters if it moves the champion's predictions by this share of a model's squared error, or of its signal.
_MATTERS = 0.01
# Shares of the champion's error under which an error is too good: with an old column that has begun to leak, with a
# new one that leaves next to nothing unexplained, and with any new one.
_TOO_GOOD_WITH_LEAK, _TOO_GOOD_IF_EXACT, _TOO_GOOD = 0.8, 0.25, 0.05
_EXACT = 0.025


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
        "leaks": _leaks(dataset.findings),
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
    written, known = (
        dataset.validation_rows,
        _as_the_champion_knows(dataset, reference) if reference else None,
    )
    faults = [] if known else [soundness.row_count(profile["rows"], dataset.rows)]
    matches = data.match_columns(written.columns, champion.input_columns)
    frame = pl.DataFrame(
        {
            name: written[matches[name]] if name in matches else [None] * len(rows)
            for name in champion.input_columns
        }
    )
    try:
        theirs = champion.as_scored(predictions_of(champion, frame, new.classes), metric)
        unseen = None if reference else ~data.may_have_trained_on(champion.origin["split"], written)
    except InputError as error:
        obstacle = f"the champion cannot score the new rows ({str(error).rstrip('.')})"
        return Challenge(faults=faults, obstacle=obstacle, findings=findings)
    inputs = _ChampionInputs(champion, reference, dataset, rows, frame, matches)
    is_new = reference.recognise(known.held_out_keys)[2] if reference and known else unseen
    faults += [*inputs.faults(ours, theirs, is_new), inputs.new_leak(ours, theirs)]
    if unseen is not None:
        faults.append(soundness.reversed_labels(rows.take(~unseen), theirs[~unseen]))
    if unseen is not None and not new.classes:
        quantiles = np.array(profile["columns"][old.name]["quantiles"])
        faults.append(soundness.moved_unit(theirs[unseen], rows.truth[unseen], quantiles, are_quantiles=True))
    leaks = inputs.abandoned_leaks
    cause = f"the champion relies on {data.listed(leaks)}, which gives the target away" if leaks else ""
    split = reference.details["split"] if reference else {}
    same_folds = not rows.ordered and (split.get("name"), split.get("column")) == (
        dataset.split.name,
        dataset.split.column,
    )
    return Challenge(
        theirs, known, unseen, faults, discredited=cause, same_folds=same_folds, findings=findings
    )


@dataclass(frozen=True, eq=False)
class _ChampionInputs:
    """The champion's columns in the held-out `rows` of a new table.

    `frame` has them as written, and empty if they are gone. `matches` has the new name of each that is still there.
    """

    champion: TableModel
    reference: Reference | None
    dataset: Dataset
    rows: HeldOut
    frame: pl.DataFrame
    matches: Mapping[str, str]

    @cached_property
    def parsed(self) -> dict[str, pl.Series]:
        return {
            column.name: column.parse(self.frame[column.name]) for column in self.champion.features.columns
        }

    @cached_property
    def targets(self) -> np.ndarray:
        truth, classes = self.rows.truth, self.rows.classes
        return np.eye(len(classes))[truth.astype(int)] if classes else truth

    @property
    def described(self) -> Mapping[str, Any]:
        return self.champion.origin["profile"]["columns"]

    @cached_property
    def leaks(self) -> list[str]:
        """Those that gave the target away when it was trained."""
        if self.reference:
            return [name for name in self.reference.details["leaks"] if name in self.parsed]
        # A champion without a reference kept no record of them.
        columns, cells = self.champion.features.columns, pl.DataFrame(self.parsed)
        found = data.find_leaks(columns, cells, self.rows.truth, len(self.rows.classes), "")
        wholly = _LEANS_WHOLLY * self.targets.var(axis=0).mean()
        gone = [name for name in self.parsed if name not in self.matches]
        return _leaks(found) + [name for name in gone if wholly < self._effect(name, None) < np.inf]

    @cached_property
    def abandoned_leaks(self) -> list[str]:
        """Those that the user has taken out. One that is there but empty is a broken export."""
        used = data.match_columns(list(self.dataset.features.inputs), self.leaks)
        left = [name for name in self.leaks if name not in used]
        return [name for name in left if name not in self.matches or self.parsed[name].n_unique() > 1]

    def faults(self, ours: np.ndarray, theirs: np.ndarray, is_new: np.ndarray | None) -> list[str]:
        dropped = {column.name for column in self.dataset.recipe.plan.unused}
        wanted = {
            name: cells
            for name, cells in self.parsed.items()
            if name not in self.abandoned_leaks and self.matches.get(name) not in dropped
        }
        error = np.square(ours - self.targets).mean()
        signal = self.targets.var(axis=0).mean() * (self.reference.correlation if self.reference else 1) ** 2
        matters = _MATTERS * min(error, max(2 * signal, error / 10))
        faults = [swapped(wanted, self.described, is_new)]
        for name, cells in wanted.items():
            gone = f"column {name!r} is gone", None
            fault, where = damage(name, cells, self.described[name], is_new) if name in self.matches else gone
            # A fault in every row is surely one, and leaves no row that can be recognised, so less is let pass.
            if fault and self._effect(name, where) > (matters / 5 if where is None else matters):
                faults.append(f"{fault}, and the champion relies on it")
        target = self.champion.target
        labels = target.column.parse(self.dataset.validation_rows[self.dataset.target.name])
        name, size = scrambled(self.champion, self.parsed | {target.name: labels}, theirs)
        if size > matters and name in wanted:
            faults.append(f"column {name!r} has changed in rows that the champion knows, and it relies on it")
        return faults

    def new_leak(self, ours: np.ndarray, theirs: np.ndarray) -> str:
        inputs, unexplained = self.dataset.features.inputs, 1 - soundness.correlation(self.rows, ours) ** 2
        former = data.match_columns(self.champion.features.original.columns, inputs)
        added = [name for name in inputs if name not in former]
        if self.reference and self.reference.correlation:
            # Trees have learned the known rows by heart, so their error on these says nothing.
            share = unexplained / max(1 - self.reference.correlation**2, 1e-300)
        else:
            share = mean_loss(self.rows, ours) / max(mean_loss(self.rows, theirs), 1e-300)
        leaks = [name for name in _leaks(self.dataset.findings) if not data.match_columns(self.leaks, [name])]
        if suspects := [name for name in leaks if name in added or share < _TOO_GOOD_WITH_LEAK]:
            return f"{data.listed(suspects)} newly gives the target away, which suggests a leak"
        if added and share < (_TOO_GOOD_IF_EXACT if unexplained < _EXACT else _TOO_GOOD):
            return (
                f"{data.listed(added)} cuts the error to {share:.1%} of the champion's, which suggests a leak"
            )
        return ""

    def _effect(self, name: str, where: np.ndarray | None) -> float:
        frame = self.frame if where is None else self.frame.filter(where)
        return effect(self.champion, frame, name, self.described[name])


def predictions_of(model: TableModel, frame: pl.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """For raw rows, with one column for each of these classes. One that the model never saw has no chance."""
    estimates = model.estimates_of(frame)
    if not classes:
        return estimates
    places = np.nan_to_num(model.target.encode(pl.Series(classes)), nan=estimates.shape[1]).astype(int)
    return np.pad(estimates, [(0, 0), (0, 1)])[:, places]


def _as_the_champion_knows(dataset: Dataset, reference: Reference) -> KnownRows | None:
    """None if a column of its keys is gone, or was not read."""
    names = [column["name"] for column in reference.details["columns"]]
    parsed = {
        column.name: column for column in dataset.recipe.plan.columns if column.name in dataset.held_out.cells
    }
    matches = data.match_columns(list(parsed), names)
    return (
        known_rows(dataset, [parsed[matches[name]] for name in names]) if len(matches) == len(names) else None
    )


def _leaks(findings: Sequence[Finding]) -> list[str]:
    return [str(finding.evidence["column"]) for finding in findings if finding.code == "target-leak"]
