"""How good a model is on ratings that it has not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from worthit import registry
from worthit.errors import InputError
from worthit.experiments import HeldOut, Metric, choose_metric, estimate, score
from worthit.recommending.lists import top_numbers
from worthit.recommending.model import RecommenderModel
from worthit.recommending.ratings import Ratings, positions

# Lists are scored for at most this many users, evenly spaced.
MOST_USERS = 20_000
_FEWEST_USERS = 20
# What a metric scores: predicted ratings, lists of items that are new to the user, or lists with repeats.
RATINGS, NEW, REPEATS = "ratings", "new", "repeats"


def metric_for(spec: object, ratings: Ratings) -> Metric:
    """By default the RMSE, or for a log the NDCG."""
    metric = registry.create("metric", spec or ("rmse" if ratings.rated else "ndcg"))
    scores_lists = not ratings.rated or "ranking" in metric.tasks
    return choose_metric(metric, "ranking" if scores_lists else "regression", ratings.values)


def subject_of(metric: Metric) -> str:
    return RATINGS if "ranking" not in metric.tasks else REPEATS if getattr(metric, "repeats", False) else NEW


@dataclass(frozen=True, eq=False)
class Scores:
    """`predictions` has the ratings, or the hits of each scored user's list, for each subject that was scored."""

    metrics: dict[str, float]
    predictions: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class RelevantItems:
    """What some users went on to like. `pairs` holds row << 32 | item, and `history` how many items each had before.

    Lists are for known users, so only those are `scored`, unless there are hardly any.
    """

    users: pl.Series
    pairs: np.ndarray
    counts: np.ndarray
    history: np.ndarray
    scored: np.ndarray
    repeats: bool

    @classmethod
    def of(cls, model: RecommenderModel, test: Ratings, repeats: bool) -> Self:
        if test.n_users > MOST_USERS:
            test = test.take(test.users % -(-test.n_users // MOST_USERS) == 0)
        numbers, items = positions(test.user_ids, model.trained.ids), model.numbers_of(test)[1]
        history = np.where(numbers < 0, 0, model.trained.seen.counts[numbers])
        has_known = np.count_nonzero(history) >= min(_FEWEST_USERS, test.n_users / 2)
        pairs = (test.users.astype(np.int64) << 32 | items)[items >= 0]
        return cls(test.user_ids, pairs, test.by_user.counts, history, history >= has_known, repeats)

    def lists(self, model: RecommenderModel, n: int, by: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Each user's items, and 1 for each that is relevant."""
        items = top_numbers(model, self.users, n, by or model.ranking, self.repeats)[0]
        hits = np.isin(np.arange(len(items))[:, None] << 32 | items, self.pairs) & (items >= 0)
        return items, np.pad(hits, [(0, 0), (0, n - hits.shape[1])]).astype(np.float32)

    def segments(self) -> dict[str, np.ndarray]:
        """Known users up to the median length of history and past it, and the others."""
        known = self.history > 0
        is_long = self.history > (np.median(self.history[known]) if known.any() else 0)
        return {"short_history": known & ~is_long, "long_history": is_long, "new_users": ~known}


class Scorer:
    """Scores, on the same held-out ratings, any model that was trained on the ratings that `model` was.

    If they are `in_sample`, the model has them all, and lists may repeat them.
    """

    def __init__(
        self,
        model: RecommenderModel,
        test: Ratings,
        n: int = 10,
        liked: float | None = None,
        in_sample: bool = False,
    ) -> None:
        if not isinstance(n, int) or not 1 <= n <= 1000:
            raise InputError(f"top must be a whole number from 1 to 1,000, but got {n!r}.")
        self.test, self.n, self.liked, self.in_sample = test, n, liked, in_sample
        self.mean = model.scale.mean if model.scale else None
        is_relevant = np.ones(len(test), bool)
        if self.mean is not None:
            is_relevant = test.values > self.mean if liked is None else test.values >= liked
        is_new = is_relevant & (in_sample | (model.trained.seen.find(*model.numbers_of(test)) < 0))
        self.relevant = {NEW: RelevantItems.of(model, test.take(is_new), in_sample)} if is_new.any() else {}
        if is_new.sum() < is_relevant.sum():
            self.relevant[REPEATS] = RelevantItems.of(model, test.take(is_relevant), True)

    @property
    def subjects(self) -> list[str]:
        return [RATINGS] * (self.mean is not None) + list(self.relevant)

    def require(self, subject: str) -> None:
        if subject not in self.subjects:
            kind = "new to its user" if subject == NEW else "one that its user has had before"
            liked = "" if self.mean is None else " that is rated high enough to count as liked"
            raise InputError(f"No held-out item{liked} is {kind}, so there are no such lists to score.")

    def held_out(self, subject: str, popular: RecommenderModel) -> HeldOut:
        """Resampled by user. The baseline is the mean rating, or the lists of the most popular items."""
        if subject == RATINGS:
            guess = np.full(len(self.test), self.mean)
            return HeldOut(
                self.test.values,
                guess,
                units=self.test.users,
                in_sample=self.in_sample,
                noun="ratings",
                baseline_name="the mean rating",
            )
        relevant = self.relevant[subject]
        hits = self.predict(subject, popular, "popularity")
        return HeldOut(relevant.counts[relevant.scored], hits, in_sample=self.in_sample, noun="users")

    def predict(self, subject: str, model: RecommenderModel, by: str | None = None) -> np.ndarray:
        if subject == RATINGS:
            return predicted(model, self.test)
        return self.relevant[subject].lists(model, self.n, by)[1][self.relevant[subject].scored]

    def scores(self, model: RecommenderModel, by: str | None = None) -> Scores:
        metrics, predictions = {}, {}
        if self.mean is not None:
            predictions[RATINGS] = ratings = self.predict(RATINGS, model)
            metrics = {name: _metric(name).score(self.test.values, ratings) for name in ("rmse", "mae")}
            metrics["validation_loss"] = metrics["rmse"] ** 2 / 2
        for subject, relevant in self.relevant.items():
            items, hits = relevant.lists(model, self.n, by)
            scored, segments = relevant.scored, {"ndcg_repeats": relevant.scored}
            predictions[subject] = hits[scored]
            if subject == NEW:
                metrics["recall"] = _metric("recall").score(relevant.counts[scored], hits[scored])
                metrics["coverage"] = len(np.unique(items[items >= 0])) / len(model.catalogue.ids)
                segments = {"ndcg": scored} | {
                    f"ndcg_{key}": rows for key, rows in relevant.segments().items()
                }
            for key, rows in segments.items():
                metrics |= _ndcg(key, relevant.counts[rows], hits[rows]) if rows.any() else {}
        return Scores(metrics, predictions)


def evaluate(
    model: RecommenderModel, test: Ratings, n: int = 10, liked: float | None = None, by: str | None = None
) -> Scores:
    """RMSE and MAE on every pair, and NDCG, recall and coverage of the top n among all unseen items.

    An item is relevant if it is rated `liked` or more; by default, above the mean. In a log every item is.
    """
    return Scorer(model, test, n, liked).scores(model, by)


def predicted(model: RecommenderModel, pairs: Ratings) -> np.ndarray:
    answers = model.rate(pairs.user_ids.gather(pairs.users), pairs.item_ids.gather(pairs.items))
    return answers["prediction"].to_numpy()


def _ndcg(key: str, counts: np.ndarray, hits: np.ndarray) -> dict[str, float]:
    metric, rows = _metric("ndcg"), HeldOut(counts, hits)
    found = estimate(metric, score(metric, rows, hits), rows)
    numbers = {key: found.value, f"{key}_low": found.low, f"{key}_high": found.high}
    return {name: number for name, number in numbers.items() if number is not None}


def _metric(name: str) -> Metric:
    return registry.create("metric", name)
