import statistics
import subprocess
from pathlib import Path

import pytest

import worthit
import worthit_flows
from support.commands import WORTHIT
from support.processes import running, wait_until, working_in
from worthit import InputError, registry

EXPERIMENTS = """
import os, random, sys, time
from pathlib import Path
import click
import worthit

@worthit.experiment
def bowl(trial, x: float = 0.0, steps: int = 20, noise: float = 0.0):
    luck = noise * random.Random(trial.seed).random()
    for step in range(steps):
        loss = (x - 3) ** 2 + 1 / (step + 1) + luck
        trial.log(step, validation_loss=loss, accuracy=1 / (1 + loss), size=x, process=os.getpid())

@worthit.experiment
def unruly(trial, how="well"):
    print("noise on standard output")
    trial.log(0, validation_loss=2)
    (trial.folder / "notes.txt").write_text(how)
    {
        "raises": lambda: 1 / 0,
        "exits": lambda: sys.exit(0),
        "crashes": lambda: os._exit(3),
        "sleeps": lambda: time.sleep(3600),
        "spins": lambda: sum(range(10**15)),
    }.get(how, int)()
    return float("nan") if how == "nan" else trial.log(1, validation_loss=1)

@worthit.experiment
def waits(trial, x: int = 0):
    with open("begun.txt", "a") as file:
        print(x, (trial.folder / "checkpoint").exists(), file=file)
    (trial.folder / "checkpoint").touch()
    trial.log(0, validation_loss=x + 1)
    while x == 2 and not Path("go").exists():
        time.sleep(0.05)
    trial.log(1, validation_loss=x)

@worthit.hookimpl
def register_commands():
    return [click.Command("greet", callback=lambda: print("hello"), help="Greets."), click.Command("train")]
"""


@pytest.fixture
def sweep(cli):
    Path("mine.py").write_text(EXPERIMENTS)
    return lambda *arguments, code=0: cli("sweep", *arguments, "--plugin", "mine.py", "--json", code=code)


def children(client, run_id):
    experiment = client.get_run(run_id).info.experiment_id
    return client.search_runs([experiment], f"tags.mlflow.parentRunId = '{run_id}'")


def test_a_decorated_function_is_swept_ranked_and_recorded(sweep, mlflow_client):
    result = sweep("bowl:x=1,3,6").json
    assert [run["options"]["x"] for run in result["runs"]] == [3, 1, 6]
    best = result["runs"][0]
    assert best["estimate"] == {"metric": "validation_loss", "value": 0.05, "low": None, "high": None}
    assert (best["tied"], best["verdict"]) == (True, "improving")
    curve = mlflow_client.get_metric_history(best["run_id"], "validation_loss")
    assert sorted((point.step, point.value) for point in curve) == [
        (step, 1 / (step + 1)) for step in range(20)
    ]
    assert mlflow_client.get_run(best["run_id"]).data.params["experiment.x"] == "3.0"
    assert Path(result["report"]).read_text().count('class="curves"') == 4


@pytest.mark.parametrize(
    ("options", "first", "is_assumed"),
    [(["accuracy"], 3, False), (["size"], 1, True), (["size", "--maximize"], 6, False)],
)
def test_any_logged_number_ranks_in_either_direction(sweep, options, first, is_assumed):
    result = sweep("bowl:x=1,3,6:steps=1", "--metric", *options).json
    assert result["runs"][0]["options"]["x"] == first
    assert ("direction-assumed" in [finding["code"] for finding in result["findings"]]) == is_assumed


def test_several_seeds_are_one_row_with_an_interval(sweep, mlflow_client):
    result = sweep("bowl:x=3,5:noise=0.1:steps=1", "--seeds", 3).json
    assert len(result["runs"]) == len(children(mlflow_client, result["run_id"])) == 2
    best = result["runs"][0]
    losses = [run.data.metrics["validation_loss"] for run in children(mlflow_client, best["run_id"])]
    reach = 2.92 * statistics.stdev(losses) / 3**0.5
    assert len(set(losses)) == 3
    assert best["estimate"]["high"] == pytest.approx(statistics.mean(losses) + reach, rel=1e-4)
    assert mlflow_client.get_run(best["run_id"]).data.metrics["validation_loss"] == statistics.fmean(losses)


