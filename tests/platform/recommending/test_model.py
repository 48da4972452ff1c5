import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

from worthit import InputError, registry
from worthit.recommending import (
    RANKINGS,
    Predictor,
    Ratings,
    Recommender,
    RecommenderModel,
    evaluate,
    fit_recommender,
    generate_ratings,
    load_problem,
)

pytestmark = pytest.mark.xdist_group("recommender-model")

EVERYTHING, FILMS = generate_ratings(500, 120, 15_000)
IS_NEWCOMER, IS_UNRATED = pl.col("user") > 420, pl.col("item").is_between(41, 56)
TRAINING = EVERYTHING.filter(~IS_NEWCOMER, ~IS_UNRATED)


@pytest.fixture(scope="module")
def problem():
    return load_problem(TRAINING, FILMS, validation=0.2, split="random")


@pytest.fixture(scope="module")
def model(problem):
    return fit_recommender(problem.train, items=problem.items)


def rmse(model, frame):
    return float(
        ((model.rate(frame["user"], frame["item"])["prediction"] - frame["rating"]) ** 2).mean() ** 0.5
    )


def test_the_default_beats_the_baseline_by_far(model, problem):
    ours, theirs = (
        evaluate(one, problem.validation).metrics
        for one in (model, fit_recommender(problem.train, "popular"))
    )
    assert ours["rmse"] < 0.85 * theirs["rmse"]
    assert ours["ndcg"] > 1.2 * theirs["ndcg"]


def test_metrics_match_scikit_learn(model, problem):
    test = problem.validation.frame()
    metrics = evaluate(model, problem.validation, n=5, liked=4).metrics
    liked = test.filter(pl.col("rating") >= 4)
    lists = model.top(liked["user"], n=5)
    truth, scores = np.zeros((2, 501, 121))
    truth[liked["user"].cast(int), liked["item"].cast(int)] = 1
    scores[lists["user"].cast(int), lists["item"].cast(int)] = 6 - lists["rank"]
    truth, scores = truth[truth.any(axis=1)], scores[truth.any(axis=1)]
    assert metrics["ndcg"] == pytest.approx(ndcg_score(truth, scores, k=5))
    assert metrics["recall"] == pytest.approx(np.mean((truth * (scores > 0)).sum(axis=1) / truth.sum(axis=1)))
    assert metrics["coverage"] == lists["item"].n_unique() / 120
    assert metrics["rmse"] == pytest.approx(rmse(model, test))


@pytest.mark.parametrize("by", RANKINGS)
def test_lists_hold_every_unseen_item_once_and_in_order(model, problem, by):
    lists = model.top(n=1000, by=by)
    seen = problem.train.frame()
    assert lists.join(seen, on=["user", "item"]).is_empty()
    assert not lists.select("user", "item").is_duplicated().any()
    users = problem.train.n_users
    assert lists.height == (users * 16 if by == "unrated" else users * problem.train.n_items - seen.height)
    assert lists.select((pl.col("score").diff().over("user") <= 0).all()).item()
    assert (lists["title"] == "Made-up film " + lists["item"]).all()
    if by in ("rating", "unrated"):
        np.testing.assert_allclose(
            lists["score"], model.rate(lists["user"], lists["item"])["prediction"], atol=1e-5
        )


def test_every_fallback_is_marked(model, problem):
    answers = model.rate([1, "new", 1, 1, "new", None], [1, 1, 41, "other", "other", 1])
    assert answers["fallback"].to_list() == [
        None,
        "new-user",
        "content",
        "new-item",
        "new-user+new-item",
        "new-user",
    ]
    train = problem.train.frame()
    own = train.filter(item="1")["rating"]
    assert answers["prediction"][1] == pytest.approx(
        (own.sum() + 10 * train["rating"].mean()) / (len(own) + 10)
    )
    assert model.top("new")["fallback"].to_list() == ["new-user"] * 10
    assert model.top(["new", "other"], 2, "unrated")["fallback"].to_list() == ["new-user+content"] * 4
    assert model.top(1).columns == ["user", "item", "rank", "score", "title"]


def test_unrated_items_gain_from_their_features(model, problem):
    unrated = EVERYTHING.filter(~IS_NEWCOMER, IS_UNRATED)
    assert rmse(model, unrated) < rmse(fit_recommender(problem.train, "als"), unrated)


def test_newcomers_are_folded_in(model):
    newcomers = EVERYTHING.filter(IS_NEWCOMER, ~IS_UNRATED).sample(fraction=1.0, shuffle=True, seed=0)
    is_given = pl.int_range(pl.len()).over("user") < 8
    given, rest = newcomers.filter(is_given), newcomers.filter(~is_given)
    folded = model.fold_in(given)
    assert rmse(folded, rest) < 0.92 * rmse(model, rest)
    lists = folded.top(given["user"])
    assert set(lists["fallback"]) == {"folded-in"}
    assert lists.join(given.cast(pl.String), on=["user", "item"]).is_empty()
    assert folded.top(1).equals(model.top(1))
    in_two_steps = model.fold_in(given.head(100)).fold_in(given.slice(100))
    assert rmse(in_two_steps, rest) == pytest.approx(rmse(folded, rest))


