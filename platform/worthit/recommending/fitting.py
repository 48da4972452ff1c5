"""From ratings to a trained model, without Prefect or MLflow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from worthit import registry
from worthit.errors import InputError, WorthitError
from worthit.recommending.columns import Columns
from worthit.recommending.contracts import Recommender
from worthit.recommending.items import Items, read_items
from worthit.recommending.means import content_model, damped_means
from worthit.recommending.model import RecommenderModel
from worthit.recommending.parts import Catalogue, RatingScale, UserGroup
from worthit.recommending.predictor import ItemWeights
from worthit.recommending.ratings import Ratings, positions
from worthit.recommending.reading import read_ratings
from worthit.recommending.rows import Rows
from worthit.recommending.training import CurvePairs, Training

# The recommender whose item weights serve those that have none of their own.
NEIGHBOURS = "neighbours"
# Curves are measured on at most this many pairs.
_MEASURED = 100_000


class DivergedError(WorthitError):
    """Training ended on numbers that are not finite."""


def fit_recommender(
    ratings: Any,
    recommender: Any = None,
    *,
    items: Any = None,
    columns: Columns | None = None,
    read: Any = None,
    executor: Any = None,
    seed: int = 0,
) -> RecommenderModel:
    """Learns from all of a file, a data frame or `Ratings`. `recommender` is a SPEC or a plugin instance."""
    names = ("user", "item")
    if not isinstance(ratings, Ratings):
        file = read_ratings(ratings, columns, read)
        ratings, names = file.ratings, (file.columns["user"], file.columns["item"])
    plugin = registry.create("recommender", chosen_recommender(recommender, ratings))
    if items is not None and not isinstance(items, Items):
        items = read_items(items, ratings.item_ids)
    return replace(TrainingSet(ratings, items).train(plugin, Training(seed, executor)), columns=names)


def chosen_recommender(spec: Any, ratings: Ratings) -> Recommender:
    """The plugin, or by default the best one for ratings or for a log."""
    plugin = registry.create(
        "recommender", spec or ("bayesian" if ratings.rated else NEIGHBOURS), ranges=True
    )
    if plugin.needs_ratings and not ratings.rated:
        usable = [entry.name for entry in registry.available("recommender") if not entry.cls.needs_ratings]  # type: ignore[attr-defined]
        raise InputError(
            f"{plugin.name} learns from ratings, but this is a log without any. Use {' or '.join(usable)}, "
            "or name the ratings with --rating-column."
        )
    return plugin


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Ratings, with what all recommenders that are trained on them share.

    Item weights heed the times only `for_the_future`, which by default a log is and ratings are not. On pairs from
    the same period as these, every one counts alike.
    """

    given: Ratings
    items: Items | None = None
    for_the_future: bool | None = None

    @cached_property
    def scale(self) -> RatingScale | None:
        return RatingScale.of(self.given.values) if self.given.rated else None

    @cached_property
    def ratings(self) -> Ratings:
        """As a plugin gets them."""
        given = self.given
        if self.scale:
            repeats = given.repeats and replace(
                given.repeats, values=self.scale.standardised(given.repeats.values)
            )
            given = replace(given, values=self.scale.standardised(given.values), repeats=repeats)
        features = self.items.features_of(given.item_ids) if self.items else np.empty((0, 0))
        return replace(given, item_features=features if features.size else None)

    @cached_property
    def picks(self) -> Ratings:
        """As `item_weights` gets them."""
        is_timed = not self.scale if self.for_the_future is None else self.for_the_future
        return self.ratings if is_timed else self.ratings.without_times()

    @cached_property
    def shared_weights(self) -> ItemWeights:
        return registry.create("recommender", NEIGHBOURS).item_weights(self.picks)

    @cached_property
    def blank(self) -> RecommenderModel:
        """The model, with the content model where the recommender's predictor will be, and lists by popularity."""
        ratings, items = self.ratings, self.items
        ids, features = ratings.item_ids, np.empty((ratings.n_items, 0), np.float32)
        if items:
            ids = pl.concat([ids, items.ids.filter(positions(items.ids, ids) < 0)])
            features = items.features_of(ids)
        content = content_model(ratings, np.pad(features, ((0, 1), (0, 0))))
        shares = (ratings.by_item.counts / ratings.n_users).astype(np.float32)
        catalogue = Catalogue(ids, items.titles_of(ids) if items else None, damped_means(ratings), shares)
        weights = ItemWeights(Rows.empty(ratings.n_items), shares, shares)
        users = UserGroup(ratings.user_ids, ratings.by_user, content, content)
        return RecommenderModel("", "likely", self.scale, catalogue, weights, users)

    def train(self, recommender: Recommender, training: Training, likely: bool = True) -> RecommenderModel:
        """Without `likely`, the model lacks the item weights that lists in that order need."""
        blank, spec = self.blank, registry.spec_of(recommender)
        with training.running(len(self.ratings)):
            predictor = recommender.fit(self.ratings, training)
        training.finish(predictor)
        is_finite = np.isfinite(predictor.predict(*_sample(self.ratings)[:2])).all()
        if training.history.stopped == "diverged" or not is_finite:
            training.history.stopped = "diverged"
            raise DivergedError(f"{spec} diverged. Lower its step size, or leave it unset.")
        trained = replace(blank.trained, predictor=predictor)
        model = replace(blank, spec=spec, ranking=recommender.ranking, trained=trained)
        return self.with_weights(model, recommender) if likely else model

    def with_weights(self, model: RecommenderModel, recommender: Recommender) -> RecommenderModel:
        own = None if model.spec == NEIGHBOURS else recommender.item_weights(self.picks)
        weights = own or self.shared_weights
        varies = self.ratings.repeats or weights.half_life < np.inf
        activity = self.ratings.decayed_counts(weights.half_life, weights.now) if varies else None
        return replace(model, weights=weights, trained=replace(model.trained, activity=activity))

    def curve_pairs(self, ratings: Ratings | None) -> CurvePairs | None:
        """A fixed sample of these ratings to measure a curve on. A log has no curve."""
        if self.scale is None or ratings is None:
            return None
        users, items, values = _sample(ratings)
        known_users = positions(ratings.user_ids, self.given.user_ids)[users]
        known_items = positions(ratings.item_ids, self.given.item_ids)[items]
        known = (known_users >= 0) & (known_items >= 0)
        fallbacks = self.blank.rate(
            ratings.user_ids.gather(users[~known]), ratings.item_ids.gather(items[~known])
        )
        errors = fallbacks["prediction"].to_numpy() - values[~known]
        pairs = known_users[known], known_items[known], self.scale.standardised(values[known])
        return CurvePairs(*pairs, self.scale, len(errors), float(errors @ errors) / 2)


def _sample(ratings: Ratings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    every = slice(None, None, -(-len(ratings) // _MEASURED))
    return ratings.users[every], ratings.items[every], ratings.values[every]
