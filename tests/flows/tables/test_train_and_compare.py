from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import worthit_flows
from support.prefect_api import task_runs
from worthit import InputError, tracking

BROKEN_RULE = """
from dataclasses import dataclass
from typing import ClassVar
import worthit
from worthit.training import Solver

@dataclass(frozen=True, kw_only=True)
class Broken(Solver):
    name: ClassVar[str] = "broken"

    def step(self, objective, parameters, memory):
        print("noise on standard output")
        raise RuntimeError("a bug")

@worthit.hookimpl
def register_optimizers():
    return [Broken]
"""


def line(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(50, 10, rows), "b": rng.normal(0, 0.01, rows)})
    return frame.assign(y=1000 + 3 * frame.a - 2000 * frame.b + rng.normal(0, 5, rows))


def codes(result):
    return [finding.code for finding in result.findings]


def test_a_comparison_survives_a_failed_and_a_diverged_trial(cli, mlflow_client, prefect_url, examples):
    Path("rule.py").write_text(BROKEN_RULE)
    specs = ["broken", "sgd:lr=1000", "minibatch:batch_size=10,100"]
    sweep = [word for spec in specs for word in ("--optimizer", spec)]
    options = [
        "--target",
        "price",
        "--epochs",
        20,
        "--seed",
        3,
        "--folds",
        1,
        "--plugin",
        "rule.py",
        "--json",
    ]
    result = cli("compare", examples / "houses.csv", *sweep, *options).json

    assert [run["status"] for run in result["runs"]] == ["completed", "completed", "diverged", "failed"]
    best, second, diverged, failed = result["runs"]
    assert {best["name"], second["name"]} == {"minibatch:batch_size=10", "minibatch:batch_size=100"}
    assert (result["best"], diverged["verdict"]) == (best["run_id"], "diverged")
    assert (best["tied"], second["tied"], diverged["tied"]) == (True, True, False)
    assert best["metrics"]["seconds"] <= second["metrics"]["seconds"]
    assert second["metrics"]["validation_loss"] < result["baseline_loss"]
    assert (best["options"]["optimizer"], best["options"]["l2"]) == ("minibatch", 1)
    assert "RuntimeError: a bug" in failed["error"]
    assert "rule.py, line" in failed["error"]
    assert {"ids-left-out", "diverged", "trial-failed"} <= {finding["code"] for finding in result["findings"]}
    states = task_runs(prefect_url, result["flow_run_id"], 7)
    assert (len(states), states["broken"], states[best["name"]]) == (7, "FAILED", "COMPLETED")

    logged = mlflow_client.get_run(best["run_id"]).data
    assert logged.tags["mlflow.parentRunId"] == result["run_id"]
    assert logged.tags["prefect.flow_run_id"] == result["flow_run_id"]
    assert logged.tags["worthit.verdict"] == best["verdict"]
    assert (logged.params["seed"], logged.params["optimizer"], logged.params["model.l2"]) == (
        "3",
        "minibatch",
        "1.0",
    )
    assert all(logged.tags[key] for key in ("worthit.data", "plugin.optimizer.minibatch.version"))
    for run in (best, second):
        curve = mlflow_client.get_metric_history(run["run_id"], "validation/loss")
        assert (curve[0].step, curve[-1].step) == (0, 20 * result["rows"]["train"])
        assert curve[-1].value == pytest.approx(run["metrics"]["validation_loss"])
    assert mlflow_client.get_metric_history(best["run_id"], "train/running_cost")[0].step == 1000
    broken = mlflow_client.get_run(failed["run_id"])
    assert (broken.info.status, broken.data.tags["plugin.optimizer.broken.package"]) == ("FAILED", "rule.py")
    plots = {Path(file.path).stem for file in mlflow_client.list_artifacts(result["run_id"], "plots")}
    assert plots == {
        "validation-loss",
        "convergence-by-examples",
        "convergence-by-seconds",
        "running-cost",
        "residuals",
        "residuals-histogram",
    }
    assert best["name"] in Path(result["report"]).read_text(encoding="utf-8")


def test_with_no_success_the_command_fails_and_registers_nothing(cli, mlflow_client, examples):
    outcome = cli(
        "train",
        examples / "houses.csv",
        "--target",
        "price",
        "--optimizer",
        "sgd:lr=1000",
        "--name",
        "x",
        code=1,
    )
    assert "diverged" in outcome.stderr
    assert "lr=" in outcome.stderr.partition("diverged")[2]
    assert not mlflow_client.search_registered_models()


def test_coefficients_are_those_of_least_squares_and_two_weights_get_contours(workspace, mlflow_client):
    frame = line()
    result = worthit_flows.train(frame, "y", model="linear:l2=0", validation=0)
    exact = np.linalg.lstsq(np.c_[np.ones(len(frame)), frame.a, frame.b], frame.y)[0]
    assert list(result.coefficients) == ["(intercept)", "a", "b"]
    assert list(result.coefficients.values()) == pytest.approx(exact, rel=1e-6)
    assert "plots/descent-paths.png" in [
        file.path for file in mlflow_client.list_artifacts(result.run_id, "plots")
    ]


