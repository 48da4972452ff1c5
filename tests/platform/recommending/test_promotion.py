from functools import cache

import pytest

from support.orders import generate_orders
from support.retraining import SPOILED_IDS, SPOILED_RATINGS, USER, Retrain, latest
from worthit.recommending import fit_recommender, generate_ratings

pytestmark = pytest.mark.xdist_group("recommender-promotion")

DATA = {
    "ratings": generate_ratings(400, 120, 12_000)[0].sort("time"),
    "log": generate_orders(400, 200, 14_000).rename({"customer": "user"}),
}


def part(kind, start, end):
    return DATA[kind][int(start * DATA[kind].height) : int(end * DATA[kind].height)]


@cache
def champions(kind, split):
    """As it is stored now, and as the first release stored it: without a reference, and ignoring time."""
    first = Retrain(part(kind, 0, 0.5), split=split)
    return (first.model, first.reference), (
        fit_recommender(part(kind, 0, 0.5).drop("time"), first.model.spec),
        None,
    )


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("split", ["time", "random"])
@pytest.mark.parametrize(
    ("start", "end"), [(0, 0.5), (0, 0.505), (0, 0.53), (0, 1), (0.02, 0.52), (0.3, 0.8), (0.5, 1)]
)
def test_growth_a_rolling_window_and_wholly_new_rows_are_promoted(kind, split, start, end):
    night = Retrain(part(kind, start, end), split=split)
    for champion in champions(kind, split):
        decision = night.against(*champion)
        assert decision.promote, decision.reason


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(kind, fault) for kind in DATA for fault in SPOILED_IDS]
    + [("ratings", fault) for fault in SPOILED_RATINGS],
)
def test_a_spoiled_night_is_held(kind, fault):
    night = Retrain((SPOILED_IDS | SPOILED_RATINGS)[fault](part(kind, 0, 0.56)))
    for champion in champions(kind, "time"):
        decision = night.against(*champion)
        assert not decision.promote, decision.reason


def test_users_that_are_shuffled_only_in_the_new_rows_are_noticed():
    night = Retrain(latest(part("ratings", 0, 0.62), lambda rows: rows.with_columns(USER.shuffle(0)), 0.19))
    assert "shuffled" in night.against(*champions("ratings", "time")[0]).reason


@pytest.mark.parametrize("kind", DATA)
def test_a_worse_recommender_is_held_and_a_better_one_takes_over(kind):
    worse = Retrain(part(kind, 0, 0.52), "popular" if kind == "ratings" else "best-sellers")
    for champion in champions(kind, "time"):
        assert not worse.against(*champion).promote
    assert Retrain(part(kind, 0, 0.53)).against(worse.model, worse.reference).promote