def test_a_known_user_keeps_their_history_when_more_is_folded_in(model):
    before = model.top(1, 1000)["item"]
    after = model.fold_in(Ratings.of([1], [before[0]], [1])).top(1, 1000)["item"]
    assert set(after) == set(before[1:])


def test_similar_items_are_the_nearest(model):
    features = model.trained.predictor.item_vectors()
    nearest = model.similar(1, 5)
    np.testing.assert_allclose(
        nearest["distance"], np.sort(np.linalg.norm(features - features[0], axis=1))[1:6]
    )
    assert "1" not in nearest["item"]
    unrated = model.similar(41, 5)
    assert {int(item) % 8 for item in unrated["item"]} == {41 % 8}
    assert set(unrated["fallback"]) == {"content"}
    with pytest.raises(InputError, match="'77' is Made-up film 77"):
        model.similar("film 77")


@pytest.mark.parametrize(("slope", "shift"), [(25, -75), (1e-4, 0.1), (1e3, 1e9)])
def test_any_scale_and_any_row_order_give_the_same_model(slope, shift):
    frame = TRAINING.head(2000)
    moved = frame.with_columns(rating=pl.col("rating").cast(float) * slope + shift).reverse()
    plain, scaled = (fit_recommender(one, "als").predict(frame)["prediction"] for one in (frame, moved))
    np.testing.assert_allclose((scaled - shift) / slope, plain, atol=1e-3)
    assert moved["rating"].min() <= scaled.min() < scaled.max() <= moved["rating"].max()


def test_a_log_gives_lists_and_neighbours_but_no_ratings():
    log = load_problem(TRAINING.select("user", "item"), validation=0.2, split="random")
    model = fit_recommender(log.train)
    popular = fit_recommender(log.train, "popular")
    assert evaluate(model, log.validation).metrics["ndcg"] > evaluate(popular, log.validation).metrics["ndcg"]
    has = np.zeros((log.train.n_items, log.train.n_users))
    has[log.train.items, log.train.users] = 1
    has /= np.linalg.norm(has, axis=1, keepdims=True)
    np.testing.assert_allclose(
        model.similar(1, 3)["distance"], np.sort(np.linalg.norm(has - has[0], axis=1))[1:4]
    )
    assert "1" not in model.fold_in(pl.DataFrame({"user": ["new"], "item": [1]})).top("new")["item"]
    for call in (lambda: model.rate([1], [1]), lambda: model.top(1, by="rating")):
        with pytest.raises(InputError, match="without ratings"):
            call()
    with pytest.raises(InputError, match="neighbours"):
        fit_recommender(log.train, "als")


def test_requests_fold_in_only_what_is_called_rated(model):
    request = pd.DataFrame({"item": [1, 2, 3], "user": "new", "rating": [5, 5, None]})
    assert set(model.predict(request)["fallback"]) == {"new-user"}
    request = request.rename(columns={"rating": "rated"})
    assert set(model.predict(request)["fallback"]) == {"folded-in"}
    assert {"1", "2"}.isdisjoint(model.predict(request, top=200)["item"])


def test_a_saved_model_is_the_same_and_a_newer_one_is_refused(model, tmp_path):
    folded = model.fold_in(Ratings.of(["new"], [3], [5]))
    folded.save(tmp_path)
    loaded = RecommenderModel.load(tmp_path)
    assert loaded.top().equals(folded.top())
    assert loaded.predict(EVERYTHING).equals(folded.predict(EVERYTHING))
    file = tmp_path / "recommender.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="version 99"):
        RecommenderModel.load(tmp_path)


@dataclass
class ItemTable(Predictor):
    table: np.ndarray

    def predict(self, users, items):
        return self.table[items]

    def fold_in(self, ratings):
        return self

    def arrays(self):
        return {"table": self.table}


@dataclass(frozen=True)
class Newest(Recommender):
    name: ClassVar[str] = "newest"
    ranking = "rating"

    def fit(self, ratings, training):
        return ItemTable(np.linspace(-1, 1, ratings.n_items))

    def restore(self, arrays):
        return ItemTable(**arrays)


def test_a_plugin_can_bring_its_own_predictor(bare_workspace, tmp_path):
    registry.register("recommender", Newest)
    fit_recommender(Ratings.of([1, 1, 2, 2], [1, 4, 2, 3], [1, 2, 3, 4]), "newest").save(tmp_path)
    assert RecommenderModel.load(tmp_path).top()["item"].to_list() == ["3", "2", "4", "1"]
