from collections import Counter

import numpy as np
import polars as pl
import pytest

from support.streams import clicks, taught
from worthit import InputError
from worthit.online import OnlineModel, estimate_click_rate

ITEMS = ["tea", "jam", "oil"]
CONTEXT = {"user": "u1", "price": 10}


def test_rank_refuses_a_column_that_it_never_saw(tmp_path):
    taught(clicks(200), drop=["user"]).save(tmp_path)
    model = OnlineModel.load(tmp_path)
    assert model.rank(CONTEXT, ITEMS)[0][0] == "tea"
    for context, column, message in (
        (CONTEXT, "product", "'product'"),
        ({"prize": 1}, "item", "'prize'"),
        ({}, "user", "leaves out"),
    ):
        model.predict_one({column: "tea", **context})
        with pytest.raises(InputError, match=message):
            model.rank(context, ITEMS, column=column)


def test_choices_come_as_often_as_their_logged_probabilities():
    model, random = taught(clicks(500)), np.random.default_rng(0)
    choices = [model.choose(CONTEXT, ITEMS, explore=0.3, seed=random) for _ in range(2000)]
    assert {one.candidate: one.probability for one in choices} == pytest.approx(
        {"tea": 0.8, "jam": 0.1, "oil": 0.1}
    )
    shares = {item: count / 2000 for item, count in Counter(one.candidate for one in choices).items()}
    assert shares == pytest.approx({"tea": 0.8, "jam": 0.1, "oil": 0.1}, abs=0.025)
    assert OnlineModel().choose({}, ITEMS).probability == pytest.approx(1 / 3)


def test_the_interval_of_a_click_rate_holds_the_truth_nine_times_in_ten():
    rates, logged, held = np.array([[0.02, 0.1, 0.05], [0.02, 0.01, 0.2]]), np.array([0.8, 0.1, 0.1]), []
    for seed in range(100):
        random = np.random.default_rng(seed)
        city, item = random.integers(2, size=800), random.choice(3, 800, p=logged)
        click = random.random(800) < rates[city, item]
        log = pl.DataFrame({"city": city, "item": item, "probability": logged[item], "click": click})
        estimate = estimate_click_rate(lambda context: context["city"] + 1, log)
        held.append((estimate.low < 0.15 < estimate.high, estimate.value))
    assert np.mean(held, axis=0) == pytest.approx([0.9, 0.15], rel=0.08)
    own = estimate_click_rate(lambda context: dict(enumerate(logged)), log)
    assert (own.value, own.effective_events) == pytest.approx((click.mean(), 800))
    with pytest.raises(InputError, match="above 0"):
        estimate_click_rate(lambda context: 1, log.with_columns(probability=0.0))
    with pytest.raises(InputError, match="never shows"):
        estimate_click_rate(lambda context: 7, log)
