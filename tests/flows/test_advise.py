from pathlib import Path

import numpy as np
import polars as pl
import pytest

import worthit_flows
from support.commands import words_of
from worthit import registry
from worthit.recommending import generate_ratings


def bowl(rows=600):
    """A straight line cannot learn it, and leaves about 18 times the noise."""
    rng = np.random.default_rng(0)
    x, other, noise = rng.normal(size=(3, rows))
    return pl.DataFrame({"x": x, "it's, other": other, "the price": 3 * x**2 + other + noise})


def pasted(cli, command):
    return cli(*words_of(command)[1:], "--json").json


@pytest.fixture
def without(monkeypatch, workspace):
    """Switches plugins off, so that a test ends by running out of work and not of time."""

    def switch_off(names):
        monkeypatch.setenv("WORTHIT_DISABLE_PLUGINS", names)
        registry.reset()

    return switch_off


@pytest.fixture
def quickly(without):
    without("better-model,tune,fix-labels,more-rows")


def test_the_first_action_is_recorded_and_its_command_delivers(cli, mlflow_client, without):
    without("boosted,symmetric,mlp,fix-labels,tune")
    bowl().write_csv("my rows.csv")
    result = cli("advise", "my rows.csv", "--target", "the price", "--budget", "10m", "--json").json
    first, gains = result["actions"][0], [one["gain"] for one in result["actions"] if one["gain"] is not None]
    assert (first["code"], first["status"]) == ("better-model", "worthwhile")
    assert gains == sorted(gains, reverse=True)
    assert (result["actions"][-1]["code"], result["actions"][-1]["gain"]) == ("new-columns", None)

    today = cli("train", "my rows.csv", "--target", "the price", "--json").json["runs"][0]["estimate"]
    assert result["estimate"] == pytest.approx(today)
    after = pasted(cli, first["command"])["runs"][0]["estimate"]
    assert first["low"] < 1 - (after["value"] / today["value"]) ** 2 < first["high"]
    assert mlflow_client.get_run(result["run_id"]).data.metrics["gain/better-model"] == first["gain"]
    plots = {file.path for file in mlflow_client.list_artifacts(result["run_id"], "plots")}
    assert {"plots/gains.png", "plots/better-model.png", "plots/more-rows.png"} <= plots


def test_a_leak_comes_first_and_its_command_is_rid_of_it(cli, quickly):
    bowl().with_columns(**{"paid $": 1.2 * pl.col("the price")}).write_csv("rows.csv")
    lines = cli("advise", "rows.csv", "--target", "the price").stdout.splitlines()
    assert lines[2].startswith("Settle this first")
    command = next(line for line in lines if line.lstrip().startswith("$ ")).lstrip(" $")
    assert "fix-leak" not in [action["code"] for action in pasted(cli, command)["actions"]]


def test_a_random_split_of_grouped_rows_comes_first(quickly):
    rng = np.random.default_rng(0)
    patient, level = np.arange(1200) // 12, rng.normal(size=100)
    rows = pl.DataFrame(
        {"patient_id": patient, "height": rng.normal(size=100)[patient], "x": rng.normal(size=1200)}
    )
    result = worthit_flows.advise(
        rows.with_columns(y=3 * level[patient] + rng.normal(size=1200)), "y", split="random"
    )
    assert (result.actions[0].code, result.actions[0].status) == ("fix-split", "first")
    words = words_of(result.actions[0].command)
    assert "group:column=patient_id" in words
    assert pl.read_parquet(words[2]).height == 1200


def test_a_name_brings_the_champions_setup_and_registers_nothing(cli, quickly):
    bowl().write_csv("rows.csv", separator="|")
    setup = [
        "--model",
        "boosted:leaves=4",
        "--epochs",
        3,
        "--drop",
        "it's, other",
        "--read",
        "separator=|",
        "--metric",
        "mae",
    ]
    trained = cli("train", "rows.csv", "--target", "the price", *setup, "--name", "prices", "--json").json
    result = cli("advise", "rows.csv", "--name", "prices", "--json").json
    assert result["estimate"] == pytest.approx(trained["runs"][0]["estimate"])
    assert (result["actions"][0]["code"], result["registration"]) == ("train-longer", None)
    registration = pasted(cli, result["actions"][0]["command"])["registration"]
    assert (registration["version"], registration["promoted"]) == (2, True)


def test_ratings_get_the_actions_that_apply(cli, without):
    without("tune")
    generate_ratings(120, 60, 3000)[0].write_csv("ratings.csv")
    result = cli(
        "recommender", "advise", "ratings.csv", "--recommender", "als:reg=1000", "--budget", "10m", "--json"
    ).json
    assert {one["code"] for one in result["actions"]} == {"better-model", "train-longer", "more-rows"}
    first = result["actions"][0]
    assert first["gain"] > 0.02
    assert pasted(cli, first["command"])["runs"][0]["estimate"]["value"] < result["estimate"]["value"]


def test_a_pipelines_ceilings_add_up_to_its_whole_shortfall(cli, examples):
    pipeline = "--pipeline", "durations", "--plugin", examples / "durations.py"
    result = cli("advise", examples / "durations.jsonl", *pipeline, "--json").json
    assert result["actions"][0]["code"] == "improve-find"
    assert sum(action["gain"] for action in result["actions"]) == pytest.approx(1)
    assert pasted(cli, result["actions"][0]["command"])["work_on"] == ["find"]
    assert "data:image/png" in Path(result["report"]).read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --target"),
        (["--target", "x", "--budget", "soon"], "The budget must be"),
        (["--target", "x", "--point-worth", "3"], "needs a price"),
        (["--target", "x", "--cost-per-label", "-1"], "above 0"),
        (["--target", "x", "--validation", "0"], "needs validation rows"),
        (["--target", "x", "--model", "linear:l2=1..9"], "range"),
        (["--target", "x", "--pipeline", "classic"], "--target is for tables"),
    ],
)
def test_bad_input_is_refused(cli, options, message):
    bowl(100).write_csv("rows.csv")
    assert message in cli("advise", "rows.csv", *options, code=2).stderr
