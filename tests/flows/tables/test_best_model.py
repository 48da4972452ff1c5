"""Trees, the race and the use of a model, through the flows."""

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeRegressor

import worthit_flows
from worthit import tables
from worthit_plugins.models.auto import Auto


def bent(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"a": rng.normal(size=rows), "b": rng.normal(size=rows)}, index=np.arange(rows)[::-1] * 2
    )
    return frame.assign(y=3 * frame.a.abs() + frame.b + rng.normal(0, 0.3, rows))


def test_a_race_is_recorded_registered_and_served(cli, mlflow_client, monkeypatch):
    offered = [tables.Candidate("linear", 0, "splines"), tables.Candidate("boosted:lr=0.3", 1)]
    monkeypatch.setattr(Auto, "candidates", lambda rows, seconds: offered)
    result, new = worthit_flows.train(bent(), "y", model="auto", budget="10m", name="bent"), bent(1000, 1)
    parent = mlflow_client.get_run(result.best)
    runs = mlflow_client.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{result.best}'"
    )
    assert {run.info.run_name for run in runs} == {"splines + linear", "boosted:lr=0.3"}
    assert sum(run.data.metrics["weight"] for run in runs) == pytest.approx(1)
    assert [one["column"] for one in result.to_json()["importance"]] == ["a", "b"]
    assert "data-curves" in result._repr_html_()

    answers = worthit_flows.predict("bent", new, interval=0.9)
    assert answers.index.equals(new.index)
    assert new.y.between(answers.low, answers.high).mean() == pytest.approx(0.9, abs=0.05)
    assert (answers.prediction - new.y).std() == pytest.approx(result.runs[0].estimate.value, rel=0.15)
    served = mlflow.pyfunc.load_model(mlflow_client.get_model_version("bent", "1").source)
    pd.testing.assert_frame_equal(served.predict(new[["a", "b"]], params={"interval": 0.9}), answers)
    new.to_csv("new.csv", index=False)
    assert cli("predict", "bent", "new.csv", "--interval").stdout.startswith("prediction,low,high\n")


def test_the_default_points_to_trees_and_an_estimator_object_can_be_compared(workspace):
    assert "try --model boosted" in worthit_flows.train(bent(), "y").summary()
    models = [DecisionTreeRegressor(max_depth=depth) for depth in (1, 6)]
    names = [run.name for run in worthit_flows.compare(bent(), "y", model=models).runs]
    assert names == ["DecisionTreeRegressor:max_depth=6", "DecisionTreeRegressor:max_depth=1"]


def test_a_stored_threshold_decides_predictions_and_evaluations(workspace):
    old, new = (frame.assign(y=frame.b + frame.y > 6) for frame in (bent(2000), bent(2000, 1)))
    result = worthit_flows.train(old, "y", metric="f1", name="rare")
    answers = worthit_flows.predict("rare", new)
    assert result.threshold < 0.4
    assert answers.prediction.equals(answers.iloc[:, 2] > result.threshold)
    assert worthit_flows.evaluate("rare", new).estimate.value == pytest.approx(
        f1_score(new.y, answers.prediction)
    )
