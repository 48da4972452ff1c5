"""A row of weight w is that row w times, a class's weight multiplies its rows', and both hold at every step."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from worthit import Classifier, registry, tables
from worthit.data import load_dataset
from worthit.errors import InputError
from worthit.experiments import TrialContext
from worthit.training import LinearModel

PIPELINE = make_pipeline(StandardScaler(), LogisticRegression(class_weight={1: 3}))


def rare(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    return pl.DataFrame({"a": a, "b": b, "y": (1.5 * a + rng.logistic(size=rows) > 2.5) + 1})


def trained(frame, model, class_weight=None, optimizer="auto", **options):
    models = tables.models_of(model)
    dataset = load_dataset(frame, "y", class_weight=tables.class_weight_of(models, class_weight), **options)
    [trial] = tables.plan_trials(models, tables.optimizers_of(optimizer), dataset, class_weight)
    result = tables.TableTask(dataset).fit(trial, TrialContext())
    return result, result.model


@pytest.mark.parametrize("seed", range(3))
def test_weights_give_the_features_and_target_of_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(0, 4, 300)
    frame = pl.DataFrame(
        {
            "a": np.where(weights == 0, -9999, rng.normal(size=300)),
            "gappy": np.where(rng.random(300) < 0.2, np.nan, rng.exponential(size=300)),
            "town": [f"town {chr(97 + n // 12)}{chr(97 + n % 12)}" for n in rng.integers(0, 140, 300)],
            "y": np.where(weights == 0, 1e6, rng.normal(size=300)),
        }
    )
    options = {"validation": 0, "read": {"category": "town"}}
    weighted = load_dataset(frame.with_columns(w=weights), "y", weight="w", **options)
    repeated = load_dataset(frame[np.repeat(np.arange(300), weights)], "y", **options)
    assert weighted.features.names == repeated.features.names
    for part in ("fill", "mean", "scale"):
        assert getattr(weighted.features.numeric, part) == pytest.approx(
            getattr(repeated.features.numeric, part)
        )
    assert (weighted.target.mean, weighted.target.scale) == pytest.approx(
        (repeated.target.mean, repeated.target.scale)
    )
    assert "zero-weight" in [finding.code for finding in weighted.findings]


def test_weights_that_sum_to_one_lose_no_category():
    towns = [f"town {chr(97 + n // 12)}{chr(97 + n % 12)}" for n in range(100)] * 3
    frame = pl.DataFrame({"town": towns, "y": np.arange(300) / 7, "w": 1 / 300})
    assert load_dataset(frame, "y", weight="w", validation=0).features.width == 100


def test_a_label_that_only_rows_of_weight_zero_have_is_no_class():
    frame = pl.concat([rare(200).with_columns(w=1), rare(20, 1).with_columns(y=pl.lit(9, pl.Int64), w=0)])
    assert load_dataset(frame, "y", weight="w").classes == ("1", "2")


def test_class_weights_are_row_weights_in_every_entry_point():
    frame, held = rare(), rare(seed=1)
    factors = {label: frame.height / 2 / count for label, count in frame["y"].value_counts().rows()}
    column, held_column = (side.with_columns(w=side["y"].replace_strict(factors)) for side in (frame, held))
    X = held["a", "b"].to_numpy()
    expected = (
        Classifier(class_weight="balanced").fit(frame["a", "b"].to_numpy(), frame["y"]).predict_proba(X)
    )
    for result, model in [
        trained(frame, None, "balanced", validation=held),
        trained(frame, "logistic:class_weight=balanced", validation=held),
        trained(column, None, weight="w", validation=held_column),
        trained(frame, "sklearn.linear_model.LogisticRegression:tol=1e-9", "balanced", validation=held),
    ]:
        np.testing.assert_allclose(model.predict(held)[:, 1:], expected, atol=1e-5)
        loss = log_loss(held["y"], expected, sample_weight=held_column["w"])
        assert result.metrics["validation_loss"] == pytest.approx(loss, rel=1e-4)
        assert result.verdict == "converged"


def test_streamed_rows_are_balanced_as_rows_in_memory_are(tmp_path):
    rare(60_000).write_parquet(tmp_path / "rows.parquet", row_group_size=5000)
    whole, streamed = (
        load_dataset(tmp_path / "rows.parquet", "y", class_weight="balanced", read={"memory_mb": memory})
        for memory in (100, 1)
    )
    assert streamed.streamed
    assert streamed.train.class_weights == pytest.approx(whole.train.class_weights)
    assert streamed.features.numeric.mean == pytest.approx(whole.features.numeric.mean)


@pytest.mark.parametrize(
    "model",
    [
        "sklearn.linear_model.LogisticRegression:class_weight={1:3}",
        "sklearn.linear_model.LogisticRegression:class_weight={1:3,2:1}",
        f"{__name__}.PIPELINE",
    ],
)
def test_an_estimators_class_weights_name_labels(model):
    frame = rare()
    X = frame["a", "b"].to_numpy()
    expected = LogisticRegression(class_weight={1: 3}).fit(X, frame["y"]).predict_proba(X)
    np.testing.assert_allclose(
        trained(frame, model, validation=0)[1].predict(frame)[:, 1:], expected, atol=0.01
    )


def test_a_weight_for_a_label_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="labels among"):
        trained(rare(), "sklearn.linear_model.LogisticRegression:class_weight={0:3}")


def test_a_class_that_only_held_out_rows_have_is_named_and_not_scored():
    frame = rare(300).with_columns(pl.col("y").replace_strict({1: "low", 2: "high"}))
    for row in range(60):
        odd = frame.with_columns(frame["y"].clone().scatter(row, "unicorn"))
        dataset = load_dataset(odd, "y")
        if dataset.classes.index("unicorn") not in dataset.train.batch.y:
            break
    [finding] = [finding for finding in dataset.findings if finding.code == "class-not-trained"]
    assert "unicorn" in finding.message
    assert "unicorn" not in dataset.validation_rows["y"]


def test_the_only_row_of_one_of_two_classes_is_trained_on():
    named = []
    for row in range(15):
        frame = rare(100).with_columns(y=pl.Series(["usual"] * 100).scatter(row, "unicorn"))
        dataset = load_dataset(frame, "y")
        assert set(dataset.train.batch.y) == {0, 1}
        named += [finding for finding in dataset.findings if "unicorn" in finding.message]
    assert named


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_is_constant_but_for_rounding_is_left_out(dtype):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([1, 1, 1], 500)
    total = shares.astype(dtype).sum(axis=1)
    columns = {"total": total, "widened": total.astype(float), "rest": 1 - shares.sum(axis=1)}
    real = {
        "late": 1.7e9 + rng.normal(size=500),
        "tiny": 1e-19 * rng.normal(size=500),
        "flag": 1e9 + (shares[:, 0] > 0.3),
    }
    frame = pl.DataFrame({**columns, **real, "y": rng.normal(size=500)})
    assert load_dataset(frame, "y").features.names == list(real)


def poisson_cost(score, target):
    return np.exp(score) - target * score, np.exp(score) - target


@dataclass(frozen=True)
class Poisson(LinearModel):
    name = "poisson-for-test"
    tasks = ("regression",)
    raw_target = True

    def cost(self):
        return poisson_cost

    def link(self, scores):
        return np.exp(scores[:, 0])

    def curvatures(self, scores):
        return np.exp(scores)


def test_a_model_can_ask_for_the_raw_target(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 2))
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": rng.poisson(np.exp(1 + X @ [0.5, -0.3]))})
    result, model = trained(frame, Poisson(l2=0), validation=0, task="regression")
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(X, frame["y"])
    assert result.verdict == "converged"
    assert model.coefficients()["a"] == pytest.approx(peer.coef_[0], rel=1e-4)
    model.save(tmp_path)
    monkeypatch.setattr(registry, "create", lambda kind, spec: Poisson(l2=0))
    np.testing.assert_allclose(
        tables.TableModel.load(tmp_path).predict(frame)["prediction"], peer.predict(X), rtol=1e-4
    )
