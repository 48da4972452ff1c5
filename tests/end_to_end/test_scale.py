"""Interrupted commands resume, and flows spread over Dask."""

import signal
import subprocess
import time
from importlib.util import find_spec

import numpy as np
import pytest

from support.commands import WORTHIT
from support.prefect_api import task_runs

# A rule that takes its time until told not to, so that a run can be caught between two checkpoints.
DAWDLING = """
import os, time
from dataclasses import dataclass
from worthit import hookimpl
from worthit.training import Rule

@dataclass(frozen=True, kw_only=True)
class Dawdling(Rule):
    name = "dawdling"
    slots = 1

    def update(self, weight, gradient, state, rate, step):
        time.sleep(0.01 * os.path.exists("dawdle"))
        mean = 0.9 * state[0] + 0.1 * gradient
        return weight - rate * mean, (mean,)

@hookimpl
def register_optimizers():
    return [Dawdling]
"""


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT], ids=lambda each: each.name)
def test_the_same_command_resumes_and_ends_as_an_unbroken_run(
    cli, workspace, examples, tmp_path, interruption
):
    (tmp_path / "dawdling.py").write_text(DAWDLING)
    command = ["train", examples / "houses.csv", "--target=price", "--model=mlp:hidden=4", "--epochs=40"]
    command += ["--plugin=dawdling.py", "--optimizer=dawdling", "--folds=2", "--json"]
    (tmp_path / "dawdle").touch()
    with subprocess.Popen([WORTHIT, *command], stderr=subprocess.PIPE) as process:
        while not list(workspace.root.glob("**/[!.]*.npz")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
        process.send_signal(interruption)
    (tmp_path / "dawdle").unlink()

    resumed, unbroken = cli(*command), cli(*command)
    assert "resumed" in resumed.stdout
    assert "resumed" not in unbroken.stdout
    for key in ("train_loss", "validation_loss", "examples"):
        assert resumed.json["runs"][0]["metrics"][key] == unbroken.json["runs"][0]["metrics"][key]


@pytest.mark.skipif(not find_spec("prefect_dask"), reason="needs the [dask] extra")
def test_flows_give_the_same_results_on_a_cluster(cli, examples, mlflow_client, prefect_url):
    from worthit import registry

    cli("plugins", "new", "optimizer", "mine")
    table = [examples / "houses.csv", "--target=price", "--plugin=mine/mine_for_worthit.py", "--json"]
    commands = {
        "train": ["train", *table, "--optimizer=lbfgs", "--epochs=8"],
        "compare": [
            "compare",
            *table,
            "--optimizer=mine:batch_size=all:beta=0.5,0.9",
            "--optimizer=lbfgs",
            "--epochs=8",
        ],
        "curve": ["learning-curve", *table, "--repeats=1"],
    }
    alone = {name: cli(*command).json for name, command in commands.items()}
    with registry.create("executor", "dask:workers=2").cluster() as cluster:
        executor = f"--executor=dask:address={cluster.client.scheduler.address}"
        spread = {name: cli(*command, executor).json for name, command in commands.items()}
        has_run_trials = cluster.client.run(lambda: "prefect.task_engine" in __import__("sys").modules)
    assert list(has_run_trials.values()) == [True, True]

    def losses(results):
        runs = sorted(results["train"]["runs"] + results["compare"]["runs"], key=lambda run: run["name"])
        points = results["curve"]["points"]
        return [each["validation_loss"] for each in [*(run["metrics"] for run in runs), *points]]

    np.testing.assert_allclose(losses(spread), losses(alone), rtol=1e-7)
    metrics = mlflow_client.get_run(spread["train"]["best"]).data.metrics
    assert min(metrics["executor/map_seconds"], metrics["executor/transfer_seconds"]) > 0
    assert "executor/reduce_seconds" in metrics

    # Each flow has three steps and three trials.
    here, there = (task_runs(prefect_url, each["compare"]["flow_run_id"], 6) for each in (alone, spread))
    assert there == here
    assert list(there.values()) == ["COMPLETED"] * 6
    assert "lbfgs" in there