@pytest.mark.parametrize(
    ("options", "causes"),
    [
        ([], {"raises": "mine.py, line", "exits": "sys.exit(0)"}),
        (
            ["--timeout", "1s"],
            {
                "raises": "ZeroDivisionError",
                "crashes": "exit code 3",
                "sleeps": "timeout",
                "spins": "timeout",
            },
        ),
    ],
)
def test_an_unruly_trial_is_recorded_and_the_others_go_on(sweep, mlflow_client, workspace, options, causes):
    result = sweep(f"unruly:how={','.join(causes)},nan,well", *options).json
    runs = {run["options"]["how"]: run for run in result["runs"]}
    assert [run["status"] for run in runs.values()] == ["completed", "diverged", *["failed"] * len(causes)]
    for how, cause in causes.items():
        stored = mlflow_client.get_run(runs[how]["run_id"])
        assert cause in runs[how]["error"]
        assert (stored.info.status, stored.data.metrics["validation_loss"]) == ("FAILED", 2)
        assert {file.path for file in mlflow_client.list_artifacts(stored.info.run_id)} == {
            "notes.txt",
            "traceback.txt",
        }
    assert working_in(workspace.root) == []


def test_curves_are_live_and_a_killed_sweep_resumes(sweep, mlflow_client):
    def is_live():
        ids = [one.experiment_id for one in mlflow_client.search_experiments()]
        return mlflow_client.search_runs(ids, "attributes.status = 'RUNNING' and metrics.validation_loss = 3")

    with running(WORTHIT, "sweep", "waits:x=0,1,2,3", "--plugin", "mine.py", stderr=subprocess.DEVNULL):
        wait_until(is_live)
    Path("go").touch()
    result = sweep("waits:x=0,1,2,3").json
    assert Path("begun.txt").read_text().splitlines() == [
        "0 False",
        "1 False",
        "2 False",
        "2 True",
        "3 False",
    ]
    assert [run["estimate"]["value"] for run in result["runs"]] == [0, 1, 2, 3]


def test_a_search_runs_on_dask_within_child_processes(sweep):
    pytest.importorskip("prefect_dask")
    options = "--executor", "dask:workers=2", "--search", "optuna:trials=10", "--budget", "10m"
    runs = sweep("bowl:x=-10..10", *options).json["runs"]
    assert len({run["options"]["x"] for run in runs}) == 10
    assert len({run["metrics"]["process"] for run in runs}) == 2


def test_an_experiment_file_sweeps_and_is_never_taken_to_be_unchanged(sweep, cli):
    Path("nightly.toml").write_text(
        'flow = "sweep"\nplugin = "mine.py"\nexperiment = ["bowl:x=1,3:steps=1"]\n'
    )
    first, second = (cli("run", "nightly.toml", "--json").json for _ in range(2))
    assert not second["unchanged"]
    assert first["best"] != second["best"]


def test_from_python_it_needs_no_registering(workspace):
    @worthit.experiment
    def line(trial, slope: float = 1.0):
        return -slope

    assert [run.name for run in worthit_flows.sweep(["line:slope=2", line(slope=3.0), line]).runs] == [
        f"line:slope={slope}.0" for slope in (3, 2, 1)
    ]
    with pytest.raises(InputError, match="at least one experiment"):
        worthit_flows.sweep([])


def test_a_plugin_adds_a_command_but_replaces_none(sweep, cli):
    registry.load_file("mine.py")
    assert cli("greet").stdout == "hello\n"
    assert "greet  Greets." in cli("--help").stdout
    assert "--target" in cli("train", "--help").stdout


def test_tables_and_recommenders_search_ranges_too(cli, examples):
    common = "--search", "grid:points=2", "--json"
    houses = examples / "houses.csv", "--target", "price"
    ridge = "sklearn.linear_model.Ridge:alpha=1..1e6"
    runs = cli("train", *houses, "--model", ridge, "--folds", 2, *common).json["runs"]
    assert [run["name"] for run in runs] == ["Ridge:alpha=1.0", "Ridge:alpha=1000000.0"]
    joint = "--recommender", "joint", "--optimizer", "adam:lr=0.001..0.1", "--epochs", 1
    runs = cli("recommender", "compare", examples / "ratings.csv", *joint, *common).json["runs"]
    assert len({run["estimate"]["value"] for run in runs if "lr" in run["options"]}) == 2
    assert "is a range" in cli("learning-curve", *houses, "--model", ridge, code=2).stderr
