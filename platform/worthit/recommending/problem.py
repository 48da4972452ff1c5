"""Ratings as the flows use them: read, and split into training and validation."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from worthit import registry
from worthit.data import counted, validation_fraction
from worthit.errors import InputError
from worthit.experiments import Fold, Split
from worthit.findings import Finding
from worthit.recommending.columns import NONE, Columns, described
from worthit.recommending.items import Items, read_items
from worthit.recommending.period import Period
from worthit.recommending.ratings import Ratings, positions
from worthit.recommending.reading import RatingsFile, open_ratings, read_columns, read_ratings
from worthit.recommending.splitting import split_ratings

_NO_ROWS = np.zeros(0, bool)


@dataclass(frozen=True, eq=False)
class RatingsProblem:
    """The kept model learns from `whole`. That is `train` too, unless `validation` was split off it.

    `sources` has the name and fingerprint of each file. `split` says how the sides came about, without its masks.
    """

    name: str
    whole: Ratings
    train: Ratings
    validation: Ratings | None
    items: Items | None
    columns: dict[str, str]
    sources: dict[str, str]
    split: Split
    findings: list[Finding] = field(default_factory=list)

    def description(self) -> str:
        whole = self.whole
        scale = f"ratings from {whole.values.min():g} to {whole.values.max():g}" if whole.rated else "events"
        count = len(whole) if whole.rated else len(whole.occasions.entries)
        return (
            f"{count:,} {scale}, by {counted(whole.n_users, 'user')} of {counted(whole.n_items, 'item')}. "
            f"Columns: {described(self.columns)}."
        )

    @property
    def is_for_the_future(self) -> bool | None:
        """Whether most of the validation ratings come after the training ones. None if there are none."""
        if self.validation is None:
            return None
        trained, held_out = Period.of(self.train.times), self.validation.times
        return bool(trained and held_out is not None and np.mean(held_out >= trained.now) > 0.5)

    def without_validation(self, cause: str) -> "RatingsProblem":
        finding = Finding("no-validation", cause, "Bring more ratings, or give --validation FILE.")
        findings = [one for one in self.findings if one.code != "split-chosen"] + [finding]
        return replace(self, train=self.whole, validation=None, split=_named("none"), findings=findings)


def load_problem(
    data: Any,
    items: Any = None,
    columns: Columns | None = None,
    validation: Any = 0.1,
    split: Any = "auto",
    read: Any = None,
    seed: int = 0,
) -> RatingsProblem:
    """`validation` is a share for the splitter to hold out, or a file or data frame of further ratings."""
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number of at least 0, but got {seed!r}.")
    share, splitter = validation_fraction(validation), registry.create("splitter", split)
    if share is None and splitter.name not in ("auto", "random"):
        raise InputError(f"A split by {splitter.name} holds out a fraction, but --validation names a file.")
    columns = columns or Columns()
    if splitter.name == "time" and columns.time is None:
        columns = replace(columns, time=splitter.column)
    file = read_ratings(data, columns, read)
    whole, name, findings = file.ratings, file.table.name, file.findings
    sources = {name: file.table.fingerprint()}
    catalogue = None if items is None else read_items(items, whole.item_ids)
    if catalogue:
        findings += catalogue.findings
        sources["items"] = catalogue.fingerprint
    problem = RatingsProblem(
        name, whole, whole, None, catalogue, file.columns, sources, _named("none"), findings
    )
    if share is None:
        return replace(problem, validation=_given(validation, file, read, problem), split=_named("file"))
    if not share:
        return problem
    if share * len(whole) < 1:
        return problem.without_validation(
            f"Holding out {share:.0%} of {counted(len(whole), 'rating')} leaves one side empty, so nothing is."
        )
    made = split_ratings(whole, file.columns, share, splitter, seed)
    findings += made.findings
    if splitter.name == "auto" and made.ordered:
        findings.append(Finding("split-chosen", made.reason, "To override this split, set --split random."))
    [fold] = made.folds
    return replace(
        problem,
        train=whole.take_occasions(fold.train),
        validation=whole.take_occasions(fold.test),
        split=replace(made, folds=[Fold(_NO_ROWS, _NO_ROWS)], units=_NO_ROWS),
    )


def _named(name: str) -> Split:
    return Split(name, [Fold(_NO_ROWS, _NO_ROWS)], _NO_ROWS)


def _given(data: Any, train: RatingsFile, read: Any, problem: RatingsProblem) -> Ratings:
    """Read with the training file's columns where it has them. A trained pair stays only if it comes again later."""
    known = train.ratings
    table, found = open_ratings(data, Columns(rating=None if known.rated else NONE), read)
    roles = ["user", "item"] + ["rating"] * known.rated
    if all(train.columns[role] in table.columns for role in roles):
        found = {
            role: name
            for role, name in train.columns.items()
            if name in table.columns and role in [*roles, "time"]
        }
    if known.rated and "rating" not in found:
        raise InputError(f"The validation data {table.name} has no rating column; it has {described(found)}.")
    file = read_columns(table, found)
    given = file.ratings
    problem.findings.extend(file.findings)
    problem.sources["validation"] = table.fingerprint()
    entries = known.by_user.find(
        positions(given.user_ids, known.user_ids)[given.users],
        positions(given.item_ids, known.item_ids)[given.items],
    )
    leaked = entries >= 0
    if given.times is not None and known.times is not None:
        leaked &= ~(given.times > known.times[entries])
    if leaked.all():
        raise InputError(
            f"Every pair of {table.name} is in the training data too, so it can validate nothing."
        )
    if count := int(leaked.sum()):
        message = (
            f"Left {counted(count, 'pair')} out of the validation data for being in the training data too."
        )
        problem.findings.append(Finding("leaked-pairs", message, evidence={"count": count}))
    return given.take(~leaked)
