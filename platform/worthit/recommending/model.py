"""A trained recommender, in the users' own ids and scale."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from worthit.errors import InputError
from worthit.findings import Finding
from worthit.recommending import lists, requests, similarity, storing
from worthit.recommending.contracts import Ranking
from worthit.recommending.knowledge import Audience, Catalogue, HeldOut, Scale
from worthit.recommending.ratings import Ratings, as_ids, positions
from worthit.recommending.rows import Rows


@dataclass(frozen=True, eq=False)
class RecommenderModel:
    """Predicts ratings, lists the top N and similar items, and folds in new users. Made by `fit_recommender`.

    `scale` is None for a log without ratings. `columns` are the names of user and item in the training file.
    """

    kind: ClassVar[str] = "recommender"
    serving_parameters: ClassVar[Mapping[str, Any]] = {"top": 0, "by": ""}
    output_columns: ClassVar[Mapping[str, type]] = {
        "user": str,
        "item": str,
        "prediction": float,
        "fallback": str,
    }

    spec: str
    ranking: Ranking
    scale: Scale | None
    catalogue: Catalogue
    trained: Audience
    columns: tuple[str, ...] = ("user", "item")
    held_out: HeldOut | None = None
    folded: Audience | None = None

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
        for index, (audience, rows, members) in enumerate(self.audiences(users)):
            ratings[rows], who[rows] = self.standardised_ratings(audience, members, numbers[rows]), index
        fallback = lists.fallbacks(self, who, numbers)
        return pl.DataFrame(
            {"user": users, "item": items, "prediction": scale.restored(ratings), "fallback": fallback}
        )

    def top(self, users: Any = None, n: int = 10, by: str | None = None) -> pl.DataFrame:
        """The n best unseen items of one user, several, or by default all: user, item, rank and score.

        A title column is there if the items had titles, and a fallback column if any row needed one.
        """
        if users is None:
            ids = pl.concat([group.ids for group in (self.trained, self.folded) if group])
        else:
            ids = as_ids(users if isinstance(users, Iterable) and not isinstance(users, str) else [users])
        if not ids.count():
            raise InputError("A list needs a user's id, but none was given.")
        return lists.top_lists(self, ids.drop_nulls().unique(maintain_order=True), n, by or self.ranking)

    def similar(self, item: Any, n: int = 10) -> pl.DataFrame:
        """The n nearest items: item, rank and distance."""
        return similarity.similar_items(self, as_ids([item]), n)

    def fold_in(self, ratings: Any, read: Any = None) -> Self:
        """A model that also knows these ratings (a file, data frame or `Ratings`), without retraining.

        They may be of new users or of known ones, and items stay as they were learned.
        """
        given = requests.histories(self, ratings, read)
        parts = [self._history(self.folded)] if self.folded else []
        parts.insert(0, self._history(self.trained, pl.concat([given, *parts])["user"].unique()))
        merged = pl.concat([*parts, given])
        every = Ratings.of(merged["user"], merged["item"], merged["rating"])
        items = positions(every.item_ids, self.catalogue.ids)[every.items]
        seen = Rows.group(every.users, items, every.values, every.n_users)
        predictor = self.trained.predictor.fold_in(seen.between(0, self.catalogue.n_rated))
        return replace(
            self, folded=Audience(every.user_ids, seen, predictor, self.trained.content.fold_in(seen))
        )

    def predict(self, frame: Any, top: int = 0, by: str = "") -> pl.DataFrame:
        """Ratings for a data frame of users and items, or with `top` that many items for each of its users.

        Rows with a value in a `rated` column are the users' own ratings, which are folded in first.
        """
        return requests.answer(self, frame, top, by or None)

    def predict_file(self, path: str, reading: Any = None) -> Iterator[pl.DataFrame | Finding]:
        findings: list[Finding] = []
        yield requests.answer_file(self, path, reading, findings)
        yield from findings

    def save(self, folder: Path) -> None:
        storing.save(self, Path(folder))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**storing.load(Path(folder)))

    def require_scale(self) -> Scale:
        if self.scale is None:
            raise InputError(
                "This model learned from a log without ratings, so it predicts none. "
                "Ask for lists: `worthit recommender top`, or the serving parameter top=10."
            )
        return self.scale

    def audiences(self, users: pl.Series) -> Iterator[tuple[Audience | None, np.ndarray, np.ndarray]]:
        """The folded-in, the trained and the unknown: each group, its positions in `users`, and its own numbers."""
        left = np.ones(len(users), bool)
        for audience in (self.folded, self.trained):
            numbers = positions(users, audience.ids) if audience else np.full(len(users), -1)
            rows = np.flatnonzero(left & (numbers >= 0))
            left[rows] = False
            yield audience, rows, numbers[rows]
        yield None, np.flatnonzero(left), np.zeros(left.sum(), np.int32)

    def standardised_ratings(
        self, audience: Audience | None, users: np.ndarray, items: np.ndarray
    ) -> np.ndarray:
        """By the numbers of users in an audience, None being strangers, and of items, -1 being unknown."""
        catalogue = self.catalogue
        is_rated = (items >= 0) & (items < catalogue.n_rated)
        others = np.where(items < 0, len(catalogue.ids), items)[~is_rated]
        ratings = np.empty(len(items), np.float32)
        if audience is None:
            ratings[is_rated] = catalogue.means[items[is_rated]]
            ratings[~is_rated] = self.trained.content.offsets[others]
        elif len(items):
            ratings[is_rated] = audience.predictor.predict(users[is_rated], items[is_rated])
            if len(others):
                ratings[~is_rated] = audience.content.predict(users[~is_rated], others)
        return ratings

    def _history(self, audience: Audience, users: pl.Series | None = None) -> pl.DataFrame:
        numbers = np.arange(len(audience.ids)) if users is None else positions(users, audience.ids)
        numbers = numbers[numbers >= 0]
        seen = audience.seen.take(numbers)
        ids = audience.ids.gather(numbers[seen.row_of_entries])
        return pl.DataFrame(
            {"user": ids, "item": self.catalogue.ids.gather(seen.columns), "rating": seen.values}
        )
