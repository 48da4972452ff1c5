"""Ratings as the flows use them: read, and split into training and validation."""

from dataclasses import dataclass, field, replace
from typing import Any

from worthit.data import counted, validation_fraction
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.recommending.columns import NONE, Columns, described
from worthit.recommending.evaluating import among
from worthit.recommending.items import Items, read_items
from worthit.recommending.ratings import Ratings
from worthit.recommending.reading import RatingsFile, open_ratings, read_columns, read_ratings
from worthit.recommending.splitting import held_out


@dataclass(frozen=True, eq=False)
class Problem:
    """The kept model learns from `whole`. That is `train` too, unless `validation` was split off it."""

    name: str
    whole: Ratings
    train: Ratings
    validation: Ratings | None
    items: Items | None
    columns: dict[str, str]
    fingerprints: list[str]
    findings: list[Finding] = field(default_factory=list)

    def description(self) -> str:
        whole = self.whole
        scale = f"ratings from {whole.values.min():g} to {whole.values.max():g}" if whole.rated else "events"
        return (
            f"{len(whole):,} {scale}, by {counted(whole.n_users, 'user')} of {counted(whole.n_items, 'item')}. "
            f"Columns: {described(self.columns)}."
        )


def load_problem(
    data: Any,
    items: Any = None,
    columns: Columns | None = None,
    validation: Any = 0.1,
    split: str = "random",
    read: Any = None,
    seed: int = 0,
) -> Problem:
    """`validation` is a share to hold out, at random or by time, or a file or data frame of further ratings."""
    fraction = validation_fraction(validation)
    if fraction is None and split != "random":
        raise InputError(f"A split by {split} holds out a fraction, but --validation names a file.")
    file = read_ratings(data, columns, read)
    whole, findings, fingerprints = file.ratings, file.findings, [file.table.fingerprint()]
    catalogue = None if items is None else read_items(items, whole.item_ids)
    if catalogue:
        findings += catalogue.findings
        fingerprints.append(catalogue.fingerprint)
    train, held = replace(whole, times=None), None
    problem = Problem(file.table.name, train, train, None, catalogue, file.columns, fingerprints, findings)
    if fraction is None:
        return replace(problem, validation=_given(validation, file, read, problem))
    if fraction:
        held = held_out(whole, fraction, split, seed)
        if held.any() and not held.all():
            return replace(problem, train=train.take(~held), validation=train.take(held))
        message = f"Holding out {fraction:.0%} of {counted(len(whole), 'rating')} leaves one side empty, so nothing is."
        findings.append(Finding("no-validation", message, "Bring more ratings, or give --validation FILE."))
    return problem


def _given(data: Any, train: RatingsFile, read: Any, problem: Problem) -> Ratings:
    """Read with the training file's columns where it has them."""
    table, found = open_ratings(data, Columns(rating=None if train.ratings.rated else NONE), read)
    roles = ["user", "item"] + ["rating"] * train.ratings.rated
    if all(train.columns[role] in table.columns for role in roles):
        found = {
            role: name
            for role, name in train.columns.items()
            if name in table.columns and role in [*roles, "time"]
        }
    if train.ratings.rated and "rating" not in found:
        raise InputError(f"The validation data {table.name} has no rating column; it has {described(found)}.")
    file = read_columns(table, found)
    problem.findings.extend(file.findings)
    problem.fingerprints.append(table.fingerprint())
    leaked = among(file.ratings, train.ratings.user_ids, train.ratings.item_ids, train.ratings.by_user)
    if leaked.all():
        raise InputError(
            f"Every pair of {table.name} is in the training data too, so it can validate nothing."
        )
    if count := int(leaked.sum()):
        message = (
            f"Left {counted(count, 'pair')} out of the validation data for being in the training data too."
        )
        problem.findings.append(Finding("leaked-pairs", message, evidence={"count": count}))
    return file.ratings.take(~leaked)
