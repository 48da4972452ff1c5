"""Labels that arrive later: the model must equal one that was taught each event with its final label."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.streams import append, assert_same_model, clicks, taught
from worthit import InputError
from worthit.online import Feedback, latest, learn_stream, learning

pytestmark = pytest.mark.usefixtures("bare_workspace")

EVENTS = clicks(400)


def learn(stream, **options):
    return learn_stream(stream, target="click", name="m", **options)


def impression(number):
    return f"e{number},{1_700_000_000 + 60 * number},{','.join(map(str, list(EVENTS[number].values())[:3]))}"


def test_labels_in_the_same_stream_over_many_calls():
    lines = ["id,at,user,item,price,click"]
    for number in range(410):
        lines += [f"{impression(number)},"] if number < 400 else []
        if number - 10 >= 0 and EVENTS[number - 10]["click"]:
            lines += [f"e{number - 10},,,,,1"] * 2
    for start in range(0, len(lines), 170):
        append(Path("log.csv"), "".join(f"{line}\n" for line in lines[start : start + 170]))
        first = {"event_id": "id", "event_time": "at", "wait": 20} if not start else {}
        outcome = learn("log.csv", **first)
    assert (outcome.total_events, outcome.waiting, outcome.findings) == (380, 20, [])
    assert learn("log.csv", finished=True).events == 20
    assert_same_model(latest("m"), taught(EVENTS))


KILLED_AFTER_A_SAVE = """
import os
from worthit.online import file_reading, streaming
file_reading.BLOCK_BYTES, streaming.SAVE_SECONDS, streaming._SAVING_SHARE = 2000, 0, 1e9
def die(model, before):
    if model.events > 100:
        os.kill(os.getpid(), 9)
streaming.learn_stream("log.csv", target="click", name="m", event_id="id", event_time="at", wait=20, on_save=die)
"""


def test_events_that_wait_for_their_labels_survive_a_kill():
    lines = ["id,at,user,item,price,click"]
    for number in range(410):
        lines += [f"{impression(number)},"] if number < 400 else []
        lines += [f"e{number - 10},,,,,1"] if number >= 10 and EVENTS[number - 10]["click"] else []
    Path("log.csv").write_text("".join(f"{line}\n" for line in lines))
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_A_SAVE]).returncode in (-9, 9)
    assert 100 < latest("m").events < 300
    learn("log.csv", finished=True)
    assert_same_model(latest("m"), taught(EVENTS))


def test_a_file_of_clicks_is_joined_by_the_events_times():
    Path("shown.csv").write_text(
        "id,at,user,item,price\n" + "".join(f"{impression(n)}\n" for n in [*range(400), 399])
    )
    # Every seventh click comes after its window.
    delays = {n: 4000 if n % 7 == 0 else 900 for n in range(400) if EVENTS[n]["click"]}
    rows = "".join(f"e{n},{1_700_000_000 + 60 * n + delay},web\n" for n, delay in delays.items())
    Path("clicked.csv").write_text("id,at,channel\n" + rows)
    outcome = learn("shown.csv", labels="clicked.csv", event_id="ID", event_time="at", wait="30m")
    assert (outcome.events + outcome.waiting, outcome.malformed) == (400, 1)
    assert 30 <= outcome.waiting <= 34
    [unmatched] = [finding for finding in outcome.findings if finding.code == "unmatched-labels"]
    assert unmatched.evidence["count"] == sum(delay > 1800 for delay in delays.values())
    learn("shown.csv", labels="clicked.csv", finished=True)
    assert_same_model(
        latest("m"), taught([e | {"click": int(delays.get(n) == 900)} for n, e in enumerate(EVENTS)])
    )


def test_json_lines_by_the_clock(monkeypatch):
    shown = [{"id": n, **event, "click": None} for n, event in enumerate(EVENTS)]
    clicked = [{"id": n, "click": "yes"} for n, event in enumerate(EVENTS) if event["click"]]
    for rows, now, learned in ((shown, 0, 0), (clicked, 3000, 0), ([], 3601, 400)):
        monkeypatch.setattr("time.time", lambda now=now: 2e9 + now)
        append(Path("log.jsonl"), "".join(json.dumps(row) + "\n" for row in rows))
        assert learn("log.jsonl", event_id="id", wait="1h").events == learned
    assert_same_model(latest("m"), taught(EVENTS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event_id": "id"}, "need both"),
        ({"wait": "1h"}, "need both"),
        ({"event_id": "id", "wait": "soon"}, "number of events"),
        ({"event_id": "key", "wait": 5}, "'key'"),
    ],
)
def test_bad_options(options, message):
    Path("log.csv").write_text(f"id,at,user,item,price\n{impression(0)}\n")
    with pytest.raises(InputError, match=message):
        learn("log.csv", **options)


SERVER = """
import itertools
from worthit.online import Feedback
feedback = Feedback("m")
for number in itertools.count():
    feedback.record({"item": "tea"}, number % 2)
    print(flush=True)
    if number % 3 == 0:
        feedback.learn()
"""


def test_acknowledged_feedback_survives_a_kill():
    with learning("m", bits=8) as model:
        model.learn_one({"item": "jam"}, 1)
    with subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE) as server:
        assert all(server.stdout.readline() for _ in range(10))
        server.kill()
        acknowledged = 10 + len(server.stdout.readlines())
    assert Feedback("m").learn().events - 1 - acknowledged in (0, 1)
    assert Feedback("m").learn().events == latest("m").events


def test_feedback_joins_late_labels_and_refuses_what_cannot_be_learned(bare_workspace):
    rows = [{key: event[key] for key in ("user", "item", "price")} for event in EVENTS]
    with learning("m") as model:
        model.learn_one(rows[0], EVENTS[0]["click"])
    feedback = Feedback("m", wait=5)
    for number in range(1, 65):
        feedback.record(rows[number], event_id=number)
        if number > 3 and EVENTS[number - 3]["click"]:
            feedback.record(label=1, event_id=number - 3)
        if number % 20 == 0:
            append(bare_workspace.root / "online/m/feedback/inbox", '\n{"id": "cut sho')
            Feedback("m").learn()
        elif number == 1:
            feedback.learn()
    assert_same_model(feedback.learn(), taught(EVENTS[:60]))
    for attempt in (
        {"event": rows[0]},
        {"label": 1},
        {"event_id": 1},
        {"event": [1], "label": 1},
        {"event": {}, "label": "x"},
    ):
        with pytest.raises(InputError):
            feedback.record(**attempt)
