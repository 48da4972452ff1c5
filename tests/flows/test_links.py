"""The names, descriptions and saved views of runs, and the front page, without a browser."""

import json
import os
import re
from datetime import timedelta

import pytest

from support.experiments import write_experiment
from worthit import tracking, workspace
from worthit.reporting import COLOURS
from worthit_flows.ui.front_page import front_page

PEAK = """
import worthit

@worthit.experiment
def peak(trial, x: float = 0.0):
    for step in range(3):
        trial.log(step, height=step - (x - 9) ** 2)
"""


def views(client, run_id):
    tags = client.get_experiment(client.get_run(run_id).info.experiment_id).tags
    return {key.rpartition(".")[2]: json.loads(text) for key, text in tags.items() if "sharedView" in key}


def runs_in(client, run_id, link):
    view = views(client, run_id)[re.search(r"viewStateShareKey=([\w-]+)", link)[1]]
    return client.search_runs([client.get_run(run_id).info.experiment_id], view["searchFilter"])


def test_the_best_of_many_trials_are_overlaid_in_different_colours_until_pruned(cli, mlflow_client, tmp_path):
    (tmp_path / "peak.py").write_text(PEAK)
    values = "0,1,2,3,4,5,6,7,8,9,20,21,22,23,10,11,12"
    options = ["--plugin", "peak.py", "--metric", "height", "--maximize", "--json"]
    run_id = cli("sweep", f"peak:x={values}", *options).json["run_id"]
    store = tracking.open_store()
    links = tracking.latest_links(store, "http://server")
    drawn = runs_in(mlflow_client, run_id, links.link)
    assert {run.info.run_name for run in drawn} == {f"peak:x={x}.0" for x in range(6, 13)}
    assert {run.data.tags["mlflow.runColor"] for run in drawn} == set(COLOURS)
    assert len(runs_in(mlflow_client, run_id, links.table)) == 17
    assert links.link.partition("/#")[2] in mlflow_client.get_run(run_id).data.tags["mlflow.note.content"]
    tracking.prune(store, tracking.plan_pruning(store, timedelta(0), 0, None))
    assert not [key for one in mlflow_client.search_experiments() for key in one.tags if "sharedView" in key]


def test_learning_curves_are_named_by_what_differs_and_overlaid(cli, mlflow_client, examples):
    command = ["learning-curve", examples / "houses.csv", "--target", "price", "--repeats", 1, "--json"]
    ids = [cli(*command, *more).json["run_id"] for more in ([], ["--seed", 4, "--drop", "garden"])]
    link = tracking.latest_links(tracking.open_store(), "").link
    names = {run.info.run_id: run.info.run_name for run in runs_in(mlflow_client, ids[1], link)}
    assert set(names) == set(ids)
    assert names[ids[0]].startswith("repeats=1, houses.csv → price (")
    assert names[ids[1]].index("seed=4") < names[ids[1]].index("repeats=1")


@pytest.mark.skipif(os.name == "nt", reason="a file cannot have this name")
def test_the_front_page_keeps_the_answer_past_an_unchanged_run_and_a_failure(cli, examples):
    file = write_experiment("nightly", "a <b>")
    answer = cli("run", file, "--json").json["summary"]
    assert cli("run", file, "--json").json["unchanged"]
    cli("train", examples / "houses.csv", "--target", "missing", "--name", "a <b>", code=2)
    page = front_page(tracking.open_store(), "", "reports/{}.html")
    assert "<h2>a &lt;b&gt;</h2>" in page
    assert answer in page
    assert "did not finish" in page
    assert "unchanged" not in page


def test_the_report_of_a_failed_run_gives_the_cause_and_no_best_trial(cli, tmp_path):
    plugin = tmp_path / "broken.py"
    plugin.write_text("import worthit\n@worthit.experiment\ndef broken(trial):\n    raise OSError('no luck')")
    cli("sweep", "broken", "--plugin", plugin, code=1)
    (report,) = (workspace.current().root / "reports").iterdir()
    text = report.read_text(encoding="utf-8")
    assert text.index("no luck") < text.index("Mend that")
    assert "best trial" not in text
