"""A project folder as release 0.1.0 left it, with the output of its commands. `released/make.py` made it.

Its workspace has models of every kind, a stream that stops amid a line, and a sweep that was killed.
"""

import json
import shlex
import tarfile
from pathlib import Path

import polars as pl
import pytest

from support.commands import run_here
from support.spoiling import ANY_TARGET

ARCHIVE = Path(__file__).with_name("released") / "0.1.0.tar.xz"


@pytest.fixture
def released(bare_workspace, tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads(Path("outputs.json").read_text())


def ask(command):
    return run_here(*shlex.split(command), "--json").json


def assert_holds(now, before, path=""):
    """Everything that was there is the same. There may be more keys."""
    if isinstance(before, dict):
        for key, value in before.items():
            assert_holds(now[key], value, f"{path}/{key}")
    elif isinstance(before, list):
        for index, (new, old) in enumerate(zip(now, before, strict=True)):
            assert_holds(new, old, f"{path}/{index}")
    else:
        assert now == (pytest.approx(before, rel=1e-6) if isinstance(before, float) else before), path


def retrain(frame):
    frame.write_csv("houses.csv")
    return ask("run nightly/train.toml")["registration"]


def all_houses():
    return pl.concat([pl.read_csv("houses.csv"), pl.read_csv("later_houses.csv")])


def test_every_model_gives_the_same_answers(released, workspace):
    for command, before in released["questions"].items():
        if not command.startswith("runs"):
            assert_holds(ask(command), before, command)


def test_runs_are_listed_and_the_killed_sweep_finishes(released):
    """On the workspace's own Prefect database."""
    killed, *finished = ask("runs -n 100")["runs"]
    assert_holds(finished, released["questions"]["runs -n 100"]["runs"])
    assert (killed["name"], killed["status"]) == ("swept", "KILLED")

    result = ask(released["sweep"])
    assert len(result["runs"]) == 3
    assert all(run["estimate"]["value"] < 20_000 for run in result["runs"])
    assert result["registration"]["promoted"]


def test_the_stream_goes_on_at_the_right_event(released, workspace):
    assert ask("run nightly/online.toml")["events"] == 0
    with Path("clicks.csv").open("a") as file:
        file.write(Path("rest_of_clicks.txt").read_text())
    result = ask("run nightly/online.toml")
    assert (result["events"], result["total_events"], result["malformed"]) == (300, 1500, 0)
    assert ask("models show stream")["versions"][0]["champion"]
    assert ask("predict stream/1 new_clicks.csv") == released["questions"]["predict stream new_clicks.csv"]


@pytest.mark.parametrize("new_rows", [0, 200])
def test_a_sound_retrain_is_promoted_and_can_be_rolled_back(released, workspace, new_rows):
    registration = retrain(all_houses().head(700 + new_rows))
    assert (registration["version"], registration["promoted"]) == (3, True), registration
    ask("models rollback linear")
    assert_holds(ask("predict linear new.csv"), released["questions"]["predict linear new.csv"])
    ask("models rollback linear")
    assert_holds(ask("predict linear new.csv"), released["questions"]["predict linear/1 new.csv"])


@pytest.mark.parametrize("fault", ["truncated", "flipped labels", "shuffled labels"])
def test_a_retrain_on_spoiled_data_is_held(released, workspace, fault):
    registration = retrain(ANY_TARGET[fault](all_houses(), "price", "area", 700))
    assert (registration["promoted"], registration["champion"]) == (False, 2), registration


@pytest.mark.parametrize(("name", "target"), [("logistic", "lift"), ("softmax", "style")])
def test_a_classifier_is_held_on_exchanged_labels_and_promoted_on_sound_ones(
    released, workspace, name, target
):
    houses, labels = all_houses(), all_houses()[target].unique().sort()
    exchanged = houses.with_columns(
        pl.col(target).replace(labels, labels.gather([*range(1, len(labels)), 0]))
    )
    for frame, promoted in ((exchanged, False), (houses, True)):
        frame.write_csv("houses.csv")
        registration = ask(f"train houses.csv --target {target} --name {name}")["registration"]
        assert registration["promoted"] == promoted, registration


def test_a_champion_is_evaluated(released, workspace):
    predicted = pl.DataFrame(ask("predict linear later_houses.csv")["predictions"])["prediction"]
    errors = predicted - pl.read_csv("later_houses.csv")["price"]
    result = ask("evaluate linear later_houses.csv")
    # The champion's record of its rows is a Bloom filter, which takes a few new rows for known ones.
    assert 180 <= result["rows"] <= 200
    assert result["estimate"]["value"] == pytest.approx((errors**2).mean() ** 0.5, rel=0.02)
    run = released["training"]["run nightly/train.toml"]["runs"][0]
    assert result["promised"]["value"] == pytest.approx(run["metrics"]["rmse"])


def test_experiment_files_run(released, workspace):
    ask("run nightly/predict.toml")
    assert_holds(
        pl.read_csv("out.csv").to_dicts(), released["questions"]["predict linear new.csv"]["predictions"]
    )
    assert ask("run nightly/films.toml")["registration"]["champion"] == 2


@pytest.mark.parametrize("kind", ["optimizer", "model", "recommender", "stage", "reader", "check"])
def test_a_plugin_from_that_release_passes_its_checks(released, kind):
    [module] = Path("plugins", f"my-{kind}").glob("my_*.py")
    run_here("plugins", "check", f"my-{kind}", "--plugin", module)