def test_a_weighted_classifier_agrees_with_scikit_learn(workspace):
    frame, other = (rows.assign(y=np.where(rows.y > 1180, "high", "low")) for rows in (line(), line(seed=1)))
    weights = np.random.default_rng(2).integers(1, 5, len(frame))
    frame["y"] = frame.y.mask(np.arange(len(frame)) % 10 == 0, "low")
    options = {
        "model": "logistic:l2=0",
        "weight": "w",
        "class_weight": "balanced",
        "validation": other.assign(w=1),
    }
    result = worthit_flows.train(frame.assign(w=weights), "y", name="kind", **options)
    balanced = weights / frame.y.map(pd.Series(weights).groupby(frame.y).sum()) * 200
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(
        frame[["a", "b"]], frame.y, balanced
    )
    answers = worthit_flows.predict("kind", other)
    assert list(answers) == ["prediction", "probability_high", "probability_low"]
    np.testing.assert_allclose(answers.iloc[:, 1:], peer.predict_proba(other[["a", "b"]]), atol=1e-4)
    scores = result.runs[0].metrics
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(other.y, answers["probability_low"]))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(other.y, answers["prediction"]))


def test_an_estimator_by_import_path_is_compared_stored_and_predicts(workspace):
    frame, other = (
        rows.assign(y=100 + 50 * (rows.a > 50) * (rows.b > 0) + rows.a / 9) for rows in (line(), line(seed=1))
    )
    models = ["linear", "sklearn.tree.DecisionTreeRegressor:max_depth=4"]
    result = worthit_flows.compare(frame, "y", model=models, validation=other, name="steps")
    assert [run.name for run in result.runs] == ["DecisionTreeRegressor:max_depth=4", "linear"]
    predictions, scores = worthit_flows.predict("steps", other)["prediction"], result.runs[0].metrics
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(other.y, predictions))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(other.y, predictions))
    assert scores["r2"] == pytest.approx(metrics.r2_score(other.y, predictions))
    assert scores["validation_loss"] == pytest.approx(scores["rmse"] ** 2 / 2)


def test_the_champion_changes_only_for_a_model_that_earns_it(cli):
    def retrain(frame, **options):
        result = worthit_flows.train(frame, "y", name="line", **options)
        return result.registration, codes(result)

    grown = pd.concat([line(), line(2000, 1)])
    retrain(line())
    entry, _ = retrain(grown)
    assert (entry.promoted, entry.version) == (True, 2)
    assert entry.numbers["rows"] == 2000

    entry, found = retrain(grown.assign(y=np.random.default_rng(0).permutation(grown.y)))
    assert (entry.champion, "promotion-refused" in found) == (2, True)
    assert "rows that the champion knows have changed" in entry.reason
    entry, _ = retrain(grown, drop=["b"], seed=1)
    assert "worse than the champion" in entry.reason
    assert entry.numbers["rows"] == 2400
    entry, found = retrain(line(200, 2).rename(columns={"b": "c"}).assign(a=lambda rows: rows.a + 30))
    assert "200 rows, down from 2,400" in entry.reason
    assert {"columns-changed", "rows-collapsed", "data-shift"} <= set(found)

    assert [(model["champion"], model["latest"]) for model in cli("models", "--json").json["models"]] == [
        (2, 5)
    ]
    assert "rows that the champion knows have changed" in cli("models", "show", "line").stdout
    cli("models", "promote", "line", 4)
    assert tracking.load("line").input_columns == ["a"]
    assert cli("models", "rollback", "line", "--json").json == {"name": "line", "champion": 2}


def test_odd_names_stay_text_everywhere(cli):
    odd = "[bold]<i>$\\frac{$ \x1b[2J"
    frame = line()
    pd.DataFrame({odd: frame.a, "=y [/red]": np.where(frame.y > 1150, "=1+1", "<b>$no$")}).to_csv(
        "odd.csv", index=False
    )
    printed = cli("train", "odd.csv", "--target", "=y [/red]", "--name", "it's [red]").stdout
    assert "it's [red] version 1" in printed
    assert "it's [red]" in cli("runs").stdout
    html = Path(printed.rpartition("Report: ")[2].strip()).read_text(encoding="utf-8")
    assert "[bold]&lt;i&gt;" in html
    assert "<i>" not in html
    assert "<b>" not in html
    cli("predict", "it's [red]", "odd.csv", "--output", "out.csv")
    assert set(pd.read_csv("out.csv").prediction) == {"'=1+1", "<b>$no$"}
    assert r"\x1b[2J" in cli("train", "odd.csv", "--target", "nothing", code=2).stderr


