from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest

from support.streams import append, as_csv, clicks, taught
from worthit import tracking

EVENTS = clicks(3000)


def test_learn_twice_then_predict(cli, mlflow_client):
    online = ["online", "events.csv", "--target", "Click", "--name", "shop", "--cross", "user*item"]
    Path("events.csv").write_text(as_csv(EVENTS[:1000]))
    first = cli(*online, "--json").json
    append(Path("events.csv"), as_csv(EVENTS[1000:], header=False))
    second = cli(*online, "--json").json
    assert (first["events"], second["events"], second["total_events"]) == (1000, 2000, 3000)
    assert "Nothing is new" in cli(*online).stdout

    expected = taught(EVENTS, cross=["user*item"])
    assert second["total_metrics"] == pytest.approx(expected.metrics)
    mean_of_calls = (first["metrics"]["log_loss"] + 2 * second["metrics"]["log_loss"]) / 3
    assert mean_of_calls == pytest.approx(expected.metrics["log_loss"])
    estimate = second["estimate"]
    assert estimate["low"] < estimate["value"] == pytest.approx(second["metrics"]["log_loss"])
    curve = mlflow_client.get_metric_history(second["run_id"], "progressive/majority_accuracy")
    assert sorted(point.step for point in curve) == list(range(1100, 3001, 100))
    recorded = mlflow_client.get_run(second["run_id"]).data
    assert recorded.tags["worthit.metric"] == "log-loss"
    assert recorded.tags["worthit.verdict"] in ("improving", "converged")
    assert recorded.params["optimizer.prior"] == "1.0"
    assert "Progressive scores" in Path(second["report"]).read_text()

    versions = tracking.ModelRegistry(tracking.open_store()).versions("shop")
    assert [(version.version, version.champion) for version in versions] == [(2, True), (1, False)]
    new = pd.DataFrame(clicks(5, seed=1)).drop(columns="click").assign(user="never seen")
    chances = [expected.predict_proba_one(row)[1] for row in new.to_dict("records")]
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    cli("predict", "shop", "new.csv", "--output", "answers.csv")
    assert pd.read_csv("answers.csv")["probability_1"].tolist() == pytest.approx(chances, abs=1e-5)
    served = mlflow.pyfunc.load_model(mlflow_client.get_model_version_download_uri("shop", "2"))
    assert served.predict(new)["probability_1"].tolist() == pytest.approx(chances)


def test_a_solver_is_refused(cli):
    Path("events.csv").write_text(as_csv(EVENTS[:10]))
    refused = cli("online", "events.csv", "--target", "click", "--name", "m", "--optimizer", "lbfgs", code=2)
    assert "Choose an update rule" in refused.stderr
