"""Boosted trees, the metric as the loss, and transforms: each against a truth that the data was made from."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import PoissonRegressor, QuantileRegressor

from support.tables import learned, stored
from worthit import InputError, registry, tables
from worthit.experiments import TrialContext
from worthit.testing import parametrize_with_checks
from worthit_plugins.models.linear import Linear

QUICK = ["boosted:lr=0.2", "symmetric:lr=0.2"]


def bumpy(rows=1200, seed=0):
    """Only the pairing of town and sign tells the target, and a missing size means something of its own."""
    rng = np.random.default_rng(seed)
    town, a = rng.integers(0, 6, rows), rng.normal(size=rows)
    missing = rng.random(rows) < 0.2
    y = np.where(town % 2, 1, -1) * np.sign(a) * 3 + town + 5 * missing + rng.normal(0, 0.5, rows)
    size = pl.Series(np.where(missing, np.nan, rng.normal(size=rows)), nan_to_null=True)
    return pl.DataFrame({"town": np.array(list("uvwxyz"))[town], "a": a, "size": size, "y": y})


def rmse(model, frame):
    return float(np.sqrt(np.mean((model.predict(frame)["prediction"] - frame["y"]).to_numpy() ** 2)))


@pytest.mark.parametrize("spec", QUICK)
def test_trees_learn_categories_and_gaps_and_answer_each_row_alone(spec, tmp_path):
    _, result, model = learned(bumpy(), spec, folds=2)
    new, loaded = bumpy(500, 1), stored(model, tmp_path)
    assert (result.verdict, result.history.stopped) == ("converged", "early")
    assert rmse(loaded, new) < 0.9
    assert loaded.predict(new).equals(model.predict(new))
    assert pl.concat(loaded.predict(new[row]) for row in range(5)).equals(loaded.predict(new)[:5])
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".npz"}


def test_the_held_out_labels_do_not_decide_when_to_stop():
    task, _, _ = learned(bumpy(), "linear", validation=0.3)
    [fold] = task.dataset.folds
    [trial] = tables.plan_trials(tables.models_of(QUICK[0]), tables.optimizers_of("auto"), task.dataset)

    def answers():
        fitted = tables.fit_fold(trial, task.dataset, fold, TrialContext(), name="", curves=True)
        return fitted.model.estimates(fold.held_out.cells)

    before, cells = answers(), fold.held_out.cells
    cells.replace_column(cells.get_column_index("y"), -cells["y"])
    np.testing.assert_array_equal(answers(), before)


def test_too_few_rounds_are_called_improving():
    result = learned(bumpy(), "boosted:rounds=10", validation=0.2)[1]
    assert (result.verdict, result.findings[0].action) == ("improving", "Try --model boosted:rounds=30")
    assert [finding.code for finding in result.findings] == ["improving"]


def test_a_weight_counts_as_copies_of_its_row():
    y = np.tile([0.0, 10.0], 300) + np.random.default_rng(0).normal(0, 0.01, 600)
    frame = pl.DataFrame({"a": np.repeat([0.5, 1.5, 2.5], 200), "y": y, "w": np.tile([1, 3], 300)})
    model = learned(frame, QUICK[0], weight="w", validation=0.2)[2]
    np.testing.assert_allclose(model.predict(frame[::200])["prediction"], 7.5, atol=0.4)


def days(count, target):
    rng, day = np.random.default_rng(0), np.arange(count)
    a = rng.normal(size=count)
    dates = np.datetime64("2020-01-01") + day.astype("timedelta64[D]")
    return pl.DataFrame({"day": dates, "a": a, "y": target(day) + a**2 + rng.normal(0, 0.3, count)})


def test_a_trend_is_carried_into_the_future_and_a_step_is_not():
    for target in (lambda day: 0.05 * day, lambda day: 10.0 * (day > 600)):
        frame = days(1100, target)
        model = learned(frame[:900], QUICK[0], split="time:column=day", validation=0.2)[2]
        assert rmse(model, frame[900:]) < 1.3


@pytest.mark.parametrize("spec", [None, *QUICK])
def test_the_metric_s_quantile_is_what_gets_learned(spec):
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 3, 6000)
    frame = pl.DataFrame({"a": a, "y": 100 * a * rng.exponential(size=6000)})
    _, result, model = learned(frame[:2000], spec, metric="pinball:quantile=0.9", validation=0.2)
    assert result.verdict == "converged"
    assert (frame["y"] < model.predict(frame)["prediction"])[2000:].mean() == pytest.approx(0.9, abs=0.025)
    assert result.history.validation_loss[result.history.kept] == pytest.approx(46, rel=0.2)


def test_linear_models_of_other_losses_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    cases = {
        "mae": (50 + X @ [3, -2] + rng.standard_t(2, 400), QuantileRegressor(alpha=0)),
        "poisson": (
            rng.poisson(np.exp(6 + X @ [0.5, -0.3])),
            PoissonRegressor(alpha=0, solver="newton-cholesky"),
        ),
    }
    for metric, (y, peer) in cases.items():
        frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
        _, result, model = learned(frame, "linear:l2=0", metric=metric, validation=0)
        assert result.verdict == "converged"
        found = [model.coefficients()[name][0] for name in "ab"]
        np.testing.assert_allclose(found, peer.fit(X, y).coef_, rtol=0.01)


def test_a_loss_that_the_target_does_not_suit_is_refused():
    for spec in ("poisson", "boosted:loss=poisson"):
        with pytest.raises(InputError, match="goes down to -"):
            learned(bumpy(100), spec)


@parametrize_with_checks("transform", "splines", "ranks")
def test_built_in_transforms(plugin, check):
    check(plugin)


@pytest.mark.parametrize("read", [None, {"memory_mb": 0.02}])
def test_splines_bend_a_linear_model_and_are_stored_with_it(read, tmp_path):
    rng = np.random.default_rng(0)
    a = rng.uniform(-3, 3, 3000)
    frame = pl.DataFrame({"a": a, "y": np.abs(a) + rng.normal(0, 0.1, 3000)})
    frame.write_csv(tmp_path / "rows.csv")
    task, _, model = learned(str(tmp_path / "rows.csv"), None, transform="splines:pieces=4", read=read)
    loaded = stored(model, tmp_path / "model")
    assert task.dataset.streamed == bool(read)
    assert rmse(loaded, frame) < (0.2 if read else 0.12)
    assert loaded.input_columns == ["a"]


def test_trees_train_on_every_row_of_a_streamed_table(tmp_path):
    bumpy(3000).write_csv(tmp_path / "rows.csv")
    task, result, model = learned(str(tmp_path / "rows.csv"), QUICK[0], read={"memory_mb": 0.02})
    assert task.dataset.streamed
    assert result.history.rows == pytest.approx(0.85 * task.dataset.train.n_rows, rel=0.02)
    assert rmse(model, bumpy(500, 1)) < 0.8


@dataclass(frozen=True)
class Memory(tables.Transform):
    """Looks each row's label up, which only helps on the rows that it was fitted on."""

    name = "memory"

    def fit(self, rows):
        return {"a": rows.cells["a"].to_numpy(), "y": rows.y}

    def apply(self, state, cells):
        return {"known": cells["a"].replace_strict(state["a"], state["y"], default=0.0)}


@pytest.mark.parametrize("spec", [None, QUICK[0]])
def test_a_transform_is_fitted_inside_the_fold(spec):
    a, y = np.random.default_rng(0).normal(size=(2, 400))
    task, result, _ = learned(
        pl.DataFrame({"a": a, "y": y}), spec, transform=registry.create("transform", Memory)
    )
    assert result.metrics["train_loss"] < 0.1 * task.baseline_loss
    assert result.metrics["validation_loss"] > 0.95 * task.baseline_loss


def test_a_user_s_plugin_keeps_a_name_that_a_newer_built_in_has():
    own = registry.register("model", dataclass(frozen=True)(type("Own", (Linear,), {"name": "poisson"})))
    try:
        assert registry.lookup("model", "poisson") is own
    finally:
        registry.reset()
