from pathlib import Path

import pytest

from support.streams import append, as_csv, clicks
from worthit.online import learn_stream

pytestmark = pytest.mark.usefixtures("bare_workspace")


def learn(events, **options):
    append(Path("events.csv"), as_csv(events, header=not Path("events.csv").exists()))
    outcome = learn_stream("events.csv", target="click", name="m", **options)
    return outcome, {finding.code: finding for finding in outcome.findings}


@pytest.mark.parametrize(("count", "seed"), [(300, 0), (3000, 1), (3000, 2), (30_000, 3), (30_000, 4)])
def test_a_steady_stream_has_no_findings(count, seed):
    assert not learn(clicks(count, seed))[1]


def test_drift_is_placed_and_followed():
    outcome, findings = learn(clicks(30_000, flip_at=20_000))
    assert findings["drift"].evidence["event"] == pytest.approx(20_000, abs=400)
    settled, last = (
        outcome.windows[0].joined(part) for part in (outcome.windows[30:45], outcome.windows[-10:])
    )
    assert last.mean("loss")[0] < settled.mean("loss")[0] + 0.04


def test_drift_between_calls_is_reported_by_the_call_that_saw_it():
    events = clicks(18_000, flip_at=5000)
    found = [learn(part)[1] for part in (events[:5000], events[5000:12_000], events[12_000:])]
    assert ["drift" in findings for findings in found] == [False, True, False]


def test_drift_of_a_numeric_target():
    events = [
        event | {"click": event["price"] + 20 * (index > 3000)} for index, event in enumerate(clicks(5000))
    ]
    assert learn(events)[1]["drift"].evidence["event"] == pytest.approx(3000, abs=200)


@pytest.mark.parametrize(("lr", "advice"), [(30, "too sure"), (0.002, "too cautious")])
def test_a_wrong_step_size_shows_in_the_calibration(lr, advice):
    assert advice in learn(clicks(6000), optimizer=f"online:lr={lr}")[1]["poor-calibration"].action
