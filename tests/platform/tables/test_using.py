"""Thresholds, intervals, importance, segments, the probe of trees, and outside estimators' rounds and losses."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from support.tables import learned, stored
from worthit import InputError, tables


def rare(rows, seed):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    return pl.DataFrame({"a": a, "y": np.where(a + rng.logistic(size=rows) > 3, "sick", "well")})


def test_a_threshold_is_chosen_for_the_metric_and_keeps_its_promise(tmp_path):
    task, result, model = learned(rare(4000, 0), None, metric="f1:positive=sick")
    new = rare(20_000, 1)
    answers = stored(model, tmp_path).predict(new)
    real = metrics.f1_score(new["y"], answers["prediction"], pos_label="sick")
    assert real > 0.25 > 3 * metrics.f1_score(new["y"] == "sick", answers["probability_sick"] > 0.5)
    assert task.metric.score(task.held_out.truth, result.predictions) == pytest.approx(real, abs=0.05)
    assert answers["probability_sick"].mean() == pytest.approx((new["y"] == "sick").mean(), abs=0.01)
    assert task.chances(result)[:, 0].mean() == pytest.approx((task.held_out.truth == 0).mean(), abs=0.002)
    scored = model.as_scored(model.estimates_of(new), task.metric)
    assert task.metric.score((new["y"] == "well").to_numpy(), scored) == pytest.approx(real)


def test_costs_set_the_threshold_and_the_log_loss_sets_none():
    model = learned(rare(4000, 0), None, metric="cost:positive=sick:false_negative=9")[2]
    assert (model.threshold.index, model.threshold.value) == (0, pytest.approx(0.1, abs=0.03))
    assert learned(rare(500, 0), None)[2].threshold is None


def spreading(rows, seed):
    rng = np.random.default_rng(seed)
    a, shop = rng.uniform(1, 10, rows), rng.choice(["Mill", "Quay", "Yard"], rows)
    noise = rng.normal(0, 0.1, rows) * a * np.where(shop == "Quay", 3, 1)
    return pl.DataFrame(
        {"a": a, "idle": rng.normal(size=rows), "shop": shop, "y": 3 * a + (shop == "Mill") * 4 + noise}
    )


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_their_share_where_errors_are_small_and_large(level, tmp_path):
    model, new = stored(learned(spreading(4000, 0), None)[2], tmp_path), spreading(10_000, 1)
    answers = model.predict(new, interval=level)
    inside = new["y"].is_between(answers["low"], answers["high"])
    for rows in (new["a"] < 5, new["a"] > 5):
        assert inside.filter(rows).mean() == pytest.approx(level, abs=0.04)
    assert model.predict(new).columns == ["prediction"]
    with pytest.raises(InputError, match="An interval must"):
        model.predict(new, interval="most")


def test_importance_and_segments_name_the_user_s_columns():
    task, result, _ = learned(spreading(4000, 0), None)
    found = {one.column: one.rise for one in tables.importance(result.model, task.dataset, task.metric, 60)}
    # Shuffling adds twice the variance of a column's effect to the squared error.
    error = 2 * result.metrics["validation_loss"]
    assert found == pytest.approx(
        {"a": 2 * 9 * 6.75 / error, "shop": 2 * 32 / 9 / error, "idle": 0}, rel=0.2, abs=0.02
    )
    segments = tables.worst_segments(task.dataset, task.held_out, result.predictions, task.metric)
    assert [one.column for one in segments] == ["shop", "a"]
    assert (segments[0].value, segments[0].ratio) == ("'Quay'", pytest.approx(9, rel=0.2))


@pytest.mark.parametrize("seed", range(3))
def test_the_probe_speaks_only_where_trees_are_better(seed):
    frame = spreading(1500, seed)
    for y, expected in ((frame["y"], []), (frame["y"] + 3 * frame["idle"].abs(), ["trees-better"])):
        task, result, _ = learned(frame.with_columns(y=y), None)
        assert [one.code for one in tables.probe_trees(task.dataset, result.model, task.metric)] == expected


def test_a_pipeline_that_encodes_its_own_columns_is_given_them(tmp_path, bare_workspace):
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]), ("passthrough", ["a"]))
    pipeline, frame = make_pipeline(encoder, Ridge(alpha=50)), spreading(300, 0)
    model = stored(learned(frame, pipeline)[2], tmp_path)
    assert not hasattr(pipeline[-1], "coef_")
    expected = pipeline.fit(frame.to_pandas(), frame["y"]).predict(frame.to_pandas())
    np.testing.assert_allclose(model.predict(frame)["prediction"], expected)


def test_an_outside_lightgbm_is_judged_by_its_curve_and_obeys_patience():
    frame, spec = spreading(600, 0), "lightgbm.LGBMRegressor:n_jobs=1"
    assert learned(frame, f"{spec}:n_estimators=8", validation=0.2)[1].verdict == "improving"
    _, result, model = learned(frame, f"{spec}:n_estimators=5000", patience=5, validation=0.2)
    assert (result.verdict, result.history.stopped) == ("converged", "early")
    assert 10 < model.predictor.estimator.n_iter_ < 200


def test_an_outside_estimator_is_judged_by_its_own_loss():
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 3, 300)
    frame = pl.DataFrame({"a": a, "y": a * rng.exponential(size=300)})
    result = learned(frame, "sklearn.linear_model.QuantileRegressor:quantile=0.95:alpha=0", validation=0.2)[1]
    assert result.verdict == "converged"
