import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError, WorthitError
from worthit.analysis import Level, Measurement, Question, assess_curve, learning_curve_figure, subset_sizes
from worthit.reporting import to_png


def measured(losses, rows=1000, repeats=3):
    return [
        Measurement(size, repeat, *losses(size)) for size in subset_sizes(rows) for repeat in range(repeats)
    ]


def codes(curve):
    return [finding.code for finding in curve.findings]


def power_law(rows):
    return 0.14, 0.2 + 3 / rows**0.4


def least_squares_curve(rng, rows, features):
    """With unit noise, the exact expected loss of weights w is (1 + |w − truth|²) / 2."""
    X, noise = rng.normal(size=(rows, features)), rng.normal(size=rows)
    measurements = []
    for repeat in range(5):
        order = rng.permutation(rows)
        for size in subset_sizes(rows):
            subset = order[:size]
            error = np.linalg.lstsq(X[subset], noise[subset])[0]
            train = np.mean((X[subset] @ error - noise[subset]) ** 2) / 2
            measurements.append(Measurement(size, repeat, train, (1 + error @ error) / 2))
    return measurements


def test_forecasts_of_least_squares_follow_the_closed_form():
    rng, rows, features = np.random.default_rng(0), 300, 15
    truth = (1 + features / (4 * rows - features - 1)) / 2
    curves = [assess_curve(least_squares_curve(rng, rows, features), Question([4 * rows])) for _ in range(30)]
    error = np.mean([abs(curve.forecast[0].loss - truth) for curve in curves])
    same_as_now = np.mean([abs(curve.points[-1].validation_loss - truth) for curve in curves])
    assert error < 0.5 * same_as_now
    assert np.mean([curve.forecast[0].low <= truth <= curve.forecast[0].high for curve in curves]) >= 0.85


def test_a_power_law_is_extended():
    curve = assess_curve(measured(power_law))
    assert (curve.verdict, curve.dominant) == ("more-data-helps", "variance")
    assert [forecast.rows for forecast in curve.forecast] == [2000, 4000, 10_000]
    for forecast in curve.forecast:
        assert forecast.loss == pytest.approx(power_law(forecast.rows)[1], rel=0.04)
        assert forecast.low < power_law(forecast.rows)[1] < forecast.high


def test_a_steep_fall_stops_short_of_a_rising_training_loss():
    curve = assess_curve(measured(lambda rows: (0.45 - 30 / rows, 0.2 + 10 / rows**0.5)), Question([10**6]))
    assert curve.points[-1].train_loss < curve.forecast[0].loss


def test_a_curve_ends_at_the_level_of_all_the_folds_and_grows_from_the_refitted_rows():
    plain = assess_curve(measured(power_law))
    curve = assess_curve(measured(power_law), rows=1250, level=Level(0.5, 0.2), sampled=False)
    assert curve.points[-1].validation_loss == pytest.approx(0.5)
    assert curve.points[0].validation_loss / 0.5 == pytest.approx(
        plain.points[0].validation_loss / power_law(1000)[1]
    )
    assert [forecast.rows for forecast in curve.forecast] == [2500, 5000, 12_500]
    assert curve.forecast[0].high > 1.2 * curve.forecast[0].loss
    assert "curve-from-sample" not in codes(curve)


def test_a_flat_curve_says_bias_and_puts_a_lower_loss_out_of_reach():
    curve = assess_curve(
        measured(lambda rows: (0.3 - 0.5 / rows, 0.3 + 0.5 / rows)), Question(wanted_loss=0.25)
    )
    assert codes(curve) == ["more-data-wont-help", "high-bias", "out-of-reach"]
    assert (curve.wanted.status, curve.wanted.rows) == ("out-of-reach", None)


def test_a_flat_curve_outweighs_a_wide_gap():
    assert assess_curve(measured(lambda rows: (0.0, 0.3))).verdict == "more-data-wont-help"


