"""The race, its blend, and the honesty of its estimate."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

from support.tables import learned, stored
from worthit import Classifier, InputError, Regressor, registry, tables
from worthit.experiments import HeldOut, TrialContext
from worthit.tables.blending import cross_fitted
from worthit_plugins.models.auto import Auto


@dataclass(frozen=True)
class Wave(tables.TableLearner):
    """A plugin's candidates: one knows the truth, one is far off, and one fails."""

    name = "wave"
    stops_early = False

    height: float = 1.0

    @classmethod
    def candidates(cls, rows, seconds):
        return [
            tables.Candidate(cls(height=height), order) for order, height in enumerate((1, 0, 50, -9), 20)
        ]

    def learn(self, train, watched, seed, threads):
        if not self.height:
            raise RuntimeError("a bug")
        yield tables.Round(lambda: list(map(self.predictor({}, None), watched)), dict)

    def predictor(self, state, features):
        return lambda cells: self.height * np.sin(9 * cells["a"].to_numpy())


@pytest.fixture
def few_candidates(monkeypatch):
    offered = [
        tables.Candidate("linear", 0),
        tables.Candidate("logistic", 0),
        tables.Candidate("boosted:lr=0.3", 1),
    ]
    monkeypatch.setattr(Auto, "candidates", lambda rows, seconds: offered)
    yield
    registry.reset()


def waves(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    return pl.DataFrame({"a": a, "y": np.sin(9 * a) + rng.normal(0, 0.3, rows)})


def test_a_plugin_s_candidates_race_and_the_blend_is_stored(few_candidates, tmp_path, monkeypatch):
    monkeypatch.setattr("worthit.tables.racing.usable_cores", lambda: 1)
    registry.register("model", Wave)
    _, result, model = learned(waves(), "auto:budget=10m")
    outcomes = {trial.name: outcome for trial, outcome in result.children}
    assert outcomes["wave"].metrics["weight"] > 0.7
    assert (outcomes["wave:height=-9"].findings[0].code, outcomes["wave:height=-9"].metrics["folds"]) == (
        "dropped",
        1,
    )
    assert [finding.code for finding in result.findings] == ["converged", "candidate-failed"]
    new, loaded = waves(3000, 1), stored(model, tmp_path)
    error = (loaded.predict(new)["prediction"] - new["y"]).std()
    assert error == pytest.approx(0.3, rel=0.05)
    assert result.metrics["rmse"] == pytest.approx(error, rel=0.1)
    assert pickle.loads(pickle.dumps(result.model)).predict(new).equals(result.model.predict(new))


def test_a_spent_budget_still_gives_a_model():
    _, result, model = learned(waves(), "auto", context=TrialContext(deadline=0))
    assert result.verdict == "improving"
    assert model.predict(waves(5))["prediction"].is_finite().all()


def test_a_blend_of_noise_is_not_flattered_by_its_own_weights():
    own, crossed = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows = HeldOut(rng.normal(size=100), np.zeros(100), folds=np.arange(100) % 5)
        guesses = list(rng.normal(0, 0.5, (60, 100)))
        weights, honest = cross_fitted(None, rows, guesses)
        own.append(np.mean((weights @ guesses - rows.truth) ** 2) / np.mean(rows.truth**2))
        crossed.append(np.mean((honest - rows.truth) ** 2) / np.mean(rows.truth**2))
    assert np.mean(own) < 0.9
    assert np.mean(crossed) > 1


def test_a_race_needs_held_out_rows():
    with pytest.raises(InputError, match="none are held out"):
        learned(waves(), "auto", validation=0)


@pytest.mark.parametrize("options", [{"model": "boosted", "lr": 0.3}, {"model": "auto", "budget": 600}])
def test_the_estimators_take_trees_and_the_race(options, few_candidates):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"target": rng.normal(size=900), "kind": rng.choice(["p", "q", None], 900)})
    y = np.where((X["target"] > 0) == (X["kind"] == "p"), "yes", "no")
    classifier = clone(Classifier(**options)).fit(X[:600], y[:600])
    assert classifier.score(X[600:], y[600:]) > 0.95
    numbers = np.column_stack([np.arange(900), rng.normal(size=900)])
    target = np.abs(numbers[:, 0] - 450) + 100 * (numbers[:, 1] > 0)
    numbers[::50, 1] = np.nan
    regressor = pickle.loads(pickle.dumps(Regressor(**options).fit(numbers[::2], target[::2])))
    assert regressor.score(numbers[1::2], target[1::2]) > 0.97
    assert not hasattr(regressor, "partial_fit")
