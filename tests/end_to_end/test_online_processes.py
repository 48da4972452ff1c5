"""Real processes, real signals: every event counts once."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.commands import WORTHIT
from support.streams import append, as_csv, assert_same_model, clicks, taught
from worthit.online import latest, learn_stream

EVENTS = clicks(6000)
FILE = Path("events.csv")

# Small blocks and a save after each, so that a kill is likely to land inside a save.
LEARNER = """
from worthit.online import file_reading, streaming
file_reading.BLOCK_BYTES, streaming.SAVE_SECONDS, streaming._SAVING_SHARE = 2000, 0, 1e9
report = lambda model, before: print(model.events - before, flush=True)
streaming.learn_stream("events.csv", target="click", name="m", bits=12, on_save=report)
"""


def start_learner():
    return subprocess.Popen([sys.executable, "-c", LEARNER], stdout=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.usefixtures("bare_workspace")
def test_kills_then_two_writers_at_once():
    expected = taught(EVENTS, bits=12)
    parts = [as_csv(EVENTS[start : start + 100], header=not start) for start in range(0, 6000, 100)]
    FILE.write_text("broken\n".join(parts))
    for delay in (0.003, 0.011):
        with start_learner() as learner:
            assert [learner.stdout.readline() for _ in range(3)][-1]
            time.sleep(delay)
            learner.kill()
    before = latest("m").events
    assert before > 0
    writers = [start_learner(), start_learner()]
    learned = [int(["0", *writer.communicate(timeout=300)[0].split()][-1]) for writer in writers]
    assert [writer.returncode for writer in writers] == [0, 0]
    assert sorted(learned) == [0, 6000 - before]
    assert_same_model(latest("m"), expected)
    [set_aside] = Path("workspace").glob("online/m/set-aside.jsonl")
    assert [json.loads(line)["line"] for line in set_aside.read_text().splitlines()] == list(
        range(102, 6000, 101)
    )


def test_a_followed_file_through_rotation_shows_in_mlflow_while_it_runs(mlflow_client):
    def logged():
        experiment = mlflow_client.get_experiment_by_name("m")
        runs = (
            mlflow_client.search_runs([experiment.experiment_id], "status = 'RUNNING'") if experiment else []
        )
        return runs[0].data.metrics if runs else {}

    FILE.write_text(as_csv(EVENTS[:2000]) + as_csv(EVENTS[2000:2001], header=False)[:6])
    command = [WORTHIT, "online", FILE, "--target", "click", "--name", "m", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            wait_until(lambda: follower.poll() is not None or logged().get("total_events") == 2000)
            assert {"progressive/log_loss", "progressive/previous_accuracy"} <= set(logged())
            append(FILE, as_csv(EVENTS[2000:3000], header=False)[6:])
            FILE.rename("events.csv.1")
            FILE.write_text(as_csv(EVENTS[3000:]))
            wait_until(lambda: follower.poll() is not None or logged().get("total_events") == 6000)
        finally:
            follower.send_signal(signal.SIGINT)
        result = json.loads(follower.communicate(timeout=300)[0])
    assert (follower.returncode, result["events"], result["registration"]["promoted"]) == (0, 6000, True)
    assert_same_model(latest("m"), taught(EVENTS))


@pytest.mark.usefixtures("bare_workspace")
def test_two_calls_on_standard_input_equal_one(monkeypatch):
    for text in (as_csv(EVENTS[:700]), as_csv(EVENTS[700:], header=False).rstrip()):
        FILE.write_text(text)
        with subprocess.Popen(["cat", FILE], stdout=subprocess.PIPE) as writer:
            monkeypatch.setattr(sys, "stdin", writer.stdout)
            learn_stream("-", target="click", name="m")
    assert_same_model(latest("m"), taught(EVENTS))