def test_the_rows_needed_invert_the_curve_and_are_priced():
    curve = assess_curve(measured(power_law), Question([5000], power_law(3000)[1], 0.25))
    need = curve.wanted
    assert need.status == "reachable"
    assert 1000 < need.low < 3000 < (need.high or math.inf)
    assert need.rows == pytest.approx(3000, rel=0.2)
    assert need.price == 0.25 * (need.rows - 1000)
    assert curve.forecast[0].price == 0.25 * 4000
    assert f"Collect {need.rows - 1000:,} more" in curve.findings[-1].action


def test_a_loss_that_is_already_reached_costs_nothing():
    need = assess_curve(measured(power_law), Question((), power_law(400)[1], 2.0)).wanted
    assert (need.status, need.price) == ("reached", 0)
    assert need.rows == pytest.approx(400, rel=0.05)


def test_a_rising_curve_cannot_tell():
    curve = assess_curve(measured(lambda rows: (0.1, 0.3 + rows / 5000)))
    assert curve.verdict == "cannot-tell"
    assert curve.forecast[0].high > 1.2 * curve.points[-1].validation_loss


def test_a_sample_forecasts_the_whole_and_its_multiples():
    curve = assess_curve(measured(power_law), rows=50_000)
    assert [forecast.rows for forecast in curve.forecast] == [50_000, 100_000, 200_000, 500_000]
    assert "curve-from-sample" in codes(curve)


def test_a_loss_of_rounding_errors_needs_no_more_data():
    curve = assess_curve(measured(lambda rows: (0.0, 1e-9 / rows**2)), baseline_loss=0.5)
    assert codes(curve) == ["more-data-wont-help"]


def test_a_model_that_loses_to_guessing_is_pointed_out():
    assert "no-better-than-guessing" in codes(assess_curve(measured(power_law), baseline_loss=0.3))


@pytest.mark.parametrize(
    "asked", [{"forecast": [0]}, {"forecast": [2.5]}, {"wanted_loss": math.nan}, {"cost_per_example": -1}]
)
def test_a_senseless_question_is_refused(asked):
    with pytest.raises(InputError, match="but got"):
        Question(**asked)


def test_too_little_to_go_on_is_refused():
    with pytest.raises(InputError, match="at least 21 training rows"):
        subset_sizes(15)
    with pytest.raises(WorthitError, match="3 sizes"):
        assess_curve(measured(lambda rows: (0.1, 0.2 if rows > 500 else math.nan)))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(1e-6, 1e3), min_size=28, max_size=28), st.sampled_from([1e-8, 1e9]))
def test_any_curve_gives_ordered_forecasts_whatever_its_units(losses, unit):
    def assessed(scale):
        numbers = (scale * loss for loss in losses)
        return assess_curve(measured(lambda rows: (next(numbers), next(numbers)), repeats=2))

    curve, scaled = assessed(1), assessed(unit)
    assert "check-failed" not in codes(curve)
    expected = [forecast.loss for forecast in curve.forecast]
    assert expected == sorted(expected, reverse=True)
    assert all(0 <= forecast.low <= forecast.loss <= forecast.high < math.inf for forecast in curve.forecast)
    assert [forecast.loss / unit for forecast in scaled.forecast] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("losses", [power_law, lambda rows: (math.nan, 1e3 / rows), lambda rows: (0.0, 0.0)])
def test_the_figure_shows_the_last_point_and_the_forecast(losses):
    curve = assess_curve(measured(losses), Question(wanted_loss=0.3))
    figure = learning_curve_figure(curve)
    x, y = figure.axes()
    assert y.low <= curve.forecast[-1].loss <= curve.points[-1].validation_loss <= y.high
    assert x.high >= 10_000
    assert to_png(figure).startswith(b"\x89PNG")


def test_a_flat_start_before_the_model_learns_anything_does_not_hide_the_fall():
    curve = assess_curve(measured(lambda rows: (0.69, 0.69) if rows < 300 else (0.02, 5 / rows**0.4)))
    assert curve.verdict == "more-data-helps"
    assert curve.forecast[1].low < 5 / 4000**0.4 < curve.forecast[1].high
