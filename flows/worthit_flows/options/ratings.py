"""The options of the flows on ratings, and the trials that they make."""

import os
from collections.abc import Sequence
from typing import Any

from worthit import experiments, recommending
from worthit.errors import InputError
from worthit_flows.options import shared
from worthit_flows.options.declaring import REQUIRED, FlowOptions, argument, option

_RECOMMENDER, _OPTIMIZER, _VALIDATION = (
    "Such as als:rank=8.",
    "What trains `joint`.",
    "The ratings to hold out.",
)
_COLUMN = "A name or a number from 1. Found by default."
_OPTIONAL_COLUMN = "A name, a number from 1, or none. Found by default."


class RatingsOptions(FlowOptions):
    data: Any = argument(metavar="RATINGS")
    items: Any = option(None, "FILE", "The items' titles, and features such as genres and year.")
    recommender: Any = option(None, "SPEC", _RECOMMENDER)
    optimizer: Any = option(None, "SPEC", _OPTIMIZER)
    epochs: int | None = option(
        None, None, "Passes over the ratings. By default each one's own.", between=shared.POSITIVE
    )
    validation: Any = option(0.1, "FRACTION|FILE", _VALIDATION)
    split: Any = option(
        "auto", "SPEC", "How ratings are held out: time or random; auto is by time if there are times."
    )
    user_column: str | int | None = option(None, "COLUMN", _COLUMN)
    item_column: str | int | None = option(None, "COLUMN", _COLUMN)
    rating_column: str | int | None = option(None, "COLUMN", _OPTIONAL_COLUMN)
    time_column: str | int | None = option(None, "COLUMN", _OPTIONAL_COLUMN)
    read: Any = shared.READ
    seed: int = shared.SEED
    name: str | None = shared.NAME

    def problem(self) -> "recommending.RatingsProblem":
        columns = recommending.Columns(
            self.user_column, self.item_column, self.rating_column, self.time_column
        )
        return recommending.load_problem(
            self.data, self.items, columns, self.validation, self.split, self.read, self.seed
        )

    def trials(
        self, problem: "recommending.RatingsProblem", sweep: bool = False
    ) -> "list[experiments.Trial]":
        """With none named, the default recommender, or in a `sweep` all the usual ones."""
        usual = ["neighbours"]
        if self.optimizer:
            usual = ["joint"]
        elif problem.whole.rated:
            usual = ["bayesian", "als", "joint"] + ["content"] * bool(
                problem.items and problem.items.features.size
            )
        wanted = self.recommender or (usual if sweep else usual[0])
        trials = recommending.plan_trials(wanted, self.optimizer, self.epochs, problem.whole)
        if len(trials) > 1 and not sweep:
            raise InputError(
                f"This takes one recommender, but got {len(trials)}. To sweep, use recommender compare."
            )
        return trials


class ScoringOptions(RatingsOptions):
    metric: Any = option(
        None, "SPEC", "Such as rmse, mae, ndcg, ndcg-repeats or recall. By default RMSE, and for a log NDCG."
    )
    top: int = option(10, "N", "The length of the lists that are scored.")
    liked: float | None = option(None, "RATING", "The lowest relevant rating. By default, above the mean.")

    def load(self, refit: bool = True) -> "recommending.RatingsTask":
        return recommending.RatingsTask(self.problem(), self.metric, self.top, self.liked, refit)


class RecommenderFitOptions(shared.SearchOptions, ScoringOptions):
    """Train a recommender on all of RATINGS.

    It is first scored on held-out ratings, beside the baselines.
    """

    executor: Any = shared.EXECUTOR
    refit: bool = shared.REFIT


class RecommenderCompareOptions(RecommenderFitOptions):
    """Rank recommenders on the same held-out ratings."""

    recommender: Any = option(None, "SPEC", _RECOMMENDER + shared.SWEPT, multiple=True)
    optimizer: Any = option(None, "SPEC", _OPTIMIZER + shared.SWEPT, multiple=True)


class RecommenderAdviseOptions(shared.AdviceOptions, ScoringOptions):
    """Learn what is worth doing next, ranked by what it would gain."""


class RecommenderLearningCurveOptions(shared.CurveOptions, RatingsOptions):
    """Learn whether more ratings are worth it."""

    validation: Any = option(0.2, "FRACTION|FILE", _VALIDATION)


class ListOptions(FlowOptions):
    user: Any = option((), "ID", "Whose list. Repeatable.", multiple=True)
    everyone: bool = option(False, None, "A list for every user.", flag="--all")
    n: int = option(10, None, "Items in each list.", flag="-n", between=shared.POSITIVE)
    by: str | None = option(
        None,
        None,
        "By default, what the user is likely to pick and like. `unrated` lists items that nobody has rated.",
        choices=recommending.RANKINGS,
    )
    repeats: bool = option(False, None, "Also list items that the user has had before.")
    exclude: Any = option(None, "FILE", "Items to leave out, such as those out of stock.")
    only: Any = option(None, "FILE", "The only items to list.")
    ratings: Any = option(None, "FILE", "Further ratings to fold in first. Alone, it lists for their users.")
    rated: Sequence[str] = option(
        (), "ITEM=RATING", "A rating by --user to fold in first. Repeatable.", multiple=True
    )
    read: Any = shared.READ

    def users(self) -> list[Any]:
        users = [self.user] if isinstance(self.user, str | int) else list(self.user)
        if (users and self.everyone) or not (users or self.everyone or self.ratings is not None):
            raise InputError("Say whose lists you want: either --user ID or --all.")
        if self.rated and len(users) != 1:
            raise InputError("--rated gives the ratings of one user. Name that one with --user.")
        return users


class RecommenderTopOptions(ListOptions):
    model: str = argument(metavar="NAME")
    output: str | os.PathLike[str] = option(REQUIRED, "FILE", "Where the lists go.")