@pytest.mark.parametrize(
    ("content", "arguments", "said"),
    [
        (None, [], "data.csv"),
        ("", [], "empty"),
        ("a,why\n1,2\n2,3\n", [], "Did you mean 'why'"),
        ("a,y\n" + "".join(f"{row % 7},5\n" for row in range(50)), [], "'y'"),
        ("a,y\n1,2\n", ["--optimizer", "sdg"], "Did you mean 'sgd'"),
        ("a,y\n1,2\n", ["--optimizer", "sgd:lr=1,2"], "use compare"),
        (
            "a,y\n" + "".join(f"{row % 7},{row}.5\n" for row in range(50)),
            ["--class-weight", "balanced"],
            "need classes",
        ),
    ],
)
def test_bad_input_gives_one_message_and_leaves_nothing_running(cli, mlflow_client, content, arguments, said):
    if content is not None:
        Path("data.csv").write_text(content)
    outcome = cli("train", "data.csv", "--target", "y", *arguments, code=2)
    assert (outcome.stdout, outcome.stderr.count("\n")) == ("", 1)
    assert said in outcome.stderr
    (run,) = cli("runs", "--json").json["runs"]
    assert (run["status"], f"Error: {run['outcome']}\n") == ("FAILED", outcome.stderr)


def test_an_unwritable_workspace_is_bad_input(cli, monkeypatch, examples):
    monkeypatch.setenv("WORTHIT_HOME", str(examples / "houses.csv" / "home"))
    assert "Cannot write" in cli("train", examples / "houses.csv", "--target", "price", code=2).stderr


def test_predict_names_what_is_wrong_and_loses_nothing(cli):
    line().to_csv("line.csv", index=False)
    cli("train", "line.csv", "--target", "y", "--name", "line", "--optimizer", "sgd", "--patience", 2)
    Path("out.csv").write_text("earlier")
    Path("short.csv").write_text("a,y\n1,2\n")
    assert "'b'" in cli("predict", "line", "short.csv", "--output", "out.csv", code=2).stderr
    assert "input file" in cli("predict", "line", "line.csv", "--output", "./line.csv", code=2).stderr
    assert "input file" in cli("predict", "line", "li*.csv", "--output", "line.csv", code=2).stderr
    assert "nowhere" in cli("predict", "line", "line.csv", "--output", "out.csv/nowhere.csv", code=2).stderr
    assert Path("out.csv").read_text() == "earlier"
    Path("new.csv").write_text("extra;B;A\nx;0,01;50\nx;0;n/a\nx;0;60\n")
    rows = cli("predict", "line", "new.csv", "--json").json["predictions"]
    assert [row["prediction"] for row in rows] == pytest.approx([1130, 1150, 1180], abs=10)


def test_pruning_shows_first_and_keeps_every_registered_model(cli, workspace, mlflow_client, prefect_url):
    import httpx

    kept = worthit_flows.train(line(), "y", name="line")
    doomed = worthit_flows.train(line(), "y")
    assert "Nothing to prune" in cli("runs", "prune").stdout
    everything = ("runs", "prune", "--older-than", 0, "--keep", 0)
    shown = cli(*everything).stdout
    assert (doomed.run_id[:8] in shown, kept.run_id[:8] in shown) == (True, False)
    assert "Nothing was deleted" in shown
    assert doomed.report.exists()

    cli(*everything, "--yes")
    assert [run["run_id"] for run in cli("runs", "--json").json["runs"]] == [kept.run_id]
    everywhere = [experiment.experiment_id for experiment in mlflow_client.search_experiments()]
    assert {run.info.run_id for run in mlflow_client.search_runs(everywhere, run_view_type=3)} == {
        kept.run_id,
        kept.best,
    }
    assert not [path for path in workspace.root.rglob("*") if path.stem in (doomed.run_id, doomed.best)]
    assert httpx.get(f"{prefect_url}/flow_runs/{doomed.flow_run_id}").status_code == 404
    assert len(worthit_flows.predict("line", line())) == 400


def test_a_sweep_past_the_limit_is_refused(workspace):
    values = ",".join(map(str, range(1, 41)))
    with pytest.raises(InputError, match="1,600 trials; the limit is 1,000"):
        worthit_flows.compare(line(), "y", model=f"linear:l2={values}", optimizer=f"sgd:lr={values}")


def test_the_demo_runs_the_commands_that_it_shows(cli, monkeypatch):
    from worthit_flows import demo

    monkeypatch.setattr(demo, "STEPS", demo.STEPS[1:3])
    printed = cli("demo").stdout
    assert f"$ worthit compare {Path('workspace/demo/biopsies.csv')} --target diagnosis" in printed
    assert "\nmalignant," in printed
    assert "\nbenign," in printed
