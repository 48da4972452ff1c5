"""A trained recommender, in the users' own ids and scale."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from worthit.data import open_table
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.recommending import lists, requests, similarity, storing
from worthit.recommending.parts import ModelParts, UserGroup
from worthit.recommending.ratings import as_ids, numbered, positions
from worthit.recommending.rows import Rows


@dataclass(frozen=True, eq=False)
class RecommenderModel(ModelParts):
    """Predicts ratings, lists the top N and similar items, and folds in new users. Made by `fit_recommender`."""

    kind: ClassVar[str] = "recommender"
    serving_parameters: ClassVar[Mapping[str, Any]] = {"top": 0, "by": "", "repeats": False}
    output_columns: ClassVar[Mapping[str, type]] = {
        "user": str,
        "item": str,
        "prediction": float,
        "fallback": str,
    }

    @property
    def input_columns(self) -> list[str]:
        return list(dict.fromkeys(["user", "item", requests.RATED, *self.columns]))

    optional_columns = input_columns

    def rate(self, users: Iterable[Any], items: Iterable[Any]) -> pl.DataFrame:
        """The columns user, item, prediction and fallback, for each pair in order."""
        users, items = as_ids(users), as_ids(items)
        if len(users) != len(items):
            raise InputError(f"Each user needs one item, but there are {len(users):,} and {len(items):,}.")
        scale = self.require_scale()
        numbers = positions(items, self.catalogue.ids)
        ratings, who = np.empty(len(users), np.float32), np.empty(len(users), np.int8)
        for index, (group, rows, members) in enumerate(self.groups_of(users)):
            ratings[rows], who[rows] = self.standardised_ratings(group, members, numbers[rows]), index
        fallback = lists.fallbacks(self, who, numbers)
        return pl.DataFrame(
            {"user": users, "item": items, "prediction": scale.restored(ratings), "fallback": fallback}
        )

    def top(
        self,
        users: Any = None,
        n: int = 10,
        by: str | None = None,
        *,
        repeats: bool = False,
        exclude: Any = None,
        only: Any = None,
    ) -> pl.DataFrame:
        """The n best unseen items of one user, several, or by default all: user, item, rank and score.

        With `repeats`, what the user has had may come again. `exclude` and `only` are lists or files of item ids.
        A title column is there if the items had titles, and a fallback column if any row needed one.
        """
        if users is None:
            ids = pl.concat([group.ids for group in (self.trained, self.folded) if group])
        else:
            ids = as_ids(users if isinstance(users, Iterable) and not isinstance(users, str) else [users])
        if not ids.count():
            raise InputError("A list needs a user's id, but none was given.")
        ids = ids.drop_nulls().unique(maintain_order=True)
        allowed = requests.allowed_items(self, exclude, only)
        return lists.top_lists(self, ids, n, by or self.ranking, repeats, allowed)

    def similar(self, item: Any, n: int = 10) -> pl.DataFrame:
        """The n nearest items: item, rank and distance."""
        return similarity.similar_items(self, as_ids([item]), n)

    def fold_in(self, ratings: Any, read: Any = None) -> Self:
        """A model that also knows these ratings (a file, data frame or `Ratings`), without retraining.

        They may be of new users or of known ones, and items stay as they were learned.
        """
        given = requests.histories(self, ratings, read)
        known = [self._history(self.folded)] if self.folded else []
        users_given = given["user"].unique()
        if self.folded:
            users_given = users_given.filter(positions(users_given, self.folded.ids) < 0)
        before = pl.concat([self._history(self.trained, users_given), *known])
        # An occasion that the model has learned already must not count twice.
        merged = before.join(given, on=["user", "item"], how="full", coalesce=True, suffix="_given").select(
            "user",
            "item",
            rating=pl.coalesce("rating_given", "rating"),
            activity=pl.max_horizontal(pl.col("activity") + pl.col("later").fill_null(0), "activity_given"),
        )
        ids, users = numbered(merged["user"])
        items = positions(merged["item"], self.catalogue.ids)
        order = np.lexsort((items, users))
        seen = Rows.group(users[order], items[order], merged["rating"].to_numpy()[order], len(ids))
        predictor = self.trained.predictor.fold_in(seen.between(0, self.catalogue.n_rated))
        activity = None if self.trained.activity is None else merged["activity"].to_numpy()[order]
        return replace(
            self, folded=UserGroup(ids, seen, predictor, self.trained.content.fold_in(seen), activity)
        )

    def predict(self, frame: Any, top: int = 0, by: str = "", repeats: bool = False) -> pl.DataFrame:
        """Ratings for a data frame of users and items, or with `top` that many items for each of its users.

        Rows with a value in a `rated` column are the users' own ratings, which are folded in first.
        """
        table = open_table(frame)
        if top and len(table.columns) == 1:
            return self.top(requests.read_users(self, table), top, by, repeats=repeats)
        users, items, own, _ = requests.read_pairs(self, table)
        model = self.fold_in(own) if own else self
        return model.top(users, top, by, repeats=repeats) if top else model.rate(users, items)

    def predict_file(self, path: str, reading: Any = None) -> Iterator[pl.DataFrame | Finding]:
        self.require_scale()
        users, items, own, findings = requests.read_pairs(self, path, reading)
        answers = (self.fold_in(own) if own else self).rate(users, items)
        findings += requests.fallback_findings(self, answers, path)
        yield answers
        yield from findings

    def save(self, folder: Path) -> None:
        storing.save(self, Path(folder))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**storing.load(Path(folder)))

    def _history(self, group: UserGroup, users: pl.Series | None = None) -> pl.DataFrame:
        numbers = np.arange(len(group.ids)) if users is None else positions(users, group.ids)
        numbers = numbers[numbers >= 0]
        seen = group.seen.take(numbers)
        ids = group.ids.gather(numbers[seen.row_of_entries])
        return pl.DataFrame(
            {
                "user": ids,
                "item": self.catalogue.ids.gather(seen.columns),
                "rating": seen.values,
                "activity": group.history(numbers).values,
            }
        )
