"""Splits, estimates, the refit, holds and `evaluate`, through the flows."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import worthit_flows
from support import simulated, webhooks
from worthit import tracking
from worthit_flows.runtime import Session


@pytest.fixture
def webhook(monkeypatch):
    with webhooks.receiving() as server:
        monkeypatch.setenv("WORTHIT_WEBHOOK_URL", server.url)
        yield server.messages


def rows(make=simulated.independent, **options):
    return make(np.random.default_rng(0), **options)


def codes(result):
    return [finding.code for finding in result.findings]


def test_groups_are_found_and_the_json_has_the_split_and_an_estimate_that_holds(cli):
    frame, later = rows(simulated.grouped)
    frame.write_csv("visits.csv")
    result = cli("train", "visits.csv", "--target", "y", "--name", "visits", "--json").json
    assert {"name": "group", "column": "patient_id", "folds": 5}.items() <= result["split"].items()
    [run] = result["runs"]
    real = metrics.root_mean_squared_error(later["y"], worthit_flows.predict("visits", later)["prediction"])
    assert (run["estimate"]["metric"], run["tied"]) == ("rmse", True)
    assert run["estimate"]["low"] < real < run["estimate"]["high"]
    assert run["metrics"]["validation_loss"] == pytest.approx(run["estimate"]["value"] ** 2 / 2)
    assert worthit_flows.train(frame, "y", split="random").runs[0].estimate.high < real


@pytest.mark.parametrize(
    ("options", "refitted"), [({}, True), ({"validation": 0.3}, True), ({"refit": False}, False)]
)
def test_the_stored_model_has_learned_every_row(workspace, options, refitted):
    frame = rows(later=0)[0]
    result = worthit_flows.train(frame, "y", model="linear:l2=0", **options)
    exact = np.linalg.lstsq(np.c_[np.ones(frame.height), frame.drop("y")], frame["y"])[0]
    assert np.allclose(list(result.coefficients.values()), exact, rtol=1e-6) == refitted


def test_one_metric_ranks_every_trial(workspace):
    frame = rows(later=0)[0].with_columns(y=pl.col("y").exp())
    models = ["sklearn.dummy.DummyRegressor", "sklearn.dummy.DummyRegressor:strategy=median"]
    by_mae = worthit_flows.compare(frame, "y", model=models, metric="mae")
    assert [(run.options.get("strategy"), run.tied) for run in by_mae.runs] == [
        ("median", True),
        (None, False),
    ]
    assert by_mae.runs[0].estimate.value == pytest.approx(
        (frame["y"] - frame["y"].median()).abs().mean(), rel=0.01
    )


def test_what_makes_a_score_untrustworthy_is_said(workspace):
    frame = rows(later=0)[0].with_columns(y=pl.col("y").rank() > 975)
    refunded = pl.when("y", pl.col("x3") > -0.7).then(pl.col("x2"))
    found = {
        finding.code: finding
        for finding in worthit_flows.train(frame.with_columns(refunded=refunded), "y").findings
    }
    assert (found["few-positives"].evidence["rows"], found["target-leak"].evidence["column"]) == (
        25,
        "refunded",
    )


def test_a_run_that_fails_late_leaves_the_champion(workspace, monkeypatch):
    frame = rows(later=0)[0]
    worthit_flows.train(frame[:900], "y", name="line")
    with monkeypatch.context() as patch:
        patch.setattr(Session, "publish", lambda *_: open("/nowhere/report.html", "w"))  # noqa: PTH123, SIM115
        with pytest.raises(OSError, match="nowhere"):
            worthit_flows.train(frame, "y", name="line")
    latest, first = tracking.open_registry("line").versions("line")
    assert (first.champion, latest.champion, latest.note) == (True, False, "its run did not finish")


def test_evaluate_sets_new_rows_beside_the_promise(cli, mlflow_client, webhook):
    frame, later = rows(later=600)
    promised = worthit_flows.train(frame, "y", name="line").runs[0].estimate
    pl.concat([frame, later]).write_csv("grown.csv")
    result = cli("evaluate", "line", "grown.csv", "--json").json
    real = metrics.root_mean_squared_error(later["y"], worthit_flows.predict("line", later)["prediction"])
    assert (result["rows"], result["estimate"]["value"]) == (600, pytest.approx(real))
    assert result["promised"] == vars(promised)
    assert [finding["code"] for finding in result["findings"]] == ["rows-known"]
    assert mlflow_client.get_run(result["run_id"]).data.metrics["estimate/value"] == pytest.approx(real)
    assert not webhook

    later.with_columns(pl.col("y") + 1).write_csv("shifted.csv")
    Path("watch.toml").write_text('name = "watch"\nflow = "evaluate"\nmodel = "line"\ndata = "shifted.csv"\n')
    assert "falls short" in cli("run", "watch.toml").stdout
    worthit_flows.train(frame.with_columns(-pl.col("y")), "y", name="line")
    shortfall, hold = (message["text"] for message in webhook)
    assert "was promised" in shortfall
    assert "labels of 1,000 of 1,000 rows" in hold
    assert "worthit models promote line 2" in hold
