"""What every recommender has to do."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from worthit import recommending
from worthit.recommending import Ratings, Recommender, RecommenderModel, Training, TrainingSet
from worthit.testing.kit import NotApplicableError, require, require_close


def predicts_one_finite_rating_a_pair(recommender: Recommender) -> None:
    ratings = _training_set().ratings
    predictions = recommender.fit(ratings, Training()).predict(ratings.users, ratings.items)
    require(
        np.shape(predictions) == (len(ratings),),
        f"{len(ratings)} pairs gave the shape {np.shape(predictions)}",
    )
    require(np.isfinite(predictions).all(), "some predictions are not finite")


def beats_the_mean_rating(recommender: Recommender) -> None:
    problem = _problem()
    assert problem.validation
    rmse = recommending.evaluate(_model(recommender), problem.validation).metrics["rmse"]
    guessing = float(np.sqrt(np.mean((problem.validation.values - problem.train.values.mean()) ** 2)))
    require(
        rmse < 0.98 * guessing,
        f"its RMSE on held-out ratings is {rmse:.3f}, and the mean's is {guessing:.3f}",
    )


def same_seed_gives_the_same_model(recommender: Recommender) -> None:
    first, second = (_ratings_of(_training_set().train(recommender, Training(seed=5))) for _ in range(2))
    require_close(first, second, "two fits with one seed differ; draw from training.rng")


def leaves_the_ratings_as_they_are(recommender: Recommender) -> None:
    ratings = _training_set().ratings
    arrays = [
        ratings.users,
        ratings.items,
        ratings.values,
        ratings.by_item.values,
        np.asarray(ratings.item_features),
    ]
    before = [array.copy() for array in arrays]
    recommender.fit(ratings, Training())
    require(all(map(np.array_equal, arrays, before)), "fit changed the ratings, which other trials use too")


def is_the_same_after_saving(recommender: Recommender) -> None:
    model = _model(recommender)
    if type(model.trained.predictor) is recommending.Factors:
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder))
            restored = RecommenderModel.load(Path(folder)).trained.predictor
    else:
        arrays = model.trained.predictor.arrays()
        require(
            not any(array.dtype.hasobject for array in arrays.values()),
            "arrays() must hold no Python objects",
        )
        restored = recommender.restore(arrays)
    pairs = model.trained.seen.row_of_entries, model.trained.seen.columns
    require_close(
        restored.predict(*pairs), model.trained.predictor.predict(*pairs), "the restored predictor differs"
    )


def folds_in_new_users(recommender: Recommender) -> None:
    """The known users, given again in reverse, must each be fitted about as well as in training."""
    ratings, predictor = _training_set().ratings, _model(recommender).trained.predictor
    before = predictor.predict(ratings.users, ratings.items)
    folded = predictor.fold_in(ratings.by_user.take(np.arange(ratings.n_users)[::-1]))
    after = folded.predict(ratings.n_users - 1 - ratings.users, ratings.items)
    require_close(
        predictor.predict(ratings.users, ratings.items), before, "fold_in changed the predictor itself"
    )
    trained, newcomers = (float(np.sqrt(np.mean((one - ratings.values) ** 2))) for one in (before, after))
    require(newcomers < trained + 0.1, f"folded-in users have an RMSE of {newcomers:.3f}, not {trained:.3f}")


def copes_with_very_few_ratings(recommender: Recommender) -> None:
    items = _problem().items
    for users, films, values in (
        ([1, 1], [1, 2], [1, 5]),
        ([1, 2], [1, 1], [2, 4]),
        ([1, 2, 3], [1, 2, 3], [1, 2, 4]),
    ):
        model = TrainingSet(Ratings.of(users, films, values), items).train(recommender, Training())
        require(
            model.rate([1, 2], [2, 1])["prediction"].is_finite().all(), f"the ratings {values} gave no number"
        )


def lists_from_a_log(recommender: Recommender) -> None:
    if recommender.needs_ratings:
        raise NotApplicableError("it needs ratings")
    train = _problem().train
    model = TrainingSet(Ratings.of(train.users, train.items, times=train.times)).train(
        recommender, Training()
    )
    for repeats in (False, True):
        lists = model.top(n=3, repeats=repeats)
        require(lists.height == 3 * train.n_users, "some users of a log got no list")
        require(lists["score"].is_finite().all(), "some scores of a list are not finite")


def _problem() -> recommending.RatingsProblem:
    return recommending.load_problem(
        *recommending.generate_ratings(150, 48, 2400), validation=0.2, split="random"
    )


def _training_set() -> TrainingSet:
    """Made anew for each use, as a wrong plugin may change it."""
    problem = _problem()
    return TrainingSet(problem.train, problem.items)


@cache
def _model(recommender: Recommender) -> RecommenderModel:
    return _training_set().train(recommender, Training())


def _ratings_of(model: RecommenderModel) -> np.ndarray:
    return model.trained.predictor.predict(model.trained.seen.row_of_entries, model.trained.seen.columns)
