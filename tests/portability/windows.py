"""Runs the commands as a user would, where Windows differs most.

    python tests/portability/windows.py                    the commands
    python tests/portability/windows.py tests/platform     the commands, and then those tests

Run it with the Python in which `worthit[test]` is installed; under wine that is `wine python.exe`. Its arguments go
to pytest.
"""

import contextlib
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    sys.exit(pytest.main([__file__, *sys.argv[1:]]))

import httpx

from support.commands import WORTHIT, run_here, run_process
from support.experiments import write_experiment
from support.pictures import written
from support.processes import is_alive, press_ctrl_c, running, wait_until
from support.serving import serve
from support.streams import append, as_csv, assert_same_model, clicks, taught
from worthit.advice import Command
from worthit.online import latest

# No code page has all these letters.
AWKWARD = "Zoë’s 数据 & (1)"
PRICE = "цена €"
SLEEPER = """
import os, pathlib, time, worthit

@worthit.experiment
def nap(trial, seconds: float = 0.0):
    print("λ → 数")
    pathlib.Path(f"napping-{seconds:g}").touch()
    time.sleep(seconds)
    return {"validation_loss": 1 + seconds}
"""


@pytest.fixture(scope="module", autouse=True)
def project(tmp_path_factory, examples):
    """The current folder, with the workspace in its usual place."""
    (folder := tmp_path_factory.mktemp("project") / AWKWARD).mkdir()
    houses = (examples / "houses.csv").read_text("utf-8").replace("price", PRICE)
    (folder / f"{AWKWARD}.csv").write_text(houses.replace("harbour", "港"), "utf-8")
    (folder / "nap.py").write_text(SLEEPER, "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("WORTHIT_HOME")
        yield folder


@pytest.fixture(scope="module")
def data(project):
    """An absolute path, so it has the drive's letter."""
    return project / f"{AWKWARD}.csv"


@pytest.fixture(scope="module")
def trained(data):
    return run_process("train", data, "--target", PRICE, "--name", AWKWARD, "--json").json


@contextlib.contextmanager
def leaving_nothing(process):
    """The block ends the command. All that the command has started must then end by itself."""
    family = process.children(recursive=True)
    yield
    process.wait(120)
    wait_until(lambda: not any(map(is_alive, family)), 60)


def test_the_demo(project):
    assert "worthit ui" in run_process("demo").stdout
    # Windows allows 260 characters, unless long paths are switched on.
    assert max(len(str(file.relative_to(project))) for file in project.glob(".worthit/**/*")) < 140


def test_train_and_predict(trained, data):
    assert PRICE in Path(trained["report"]).read_text("utf-8")
    printed = run_process("predict", AWKWARD, data).stdout
    run_here("predict", AWKWARD, data, "--output", output := data.with_name("é.csv"))
    assert printed == output.read_text("utf-8")
    assert printed.count("\n") == data.read_text("utf-8").count("\n")
    assert "2,000 rows" in run_here("evaluate", AWKWARD, data).stdout
    assert AWKWARD in run_here("runs").stdout


@pytest.mark.skipif(os.name != "nt", reason="other systems replace a file that is open")
@pytest.mark.usefixtures("trained")
def test_an_output_that_another_program_holds_is_named_and_kept(data):
    (output := Path("held.csv")).write_text("old")
    with output.open():
        outcome = run_here("predict", AWKWARD, data, "--output", output, code=None)
    assert (outcome.code > 0, outcome.stderr.count("\n"), output.read_text()) == (True, 1, "old")
    assert "held.csv" in outcome.stderr


@pytest.mark.parametrize("code_page", ["cp1252", "cp437"])
def test_output_in_a_code_page(data, code_page):
    outcome = run_process("inspect", data, env={"PYTHONIOENCODING": code_page}, encoding=code_page)
    assert "\\u0446" in outcome.stdout


def test_a_command_from_advise_can_be_pasted(data):
    command = Command(str(data), {"target": PRICE}).line("inspect")
    path = {"PATH": f"{Path(WORTHIT).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(command, shell=True, env=os.environ | path, check=True)


def test_online_is_killed_and_resumes():
    events, stream = clicks(6000), Path("log 1.csv")
    stream.write_text(as_csv(events[:2000]))
    command = ["online", "log *.csv", "--target", "click", "--cross", "user*item", "--name", "aux", "--json"]
    with running(WORTHIT, *command, "--follow") as process:
        wait_until(lambda: process.poll() is not None or list(Path().glob(".worthit/online/aux*/state-*")))
        append(stream, as_csv(events[2000:4000], header=False))
        with leaving_nothing(process):
            process.kill()
    stream.rename("log 0.csv")
    stream.write_text(as_csv(events[4000:]))
    with running(WORTHIT, *command, "--follow", stdout=subprocess.PIPE) as process:
        wait_until(lambda: process.poll() is not None or latest("aux").events == 6000)
        with leaving_nothing(process):
            press_ctrl_c(process)
        assert json.load(process.stdout)["registration"]["promoted"]
    assert_same_model(latest("aux"), taught(events, cross=["user*item"]))


def test_online_learns_from_a_pipe_that_stays_open():
    command = [WORTHIT, "online", "-", "--target", "click", "--name", "piped"]
    with running(*command, stdin=subprocess.PIPE) as process:
        print(as_csv(clicks(500)), end="", file=process.stdin, flush=True)
        wait_until(lambda: process.poll() is not None or list(Path().glob(".worthit/online/piped/state-*")))
        process.communicate(timeout=300)
    assert (process.returncode, latest("piped").events) == (0, 500)


def test_a_sweep_ends_a_trial_at_its_timeout():
    result = run_here("sweep", "nap:seconds=600,0", "--plugin", "nap.py", "--timeout", "3s", "--json").json
    assert sorted(run["status"] for run in result["runs"])[-1:] == ["failed"]
    assert "nap:seconds=0" in result["runs"][0]["name"]


def test_ctrl_c_ends_a_sweep_and_its_trial():
    with running(WORTHIT, "sweep", "nap:seconds=900", "--plugin", "nap.py", "--timeout", "1h") as process:
        wait_until(lambda: process.poll() is not None or Path("napping-900").exists())
        with leaving_nothing(process):
            press_ctrl_c(process)
    assert run_here("runs", "--json").json["runs"][0]["status"] == "KILLED"


def test_a_scheduled_run(project):
    (folder := project / "nightly jobs").mkdir()
    write_experiment(folder, more='[schedule]\ncron = "* * * * *"\ntimezone = "Europe/Paris"')
    with serve("nightly jobs/*.toml", ui=True) as served:
        served.wait_for("prices", "Completed")
        assert httpx.get(served.links["prefect"], follow_redirects=True, timeout=300).is_success
        with leaving_nothing(served.process):
            served.stop()


@pytest.mark.parametrize("name", ["interrupted", "killed"])
def test_a_run_ends_with_serve(project, name):
    (folder := project / name).mkdir()
    (folder / "hang").touch()
    with serve(write_experiment(folder, name)) as served:
        served.trigger(name)
        served.wait_until((folder / "pid").exists)
        with leaving_nothing(served.process):
            served.process.kill() if name == "killed" else served.stop()
    assert name == "killed" or "since worthit serve was stopped" in served.log.read_text("utf-8")


@pytest.mark.parametrize("end", [press_ctrl_c, lambda process: process.kill()], ids=["Ctrl-C", "kill"])
def test_the_ui(trained, end):
    with running(WORTHIT, "ui", "--port", 0, stdout=subprocess.PIPE) as process:
        url = process.stdout.readline().partition("/#")[0]
        query = {"run_id": trained["run_id"], "path": "report.html"}
        assert PRICE in httpx.get(f"{url}/get-artifact", params=query, timeout=300).content.decode()
        with leaving_nothing(process):
            end(process)


@pytest.mark.usefixtures("trained")
def test_the_model_server(examples):
    with running(WORTHIT, "models", "serve", AWKWARD, "--port", 0, stdout=subprocess.PIPE) as process:
        url = re.search(r"http://[\d.:]+\d", process.stdout.readline())[0]
        rows = list(csv.DictReader((examples / "new_houses.csv").read_text("utf-8").splitlines()))
        assert len(httpx.post(f"{url}/predict", json={"rows": rows}, timeout=300).json()["predictions"]) == 8
        with leaving_nothing(process):
            press_ctrl_c(process)
    assert process.returncode == 0


def test_a_benchmark():
    Path("suite.toml").write_text('optimizers = ["lbfgs", "batch"]\n[[problem]]\ngenerated = "noisy"')
    run_here("benchmark", "suite.toml", "--seeds", 1, "--no-tune", "--output", "tablés")
    assert "lbfgs" in next(Path("tablés").glob("*.csv")).read_text("utf-8")


def test_ocr_takes_wildcards():
    written("OPEN").save("panneau é.png")
    assert "OPEN" in run_here("ocr", "read", "pann*.png", "--text", "--annotate", "vu é").stdout
    assert list(Path("vu é").iterdir())
    run_here("ocr", "synth", "--kind", "words", "--count", 4, "--output", "mots é")
    run_here("ocr", "evaluate", next(Path("mots é").glob("*.jsonl")))


def test_a_new_plugin_passes_its_checks():
    run_here("plugins", "new", "optimizer", "lion")
    run_here("plugins", "check", "lion", "--plugin", "lion/lion_for_worthit.py")


@pytest.mark.usefixtures("trained")
def test_a_workspace_can_be_pruned_and_copied(data):
    before = run_here("predict", AWKWARD, data).stdout
    run_here("runs", "prune", "--older-than", 0, "--keep", 0, "--yes")
    moved = {"WORTHIT_HOME": str(Path("déplacé 100%").absolute())}
    shutil.copytree(
        ".worthit", moved["WORTHIT_HOME"], ignore=shutil.ignore_patterns("locks", "prefect", "*-shm")
    )
    assert AWKWARD in run_process("models", env=moved).stdout
    assert run_process("predict", AWKWARD, data, env=moved).stdout == before
