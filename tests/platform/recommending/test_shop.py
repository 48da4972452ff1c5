"""Order logs: how they are read and split, and what times and repeats add to the lists."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from support.orders import generate_orders
from worthit import InputError
from worthit.recommending import (
    RANKINGS,
    Columns,
    Ratings,
    RecommenderModel,
    evaluate,
    fit_recommender,
    generate_ratings,
    load_problem,
    read_ratings,
)

pytestmark = pytest.mark.xdist_group("recommender-shop")

ORDERS = generate_orders(500, 200, 20_000)
EXPORT = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country
1,A1,Mug,6,2024-03-01 08:00:00,2.5,17.0,UK
1,A1,Mug,1,2024-03-01 08:00:00,2.5,17.0,UK
2,B2,Jar,2,2024-03-02 08:00:00,3.5,,UK
C3,B2,Jar,-2,2024-03-03 08:00:00,3.5,17.0,UK
4,A1,Mug,3,2024-03-04 08:00:00,2.5,17.0,UK
5,B2,Jar,400,2024-03-05 08:00:00,3.5,18.0,UK
"""


@pytest.fixture(scope="module")
def problem():
    return load_problem(ORDERS)


@pytest.fixture(scope="module")
def model(problem):
    return fit_recommender(problem.train)


def test_an_export_is_read_with_its_repeats_and_without_its_returns(tmp_path):
    (path := tmp_path / "orders.csv").write_text(EXPORT)
    file = read_ratings(path)
    assert file.ratings.frame().select("user", "item").rows() == [("17.0", "A1"), ("18.0", "B2")]
    assert (file.ratings.rated, file.ratings.counts.tolist()) == (False, [2, 1])
    counts = {finding.code: finding.evidence.get("count") for finding in file.findings}
    assert (counts["returns"], counts["unusable-ratings"]) == (1, 1)
    with pytest.raises(InputError, match="quantity or a price"):
        read_ratings(path, Columns(rating="Quantity"))
    assert "not-a-rating" in [one.code for one in read_ratings(path, Columns(rating="UnitPrice")).findings]


def test_a_status_marks_a_return_and_a_long_tail_is_no_rating():
    lines = pl.DataFrame({"user": [1, 1, 2], "item": [1, 2, 2], "order status": ["paid", "Refunded", "paid"]})
    assert read_ratings(lines).ratings.frame().rows() == [("1", "1"), ("2", "2")]
    amounts = np.random.default_rng(0).lognormal(1, 1.6, ORDERS.height).round() + 1
    assert not read_ratings(ORDERS.select("customer", "item", Menge=amounts)).ratings.rated


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.integers(0, 6)), min_size=1, max_size=40),
    st.integers(0, 6),
)
def test_the_past_is_as_if_the_future_had_never_been_read(rows, cut):
    def read(lines):
        users, items, times = zip(*lines, strict=True)
        return Ratings.of(users, items, times=times)

    whole, earlier = read(rows), [row for row in rows if row[2] <= cut]
    assert whole.decayed_counts(2, 6).sum() == pytest.approx(
        sum(0.5 ** ((6 - row[2]) / 2) for row in set(rows))
    )
    if earlier:
        past = whole.take_occasions(whole.occasions.times <= cut)
        assert past.frame().equals(read(earlier).frame())
        assert past.counts.tolist() == read(earlier).counts.tolist()


def test_by_default_all_users_are_cut_at_one_time(problem):
    assert (problem.split.name, problem.split.column) == ("time", "time")
    assert problem.train.times.max() < problem.validation.occasions.times.min()
    assert problem.train.counts.sum() + problem.validation.counts.sum() == problem.whole.counts.sum()
    assert load_problem(ORDERS.drop("time")).split.name == "random"
    by_user = load_problem(ORDERS, split="group:column=customer")
    assert set(by_user.train.user_ids).isdisjoint(by_user.validation.user_ids)


@pytest.mark.parametrize("repeats", [False, True])
def test_ndcg_is_that_of_known_users_on_new_items_or_on_all(model, problem, repeats):
    past, future = (side.frame().select("user", "item") for side in (problem.train, problem.validation))
    future = future.join(past, on="user", how="semi")
    future = future if repeats else future.join(past, on=["user", "item"], how="anti")
    lists = model.top(future["user"], repeats=repeats)
    truth, scores = np.zeros((2, 501, 201))
    truth[future["user"].cast(int), future["item"].cast(int)] = 1
    scores[lists["user"].cast(int), lists["item"].cast(int)] = 11 - lists["rank"]
    scored, key = truth.any(axis=1), "ndcg_repeats" if repeats else "ndcg"
    metrics = evaluate(model, problem.validation).metrics
    assert metrics[key] == pytest.approx(ndcg_score(truth[scored], scores[scored], k=10))
    assert metrics[f"{key}_low"] < metrics[key] < metrics[f"{key}_high"]
    low, high = sorted(metrics[f"ndcg_{length}_history"] for length in ("short", "long"))
    assert low < metrics["ndcg"] < high


