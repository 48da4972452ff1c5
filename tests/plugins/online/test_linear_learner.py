import numpy as np
import pytest
from sklearn.metrics import log_loss

from support.streams import assert_same_model, taught
from worthit.online import OnlineModel
from worthit.testing import parametrize_with_checks


@parametrize_with_checks("learner", "linear")
def test_conforms(plugin, check):
    check(plugin)


def impressions(count, rate, signal, seed=0):
    random = np.random.default_rng(seed)
    codes = random.integers(8, size=(count, 12))
    odds = np.log(rate / (1 - rate)) + signal * (codes[:, 0] - 3.5)
    clicked = random.random(count) < 1 / (1 + np.exp(-odds))
    return [
        {f"c{place}": f"v{code}" for place, code in enumerate(row)} | {"click": int(click)}
        for row, click in zip(codes.tolist(), clicked, strict=True)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_rare_clicks_without_signal_cost_little_more_than_the_best_constant(seed):
    events = impressions(10_000, 0.005, 0, seed)
    labels = [event["click"] for event in events]
    assert taught(events).metrics["log_loss"] < 1.04 * log_loss(labels, [np.mean(labels)] * len(labels))


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("in_order", [0, 1])
def test_clicks_at_the_end_of_each_batch(rate, in_order, tmp_path):
    events = impressions(17_000, rate, 0.3)
    model, share = taught(events[: 4000 * in_order]), np.mean([event["click"] for event in events])
    for batch in range(in_order, 4):
        model.save(tmp_path)
        loaded = OnlineModel.load(tmp_path)
        for event in sorted(events[4000 * batch :][:4000], key=lambda event: event["click"]):
            model.learn_one(event, event["click"])
            loaded.learn_one(event, event["click"])
        assert np.mean([model.predict_proba_one(event)[1] for event in events[-500:]]) < 2.5 * share
    assert_same_model(model, loaded)
    low, high = (model.predict_proba_one(events[0] | {"c0": code})[1] for code in ("v0", "v7"))
    assert high > 1.3 * low


def test_labels_that_come_in_runs_are_followed():
    labels = np.cumsum(np.random.default_rng(0).random(5000) < 0.05) % 2
    assert taught([{"item": "tea", "click": int(label)} for label in labels]).metrics["accuracy"] > 0.92