def test_times_and_repeats_beat_the_baselines_and_a_model_without_them(model, problem):
    def scores(one):
        return evaluate(one, problem.validation).metrics

    ours, timeless = scores(model), scores(fit_recommender(problem.train.without_times()))
    assert ours["ndcg"] > 1.2 * max(
        timeless["ndcg"], scores(fit_recommender(problem.train, "best-sellers"))["ndcg"]
    )
    assert ours["ndcg_repeats"] > scores(fit_recommender(problem.train, "buy-again"))["ndcg_repeats"]


def test_times_that_tell_nothing_make_no_trend():
    trend = fit_recommender(ORDERS.with_columns(pl.col("time").shuffle(0))).weights.trend
    assert np.std(trend) < 0.1 < np.std(fit_recommender(ORDERS).weights.trend)


@pytest.mark.parametrize("time", [pl.col("time") * 1000, pl.from_epoch("time")])
def test_the_unit_of_time_does_not_matter(time):
    plain, other = (fit_recommender(one).top(repeats=True) for one in (ORDERS, ORDERS.with_columns(time)))
    np.testing.assert_allclose(plain["score"], other["score"], rtol=1e-3)


def test_a_mistyped_year_does_not_age_the_whole_log():
    wrong = pl.concat([ORDERS, ORDERS.tail(1).with_columns(pl.col("time") * 2)])
    assert fit_recommender(wrong).weights.now == ORDERS["time"].max()


def test_the_baselines_are_what_they_are_called():
    day = 86_400
    lines = [("a", "old", 0), ("b", "old", 0), ("c", "old", 1), ("a", "twice", 80), ("a", "twice", 85)]
    lines += [("a", "once", 86), ("b", "hit", 99), ("c", "hit", 100)]
    users, items, days = zip(*lines, strict=True)
    log = Ratings.of(users, items, times=1.7e9 + day * np.array(days))
    assert fit_recommender(log, "best-sellers").top("a", 1, repeats=True)["item"].to_list() == ["hit"]
    assert fit_recommender(log, "buy-again").top("a", repeats=True)["item"].to_list() == [
        "twice",
        "once",
        "old",
        "hit",
    ]


def test_folding_in_counts_each_purchase_once_and_survives_saving(model, tmp_path):
    own = ORDERS.filter(pl.col("customer") == 1, pl.col("time") <= model.weights.now)
    before = model.top(1, 200, repeats=True)
    np.testing.assert_allclose(
        model.fold_in(own).top(1, 200, repeats=True)["score"], before["score"], rtol=1e-4
    )
    later = pl.concat(
        [own.head(1).with_columns(time=int(model.weights.now) + day * 86_400) for day in range(1, 30)]
    )
    model.fold_in(later).save(tmp_path)
    assert RecommenderModel.load(tmp_path).top(1, 1, repeats=True)["item"][0] == str(later["item"][0])


@pytest.mark.parametrize("by", RANKINGS)
def test_filtered_lists_stay_full_and_keep_their_order(by):
    ratings, films = generate_ratings(60, 90, 900)
    model = fit_recommender(ratings.filter(pl.col("item") < 60), "als:epochs=2", items=films)
    whole = model.top([1, "new"], 90, by).with_columns(pl.col("item").cast(int))
    odd = list(range(1, 91, 2))
    for option, kept in (("only", 1), ("exclude", 0)):
        lists = model.top([1, "new"], 5, by, **{option: odd})
        wanted = whole.filter(pl.col("item") % 2 == kept).group_by("user", maintain_order=True).head(5)
        assert (lists.height, lists["item"].cast(int).to_list()) == (10, wanted["item"].to_list())


@pytest.mark.parametrize(
    "text",
    [
        "A 1\nB2\n",
        "\ufeffStockCode\r\nA 1\r\nB2\r\nunknown\r\n",
        "Description,SKU,left\nMug,A 1,0\nJar,B2,0\n",
        "A 1,Mug\nB2,Jar\n",
        "out of stock\nB2\nA 1",
    ],
)
def test_a_file_of_items_is_read_however_it_was_saved(tmp_path, text):
    model = fit_recommender(Ratings.of([1, 2, 3, 4], ["A 1", "B2", "0", "7"]))
    (path := tmp_path / "items.csv").write_text(text, encoding="utf-8", newline="")
    assert set(model.top("new", only=path)["item"]) == {"A 1", "B2"}
    assert set(model.top("new", exclude=path)["item"]) == {"0", "7"}


@pytest.mark.parametrize(
    ("text", "left"), [("", 3), ("\n", 3), ("item\n", 3), ("B2\n", 2), ("7", 2), ("B2\n7\n", 1)]
)
def test_a_file_may_name_one_item_or_none(tmp_path, text, left):
    model = fit_recommender(Ratings.of([1, 2, 3], ["A1", "B2", "7"]))
    (path := tmp_path / "items.csv").write_text(text)
    assert model.top("new", exclude=path).height == left
    if left == 3:
        with pytest.raises(InputError, match="--only"):
            model.top("new", only=path)
